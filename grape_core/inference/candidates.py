"""Finding untried points, for the answers that look beyond the trials."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from grape_core.config.global_search import EvolutionConfig
from grape_core.inference.dataset import Dataset
from grape_core.optimizers.registry import create_global_optimizer
from grape_core.space import Array, Mask, SearchSpace

MAX_NEIGHBOR_COUNT = 300  # of the latest results and of the latest failures


def find_failing_points(dataset: Dataset, points: Array) -> Mask:
    """Return which of `points` (m, d) lie nearer to a failed trial than to any result."""
    if not len(dataset.failed_points):
        return np.zeros(len(points), bool)
    to_failure, to_result = (
        torch.cdist(torch.from_numpy(points), torch.from_numpy(known[-MAX_NEIGHBOR_COUNT:])).amin(1)
        for known in (dataset.failed_points, dataset.points)
    )
    return (to_failure < to_result - 1e-6).numpy()


@dataclass(frozen=True)
class _CostAcquisition:
    """The `AcquisitionFunction` of a cost to minimize, which avoids the failed trials of `dataset`."""

    dataset: Dataset
    compute_costs: Callable[[Array], Array]

    def evaluate_points(self, points: Tensor) -> Tensor:
        is_failing = find_failing_points(self.dataset, points.numpy())
        return torch.from_numpy(np.where(is_failing, -np.inf, -self.compute_costs(points.numpy())))


def rank_candidates(
    dataset: Dataset, space: SearchSpace, seeds: Array, compute_costs: Callable[[Array], Array], config: EvolutionConfig
) -> Array:
    """Return distinct valid points (m, d) of `space` by increasing cost, from a reproducible search; m may be 0.

    Args:
        dataset: gives the failed trials, whose neighborhoods are left out.
        seeds: (p, d) points near which the search starts.
        compute_costs: maps points (m, d) to costs (m,).
    """
    if space.is_exhausted:
        return seeds[:0]
    acquisition, rng = _CostAcquisition(dataset, compute_costs), np.random.default_rng(0)
    points = (
        create_global_optimizer(space).maximize_acquisition(acquisition, torch.from_numpy(seeds), config, rng).numpy()
    )
    return np.asarray(points[space.contains_points(points) & ~find_failing_points(dataset, points)])
