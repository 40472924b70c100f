"""The filter through which every stage passes its candidates."""

from torch import Tensor

from grape_core.search.context import SearchContext, Selection, StageName, StageResult
from grape_core.search.safety import filter_safe_points
from grape_core.space.sampling import select_new_point


def select_candidate(context: SearchContext, points: Tensor, stage: StageName) -> StageResult:
    """Select the first of the projected `points` (m, d) that may be proposed: valid, untried and safe."""
    if context.options.safe_columns:
        context, points = filter_safe_points(context, points, stage)
    point = select_new_point(context.space.reachable_space, points.numpy(), context.visited)
    return StageResult(context, None if point is None else Selection(point, stage))
