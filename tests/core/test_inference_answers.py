"""Intervals, importances, stop advice and the gradient report, on functions whose truth is known."""

import numpy as np
import pytest

from grape_core.inference.dataset import Dataset, Limit
from grape_core.inference.effects import compute_importances, cross_validate
from grape_core.inference.gradient import describe_gradient, has_converged
from grape_core.inference.outcome_model import compute_spacing_p_value
from grape_core.inference.recommendation import rank_results
from grape_core.inference.stopping import decide_stop
from grape_core.inference.study_model import StudyModel
from grape_core.space import Box


def create_model(points, *readings, standard_error=np.nan, **fields):
    """Return the model of `readings` at `points` of the unit cube, and the ranking of its results."""
    readings, is_eligible = np.column_stack(readings), np.ones(len(points), bool)
    for outcome, lower, upper in fields.get("limits", ()):
        is_eligible &= (lower <= readings[:, outcome]) & (readings[:, outcome] <= upper)
    space, errors = Box.create_unit_cube(points.shape[1]), np.full_like(readings, standard_error)
    model = StudyModel(Dataset(space, points, readings, errors, is_eligible, is_eligible & False, points[:0], **fields))
    return model, rank_results(model, np.flatnonzero(is_eligible))


def report_gradient(model, ranking):
    return describe_gradient(model, 0, model.dataset.points[ranking.rows[0]])


def compute_bowl(points):
    return np.square(points - 0.4) @ np.linspace(1, 3, points.shape[1])


def sample_search(rng, count, dim, center=0.4, spread=0.05):
    """Return points like a search's: a third at random, and then the rest around `center`."""
    return np.vstack([rng.random((count // 3, dim)), rng.normal(center, spread, (count - count // 3, dim)).clip(0, 1)])


def test_intervals_cover_truth_and_mean_beats_best_reading():
    rng, rows = np.random.default_rng(0), []
    for _ in range(12):
        points, others = sample_search(rng, 30, 2), rng.random((40, 2))
        readings = compute_bowl(points) + rng.normal(0, 0.1, 30)
        model, ranking = create_model(points, readings)
        queries = np.vstack([points[ranking.rows[0]], others])
        (means, lows, highs), truths = model.get_outcome_model(0).predict_intervals(queries), compute_bowl(queries)
        is_covered, raw_error = (lows < truths) & (truths < highs), (compute_bowl(points) - readings)[readings.argmin()]
        rows.append([is_covered[0], is_covered[1:].mean(), highs[0] - lows[0], abs(means - truths)[0], raw_error])
    best_coverage, coverage, width, error, raw_error = np.mean(rows, 0)
    assert (best_coverage > 0.8, 0.88 < coverage < 0.995, width < 0.25) == (True, True, True)
    assert error < raw_error / 3


def test_told_standard_errors_weight_the_readings():
    points, errors = np.linspace(0, 1, 11)[:, None], np.full((11, 1), 0.01)
    readings = compute_bowl(points)
    readings[9], errors[9] = -0.2, 0.5
    model, ranking = create_model(points, readings, standard_error=errors)
    low, high = model.get_outcome_model(0).predict_intervals(points[[4]])[1:, 0]
    assert ranking.rows[0] == 4
    assert -0.05 < low < -0.005 < 0.005 < high < 0.05


def test_many_results_narrow_the_interval():
    rng = np.random.default_rng(0)
    points = rng.random((3000, 2))
    model, ranking = create_model(points, compute_bowl(points) + rng.normal(0, 0.3, 3000))
    best = points[ranking.rows[:1]]
    mean, low, high = model.get_outcome_model(0).predict_intervals(best)[:, 0]
    assert (compute_bowl(best)[0] < 0.02, abs(mean) < 0.05, high - low < 0.2) == (True, True, True)
    assert cross_validate(model, 0).coverage == pytest.approx(0.95, abs=0.03)


def test_importances_include_interactions():
    points = np.random.default_rng(0).random((80, 4))
    u = 2 * points - 1
    model, _ = create_model(points, u[:, 0] + 3 * u[:, 1] * u[:, 2] + u[:, 2] ** 2)
    variances = np.array([1 / 3, 1, 1 + 4 / 45, 0])
    assert compute_importances(model, 0, np.arange(4)) == pytest.approx(variances / variances.sum(), abs=0.04)


def test_an_unexplored_parameter_is_not_reported_as_unimportant():
    points = np.random.default_rng(0).random((30, 3))
    points[:, 2] = 0.5
    model, _ = create_model(points, np.sin(5 * points[:, 0]))
    explored, irrelevant, unexplored = compute_importances(model, 0, np.arange(3))
    assert explored > unexplored > 0.05 > irrelevant


def test_importances_find_few_relevant_among_many_parameters():
    points = np.random.default_rng(0).random((90, 70))
    importances = compute_importances(create_model(points, 2 * points[:, 60] + points[:, 5])[0], 0, np.arange(70))
    assert importances[[60, 5]] == pytest.approx([0.8, 0.2], abs=0.12)
    assert importances.sum() == pytest.approx(1)


@pytest.mark.parametrize("relative_noise", [0, 0.01])
def test_deep_descent_is_resolved_at_its_end(relative_noise):
    rng = np.random.default_rng(0)
    radii = np.geomspace(0.2, 1e-4, 100).repeat(2)[:, None]
    points = 0.4 + radii * (1 + 0.5 * rng.normal(size=(200, 8)))
    truths = compute_bowl(points)
    model, ranking = create_model(points, truths * (1 + relative_noise * rng.normal(size=200)))
    best, report = ranking.rows[0], report_gradient(model, ranking)
    mean, low, high = model.get_outcome_model(0).predict_intervals(points[[best]])[:, 0]
    assert truths[best] < 1.1 * truths.min() < 1e-6
    assert (mean, high - low < truths[best]) == (pytest.approx(truths[best], rel=0.15), True)
    assert report.slopes[0] == pytest.approx(2 * np.linspace(1, 3, 8) * (points[best] - 0.4), abs=2e-4)


def test_descent_is_likely_on_a_slope():
    points = np.random.default_rng(0).uniform(0.6, 0.8, (20, 2))
    model, ranking = create_model(points, compute_bowl(points))
    report = report_gradient(model, ranking)
    assert (report.descent_probability > 0.95, report.expected_progress > 0.01) == (True, True)
    assert not has_converged(model, ranking, report)
    assert decide_stop(model, ranking).verdict != "stop"


@pytest.mark.parametrize("obstacle", ["optimum", "bound", "limit"])
def test_descent_is_unlikely_at_an_obstacle(obstacle):
    points = np.vstack([[0.0, 0.0] if obstacle == "bound" else [0.4, 0.4], np.random.default_rng(0).random((30, 2))])
    readings = [compute_bowl(points) if obstacle == "optimum" else points.sum(1), np.square(points - 0.6).sum(1)]
    model, ranking = create_model(points, *readings, limits=(Limit(1, -np.inf, 0.0801),) * (obstacle == "limit"))
    assert ranking.rows[0] == 0
    assert report_gradient(model, ranking).descent_probability < 0.3


def test_noisy_study_converges_and_stops_after_its_last_gain():
    rng = np.random.default_rng(0)
    points = sample_search(rng, 60, 2)
    model, ranking = create_model(points, compute_bowl(points) + rng.normal(0, 0.05, 60))
    decision = decide_stop(model, ranking)
    assert has_converged(model, ranking, report_gradient(model, ranking))
    assert decision.verdict == "stop"
    assert compute_bowl(points[ranking.rows[:1]])[0] < decision.regret_bound < 0.1


def test_study_that_still_improves_does_not_stop():
    points = np.vstack([[[0.0], [1.0]], np.linspace(0.95, 0.4, 20)[:, None]])
    assert decide_stop(*create_model(points, compute_bowl(points))).verdict == "improving"


def test_regret_bound_covers_unexplored_gain():
    points = np.random.default_rng(0).uniform(0.5, 1, (40, 2))
    points[0] = 0.5
    decision = decide_stop(*create_model(points, points.sum(1)))
    assert (decision.verdict, decision.regret_bound > 0.8) == ("uncertain", True)


def test_a_discontinuity_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.random((30, 2)), rng.normal(0.4, 0.01, (20, 2))])
    readings = compute_bowl(points) + 0.2 * (points[:, 0] > 0.4)
    model, ranking = create_model(points, readings)
    outcome_model = model.get_outcome_model(0)
    assert outcome_model.exact_probability < 0.1  # the likelihood alone is misled
    assert ranking.rows[0] == readings.argmin()
    assert outcome_model.predict_means(points[ranking.rows[:1]]) == readings.min()
    assert not create_model(points, readings, allows_repeats=True)[0].get_outcome_model(0).is_exact


@pytest.mark.parametrize("count", [20, 200, 5000])
@pytest.mark.parametrize("decimals", [0, 12])
def test_noise_rarely_passes_the_spacing_test(count, decimals):
    samples = np.random.default_rng(count).normal(0, 3, (600, count)).round(decimals)
    assert np.mean([compute_spacing_p_value(readings, 3) < 0.05 for readings in samples]) < 0.05
