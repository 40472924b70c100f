"""The global search's share of the asks: a prior from the space, updated by each search's recent progress."""

import numpy as np

from grape_core.config.global_search import ShareConfig
from grape_core.objectives.ranking import compute_penalized_values
from grape_core.observations import Origin
from grape_core.search.context import SearchContext
from grape_core.space import Array, AxisLayout

_COARSE_SPACING = 0.1  # a parameter with about ten levels or fewer
_HORIZON_COUNT = 4  # older progress has decayed to nothing
_REGRET_RANK = 5  # the distance from the best value to this one stands in for the unknown regret


def _count_effective_parameters(layout: AxisLayout, config: ShareConfig) -> float:
    """Return the number of parameters, where one with few levels counts as less than one."""
    coarseness = np.minimum(_get_parameter_spacings(layout) / _COARSE_SPACING, 1) ** 2
    return float((1 - (1 - config.coarse_parameter_weight) * coarseness).sum())


def compute_small_space_weight(layout: AxisLayout, config: ShareConfig) -> float:
    """Return a number from 1, where a global model needs few results, down to 0 in many fine dimensions."""
    count = _count_effective_parameters(layout, config)
    return _compute_falloff(count, config.crossover_parameter_count, config.crossover_sharpness)


def is_small_space(layout: AxisLayout, config: ShareConfig) -> bool:
    """Return whether the space has fewer effective parameters than `crossover_parameter_count`."""
    return _count_effective_parameters(layout, config) < config.crossover_parameter_count


def compute_global_share(context: SearchContext) -> float:
    """Return the fraction of the asks that the explore stage gets now."""
    options, config, layout = context.options, context.config.share, context.space.axis_layout
    if not options.explore or options.safe_columns:  # a distant point is never known to be safe
        return 0
    share = _compute_prior_share(context)
    if options.drift:  # once the optimum is found, every distant evaluation costs the machine's output
        duration = config.drift_results_per_parameter * len(_get_parameter_spacings(layout))
        return share * compute_small_space_weight(layout, config) if len(context.observations) < duration else 0
    if options.objective_count > 1:
        return max(share, config.front_share)
    odds = share / (1 - share) * _compute_progress_ratio(context)
    return odds / (1 + odds)


def _get_parameter_spacings(layout: AxisLayout) -> Array:
    return layout.level_spacing[layout.first_axes]


def _compute_falloff(size: float, midpoint: float, sharpness: float = 2) -> float:
    """Return 1 for a small `size`, 0.5 at `midpoint`, and 0 for a large one."""
    return float(1 / (1 + (size / midpoint) ** sharpness))


def _compute_prior_share(context: SearchContext) -> float:
    state, config, layout = context.state, context.config.share, context.space.axis_layout
    spacings = _get_parameter_spacings(layout)
    weight = _compute_falloff(len(spacings), config.large_parameter_count)
    share = 1 / len(spacings) + config.coarse_share * float(spacings.mean())
    share += weight * (config.stagnation_share * state.stagnation_rate**2 + config.noisy_share * state.noise_fraction)
    floor = weight * config.smooth_share * (1 - state.noise_fraction)
    floor *= _compute_falloff(len(context.observations), config.smooth_result_count)
    share = min(max(share, floor, config.transfer_share * bool(context.sources)), config.max_share)
    return share + compute_small_space_weight(layout, config) * (config.max_share - share)


def _compute_progress_ratio(context: SearchContext) -> float:
    """Return the global search's recent progress for each result, over the local search's."""
    config, observations = context.config.share, context.observations
    horizon = config.progress_horizon + len(_get_parameter_spacings(context.space.axis_layout))
    progress = _compute_progress(compute_penalized_values(observations, context.options).numpy(), config)
    progress, origins = progress[-_HORIZON_COUNT * horizon :], observations.origins.numpy()[-_HORIZON_COUNT * horizon :]
    weights = np.exp(-np.arange(len(progress))[::-1] / horizon) * (origins == [[Origin.GLOBAL], [Origin.LOCAL]])
    totals, counts = weights @ progress, weights.sum(1)
    pooled_rate = totals.sum() / max(counts.sum(), 1e-9)
    rates = (totals + config.prior_result_count * pooled_rate) / (counts + config.prior_result_count)
    global_rate, local_rate = rates + config.min_progress_rate
    return float(np.clip(global_rate / local_rate, 1 / config.max_evidence_ratio, config.max_evidence_ratio))


def _compute_progress(values: Array, config: ShareConfig) -> Array:
    """Return by how much each of `values` (n,), which may be NaN, lowered the log regret of the best so far."""
    finite = np.unique(values[np.isfinite(values)]) / 2  # halved, so that differences stay finite
    if len(finite) < 2:
        return np.zeros(len(values))
    best = np.fmin.accumulate(values) / 2 - finite[0]
    regret = max(finite[: _REGRET_RANK + 1][-1] - finite[0], config.min_regret_fraction * np.nanmax(best))
    log_regrets = np.log(best + regret)
    return np.asarray(np.nan_to_num(-np.diff(log_regrets, prepend=np.nan)).clip(0, 1))
