"""Fitting the posteriors of one outcome: one of the whole space and, after a deep descent, one of its end."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from grape_core.config.global_model import GlobalModelConfig
from grape_core.inference.components import weigh_components
from grape_core.inference.dataset import Dataset
from grape_core.inference.posterior import Posterior
from grape_core.inference.sampling import RegressionData, sample_hyperparameters
from grape_core.inference.warp import create_linear_warp
from grape_core.models.global_prior import GlobalPrior

# The kernel's prior is the search's. The noise prior is higher: intervals that assume too little noise are too narrow.
MODEL_CONFIG = GlobalModelConfig(log_noise_variance_mean=-3.0, max_dim_with_cosines=64)
MAX_FIT_COUNT = 200  # results that the hyperparameters are fitted to
MAX_EXACT_COUNT = 320  # results that are conditioned on without inducing points
EXTRA_INDUCING_COUNT = 56  # the best results are inducing points too
MAX_SPARSE_ENTRIES = 2e6  # results times axes that are conditioned on
MAX_SPARSE_COUNT = 20_000
SPARSE_COMPONENT_BUDGET = 6000  # components times results
MIN_LOCAL_COUNT = 24
LOCAL_SPREAD_RATIO = 0.03  # the values near the best point must vary this much less than all values
LOCAL_SPREAD_GROWTH = 3.0  # the local window grows until its values vary this much more than the nearest ones


@dataclass(frozen=True)
class Fit:
    """A posterior of the results `rows` of a dataset, in the coordinates (point - origin) * zoom + origin.

    Attributes:
        exact_probability: that readings have no noise.
        radius: the distance from `origin` within which the posterior is used.
        has_clock: whether the posterior has time as a last axis, on which the present is 1.
    """

    posterior: Posterior
    rows: Tensor
    exact_probability: float
    origin: Tensor
    zoom: Tensor
    radius: float = math.inf
    has_clock: bool = False

    def transform_points(self, points: Tensor) -> Tensor:
        """Return the posterior's coordinates of `points` (m, d), at the present."""
        if math.isfinite(self.radius):
            return _zoom_points(points, self.origin, self.zoom)
        return torch.nn.functional.pad(points, (0, 1), value=1) if self.has_clock else points

    def estimate_noise(self, value: float) -> float:
        """Return the standard deviation of a reading whose true value is `value`, unresolved roughness included."""
        components, (_, errors, latent_variances, noise_variances) = (
            self.posterior.components,
            self.posterior.validation,
        )
        signal_variances = (errors.square() / (latent_variances + noise_variances)).mean(1)
        sds = ((noise_variances.median(1).values + components.rough_variances.sum(1)) * signal_variances).sqrt()
        return float(components.weights @ sds * self.posterior.warp.compute_slopes(sds.new_tensor(value)))


def _zoom_points(points: Tensor, origin: Tensor, zoom: Tensor) -> Tensor:
    return points.where(zoom == 1, (points - origin) * zoom + 0.5)


def _select_evenly(count: int, max_count: int) -> Tensor:
    return torch.linspace(0, count - 1, min(count, max_count), dtype=torch.float64).round().long()


def _create_prior(dataset: Dataset) -> GlobalPrior:
    space = dataset.space.append_fixed_axis(1) if dataset.has_drift else dataset.space
    return GlobalPrior(space.axis_layout, MODEL_CONFIG)


def _fit_posterior(data: RegressionData, is_discrete: Tensor, *, is_noisy: bool) -> tuple[Posterior, float]:
    """Return the posterior, and the probability that readings have no noise."""
    count = len(data.values)
    # Rows are chosen by position only: choosing them by value would bias the noise and the mean.
    nearest = torch.cdist(data.points, data.points[data.values.argmin()][None])[:, 0].argsort(stable=True)
    even_count = MAX_FIT_COUNT * 3 // 4 if count > MAX_FIT_COUNT else count
    fit_rows = torch.cat([_select_evenly(count, even_count), nearest[: MAX_FIT_COUNT // 4]]).unique()
    fit_data, samples = sample_hyperparameters(data.select_rows(fit_rows))
    components, exact_probability = weigh_components(fit_data, samples, is_discrete, is_noisy=is_noisy)
    data = replace(data, warp=fit_data.warp)
    if count <= MAX_EXACT_COUNT:
        return Posterior(components, data), exact_probability
    inducing_rows = torch.cat([fit_rows, data.values.argsort(stable=True)[:EXTRA_INDUCING_COUNT]]).unique()
    components = components.resample_components(max(SPARSE_COMPONENT_BUDGET // count, 2))
    return Posterior(components, data, inducing_rows), exact_probability


def _find_local_window(points: Tensor, values: Tensor, origin: Tensor) -> Tensor | None:
    """Return the rows nearest to `origin`, if their values vary too little for the global posterior to resolve."""
    order = (points - origin).square().sum(1).argsort(stable=True)[:MAX_FIT_COUNT]
    min_count = min(max(MIN_LOCAL_COUNT, 2 * points.shape[1] + 10), MAX_FIT_COUNT * 3 // 4)
    offsets = create_linear_warp(values).transform_values(values)[order]
    spreads = ((offsets - offsets[0]).square().cumsum(0) / torch.arange(1, len(order) + 1)).sqrt()
    if len(values) <= min_count or not 0 < spreads[min_count - 1] < LOCAL_SPREAD_RATIO:
        return None
    is_narrow = spreads[min_count:] < LOCAL_SPREAD_GROWTH * spreads[min_count - 1]
    return order[: min_count + int(is_narrow.cumprod(0).sum())].sort().values


def _select_rows(dataset: Dataset, outcome: int) -> Tensor:
    """Return the rows that the outcome's model learns from: the latest under drift, otherwise as many as fit."""
    rows = torch.from_numpy(np.flatnonzero(~np.isnan(dataset.readings[:, outcome])))
    if dataset.has_drift:
        return rows[-MAX_FIT_COUNT:]
    max_count = min(int(MAX_SPARSE_ENTRIES / dataset.space.dim), MAX_SPARSE_COUNT)
    if len(rows) <= max_count:
        return rows
    best = torch.from_numpy(dataset.readings[:, outcome])[rows].argsort(stable=True)[:EXTRA_INDUCING_COUNT]
    return rows[torch.cat([_select_evenly(len(rows), max_count), best]).unique()]


def fit_outcome(dataset: Dataset, outcome: int, anchor: int | None) -> list[Fit]:
    """Return the global fit of `outcome`, followed by a local one around the result `anchor` if that is needed."""
    rows, prior = _select_rows(dataset, outcome), _create_prior(dataset)
    points, values, errors = (
        torch.from_numpy(array)[rows]
        for array in (dataset.points, dataset.readings[:, outcome], dataset.standard_errors[:, outcome])
    )
    is_discrete, zoom = torch.from_numpy(dataset.is_discrete_axis), torch.ones_like(points[0])
    is_noisy = dataset.is_declared_noisy(outcome)
    if dataset.has_drift:
        times = (rows - rows[0] + 1) / (len(dataset.points) - rows[0] + 1)
        points, is_discrete = torch.column_stack([points, times]), torch.cat([is_discrete, torch.tensor([False])])
    data = RegressionData(prior, points, values, errors.nan_to_num(), create_linear_warp(values))
    posterior, exact_probability = _fit_posterior(data, is_discrete, is_noisy=is_noisy)
    fits = [Fit(posterior, rows, exact_probability, zoom, zoom, has_clock=dataset.has_drift)]
    if anchor is None or dataset.has_drift or is_discrete.all():
        return fits
    origin = torch.from_numpy(dataset.points[anchor])
    if (window := _find_local_window(points, values, origin)) is None:
        return fits
    offsets = points[window] - origin
    if spread := float(offsets[:, ~is_discrete].square().mean().sqrt()):
        zoom = zoom.where(is_discrete, max(12**-0.5 / spread, 1))  # to the spread of uniform points in the cube
        local_data = replace(data.select_rows(window), points=_zoom_points(points[window], origin, zoom))
        local_data = replace(local_data, warp=create_linear_warp(values[window]))
        posterior, exact_probability = _fit_posterior(local_data, is_discrete, is_noisy=is_noisy)
        fits.append(Fit(posterior, rows[window], exact_probability, origin, zoom, float(offsets.norm(dim=1).max())))
    return fits
