"""A worker's part of an ask: the next points, and the search state that follows them."""

import time
from dataclasses import replace

import numpy as np
lazy import torch

import grape_core
from grape_core.space import WorkLimits
from service.fields import Stage
from service.workers import cache, inputs, prefetch, process
from service.workers.ask import NO_FURTHER_SAFE_POINT, Ask, plan_trials
from service.workers.ask_space import Params
from service.workers.coverage import find_point_for_untried_value
from service.workers.snapshot import Plan


def plan_ask(name: str, count: int, fixed: Params, current_params: Params | None = None) -> Plan:
    """Return the plan of `count` trials of the study `name`, with the request's `fixed` and `current_params`."""
    start_time = time.perf_counter()
    with process.begin_transaction() as connection:
        snapshot = cache.read_snapshot(connection, name)
    plan = plan_trials(snapshot, count, fixed, current_params, lambda ask: _search(ask, not fixed), WorkLimits())
    return replace(plan, seconds=time.perf_counter() - start_time)


def _search(ask: Ask, may_prefetch: bool) -> Plan:
    snapshot, history, space = ask.snapshot, ask.snapshot.history, ask.space.search_space
    required = np.zeros((0, space.dim))
    if (point := find_point_for_untried_value(ask)) is not None:
        required, space, may_prefetch = point[None], space.advance_to(point), False
    state = inputs.load_search_state(snapshot)
    state = replace(state, prefetched_count=max(state.prefetched_count - prefetch.count_points(snapshot.study), 0))
    proposal = grape_core.propose_points(
        space,
        inputs.build_observations(snapshot),
        torch.from_numpy(np.concatenate([history.points[history.select_numbers("pending")], required])),
        state,
        ask.allowed_count - len(required),
        stale_count=history.count_stale_trials(),
        sources=inputs.build_sources(snapshot),
        max_prefetch_count=snapshot.count_prefetch_slots() if may_prefetch else 0,
    )
    stages: list[Stage] = ["explore"] * len(required)
    plan = ask.create_plan(
        np.concatenate([required, proposal.points.numpy()]),
        stages + proposal.stages,
        proposal.rows,
        NO_FURTHER_SAFE_POINT if proposal.lacks_safe_point else None,
    )
    text, vectors = grape_core.encode_state(proposal.state)
    spares = prefetch.pack_points(snapshot, proposal.prefetched_points.numpy())
    return replace(plan, state=(text, vectors.numpy()), spares=spares, fallback=proposal.is_fallback)
