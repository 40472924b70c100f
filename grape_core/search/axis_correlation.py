"""A test of whether neighboring axes have correlated slopes, as the samples of a curve, waveform or image do.

In many dimensions the first probes are alternately smooth and oscillating sign vectors. If the slopes are correlated,
the values of the smooth probes vary far more. The local model's marginal likelihood is too flat to decide this.
"""

import numpy as np
import torch
from scipy.special import fdtrc

from grape_core.observations import Origin
from grape_core.search.context import SearchContext
from grape_core.space import Array

_MIN_GROUP_SIZE = 3


def is_testing_correlation(context: SearchContext) -> bool:
    """Return whether the next probe belongs to the test."""
    point_count = len(context.observations) + len(context.pending)
    return point_count < context.config.probe.correlation.test_point_count and _can_correlate_axes(context)


def sample_test_offsets(context: SearchContext) -> Array:
    """Return candidate offsets (m, d) of the next probe: Markov chains of signs, scaled to the probe radius."""
    config, rng = context.config, context.rng
    correlation = config.probe.correlation.strength * (-1) ** context.state.probe_count
    draws = rng.random((config.probe.candidate_count, context.space.dim))
    flips = np.where(draws < (1 - correlation) / 2, -1.0, 1.0)
    flips[:, 0] = rng.choice([-1.0, 1.0], len(flips))
    return np.asarray(context.state.probe_radius * flips.cumprod(1))


def estimate_axis_correlation(context: SearchContext) -> float:
    """Return the prior correlation of neighboring slopes: 0 unless an F-test of the first results is significant."""
    if not _can_correlate_axes(context):
        return 0
    config = context.config.probe.correlation
    results = context.observations[: config.test_point_count]
    is_probe = (results.origins == Origin.LOCAL) & ~results.values[:, 0].isnan()
    points, values, others = (
        results.x[is_probe],
        results.values[is_probe, 0],
        results.x[results.origins != Origin.LOCAL],
    )
    if len(points) < 2 * _MIN_GROUP_SIZE or not len(others):
        return 0
    offsets = points - others[torch.cdist(others, points).sum(1).argmin()]
    correlations = (offsets[:, 1:] * offsets[:, :-1]).sum(1) / offsets.square().sum(1)
    values = values / values.abs().max().clamp(min=1e-300)
    smooth, oscillating = values[correlations > config.strength / 2], values[correlations < -config.strength / 2]
    if min(len(smooth), len(oscillating)) < _MIN_GROUP_SIZE:
        return 0
    p_value = fdtrc(len(smooth) - 1, len(oscillating) - 1, float(smooth.var() / oscillating.var()))
    return config.strength if p_value < config.significance else 0


def _can_correlate_axes(context: SearchContext) -> bool:
    space = context.space
    if space.dim < context.config.probe.correlation.min_dim or context.options.safe_columns:
        return False
    return space.is_plain_box and not space.fixed_axes.any()
