"""Which parameters matter over the whole space, and how well the model predicts its own results."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from grape_core.inference.fitting import Fit
from grape_core.inference.outcome_model import INTERVAL_QUANTILES
from grape_core.inference.posterior import Mixture, Posterior
from grape_core.inference.study_model import StudyModel
from grape_core.space import Array, Indices, Mask, SearchSpace

MAX_GROUP_COUNT = 48  # parameters whose index is estimated singly; the others share one estimate
SAMPLE_COUNT_RANGE = (16, 512)
SOBOL_WORK_BUDGET = 2.5e6  # kernel entries
SCREENING_COUNT = 8
UNCERTAINTY_SAMPLE_COUNT = 24  # posterior variances cost more than means, and vary less


@dataclass(frozen=True)
class CrossValidation:
    """Leave-one-out results. `rows`, `readings` and `predictions` are (v,)."""

    rows: Indices
    readings: Array
    predictions: Array
    r_squared: float
    coverage: float
    noise: float  # the standard deviation of a reading at the median value; 0 if readings are exact


def cross_validate(model: StudyModel, outcome: int) -> CrossValidation:
    """Predict each measured result from the others, with the hyperparameters of the global fit of `outcome`."""
    outcome_model = model.get_outcome_model(outcome)
    fit = outcome_model.fits[0]
    components, warp, validation = fit.posterior.components, fit.posterior.warp, fit.posterior.validation
    rows = fit.rows[validation.rows].numpy()
    is_measured = ~model.dataset.is_pruned[rows]
    readings = torch.from_numpy(model.dataset.readings[rows, outcome])
    targets = warp.transform_values(readings)
    scales = ((validation.latent_variances + validation.noise_variances) * components.signal_variance).sqrt()
    mixture = Mixture(components.weights, targets - validation.errors, scales, torch.full_like(scales, len(rows)))
    levels = mixture.compute_cdf(targets)[is_measured]
    observed, predicted = readings[is_measured], warp.invert_targets(mixture.compute_mean())[is_measured]
    errors, variance = observed / warp.unit - predicted / warp.unit, (observed / warp.unit).var(correction=0)
    return CrossValidation(
        rows[is_measured],
        observed.numpy(),
        predicted.numpy(),
        r_squared=float((1 - errors.square().mean() / variance).nan_to_num(0, 0, 0)),
        coverage=float(((levels > INTERVAL_QUANTILES[0]) & (levels < INTERVAL_QUANTILES[1])).double().mean()),
        noise=0.0 if outcome_model.is_exact else outcome_model.fits[-1].estimate_noise(float(observed.median())),
    )


def _sample_active_points(space: SearchSpace, count: int, rng: np.random.Generator) -> Array:
    """Return random points in which a conditional parameter has a random value even where it is inactive."""
    points, parameters = space.sample_points(count, rng), space.axis_layout.parameter_indices
    is_active = space.find_active_axes(points)
    for parameter in np.unique(parameters[~is_active.all(0) & is_active.any(0)]):
        axes = np.flatnonzero(parameters == parameter)
        targets, sources = np.flatnonzero(~is_active[:, axes[0]]), np.flatnonzero(is_active[:, axes[0]])
        points[np.ix_(targets, axes)] = points[np.ix_(rng.choice(sources, len(targets)), axes)]
    return points


def _screen_parameters(fit: Fit, points: Array, parameters: Indices) -> Array:
    """Return the mean squared slope of each parameter, weighted by the variance of `points` (m, d) along its axes."""
    coordinates = fit.transform_points(torch.from_numpy(points[:SCREENING_COUNT]))
    squares = torch.stack([fit.posterior.predict_gradient_means(point).square() for point in coordinates]).mean(0)
    return np.bincount(
        parameters, (fit.posterior.components.weights @ squares).numpy()[: len(parameters)] * points.var(0)
    )


class _Sample(NamedTuple):
    """m valid or invalid points, and each component's prediction (s, m) at them in the warp's unit."""

    coordinates: Tensor
    values: Tensor
    is_valid: Mask


def _predict_sample(fit: Fit, space: SearchSpace, points: Array) -> _Sample:
    projected, warp = space.project_points(points), fit.posterior.warp
    coordinates = fit.transform_points(torch.from_numpy(projected))
    values = warp.invert_targets(fit.posterior.predict_means(coordinates)) / warp.unit
    return _Sample(coordinates, values, space.contains_points(projected))


def _estimate_squared_difference(posterior: Posterior, left: _Sample, right: _Sample) -> float:
    """Return the posterior expectation of the mean squared difference between the outcome at `left` and `right`.

    A search leaves most of the space unexplored, so the means alone would miss most of a parameter's effect.
    """
    if not len(rows := torch.from_numpy(np.flatnonzero(left.is_valid & right.is_valid))):
        return 0
    subset, warp = rows[:UNCERTAINTY_SAMPLE_COUNT], posterior.warp
    variances = posterior.predict_difference_variances(left.coordinates[subset], right.coordinates[subset])
    for sample in (left, right):
        variances *= warp.compute_slopes(sample.values[:, subset] * warp.unit) / warp.unit
    squares = (right.values - left.values)[:, rows].square()
    return float(posterior.components.weights @ (squares.mean(1) + variances.mean(1)))


def _estimate_total_variances(fit: Fit, space: SearchSpace, first: Array, second: Array, groups: Mask) -> Array:
    """Return Jansen's estimate of the total-effect variance of each group of axes (g, d), from two samples (m, d)."""
    base = _predict_sample(fit, space, first)
    changed = (_predict_sample(fit, space, np.where(axes, second, first)) for axes in groups)
    return np.array([_estimate_squared_difference(fit.posterior, base, sample) for sample in changed], float)


def compute_importances(model: StudyModel, outcome: int, axis_parameters: Indices) -> Array:
    """Return each parameter's total Sobol index of `outcome`, averaged over the posterior and normalized to sum to 1.

    Args:
        model: its model of `outcome` must have a fit.
        axis_parameters: (d,) the index of each axis's parameter. The result has one entry up to the largest index.
    """
    space, rng = model.dataset.space, np.random.default_rng(0)
    fit = model.get_outcome_model(outcome).fits[0]
    present = np.unique(axis_parameters)
    work = min(len(present), MAX_GROUP_COUNT) * fit.posterior.estimate_work()
    count = int(np.clip(SOBOL_WORK_BUDGET / work, *SAMPLE_COUNT_RANGE))
    first, second = np.split(_sample_active_points(space, 2 * count, rng), 2)
    variances = np.zeros(axis_parameters.max() + 1)
    if len(present) <= MAX_GROUP_COUNT:
        variances[present] = _estimate_total_variances(fit, space, first, second, axis_parameters == present[:, None])
    else:
        proxies = _screen_parameters(fit, first, axis_parameters)
        single, rest = np.split(present[np.argsort(-proxies[present], kind="stable")], [MAX_GROUP_COUNT - 1])
        groups = np.vstack([axis_parameters == single[:, None], np.isin(axis_parameters, rest)])
        *variances[single], shared = _estimate_total_variances(fit, space, first, second, groups)
        variances[rest] = shared * proxies[rest] / (proxies[rest].sum() or math.inf)
    return variances / (variances.sum() or math.inf)


def compute_optimality_margins(model: StudyModel, outcome: int, points: Array, recommended: Array) -> Array:
    """Return (m,) margins that are at least 0 where `points` are about as good as `recommended` (d,), or better.

    A point must be predicted to meet the limits. If `outcome` is an objective, it must also be predicted to be within
    the tolerance of the recommendation. Margins are continuous, so that the ends of a range can be interpolated.
    """
    both = np.vstack([points, recommended])
    margins = 2 * np.nan_to_num(model.predict_feasibility(points), nan=1) - 1
    for target in (objective.target for objective in model.dataset.objectives if objective.outcome == outcome):
        outcome_model = model.get_outcome_model(outcome)
        # An exact reading can be better than the smooth model near it, which must not shrink the range to nothing.
        means = np.append(outcome_model.predict_means(both), outcome_model.predict_smooth_means(recommended[None]))
        costs = (means if target is None else np.abs(means - target)) / model.compute_tolerance(outcome, recommended)
        margins = np.minimum(margins, 1 + costs[-2:].max() - costs[:-2])
    return np.asarray(margins)
