"""Limits, targets, several objectives, missing outcomes and ineligible results, in the local search."""

import moocore
import numpy as np
import pytest

from tests.core.helpers import SearchLoop, create_quadratic

NAN = np.nan


def compute_limited_outcomes(x):
    """The constrained minimum is 0.16, at 0.4 in every coordinate."""
    return [np.mean((x - 0.8) ** 2), x.mean() - 0.4]


def get_best_feasible_value(x):
    values = np.array([compute_limited_outcomes(point) for point in x])
    return values[values[:, 1] <= 0, 0].min()


@pytest.mark.parametrize("start", [0.2, 0.7])
def test_converges_to_an_active_limit(start):
    loop = SearchLoop([start] * 4, explore=False, limit_count=1).run_evaluations(compute_limited_outcomes, 45)
    assert get_best_feasible_value(loop.x) < 0.162


@pytest.mark.parametrize("start", [0.1, 0.9])
def test_reaches_a_target_from_either_side(start):
    loop = SearchLoop([start] * 4, explore=False, target_columns=(0,))
    loop.run_evaluations(lambda x: np.exp(x @ [1, 0.5, 0.2, 1.3]) - 5, 30)
    assert np.abs(loop.values).min() < 0.005


def test_target_combines_with_a_limit():
    loop = SearchLoop([0.3] * 3, explore=False, limit_count=1, target_columns=(0,))
    loop.run_evaluations(lambda x: [x.sum() - 1.6, x[0] - 0.2], 30)
    assert np.abs(loop.values[loop.values[:, 1] <= 0, 0]).min() < 1e-3


def test_two_objectives_cover_the_pareto_front():
    loop = SearchLoop([0.5, 0.9], explore=False, objective_count=2)
    loop.run_evaluations(lambda x: [np.sum((x - [0.3, 0.5]) ** 2), np.sum((x - [0.7, 0.5]) ** 2)], 60)
    exact = 0.16**2 * 5 / 6  # the area above the curve sqrt(f1) + sqrt(f2) = 0.4
    assert moocore.hypervolume(loop.values, ref=[0.16, 0.16]) > 0.85 * exact


def test_each_model_uses_the_rows_that_have_its_outcome():
    def measure_one_outcome(x):
        values = compute_limited_outcomes(x)
        values[len(loop.x) % 2] = NAN
        return values

    loop = SearchLoop([0.2] * 3, explore=False, limit_count=1)
    assert get_best_feasible_value(loop.run_evaluations(measure_one_outcome, 60).x) < 0.165


@pytest.mark.parametrize("options", [{"limit_count": 1}, {"objective_count": 2}])
def test_outcome_that_is_never_measured_does_not_stop_the_search(options):
    objective = create_quadratic(3)
    loop = SearchLoop([0.1] * 3, **options).run_evaluations(lambda x: [objective(x), NAN], 30)
    assert loop.best_value < 0.02 * loop.values[0, 0]


def test_ineligible_result_is_never_the_center():
    loop, points = SearchLoop([0.2] * 2, explore=False), np.random.default_rng(0).random((20, 2))
    for x in points:
        loop.tell_result(x, x.sum(), is_eligible=bool(x[0] > 0.5))
    loop.ask_points(2)
    assert loop.state.center.tolist() == min(points[points[:, 0] > 0.5].tolist(), key=sum)
