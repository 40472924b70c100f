"""Predictions of one outcome's true value, in the outcome's units."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from grape_core.inference.dataset import Dataset, Objective
from grape_core.inference.fitting import Fit, fit_outcome
from grape_core.inference.posterior import Posterior
from grape_core.space import Array

MIN_RESULT_COUNT = 5
INTERVAL_QUANTILES = (0.025, 0.975)
# Readings count as exact above this posterior probability. It is just under the prior's, so noise needs evidence.
EXACT_PROBABILITY_THRESHOLD = 0.42
# With fewer results the threshold is lower: among few, one discovery looks just like noise.
FULL_THRESHOLD_COUNT = 25
# A discontinuity also looks like noise. But noise would spread the best readings, which this test compares.
SPACING_COUNT = 3
SPACING_SIGNIFICANCE = 0.005


def compute_spacing_p_value(readings: Array, noise_sd: float) -> float:
    """Return the probability that noise leaves the lowest SPACING_COUNT + 1 distinct `readings` (n,) this close.

    The lower tail of n normal variables is about exponential, with the rate sqrt(2 log n) / `noise_sd`. Differences
    between the true values only widen it. Ties do not count, since rounding causes them with any noise.
    """
    distinct = np.unique(readings)
    if len(distinct) <= SPACING_COUNT or not noise_sd:
        return 1
    gap = float(distinct[SPACING_COUNT]) - float(distinct[0])
    return (-math.expm1(-math.sqrt(2 * math.log(len(readings))) * gap / noise_sd)) ** SPACING_COUNT


class OutcomeModel:
    """The model of the outcome at index `outcome`, most detailed around the result `anchor`.

    Without `fits` (too few results, or equal ones) it predicts the readings' mean, and intervals are NaN. If readings
    are exact, the estimate at a tried point is its reading.

    Attributes:
        rows: the results in which the outcome was measured.
        fits: none, the global fit, or that and a local one.
    """

    def __init__(self, dataset: Dataset, outcome: int, anchor: int | None) -> None:
        self._points, self._readings = dataset.points, dataset.readings[:, outcome]
        self.rows = np.flatnonzero(~np.isnan(self._readings) & ~dataset.is_pruned)
        readings, errors = self._readings[self.rows], dataset.standard_errors[self.rows, outcome]
        self.has_enough_results = len(self.rows) >= MIN_RESULT_COUNT
        can_fit = self.has_enough_results and readings.min() < readings.max() and dataset.space.dim > 0
        self.fits = fit_outcome(dataset, outcome, anchor) if can_fit else []
        is_in_doubt = self.fits and not (errors == 0).all()
        self.exact_probability = min(self.fits[-1].exact_probability, 1 - 1e-9) if is_in_doubt else 1.0
        threshold = EXACT_PROBABILITY_THRESHOLD * min(len(self.rows) / FULL_THRESHOLD_COUNT, 1) ** 2
        self.is_exact = self.exact_probability > threshold and not (dataset.has_drift and can_fit)
        if not self.is_exact and Objective(outcome) in dataset.objectives and not dataset.is_declared_noisy(outcome):
            noise_sd = self.fits[-1].estimate_noise(readings.min())
            self.is_exact = compute_spacing_p_value(readings, noise_sd) < SPACING_SIGNIFICANCE

    @cached_property
    def _readings_by_point(self) -> dict[bytes, list[float]]:
        readings: dict[bytes, list[float]] = {}
        for row in self.rows:
            readings.setdefault((self._points[row] + 0.0).tobytes(), []).append(self._readings[row])  # -0.0 becomes 0.0
        return readings

    def _look_up_readings(self, points: Array) -> Array:
        """Return the exact reading at each of `points`, or NaN."""
        if not self.is_exact:
            return np.full(len(points), np.nan)
        found = (self._readings_by_point.get(point.tobytes(), [math.nan]) for point in points + 0.0)
        return np.array([readings[0] + sum(r - readings[0] for r in readings) / len(readings) for readings in found])

    def find_local_points(self, points: Array) -> Tensor:
        """Return the (m,) mask of the `points` at which the last of `fits` applies."""
        fit = self.fits[-1]
        distances: Tensor = (torch.from_numpy(points) - fit.origin).norm(dim=1)
        return distances <= fit.radius * (1 + 1e-9)

    def select_fit(self, point: Array) -> Fit:
        """Return the fit that applies at `point` (d,)."""
        return self.fits[-1 if self.find_local_points(point[None]) else 0]

    def _evaluate_fits(self, points: Array, evaluate: Callable[[Posterior, Tensor], Tensor]) -> Array:
        """Return `evaluate(posterior, coordinates)`, of shape (..., m), from the fit that applies at each point."""
        is_local = self.find_local_points(points)
        parts = [
            evaluate(fit.posterior, fit.transform_points(torch.from_numpy(points)[mask]))
            for fit, mask in ((self.fits[0], ~is_local), (self.fits[-1], is_local))
            if mask.any()
        ]
        return torch.cat(parts, -1)[..., is_local.argsort(stable=True).argsort()].numpy()

    def predict_smooth_means(self, points: Array) -> Array:
        """Return the (m,) posterior means at `points` (m, d), even where a reading is exact. Needs a fit."""

        def evaluate(posterior: Posterior, coordinates: Tensor) -> Tensor:
            return posterior.warp.invert_targets(posterior.components.weights @ posterior.predict_means(coordinates))

        return self._evaluate_fits(points, evaluate)

    def predict_means(self, points: Array) -> Array:
        """Return the (m,) estimates at `points` (m, d), faster than `predict_intervals`."""
        means = self._look_up_readings(points)
        if (is_unknown := np.isnan(means)).any() and self.fits:
            means[is_unknown] = self.predict_smooth_means(points[is_unknown])
        elif self.has_enough_results:
            means[is_unknown] = self._readings[self.rows[0]]
        return means

    def predict_moments(self, points: Array) -> tuple[Array, Array]:
        """Return the (m,) estimates and standard deviations at `points`; those of an exact reading are it and 0."""

        def evaluate(posterior: Posterior, coordinates: Tensor) -> Tensor:
            mixture = posterior.predict_mixture(coordinates)
            means = posterior.warp.invert_targets(mixture.compute_mean())
            return torch.stack([means, mixture.compute_sd() * posterior.warp.compute_slopes(means)])

        if not self.fits:
            return self.predict_means(points), np.zeros(len(points))
        (means, sds), readings = self._evaluate_fits(points, evaluate), self._look_up_readings(points)
        return np.where(np.isnan(readings), means, readings), np.where(np.isnan(readings), sds, 0)

    def predict_intervals(self, points: Array) -> Array:
        """Return (3, m): the estimates at `points`, and the lower and upper ends of their 95% intervals.

        If readings are taken as exact, all scatter is real variation, which an untried point's interval includes. A
        tried point's interval holds both its reading and what the truth would be if the scatter were noise.
        """

        def evaluate(posterior: Posterior, coordinates: Tensor, *, with_noise: bool) -> Tensor:
            mixture = posterior.predict_mixture(coordinates, with_noise=with_noise)
            targets = torch.vstack([mixture.compute_mean(), mixture.compute_quantiles(INTERVAL_QUANTILES)])
            return posterior.warp.invert_targets(targets)

        if not self.fits:
            return np.vstack([self.predict_means(points), np.full((2, len(points)), np.nan)])
        readings = self._look_up_readings(points)
        intervals, is_untried = np.tile(readings, (3, 1)), np.isnan(readings)
        for mask, with_noise in ((is_untried, self.is_exact), (~is_untried & (self.exact_probability < 1), False)):
            if mask.any():
                intervals[:, mask] = self._evaluate_fits(points[mask], partial(evaluate, with_noise=with_noise))
        means = np.where(is_untried, intervals[0], readings)
        return np.stack([means, np.minimum(intervals[1], means), np.maximum(intervals[2], means)])

    def predict_probabilities(self, points: Array, lower: float, upper: float) -> Array:
        """Return the (m,) probabilities that the true value at `points` lies from `lower` to `upper`, or NaN."""

        def evaluate(posterior: Posterior, coordinates: Tensor) -> Tensor:
            ends = posterior.warp.transform_values(coordinates.new_tensor([[lower], [upper]])).clamp(-1e100, 1e100)
            return posterior.predict_mixture(coordinates).compute_cdf(ends).diff(dim=0)[0].clamp(0, 1)

        readings = self._look_up_readings(points) if self.fits else self.predict_means(points)
        is_met = np.where(np.isnan(readings), np.nan, (lower <= readings) & (readings <= upper))
        if not self.fits:
            return is_met
        probabilities = self._evaluate_fits(points, evaluate)
        return np.asarray(probabilities + self.exact_probability * np.nan_to_num(is_met - probabilities))

    def sample_values(
        self, points: Array, count: int, generator: torch.Generator, *, use_readings: bool = True
    ) -> Array:
        """Return `count` joint samples (count, m) of the true values at `points`, with exact readings if requested."""

        def evaluate(posterior: Posterior, coordinates: Tensor) -> Tensor:
            targets = posterior.sample_targets(coordinates, count, generator, with_noise=self.is_exact and use_readings)
            return posterior.warp.invert_targets(targets)

        if not self.fits:
            return np.tile(self.predict_means(points), (count, 1))
        readings = self._look_up_readings(points)
        return np.where(np.isnan(readings) | (not use_readings), self._evaluate_fits(points, evaluate), readings)

    def estimate_noise(self, point: Array) -> float:
        """Return the standard deviation of a reading at `point` (d,); 0 if readings are taken as exact."""
        return 0.0 if self.is_exact else self.select_fit(point).estimate_noise(self.predict_means(point[None])[0])

    def compute_range(self) -> float:
        """Return the range of the readings."""
        return min(float(self._readings[self.rows].max()) - float(self._readings[self.rows].min()), 1e308)
