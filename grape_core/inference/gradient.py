"""The slopes at the recommended point, and what a short step from it would bring."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from grape_core.inference.dataset import Dataset
from grape_core.inference.outcome_model import INTERVAL_QUANTILES, OutcomeModel
from grape_core.inference.recommendation import Ranking
from grape_core.inference.stopping import compute_recent_gain
from grape_core.inference.study_model import StudyModel
from grape_core.space import Array

PROBE_LENGTH_RANGE = (0.02, 0.25)  # as a root mean square over the axes
PROBE_NEIGHBOR_RANK = 3  # the probe length is the distance to this nearest distinct result
STEP_FRACTIONS = (1.0, 0.25)  # of the probe length
SAMPLED_DIRECTION_COUNT = 7
SWITCH_COUNT = 32  # steps that change discrete parameters
SAMPLE_COUNT = 400
MIN_CONVERGED_COUNT = 12
CONVERGED_COUNT_PER_PARAMETER = 3
CONVERGED_GAIN = 1e-6  # of the values' range, over the latest results
CONVERGED_PROGRESS = 1e-3  # of the values' range, for the next step


@dataclass(frozen=True)
class GradientReport:
    """In the outcome's units.

    Attributes:
        slopes: (3, d) the mean and the ends of the 95% interval, per unit of each axis.
        descent_probability: that the most promising short step improves the outcome and meets the limits.
        expected_progress: the improvement if it does.
        noise: the standard deviation of a reading.
    """

    slopes: Array
    descent_probability: float
    expected_progress: float
    noise: float


def _compute_probe_length(dataset: Dataset, point: Array) -> float:
    distances = np.unique(np.sqrt(np.square(dataset.points - point).mean(1)))
    return float(np.clip(distances[: PROBE_NEIGHBOR_RANK + 1][-1], *PROBE_LENGTH_RANGE))


def _predict_slopes(model: OutcomeModel, point: Array, length: float) -> Array:
    """Return (3, d): the mean slopes at `point` and their interval, calibrated for changes over `length`."""
    fit = model.select_fit(point)
    length *= float(fit.zoom.max())
    mixture = fit.posterior.predict_changes(fit.transform_points(torch.from_numpy(point[None]))[0], length)
    changes = torch.vstack([mixture.compute_mean(), mixture.compute_quantiles(INTERVAL_QUANTILES)])[:, : len(point)]
    scale = fit.posterior.warp.compute_slopes(torch.from_numpy(model.predict_smooth_means(point[None])))
    return (changes / length * fit.zoom * scale).nan_to_num().numpy()


def _remove_components(directions: Array, normals: Array) -> Array:
    """Return the parts of `directions` (m, d) that are orthogonal to all `normals` (c, d)."""
    return np.asarray(directions - directions @ np.linalg.pinv(normals) @ normals) if len(normals) else directions


def _list_steps(model: StudyModel, point: Array, slopes: Array, length: float) -> Array:
    """Return distinct valid points near `point`: downhill by `slopes` (3, d), along the limits, or at other levels."""
    dataset, space, rng = model.dataset, model.dataset.space, np.random.default_rng(0)
    layout, (means, lows, highs) = space.axis_layout, slopes / (np.abs(slopes).max() or 1)
    noise = rng.normal(size=(SAMPLED_DIRECTION_COUNT, space.dim)) * (highs - lows) / 4
    is_numeric = ~(layout.is_one_hot | layout.is_embedded) & space.find_active_axes(point[None])[0]
    directions = -np.vstack([means, means + noise]) * is_numeric
    directions *= ~(((point <= 0) & (directions < 0)) | ((point >= 1) & (directions > 0)))
    limit_models = [model.get_outcome_model(limit.outcome) for limit in dataset.limits]
    normals = [_predict_slopes(each, point, length)[:1] * is_numeric for each in limit_models if each.fits]
    directions = np.vstack([directions, *(_remove_components(directions, normal) for normal in normals[:4])])
    directions = _remove_components(directions, space.compute_constraint_normals(point))
    directions /= np.sqrt(np.square(directions).mean(1, keepdims=True)) + 1e-300
    steps = [space.project_points(point + fraction * length * directions) for fraction in STEP_FRACTIONS]
    if dataset.is_discrete_axis.any():
        offsets = PROBE_LENGTH_RANGE[1] * rng.normal(size=(SWITCH_COUNT, space.dim)) * dataset.is_discrete_axis
        steps.append(space.perturb_point(point, offsets, rng))
    points = np.array(list({step.tobytes(): step for step in np.vstack(steps)}.values()))
    return np.asarray(points[space.contains_points(points) & (np.abs(points - point).max(1) > 1e-6)])


def _evaluate_best_step(model: StudyModel, outcome: int, point: Array, steps: Array) -> tuple[float, float]:
    """Return the probability of a feasible gain, and its mean if there is one, for the step that promises most."""
    if not len(steps):
        return 0.0, 0.0
    points, generator = np.vstack([point, steps]), torch.Generator().manual_seed(0)
    values = {
        index: model.get_outcome_model(index).sample_values(points, SAMPLE_COUNT, generator, use_readings=False)
        for index in sorted({outcome, *(limit.outcome for limit in model.dataset.limits)})
    }
    target = dict(model.dataset.objectives).get(outcome)
    halves = values[outcome] / 2 if target is None else np.abs(values[outcome] / 2 - target / 2)
    gains = (halves[:, :1] - halves[:, 1:]).clip(min=0)
    for index, lower, upper in model.dataset.limits:
        gains *= (lower <= values[index][:, 1:]) & (values[index][:, 1:] <= upper)
    best = gains[:, (gains / SAMPLE_COUNT).sum(0).argmax()]
    descent_count = max(int(np.count_nonzero(best > 0)), 1)
    return float(np.mean(best > 0)), min(2 * float((best / descent_count).sum()), 1e308)


def describe_gradient(model: StudyModel, outcome: int, point: Array) -> GradientReport:
    """Return the report on `outcome`, whose model must have a fit, at `point` (d,)."""
    outcome_model, length = model.get_outcome_model(outcome), _compute_probe_length(model.dataset, point)
    slopes = _predict_slopes(outcome_model, point, length)
    target = dict(model.dataset.objectives).get(outcome)
    sign = 1 if target is None else math.copysign(1, outcome_model.predict_means(point[None])[0] - target)
    probability, progress = _evaluate_best_step(model, outcome, point, _list_steps(model, point, sign * slopes, length))
    return GradientReport(slopes, probability, progress, outcome_model.estimate_noise(point))


def has_converged(model: StudyModel, ranking: Ranking, report: GradientReport) -> bool:
    """Return whether the latest results have gained nothing, nor would a step; `report` is the first objective's.

    A study with several objectives or with drift never converges.
    """
    dataset = model.dataset
    if dataset.has_drift or len(dataset.objectives) > 1:
        return False
    parameter_count = len(np.unique(dataset.space.axis_layout.parameter_indices))
    first_recent_row = len(dataset.points) - max(MIN_CONVERGED_COUNT, CONVERGED_COUNT_PER_PARAMETER * parameter_count)
    value_range = model.objective_models[0].compute_range()
    gain = compute_recent_gain(ranking, first_recent_row, np.array([max(report.noise, CONVERGED_GAIN * value_range)]))
    progress = report.descent_probability * report.expected_progress
    return gain <= 1 and progress <= max(report.noise, CONVERGED_PROGRESS * value_range)
