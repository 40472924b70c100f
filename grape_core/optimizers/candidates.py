"""Maximizes an acquisition function over a pool's candidates."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from grape_core.acquisition.protocol import AcquisitionFunction, rank_points
from grape_core.config.global_search import EvolutionConfig
from grape_core.space import Pool


@dataclass(frozen=True)
class CandidateOptimizer:
    """The `GlobalOptimizer` of a `Pool`. It scores a small pool whole, and a large one near its best candidates."""

    pool: Pool

    def maximize_acquisition(
        self, acquisition: AcquisitionFunction, seeds: Tensor, config: EvolutionConfig, rng: np.random.Generator
    ) -> Tensor:
        pool, count = self.pool, config.max_candidate_count // 3
        if len(pool.available_rows) <= config.max_candidate_count:
            return rank_points(torch.from_numpy(pool.points[pool.available_rows]), acquisition)
        samples = torch.from_numpy(pool.sample_points(count, rng))
        parents = rank_points(torch.cat([self._find_neighbors(seeds, count), samples]), acquisition)
        return rank_points(self._find_neighbors(parents[: config.parent_count], count), acquisition)

    def _find_neighbors(self, points: Tensor, count: int) -> Tensor:
        """Return up to `count` available candidates, those nearest to each of `points` (p, d)."""
        pool, per_point = self.pool, count // len(points)
        nearest = np.argpartition(pool.compute_distance_scores(points.numpy()), per_point)[:, :per_point]
        return torch.from_numpy(pool.points[pool.available_rows[np.unique(nearest)]])
