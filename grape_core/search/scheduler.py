"""The choice of the stage that proposes each point."""

from dataclasses import replace

import numpy as np
import torch

from grape_core.search.context import SearchContext, Stage, StageResult
from grape_core.search.design import propose_source_point
from grape_core.search.explore import propose_exploration
from grape_core.search.initial import propose_midpoint, propose_start_point
from grape_core.search.local_models import can_fit_local_models
from grape_core.search.model_free import propose_model_free_point
from grape_core.search.refine import propose_probe
from grape_core.search.share import compute_global_share, is_small_space
from grape_core.search.state import reset_model_fits
from grape_core.search.step import propose_step

NUMERICAL_ERRORS = (ArithmeticError, torch.linalg.LinAlgError, np.linalg.LinAlgError)  # type: ignore[attr-defined]


def select_next_point(context: SearchContext) -> StageResult:
    """Run the stages in order of priority. The selection is None if no point can be proposed."""
    if context.space.is_exhausted:
        return StageResult(context)
    initial_stages = propose_start_point, propose_source_point, propose_midpoint
    return _run_stages(context, *initial_stages, _run_model_stages, propose_model_free_point)


def count_prefetched_probes(context: SearchContext) -> SearchContext:
    """Return the context with the prefetched probes that were used counted as ordinary asks."""
    state = context.state
    if not (count := state.prefetched_count):
        return context
    credit = state.explore_credit + count * compute_global_share(context)
    return context.update_state(probe_count=state.probe_count + count, explore_credit=credit, prefetched_count=0)


def count_prefetchable_probes(context: SearchContext) -> int:
    """Return how many probes may be chosen ahead: none while the global search has most of the asks."""
    return 0 if compute_global_share(context) > context.config.share.max_prefetch_share else context.space.dim


def _run_stages(context: SearchContext, *stages: Stage) -> StageResult:
    """Return the result of the first stage that selects a point. A stage that passes may still change the state."""
    for stage in stages:
        context, selection = result = stage(context)
        if selection is not None:
            return result
    return StageResult(context)


def _run_model_stages(context: SearchContext) -> StageResult:
    if context.is_fallback:
        return StageResult(context)
    local_stages = (propose_step, propose_probe) if can_fit_local_models(context) else ()
    try:
        return _run_stages(context, _explore_if_due, *local_stages)
    except NUMERICAL_ERRORS:
        return StageResult(replace(context, state=reset_model_fits(context.state, context.config), is_fallback=True))


def _explore_if_due(context: SearchContext) -> StageResult:
    state, share = context.state, compute_global_share(context)
    if not share:
        return StageResult(context)
    if len(context.pending) > context.space.dim + 1:  # the gradient has all the probes that it can use
        return propose_exploration(context)
    credit, is_small = state.explore_credit + share, is_small_space(context.space.axis_layout, context.config.share)
    if (is_small or context.sources) and not can_fit_local_models(context):
        return propose_exploration(context.update_state(explore_credit=share))
    if credit < 1:
        return StageResult(context.update_state(explore_credit=credit))
    # In few dimensions a global point also tells enough about the gradient to stand in for a probe.
    probe_count = state.probe_count + is_small
    return propose_exploration(context.update_state(explore_credit=credit - 1, probe_count=probe_count))
