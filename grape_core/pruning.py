"""Early stopping: predict the final value of a partial learning curve, and decide whether its trial can matter.

Imports numpy only, since it runs in the HTTP process. Values are outcome columns: the objectives (minimized), then
one column per limit (met at 0 or below). For each column, the change from the current step to the last one is

    remainder = intercept + a * extrapolation + b * level + c * (running mean - level) + error

a Bayesian linear regression on the complete curves at the same step. The error's variance grows with the curve's own
extrapolated change, so a curve that is still improving has a wide prediction and is not stopped.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

MAX_REFERENCE_CURVES = 32  # callers pass the latest complete curves; older ones are ignored
MIN_REFERENCE_CURVES = 3
MIN_REPORT_COUNT = 3  # the fewest that show a curvature; fewer suffice after GRACE_FRACTION of the steps
# One trial in GRACE_PERIOD runs for at least GRACE_FRACTION of the steps, so that a flat start is seen to end.
GRACE_PERIOD = 10
GRACE_FRACTION = 0.25
# A prediction must miss the best result by OPTIMISM_RANGE standard deviations. The number rises by OPTIMISM_SLOPE with
# each doubling of (sd / spread of the final values) / (step / max_steps) beyond STAKES_THRESHOLD.
OPTIMISM_RANGE = (0.3, 3.0)
OPTIMISM_SLOPE = 0.8
STAKES_THRESHOLD = 0.4
SMOOTHING_FRACTION = 0.15  # a curve's level is the mean of the reports in this last fraction of its steps
MIN_DECAY_RATIO = 0.7  # of the gains in two successive doublings of the step; caps the assumed deceleration
LEVEL_ERROR = 0.15  # error per unit of distance from the median level
NOVELTY_DISTANCE = 2.0  # from the median level, in units of the remainders' scale, beyond which a curve is atypical
# Of a prediction's sd, which the search takes as noise. Nearby trials share most of their error, so their order is
# more certain than their values.
INDEPENDENT_ERROR_FRACTION = 0.4
MAX_MAGNITUDE = 1e100  # keeps squares finite

# Priors of (intercept, a, b, c), for a curve that converges and for independent noisy batches.
_PRIOR_MEANS = np.array([[0.0, 0.4, -0.1, 0.0], [0.0, 0.0, 0.0, 1.0]])
_PRIOR_SDS = np.array([[3.0, 0.3, 0.25, 0.05], [3.0, 0.01, 0.25, 0.1]])
# The hypotheses that are averaged: prior index, constant error sd (in units of the scale), error per extrapolation.
_PRIOR_INDICES, _CONSTANT_ERRORS, _RELATIVE_ERRORS = np.array(
    [*product([0], np.geomspace(0.03, 3, 9), [0.03, 0.2, 0.5]), *product([1], np.geomspace(0.03, 3, 9), [0.0])]
).T
_LOG_PRIOR = -0.5 * np.log(_CONSTANT_ERRORS / 0.7) ** 2 - 2 * _PRIOR_INDICES - 2 * (_RELATIVE_ERRORS < 0.1)
_MEANS, _SDS = _PRIOR_MEANS[_PRIOR_INDICES.astype(int)], _PRIOR_SDS[_PRIOR_INDICES.astype(int)]
_CURVE_OFFSET = 100.0  # exceeds the logarithm of any step, so that all curves share one interpolation table


@dataclass(frozen=True)
class Curve:
    """A trial's reports.

    Attributes:
        steps: (m,) increasing steps, from 1.
        values: (m, k) outcome columns at those steps; NaN where an outcome was not reported.
    """

    steps: NDArray[np.integer]
    values: Array


class _CurveTable:
    """The smoothed levels and running means of several curves of one column, for interpolation in log(step)."""

    def __init__(self, curves: Sequence[Curve], column: int) -> None:
        owners = np.repeat(np.arange(len(curves)), [len(curve.steps) for curve in curves])
        steps = np.concatenate([np.zeros(0), *(curve.steps for curve in curves)])
        values = np.concatenate([np.zeros(0), *(curve.values[:, column] for curve in curves)])
        is_reported = ~np.isnan(values)
        owners, values = owners[is_reported], values[is_reported].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        self._keys = np.log(steps[is_reported]) + _CURVE_OFFSET * owners
        self.offsets = _CURVE_OFFSET * np.arange(len(curves))
        self._bounds = np.searchsorted(owners, np.arange(len(curves) + 1))
        # One cumulative sum per curve: a shared one would lose every digit after a curve that diverged.
        sums = np.concatenate([part.cumsum() for part in np.split(values, self._bounds[1:-1])])
        positions, firsts = (
            np.arange(len(values)),
            np.searchsorted(self._keys, self._keys + math.log1p(-SMOOTHING_FRACTION)),
        )
        self._levels = values[firsts] + (sums - sums[firsts])
        self._levels /= positions - firsts + 1
        self._running_means = sums / (positions - self._bounds[owners] + 1)

    def find_covering_curves(self, step: float) -> NDArray[np.intp]:
        """Return the indices of the curves that have a report at or before `step` and one at or after it."""
        keys = math.log(step) + self.offsets
        has_earlier = np.searchsorted(self._keys, keys + 1e-9) > self._bounds[:-1]
        return np.flatnonzero(has_earlier & (np.searchsorted(self._keys, keys - 1e-9) < self._bounds[1:]))

    def interpolate_curves(self, indices: NDArray[np.intp], steps: Array) -> Array:
        """Return (len(indices), 4): each curve's level at the three `steps`, and its running mean at the last."""
        firsts = self._keys[self._bounds[indices]]
        keys = np.maximum(np.log(steps) + self.offsets[indices, None], firsts[:, None])
        levels = np.interp(keys, self._keys, self._levels)
        return np.column_stack([levels, np.interp(keys[:, -1], self._keys, self._running_means)])


def _extrapolate_change(levels: Array, step_ratio: float, remaining_ratio: float, *, has_curvature: bool) -> Array:
    """Return the change up to the last step under a power law through `levels` (n, 3), at most a linear one.

    Args:
        levels: values at three steps in geometric progression.
        step_ratio: the ratio of that progression.
        remaining_ratio: the last step over the current one.
        has_curvature: False if the levels come from two reports; the extrapolation is then linear.
    """
    if step_ratio == 1:
        return np.zeros(len(levels))
    earlier, recent = levels[:, 1] - levels[:, 0], levels[:, 2] - levels[:, 1]
    decay = np.full(len(levels), step_ratio)
    if has_curvature:
        np.divide(recent, earlier, out=decay, where=np.abs(recent) < step_ratio * np.abs(earlier))
    log_decay = np.log(np.maximum(decay, MIN_DECAY_RATIO ** math.log2(step_ratio))) + 1e-12
    interval_count = math.log(remaining_ratio) / math.log(step_ratio)
    return np.asarray(recent * np.expm1(interval_count * log_decay) / -np.expm1(-log_decay))


def _predict_remainder(features: Array, remainders: Array) -> tuple[float, float]:
    """Return the posterior mean and sd of the last row's remainder, averaged over the hypotheses.

    Args:
        features: (n + 1, 4) regressors of n complete curves and of the partial one, in units of the scale.
        remainders: (n,) remainders of the complete curves, in the same units.
    """
    variances = (
        _CONSTANT_ERRORS[:, None] ** 2
        + (_RELATIVE_ERRORS[:, None] * features[:, 1]) ** 2
        + (LEVEL_ERROR * features[:, 2]) ** 2
    )
    prior_means, scaled = _MEANS @ features.T, features * _SDS[:, None]
    residuals, weighted = remainders - prior_means[:, :-1], scaled[:, :-1] / variances[:, :-1, None]
    precision = weighted.mT @ scaled[:, :-1] + np.eye(4)
    projection = np.vecmat(residuals, weighted)
    solved = np.linalg.solve(precision, np.stack([projection, scaled[:, -1]], -1))
    misfit = (residuals**2 / variances[:, :-1] + np.log(variances[:, :-1])).sum(1) - np.vecdot(
        projection, solved[..., 0]
    )
    log_weights = _LOG_PRIOR - 0.5 * (misfit + np.linalg.slogdet(precision).logabsdet)
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    shifts, parameter_variances = np.vecmat(scaled[:, -1], solved).T
    means = prior_means[:, -1] + shifts
    mean = weights @ means
    return mean, math.sqrt(weights @ (variances[:, -1] + np.abs(parameter_variances) + (means - mean) ** 2))


class CurveModel:
    """Predicts final values from a study's complete curves. It is immutable, so it can be cached until the next tell.

    Args:
        max_steps: the last step.
        curves: the reports of complete trials, oldest first.
        final_values: (len(curves), k) their told outcome columns; NaN where unmeasured.
    """

    def __init__(self, max_steps: int, curves: Sequence[Curve], final_values: Array) -> None:
        self.max_steps = max_steps
        self._final_values = final_values[-MAX_REFERENCE_CURVES:].clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        self.spreads = np.array([_compute_spread(column) for column in self._final_values.T])
        self._tables = [_CurveTable(curves[-MAX_REFERENCE_CURVES:], index) for index in range(final_values.shape[1])]

    def predict_final_values(self, curve: Curve) -> tuple[Array, Array]:
        """Return the (k,) means and standard deviations of `curve`'s columns at `max_steps`.

        Both are NaN for a column that `curve` lacks, or that fewer than MIN_REFERENCE_CURVES curves have at its step.
        """
        scenarios, sds = self.predict_scenarios(curve)
        return scenarios[:, 0], sds

    def predict_scenarios(self, curve: Curve) -> tuple[Array, Array]:
        """Return (k, 3) plausible final values of `curve`'s columns, and the (k,) standard deviations of the first.

        The first is the regression's mean. A curve far from the complete ones is outside the regression's data, so
        it also gets its own extrapolation, and the remainder of the complete curve that is nearest to it.
        """
        rows = np.array([self._predict_column(curve, column) for column in range(len(self._tables))])
        return rows[:, :3], rows[:, 3]

    def _predict_column(self, curve: Curve, column: int) -> list[float]:
        steps, table = curve.steps[~np.isnan(curve.values[:, column])], self._tables[column]
        if not len(steps):
            return [math.nan] * 4
        step = int(steps[-1])
        indices = table.find_covering_curves(step)
        indices = indices[~np.isnan(self._final_values[indices, column])]
        if len(indices) < MIN_REFERENCE_CURVES:
            return [math.nan] * 4
        step_ratio = math.sqrt(min(step / int(steps[0]), 4))
        anchors = step / step_ratio ** np.arange(2, -1, -1)
        own = _CurveTable([curve], column).interpolate_curves(np.zeros(1, np.intp), anchors)
        rows = np.vstack([table.interpolate_curves(indices, anchors), own])
        change = _extrapolate_change(rows, step_ratio, self.max_steps / step, has_curvature=len(steps) > 2)
        return _predict_final_value(rows[:, 2], rows[:, 3], change, self._final_values[indices, column])


def _predict_final_value(levels: Array, running_means: Array, changes: Array, finals: Array) -> list[float]:
    """Return three scenarios and the sd for the last of n + 1 curves, from the (n,) `finals` of the others."""
    remainders, level = finals - levels[:-1], levels[-1]
    center, typical, typical_final = _compute_medians(levels[:-1], remainders, finals)
    deviations = _compute_medians(np.abs(remainders - typical), np.abs(finals - typical_final), np.abs(remainders))
    scale = deviations @ [1, 0.05, 0.2] or np.abs(remainders).mean() or 1e-9 * (abs(center) or 1)
    features = np.column_stack([np.full(len(levels), scale), changes, levels - center, running_means - levels])
    # A curve that diverged at the end says nothing about how much another can improve.
    bounded = np.minimum(remainders, typical + 5 * scale)
    mean, sd = _predict_remainder((features / scale).clip(-1e6, 1e6), (bounded / scale).clip(-1e6, 1e6))
    if abs(level - center) < NOVELTY_DISTANCE * scale:
        return [level + scale * mean] * 3 + [scale * sd]
    nearest = np.abs(levels[:-1] - level).argmin()
    return [level + scale * mean, level + changes[-1], level + remainders[nearest], scale * sd]


def _compute_spread(values: Array) -> float:
    """Return the range of `values` without the worst, which may have diverged; NaN if there are too few."""
    ordered = np.sort(values[~np.isnan(values)])
    return max(float(ordered[-2] - ordered[0]), 1e-200) if len(ordered) > 1 else math.nan


def _compute_medians(*rows: Array) -> Array:
    """Return the median of each of `rows`, which have one length; `np.median` takes ten times as long."""
    ordered = np.sort(rows)
    return np.asarray(ordered[:, (len(rows[0]) - 1) // 2] + ordered[:, len(rows[0]) // 2]) / 2


def should_stop_trial(
    model: CurveModel, curve: Curve, trial_number: int, front: Array, target_columns: Sequence[int] = ()
) -> bool:
    """Return whether the trial is unlikely to meet the limits, or to improve on the best results.

    Each column is taken at its optimistic prediction. An objective without a prediction could have any value, so
    such a trial is stopped only for a limit. No trial is stopped at the last step, or while `front` is empty.

    Args:
        model: the model of the study's complete curves.
        curve: the trial's reports, the newest included.
        trial_number: selects the trials that get the longer grace period.
        front: (p, objective count) objective columns of the best eligible trial, or of the Pareto front.
        target_columns: objective columns whose absolute value is minimized.
    """
    step = int(curve.steps[-1])
    is_protected = len(curve.steps) < MIN_REPORT_COUNT or trial_number % GRACE_PERIOD == GRACE_PERIOD - 1
    if not len(front) or step >= model.max_steps or (is_protected and step < GRACE_FRACTION * model.max_steps):
        return False
    scenarios, sds = model.predict_scenarios(curve)
    lowest, costs, objective_count = scenarios.min(1), front.copy(), front.shape[1]
    for column in target_columns:
        lowest[column], costs[:, column] = max(lowest[column], -scenarios[column].max()), np.abs(front[:, column])
    stakes = sds / model.spreads * model.max_steps / step
    optimistic = lowest - sds * (OPTIMISM_SLOPE * np.log2(stakes / STAKES_THRESHOLD)).clip(*OPTIMISM_RANGE)
    return bool((optimistic[objective_count:] > 0).any() or (costs < optimistic[:objective_count]).all(1).any())
