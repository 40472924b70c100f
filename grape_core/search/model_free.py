"""The stage that chooses points while there is nothing to fit, or after a model has failed."""

import torch

from grape_core.geometry import project_points
from grape_core.objectives.ranking import find_best_row
from grape_core.search.axis_correlation import is_testing_correlation, sample_test_offsets
from grape_core.search.context import SearchContext, Selection, StageResult
from grape_core.search.safety import propose_retreat
from grape_core.search.selection import select_candidate
from grape_core.space.sampling import GLOBAL_RADIUS, find_untried_point

_MAX_GROWTH_EXPONENT = 100


def propose_model_free_point(context: SearchContext) -> StageResult:
    """Propose an untried point near the best result, further away for each uninformative one.

    It passes only if the space is exhausted, or no point is known to be safe.
    """
    if context.options.safe_columns:
        return propose_retreat(context)
    space = context.space
    if is_testing_correlation(context):
        context, selection = result = _propose_test_probe(context)
        if selection is not None:
            return result
    context = _move_center_to_best(context)
    radius, center = _compute_radius(context), context.state.center.numpy()
    point = find_untried_point(space, center, radius, context.recent_points, context.visited, context.rng)
    is_local = radius < GLOBAL_RADIUS and space.can_perturb_points
    return StageResult(context, None if point is None else Selection(point, "refine" if is_local else "explore"))


def _propose_test_probe(context: SearchContext) -> StageResult:
    """Propose a probe of the test for correlated axes. All of them share one center."""
    if not context.state.probe_count:
        context = _move_center_to_best(context)
    points = context.state.center + torch.from_numpy(sample_test_offsets(context))
    context = context.update_state(probe_count=context.state.probe_count + 1)
    return select_candidate(context, project_points(context.space.reachable_space, points), "refine")


def _move_center_to_best(context: SearchContext) -> SearchContext:
    successful = context.window.select_successful()
    if not (context.is_window_varied or 0 < len(successful) < len(context.window)):
        return context
    return context.update_state(center=successful.x[find_best_row(successful, context.options)].clone())


def _compute_radius(context: SearchContext) -> float:
    if not context.options.explore:
        return context.state.probe_radius
    uninformative_count = 0 if context.is_window_varied else max(len(context.observations) - 2, 0)
    surplus_pending_count = max(len(context.pending) - context.space.dim - 1, 0)
    exponent = min(uninformative_count + surplus_pending_count, _MAX_GROWTH_EXPONENT)
    return context.state.probe_radius * context.config.descent.radius_growth**exponent
