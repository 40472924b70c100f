"""The Chebyshev scalarization that a round of the local search descends when there are several objectives."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from grape_core.config.objectives import ObjectiveConfig
from grape_core.objectives.ranking import find_pareto_rows, impute_objective_values
from grape_core.observations import Observations
from grape_core.options import SearchOptions


@dataclass(frozen=True)
class ChebyshevScalarization:
    """The smoothed, augmented maximum of (values - reference) / scales. Both have an entry per objective."""

    reference: Tensor
    scales: Tensor
    config: ObjectiveConfig

    def normalize_values(self, values: Tensor) -> Tensor:
        """Return the scaled distance of each of `values` (..., objectives) from the reference point."""
        return (values - self.reference) / self.scales

    def scalarize_values(self, values: Tensor) -> Tensor:
        """Reduce `values` (..., objectives) over the last axis."""
        normalized, smoothing = self.normalize_values(values), self.config.smoothing
        return smoothing * (normalized / smoothing).logsumexp(-1) + self.config.augmentation * normalized.sum(-1)

    def compute_gradient(self, values: Tensor) -> Tensor:
        """Return the derivative of `scalarize_values` with respect to each objective."""
        weights = (self.normalize_values(values) / self.config.smoothing).softmax(-1)
        return (weights + self.config.augmentation) / self.scales


def compute_front_extent(front: Tensor, values: Tensor, config: ObjectiveConfig) -> Tensor:
    """Return each objective's range over `front`, with a floor from the spread of all `values` (n, objectives)."""
    floor = config.extent_floor * (values.median(0).values - front.amin(0)).abs()
    if len(front) > 2 * front.shape[1]:
        floor = config.wide_front_floor_ratio * floor
    extent = torch.maximum(front.amax(0) - front.amin(0), floor)
    return extent.where(extent > 0, 1)


def sample_scalarization(
    observations: Observations, options: SearchOptions, config: ObjectiveConfig, rng: np.random.Generator
) -> tuple[ChebyshevScalarization, Tensor]:
    """Sample a scalarization directed at a gap in the Pareto front of `observations`, which has no failures.

    Returns:
        The scalarization, and the point (d,) of the front that minimizes it.
    """
    rows, values = find_pareto_rows(observations, options), impute_objective_values(observations, options)
    front = values[rows]
    extent, ideal = compute_front_extent(front, values, config), front.amin(0)
    # A concentrated front may be a small part of the true one, so some rounds use a much wider extent.
    extent = extent * ((values.amax(0) - ideal) / extent).clamp(min=1) ** max(rng.uniform(-0.5, 1), 0)
    weights = torch.from_numpy(rng.dirichlet(np.ones(options.objective_count), config.reference_candidate_count))
    references = ideal + extent * (1 + 2 * config.front_margin) * weights
    candidates = [ChebyshevScalarization(reference, extent, config) for reference in references]
    nearest = [int(candidate.scalarize_values(front).argmin()) for candidate in candidates]
    gaps = [float(each.normalize_values(front[row]).std()) for each, row in zip(candidates, nearest, strict=True)]
    chosen = gaps.index(max(gaps))
    return candidates[chosen], observations.x[rows[nearest[chosen]]].clone()
