"""Safe limits: only points that the local models are confident about, within a region that grows with the results."""

from dataclasses import replace

import torch
from torch import Tensor

from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.geometry import compute_rms, project_points
from grape_core.observations import CURRENT_TIME
from grape_core.safe_region import SafeRegion
from grape_core.search.context import SearchContext, Selection, StageName, StageResult
from grape_core.search.local_models import can_fit_local_models, update_local_surrogate
from grape_core.space.sampling import find_untried_point, select_new_point


def filter_safe_points(context: SearchContext, points: Tensor, stage: StageName) -> tuple[SearchContext, Tensor]:
    """Return the safe rows of `points` (m, d) in their order; none while there is no model.

    For a probe or a step, ever shorter moves from the center towards the leading points follow.
    """
    if not can_fit_local_models(context):
        return context, points[:0]
    context, surrogate = update_local_surrogate(context)
    if stage != "explore":
        points = _append_shortened_moves(surrogate, points)
    max_distance = _create_safe_region(context).compute_max_distance(
        surrogate.center.numpy(), is_probe=stage == "refine"
    )
    points = points[compute_rms(points - surrogate.center) <= max_distance]
    return context, points[surrogate.predict_safety_excess(points - surrogate.center) <= 0]


def propose_retreat(context: SearchContext) -> StageResult:
    """Propose a point next to a safe result, by the model-free rule. If it passes, it sets `lacks_safe_point`.

    Fitted local models can veto a point where a safe result is weak evidence: under drift, where it may be
    outdated, and in a discrete space, where even the shortest move is long.
    """
    space, surrogate = context.space, None if context.is_fallback else context.local_surrogate
    if surrogate is not None:
        # Structure shorter than the probe radius counts as uncertainty, which would otherwise reject every point.
        config, radius = context.config.safety, context.state.probe_radius
        context = context.update_state(probe_radius=max(config.retreat_fraction * radius, config.min_radius))
    for batch in _create_safe_region(context).iterate_candidates(space, context.rng):
        points = torch.from_numpy(batch)
        if surrogate is not None and (space.is_discrete or context.options.drift):
            points = points[surrogate.predict_safety_excess(points - surrogate.center, space.is_discrete) <= 0]
        if (point := select_new_point(space.reachable_space, points.numpy(), context.visited)) is not None:
            return StageResult(context, Selection(point, "refine"))
    center = context.state.center.numpy()
    untried = find_untried_point(space, center, 1, context.recent_points, context.visited, context.rng)
    return StageResult(replace(context, lacks_safe_point=untried is not None))


def _create_safe_region(context: SearchContext) -> SafeRegion:
    window, x = context.window, context.window.x
    if context.options.drift:
        x = torch.cat([x[:, :-1], x.new_full((len(x), 1), CURRENT_TIME)], 1)
    arrays = x.numpy(), window.values.numpy(), window.is_failed.numpy()
    return SafeRegion.from_results(*arrays, context.options, context.config.safety)


def _append_shortened_moves(surrogate: LocalSurrogate, points: Tensor) -> Tensor:
    config, center = surrogate.config.safety, surrogate.center
    factors = config.backtracking_factor ** torch.arange(1, config.backtracking_count + 1, dtype=torch.float64)
    offsets = factors[:, None, None] * (points[: config.backtracked_candidate_count] - center)
    return torch.cat([points, project_points(surrogate.space, center + offsets.flatten(0, 1))])
