"""The first points of a study: its start, then the midpoint of the space."""

import torch

from grape_core.geometry import compute_rms, project_points
from grape_core.search.context import SearchContext, Selection, StageResult
from grape_core.search.selection import select_candidate
from grape_core.space import Array

_SAME_POINT_TOLERANCE = 1e-12


def propose_start_point(context: SearchContext) -> StageResult:
    """Propose the valid point nearest to the study's start, once, unless it has a result already."""
    state, space = context.state, context.space.reachable_space
    if state.initial_points_left != 2:
        return StageResult(context)
    context = context.update_state(initial_points_left=1)
    differences = (context.observations.x - context.start)[:, : space.dim - state.options.drift]
    if (differences.abs().amax(1) < _SAME_POINT_TOLERANCE).any():
        return StageResult(context)
    point = space.find_nearest_point(context.start.numpy())
    if point is None or point in context.visited or (state.options.safe_columns and not _is_safe_start(context, point)):
        return StageResult(context)
    return StageResult(context, Selection(point, "start"))


def _is_safe_start(context: SearchContext, point: Array) -> bool:
    """The user vouches for the start itself, until results say more."""
    distance = float(compute_rms(torch.from_numpy(point) - context.start))
    return not len(context.observations) and distance <= context.config.safety.initial_radius


def propose_midpoint(context: SearchContext) -> StageResult:
    """Propose the midpoint, once, while little is known: users draw bounds around where they expect the optimum."""
    if context.state.initial_points_left != 1:
        return StageResult(context)
    context, space, config = context.update_state(initial_points_left=0), context.space.reachable_space, context.config
    is_early = len(context.observations) < config.descent.warm_start_result_count
    if not (context.options.explore and is_early and space.can_perturb_points):
        return StageResult(context)
    midpoint = project_points(space, torch.from_numpy(space.midpoint)[None])
    if compute_rms(midpoint - context.start) <= config.descent.min_midpoint_distance:
        return StageResult(context)
    return select_candidate(context, midpoint, "explore")
