"""Adaptation of the probe radius."""

import math

from torch import Tensor

from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.config.local_search import RadiusConfig
from grape_core.optimizers.protocol import StepRequest
from grape_core.options import SearchOptions


def get_initial_radius(options: SearchOptions, config: RadiusConfig) -> float:
    """Return the probe radius at the start of a descent."""
    return config.initial if options.explore and not options.safe_columns else config.local


def get_max_radius(options: SearchOptions, config: RadiusConfig) -> float:
    """Return the upper bound of the probe radius."""
    return config.maximum if options.explore else config.local


def estimate_noise_fraction(surrogate: LocalSurrogate, probe_radius: float, signs: Tensor) -> float:
    """Return the fraction of a probe's variance that is noise or short-range structure, along `signs` (m, d)."""
    kernel, gradient = surrogate.active_model.kernel, surrogate.gradient
    z = signs * probe_radius / kernel.length_scale
    correlated = float(kernel.compute_center_covariance(z[0].square().sum()[None]).short_value)
    noise = max(kernel.short_variance - correlated, 0) + surrogate.active_model.noise_variance
    known_trend = gradient.mean.square().sum() * (probe_radius / kernel.length_scale) ** 2
    return noise / (noise + float(known_trend + gradient.predict_slopes(z).sd.square().mean()))


def adapt_probe_radius(
    surrogate: LocalSurrogate, request: StepRequest, step_length: float, noise_fraction: float, min_radius: float
) -> float:
    """Return a radius that follows `step_length` slowly, and stays large enough for the signal to exceed the noise."""
    config, options, dim = surrogate.config.radius, request.options, len(surrogate.center)
    factor, evaluation_count = config.drift_factor if options.drift else 1, request.probe_count + 1
    min_ratio = config.max_noisy_shrinkage * config.smooth_shrinkage ** (1 - noise_fraction)
    ratio = min(max(config.step_ratio * factor * step_length / request.probe_radius, min_ratio), config.max_growth)
    inertia = dim * (config.inertia + config.noisy_inertia * noise_fraction * (ratio < 1))
    radius: float = request.probe_radius * ratio ** (evaluation_count / (evaluation_count + inertia))
    model = surrogate.active_model
    relative_noise = model.noise_variance / (1 + config.linear_signal_weight * model.kernel.linear_variance)
    noise_radius = config.signal_to_noise * factor * model.kernel.length_scale * math.sqrt(relative_noise / dim)
    floors = (
        config.minimum,
        config.drift_minimum * options.drift,
        config.front_minimum * (options.objective_count > 1),
    )
    return min(max(radius, noise_radius, min_radius, *floors), get_max_radius(options, config))
