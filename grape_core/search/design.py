"""The points of the global search before it has a model: the sources' best, then a space-filling design."""

import numpy as np
import torch
from torch import Tensor

from grape_core.geometry import project_points
from grape_core.objectives.ranking import compute_penalized_values
from grape_core.search.context import SearchContext, StageResult
from grape_core.search.selection import select_candidate
from grape_core.space import Array

_MAX_NUMERIC_GAP = 0.3  # further apart adds nothing, which keeps the design from preferring corners
_MAX_COMPARED_POINTS = 50


def propose_source_point(context: SearchContext) -> StageResult:
    """Propose the sources' best untried point in a first batch. From the first result on, their models do better."""
    count = context.config.transfer.initial_point_count
    if not (context.sources and context.options.explore) or len(context.observations) or len(context.pending) > count:
        return StageResult(context)
    ranked = [
        source.x[compute_penalized_values(source, context.options).nan_to_num(torch.inf).argsort(stable=True)[:count]]
        for source in context.sources
    ]
    points = torch.stack([each[rank] for rank in range(count) for each in ranked if rank < len(each)])
    return select_candidate(context, project_points(context.space.reachable_space, points), "explore")


def propose_design_point(context: SearchContext) -> StageResult:
    """Propose the random point that differs most from its nearest earlier one, parameter by parameter."""
    space = context.space.reachable_space
    points = space.sample_points(context.config.global_search.design_candidate_count, context.rng)
    earlier = context.recent_points[-_MAX_COMPARED_POINTS:]
    return select_candidate(context, _rank_by_separation(points, earlier, context), "explore")


def _rank_by_separation(points: Array, earlier: Array, context: SearchContext) -> Tensor:
    # The candidates furthest from all others in an embedding are its anomalies, so those axes do not count.
    layout = context.space.axis_layout
    separations = np.empty((len(earlier), len(points)))
    for row, point in enumerate(earlier):
        differences = np.abs(points - point)
        gaps = np.where(layout.is_one_hot, np.sign(differences), np.minimum(differences / _MAX_NUMERIC_GAP, 1))
        separations[row] = np.sqrt(gaps) @ ~layout.is_embedded
    scores = separations.min(0, initial=np.inf) + 0.1 * separations.sum(0) / max(len(earlier), 1)
    return torch.from_numpy(points[np.argsort(-scores, kind="stable")])
