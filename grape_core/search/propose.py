"""The entry point of the search."""

from contextlib import suppress
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from grape_core.config import DEFAULT_CONFIG, SearchConfig
from grape_core.observations import CURRENT_TIME, Observations
from grape_core.search.context import StageName
from grape_core.search.descent import create_context
from grape_core.search.refine import prefetch_probes
from grape_core.search.scheduler import (
    NUMERICAL_ERRORS,
    count_prefetchable_probes,
    count_prefetched_probes,
    select_next_point,
)
from grape_core.search.state import SearchState
from grape_core.space import SearchSpace


@dataclass(frozen=True)
class Proposal:
    """The result of `propose_points`.

    Attributes:
        points: (m, d); fewer than requested if the space is exhausted or `lacks_safe_point`.
        stages: the stage of each point.
        rows: in a pool, the row of each point.
        prefetched_points: (p, d) the round's remaining probes, for the next asks to use in this order.
        state: for the next call.
        is_fallback: a model failed, and points were chosen without it.
        lacks_safe_point: points are missing because none is known to be safe, which further results may change.
    """

    points: Tensor
    stages: list[StageName]
    rows: tuple[int, ...]
    prefetched_points: Tensor
    state: SearchState
    is_fallback: bool
    lacks_safe_point: bool


@torch.inference_mode()
def propose_points(
    space: SearchSpace,
    observations: Observations,
    pending: Tensor,
    state: SearchState,
    count: int,
    *,
    stale_count: int = 0,
    max_prefetch_count: int = 0,
    sources: tuple[Observations, ...] = (),
    config: SearchConfig = DEFAULT_CONFIG,
) -> Proposal:
    """Choose the next points to evaluate. Equal arguments give equal results, and no argument is modified.

    Args:
        space: where points may lie.
        observations: all results, oldest first.
        pending: (p, d) points that await their results, oldest first.
        state: from the previous call, or from `create_initial_state`.
        count: number of points requested.
        stale_count: the first this many `pending` points may never get a result. They are not proposed again, but
            the models ignore them.
        max_prefetch_count: upper bound on `Proposal.prefetched_points`.
        sources: results of related studies, in this study's coordinates and columns.
        config: the tuning constants.
    """
    dim = space.dim
    if state.options.drift:
        space, pending = space.append_fixed_axis(CURRENT_TIME), pad(pending, (0, 1), value=CURRENT_TIME)
        observations = observations.append_time_axis(config.local_model.results_per_time_unit)
        sources = tuple(replace(source, x=pad(source.x, (0, 1), value=CURRENT_TIME)) for source in sources)
    context = create_context(space, observations, pending, state, config, stale_count)
    sources = tuple(source.mark_outliers_as_failed(state.options) for source in sources if len(source))
    context = count_prefetched_probes(replace(context, sources=sources))
    stages: list[StageName] = []
    while len(stages) < count:
        context, selection = select_next_point(context)
        if selection is None:
            break
        context = context.add_pending_point(selection.point)
        stages.append(selection.stage)
    if stages == ["refine"]:
        with suppress(*NUMERICAL_ERRORS):
            context = prefetch_probes(context, min(max_prefetch_count, count_prefetchable_probes(context)))
    chosen = context.pending[len(pending) - stale_count :, :dim]
    return Proposal(
        points=chosen[: len(stages)],
        stages=stages,
        rows=context.space.selected_rows,
        prefetched_points=chosen[len(stages) :],
        state=context.state,
        is_fallback=context.is_fallback,
        lacks_safe_point=context.lacks_safe_point,
    )
