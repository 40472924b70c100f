"""The local search in each kind of space, and under drift."""

from dataclasses import replace

import numpy as np
import pytest

from grape_core import Box, Pool
from grape_core.space import Axes, LinearConstraints
from tests.core.helpers import SearchLoop, create_quadratic


def test_mixture_constraint_holds_and_its_optimum_is_found():
    linear = LinearConstraints.from_rows(np.ones((1, 5)), np.ones(1), np.ones(1))
    loop = SearchLoop([0.2] * 5, space=replace(Box.create_unit_cube(5), linear=linear))
    loop.run_evaluations(lambda x: np.sum((x - [0.7, 0.5, 0.1, 0, 0]) ** 2), 45)
    assert loop.x.sum(1) == pytest.approx(1, abs=1e-9)
    assert loop.best_point == pytest.approx([0.6, 0.4, 0, 0, 0], abs=0.01)


def test_active_inequality_is_reached_and_never_crossed():
    linear = LinearConstraints.from_rows(np.array([[1.0, 2, 0]]), np.array([-np.inf]), np.ones(1))
    loop = SearchLoop([0.1] * 3, space=replace(Box.create_unit_cube(3), linear=linear), explore=False)
    loop.run_evaluations(lambda x: np.sum((x - 0.5) ** 2), 40)
    assert (loop.x @ [1, 2, 0]).max() <= 1 + 1e-9
    assert loop.best_point == pytest.approx([0.4, 0.3, 0.5], abs=0.01)


def test_levels_and_choices_are_respected_and_optimized():
    axes = Axes(np.zeros(5), np.array([0.0, 10, 1, 1, 1]), (slice(2, 5),))
    box = Box(axes, np.zeros(5), 1.0 * axes.upper_bounds)
    loop = SearchLoop([0.1, 0.1, 0.3, 0, 0], space=box)
    loop.run_evaluations(lambda x: (x[0] - 0.42) ** 2 + (x[1] - 0.68) ** 2 + x[2:] @ [0.5, 0, 0.3], 45)
    assert loop.x[:, 1] == pytest.approx(loop.x[:, 1].round(1))
    assert (np.sort(loop.x[:, 2:]) == [0, 0, 0.3]).all()
    assert loop.best_point == pytest.approx([0.42, 0.7, 0, 0.3, 0], abs=0.02)


def test_fixed_axis_is_held_and_earlier_results_still_guide():
    objective = create_quadratic(3)
    loop = SearchLoop([0.1] * 3, explore=False).run_evaluations(objective, 30)
    optimum, loop.space = loop.best_point, loop.space.fix_axes(np.array([0.55, np.nan, np.nan]))
    points = loop.run_evaluations(objective, 6).x[-6:]
    assert (points[:, 0] == 0.55).all()
    assert np.abs(points[:, 1:] - optimum[1:]).max(1).min() < 0.05


@pytest.mark.parametrize("size", [300, 3000])
def test_pool_candidates_are_proposed_once_and_the_best_is_found(size):
    points, objective = np.random.default_rng(1).random((size, 4)), create_quadratic(4)
    loop = SearchLoop([0.1] * 4, space=Pool.from_points(points), explore=False).run_evaluations(objective, 30)
    assert len(set(loop.space.selected_rows)) == 30
    assert (points[list(loop.space.selected_rows)] == loop.x).all()
    assert loop.best_value == min(map(objective, points))


def test_exhausted_pool_gives_fewer_points():
    loop = SearchLoop([0.5] * 2, space=Pool.from_points(np.random.default_rng(0).random((9, 2))))
    proposal = loop.run_evaluations(create_quadratic(2), 6).propose_points(5)
    assert len(proposal.points) == 3
    assert sorted(proposal.rows) == list(range(9))


def test_drift_tracks_a_moving_optimum():
    def compute_tracking_error(drift):
        loop = SearchLoop([0.3] * 3, explore=False, drift=drift)
        return loop.run_evaluations(lambda x: np.sum((x - 0.3 - 0.004 * len(loop.x)) ** 2), 80).values[-30:].mean()

    assert compute_tracking_error(drift=True) < min(0.005, 0.3 * compute_tracking_error(drift=False))
