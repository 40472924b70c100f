"""What the search achieves with one objective in the unit cube, and which inputs it tolerates."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from grape_core import decode_state, encode_state
from tests.core.helpers import SearchLoop, create_quadratic


@pytest.mark.parametrize(
    ("dim", "evaluation_count", "batch_size"), [(1, 20, 1), (5, 50, 1), (30, 150, 1), (30, 160, 8)]
)
def test_minimizes_a_quadratic(dim, evaluation_count, batch_size):
    loop = SearchLoop([0.1] * dim).run_evaluations(create_quadratic(dim), evaluation_count, batch_size)
    assert loop.best_value < 1e-3 * loop.values[0, 0]


def test_reaches_a_corner_exactly_and_repeats_no_point():
    loop = SearchLoop([0.5] * 6, explore=False).run_evaluations(lambda x: float(x @ [1, -2, 3, -1, 2, 1]), 50)
    assert loop.best_point.tolist() == [0, 1, 0, 1, 0, 0]
    assert pdist(loop.x).min() > 0


@pytest.mark.parametrize(("scale", "offset"), [(1e-15, 0), (1, 1e9), (1e300, -1e300), (1e-300, 0)])
def test_units_of_the_values_do_not_matter(scale, offset):
    objective = create_quadratic(4)
    loop = SearchLoop([0.1] * 4).run_evaluations(lambda x: scale * objective(x) + offset, 40)
    assert objective(loop.best_point) < 1e-3 * objective(loop.x[0])


def test_points_spread_over_the_box_on_a_constant_objective():
    loop = SearchLoop([0.1] * 3).run_evaluations(lambda _: 7.0, 60)
    assert pdist(loop.x).min() > 0.05
    assert len(np.unique(loop.x > 0.5, axis=0)) == 8


def test_points_spread_until_an_evaluation_succeeds():
    objective = create_quadratic(4)
    loop = SearchLoop([0.05] * 4).run_evaluations(lambda x: objective(x) if x[0] > 0.8 else np.nan, 60)
    assert np.isfinite(loop.values[:25]).any()
    assert np.isfinite(loop.values[40:]).mean() > 0.6


@pytest.mark.parametrize(("dim", "optimum"), [(2, 0.72), (12, 0.65)])
def test_converges_at_the_boundary_of_a_failing_region(dim, optimum):
    def compute_value(x):
        return np.nan if x[0] > 2 / 3 else (x[0] - optimum) ** 2 + float(((x[1:] - 0.4) ** 2).sum())

    loop = SearchLoop([0.2] * dim).run_evaluations(compute_value, 60 + 5 * dim)
    assert np.isnan(loop.values[10:]).mean() < 0.2
    assert loop.best_value - max(optimum - 2 / 3, 0) ** 2 < 2e-3


@pytest.mark.parametrize(("code", "is_random"), [(9.9e37, False), (-9.9e37, True), (1e6, False), (1e6, True)])
def test_overload_codes_and_penalties_do_not_distort_the_model(code, is_random):
    objective, rng = create_quadratic(8), np.random.default_rng(0)

    def compute_value(x):
        return code if (rng.random() < 0.1 if is_random else x[1] > 0.55) else objective(x)

    loop = SearchLoop([0.3] * 8).run_evaluations(compute_value, 90)
    assert (loop.values == code).any()
    assert min(map(objective, loop.x)) < 1e-3 * objective(loop.x[0])


def compute_two_wells(x):
    return float(-np.exp(-30 * ((x - 0.15) ** 2).sum()) - 2 * np.exp(-15 * ((x - [0.85, 0.8]) ** 2).sum()))


@pytest.mark.parametrize("seed", range(4))
def test_exploration_finds_the_deeper_well_with_every_seed(seed):
    assert SearchLoop([0.1, 0.2], seed).run_evaluations(compute_two_wells, 50).best_value < -1.99


def test_search_without_explore_stays_in_the_first_well():
    loop = SearchLoop([0.1, 0.2], explore=False).run_evaluations(compute_two_wells, 50)
    assert set(loop.stages) == {"start", "refine", "step"}
    assert np.abs(loop.x - 0.15).max() < 0.25
    assert loop.best_value == pytest.approx(-1, abs=1e-4)


def test_center_converges_under_noise():
    objective, rng = create_quadratic(10), np.random.default_rng(0)
    initial = objective(np.full(10, 0.1))
    loop = SearchLoop([0.1] * 10).run_evaluations(lambda x: objective(x) + rng.normal(0, 0.05 * initial), 150)
    assert objective(loop.state.center.numpy()) < 0.04 * initial


@pytest.mark.parametrize(("sem", "expected"), [(0, 0.95), (1, 0.3)])
def test_large_sem_discounts_a_result(sem, expected):
    loop = SearchLoop([0.5], explore=False)
    for x in np.linspace(0, 0.6, 13):
        loop.tell_result([x], (x - 0.3) ** 2, sem=1e-3)
    loop.tell_result([0.95], -0.5, sem=sem)
    loop.ask_points(2)
    assert loop.state.center.item() == pytest.approx(expected)


def test_external_results_guide_the_search():
    objective, loop = create_quadratic(6), SearchLoop([0.1] * 6)
    for x in np.random.default_rng(0).random((60, 6)):
        loop.tell_result(x, objective(x))
    initial = loop.best_value
    assert loop.run_evaluations(objective, 8).best_value < 0.05 * initial


@pytest.mark.parametrize("dim", [3, 20])
def test_distant_better_result_outside_the_window_becomes_the_center(dim):
    def compute_value(x):
        return min(((x - 0.2) ** 2).mean(), ((x - 0.85) ** 2).mean() - 0.1)

    loop = SearchLoop([0.2] * dim, explore=False)
    for x in np.random.default_rng(0).uniform(0.1, 0.3, (400, dim)):
        loop.tell_result(x, compute_value(x))
    loop.run_evaluations(compute_value, 4).tell_result([0.8] * dim, compute_value(np.full(dim, 0.8)))
    assert (loop.run_evaluations(compute_value, 10).x[-3:].mean(1) > 0.6).all()


@pytest.mark.parametrize(("dim", "result_count"), [(1, 0), (2, 20), (40, 0), (40, 20)])
def test_large_batch_and_later_points_are_distinct(dim, result_count):
    loop = SearchLoop([0.3] * dim).run_evaluations(create_quadratic(dim), result_count)
    batch = loop.ask_points(96)
    points = np.vstack([batch, loop.ask_points(4, pending=batch)])
    assert pdist(points).min() > 1e-9
    assert np.linalg.matrix_rank(points - points.mean(0)) == dim
    assert np.median(np.ptp(points, axis=0)) > 0.3


def test_search_leaves_150_results_within_a_billionth():
    loop, objective = SearchLoop([0.5] * 5), create_quadratic(5)
    for x in 0.5 + np.random.default_rng(0).uniform(-1e-9, 1e-9, (150, 5)):
        loop.tell_result(x, objective(x))
    assert loop.run_evaluations(objective, 50).best_value < 0.1 * loop.values[0, 0]
    assert not loop.observations.mark_outliers_as_failed(loop.state.options).is_failed.any()


def test_steps_descend_in_4096_dimensions():
    weights = np.random.default_rng(0).normal(size=4096)
    loop = SearchLoop([0.5] * 4096, explore=False).run_evaluations(lambda x: weights @ (x - 0.5), 30)
    random_probe_sd = 0.05 * np.linalg.norm(weights)
    # The best of 30 random probes is about 2 standard deviations below 0.
    assert loop.best_value < -10 * random_probe_sd


@given(st.data(), st.integers(1, 4), st.integers(0, 14))
def test_any_finite_results_give_points_without_a_fallback(data, dim, count):
    loop = SearchLoop([0.5] * dim)
    for _ in range(count):
        x = data.draw(st.lists(st.sampled_from([0, 1e-300, 0.5, 1]) | st.floats(0, 1), min_size=dim, max_size=dim))
        value = data.draw(st.floats(allow_nan=False, allow_infinity=False))
        loop.tell_result(x, value, sem=data.draw(st.just(0) | st.floats(0, allow_infinity=False)))
    assert pdist(loop.ask_points(6)).min() > 0


def test_failed_fit_falls_back_and_recovers():
    loop = SearchLoop([0.1] * 4, explore=False).run_evaluations(create_quadratic(4), 12)
    loop.state = replace(loop.state, thetas=torch.full_like(loop.state.thetas, torch.nan))
    proposal = loop.propose_points(3)
    assert proposal.is_fallback
    assert proposal.points.shape == (3, 4)
    assert loop.run_evaluations(create_quadratic(4), 40).best_value < 1e-3 * loop.values[0, 0]


def test_prefetched_probes_equal_those_of_a_batch():
    loop = SearchLoop([0.2] * 12, explore=False).run_evaluations(create_quadratic(12), 6)
    state = loop.state = replace(loop.state, probe_count=0, noise_fraction=0)
    single = loop.propose_points(max_prefetch_count=2)
    loop.state = state
    assert torch.equal(torch.cat([single.points, single.prefetched_points]), loop.propose_points(3).points)


def test_storing_the_state_at_every_ask_does_not_change_the_search():
    def compute_value(x):
        return np.nan if x[1] > 0.9 else create_quadratic(4)(x)

    plain, stored = SearchLoop([0.2] * 4, seed=2**62), SearchLoop([0.2] * 4, seed=2**62)
    for _ in range(30):
        stored.state = decode_state(*encode_state(stored.run_evaluations(compute_value, 1).state))
    assert (plain.run_evaluations(compute_value, 30).x == stored.x).all()
    assert (plain.x[2:5] != SearchLoop([0.2] * 4, seed=0).run_evaluations(compute_value, 5).x[2:]).any()


def test_proposing_does_not_modify_the_state():
    loop = SearchLoop([0.2] * 4).run_evaluations(create_quadratic(4), 15)
    state, (header, numbers) = loop.state, encode_state(loop.state)
    loop.ask_points(9)
    assert encode_state(state)[0] == header
    assert torch.equal(encode_state(state)[1], numbers)
