"""Early stopping on synthetic learning curves whose final values are known."""

import numpy as np
import pytest

from grape_core import pruning
from grape_core.pruning import Curve, CurveModel, should_stop_trial

MAX_STEPS = 50
STEPS = np.arange(1, MAX_STEPS + 1)


def create_decay(final, time_constant=3.0):
    """Return a curve that decays exponentially from 1 to `final` at the last step."""
    decay = np.exp(-STEPS / time_constant)
    return final + (1 - final) * (decay - decay[-1]) / (1 - decay[-1])


def create_model(*columns):
    """Return the model of complete curves; each argument is an (n, MAX_STEPS) column."""
    values = np.stack(columns, -1)
    return CurveModel(MAX_STEPS, [Curve(STEPS, curve) for curve in values], values[:, -1])


def find_stop_step(model, front, *columns, trial_number=0, steps=STEPS, target_columns=()):
    values = np.stack(columns, -1)[steps - 1]
    for count in range(1, len(steps) + 1):
        curve = Curve(steps[:count], values[:count])
        if should_stop_trial(model, curve, trial_number, np.array(front), target_columns):
            return int(steps[count - 1])
    return None


REFERENCES = np.array([create_decay(final) for final in (0.3, 0.4, 0.35, 0.5, 0.45)])
MODEL = create_model(REFERENCES)


def test_poor_curve_stops_early_and_better_curve_completes():
    assert find_stop_step(MODEL, [[0.3]], create_decay(0.7)) <= 6
    assert find_stop_step(MODEL, [[0.3]], create_decay(0.28)) is None


@pytest.mark.parametrize("time_constant", [8, 20, 200])
def test_slow_starter_survives(time_constant):
    curve = create_decay(0.15, time_constant)
    assert curve[5] > REFERENCES[:, 5].max() - 0.02
    assert find_stop_step(MODEL, [[0.3]], curve) is None


def test_flat_start_survives_in_grace_trial_and_then_in_every_trial():
    delayed = np.where(STEPS <= 8, 1, np.roll(create_decay(0.1), 8))
    assert find_stop_step(MODEL, [[0.3]], delayed, trial_number=pruning.GRACE_PERIOD - 1) is None
    model = create_model(np.vstack([REFERENCES, delayed]))
    assert find_stop_step(model, [[0.1]], np.where(STEPS <= 8, 1, np.roll(create_decay(0.05), 8))) is None


def test_nothing_stops_without_references_or_eligible_result_or_at_last_step():
    poor = create_decay(0.9)
    assert find_stop_step(create_model(REFERENCES[:2]), [[0.3]], poor) is None
    assert find_stop_step(create_model(REFERENCES[:0]), [[0.3]], poor) is None
    assert find_stop_step(MODEL, np.zeros((0, 1)), poor) is None
    assert find_stop_step(MODEL, [[0.3]], poor, steps=STEPS[-1:]) is None


@pytest.mark.parametrize(("steps", "expected"), [([2, 5, 9, 30], 9), ([25], 25), ([10, 20, 30], 20)])
def test_steps_may_be_skipped(steps, expected):
    assert find_stop_step(MODEL, [[0.3]], create_decay(0.7), steps=np.array(steps)) == expected


@pytest.mark.parametrize("is_running_mean", [True, False])
def test_predictions_of_noisy_batches_are_calibrated(is_running_mean):
    rng, errors = np.random.default_rng(0), []
    for _ in range(150):
        batches = rng.binomial(10, rng.uniform(0.2, 0.6, (13, 1)), (13, MAX_STEPS)) / 10
        finals = batches.mean(1, keepdims=True)
        values = (batches.cumsum(1) / STEPS if is_running_mean else batches)[..., None]
        model = CurveModel(MAX_STEPS, [Curve(STEPS, curve) for curve in values[:-1]], finals[:-1])
        mean, sd = model.predict_final_values(Curve(STEPS[:10], values[-1, :10]))
        errors.append([mean[0] - finals[-1, 0], sd[0]])
    error, sd = np.transpose(errors)
    assert 0.85 < np.mean(np.abs(error) < 1.96 * sd) < 1
    # The mean of 100 of the 500 questions misses the final mean by 0.044, and one batch by 0.15.
    assert np.sqrt(np.mean(error**2)) < 0.06


def test_trial_stops_only_if_dominated_in_all_objectives():
    model, front = create_model(REFERENCES, REFERENCES[::-1]), [[0.3, 0.45], [0.45, 0.3]]
    assert find_stop_step(model, front, create_decay(0.7), create_decay(0.7))
    assert find_stop_step(model, front, create_decay(0.7), create_decay(0.2)) is None
    assert find_stop_step(model, front, create_decay(0.7), np.full(MAX_STEPS, np.nan)) is None


def test_trial_stops_if_it_will_break_a_limit():
    model = create_model(REFERENCES, REFERENCES - 0.55)
    assert find_stop_step(model, [[0.3]], create_decay(0.1), create_decay(0.9) - 0.55)
    assert find_stop_step(model, [[0.3]], create_decay(0.1), create_decay(0.4) - 0.55) is None


def test_target_is_judged_by_distance():
    model, options = create_model(REFERENCES - 0.38), {"target_columns": [0]}
    assert find_stop_step(model, [[0.02]], create_decay(0.0) - 0.38, **options)
    assert find_stop_step(model, [[-0.02]], create_decay(0.38) - 0.38, **options) is None


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_decision_ignores_units_and_diverged_references(scale):
    diverged = np.where(STEPS < 20, create_decay(0.4), 1e200 / scale)
    model = create_model(scale * np.vstack([diverged, REFERENCES]))
    assert find_stop_step(model, [[0.3 * scale]], scale * create_decay(0.7)) <= 8
    assert find_stop_step(model, [[0.3 * scale]], scale * create_decay(0.25)) is None


def test_constant_curves_have_finite_predictions():
    mean, sd = create_model(np.zeros((4, MAX_STEPS))).predict_final_values(Curve(STEPS[:5], np.zeros((5, 1))))
    assert mean == 0
    assert 0 < sd < 1e-6
