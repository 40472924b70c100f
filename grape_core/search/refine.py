"""The refine stage: probe where an observation is most informative about the gradient."""

import math

from grape_core.optimizers.registry import create_local_optimizer
from grape_core.search.context import SearchContext, StageResult
from grape_core.search.local_models import update_local_surrogate
from grape_core.search.selection import select_candidate


def count_remaining_probes(context: SearchContext) -> int:
    """Return the number of probes before the next step: more under noise, failed steps or missing outcomes."""
    state, config = context.state, context.config.probe
    count = create_local_optimizer(context.space).count_probes_per_step(config)
    count = config.drift_count if state.options.drift else count
    scaled = count * (1 + state.noise_fraction) / max(state.step_scale, config.min_step_scale)
    return math.ceil(scaled - 0.5) + min(_count_incomplete_probes(context), count) - state.probe_count


def _count_incomplete_probes(context: SearchContext) -> int:
    """Return the number of this round's probes that lack an outcome which the round's previous step has."""
    if context.options.column_count == 1:
        return 0
    results = context.observations[context.state.last_step_result_count :].select_successful()
    is_missing = results.values.isnan()
    return int((is_missing[1:] & ~is_missing[:1]).any(1).sum())


def propose_probe(context: SearchContext) -> StageResult:
    """Propose a probe, and count it towards the round."""
    return _select_probe(context.update_state(probe_count=context.state.probe_count + 1))


def prefetch_probes(context: SearchContext, max_count: int) -> SearchContext:
    """Append up to `max_count` of the round's remaining probes to `pending`, since their gain depends on no value.

    This applies only to a plain descent. Elsewhere, probes that ignore the latest results cost evaluations.
    """
    surrogate, space = context.local_surrogate, context.space
    if surrogate is None or surrogate.feasibility or context.is_fallback:
        return context
    if context.options.column_count > 1 or context.options.drift or not space.is_plain_box:
        return context
    for _ in range(min(max_count, count_remaining_probes(context), space.dim + 1 - len(context.pending))):
        context, selection = _select_probe(context)
        if selection is None:
            break
        context = context.add_pending_point(selection.point)
        context = context.update_state(prefetched_count=context.state.prefetched_count + 1)
    return context


def _select_probe(context: SearchContext) -> StageResult:
    context, surrogate = update_local_surrogate(context)
    state, space, config = context.state, surrogate.space, context.config.probe
    length, result_count = state.probe_radius, len(context.observations)
    can_repeat = space.can_perturb_points and (state.options.allow_repeats or not space.is_discrete)
    if can_repeat and result_count >= state.next_noise_check:
        min_interval, max_interval = config.noise_check_interval_range
        interval = min(max(min_interval, result_count // 2), max_interval)
        context = context.update_state(next_noise_check=result_count + interval)
        length = max(length * config.noise_check_ratio, config.min_noise_check_length)
    points = create_local_optimizer(space).rank_probes(surrogate, length, context.rng)
    return select_candidate(context, points, "refine")
