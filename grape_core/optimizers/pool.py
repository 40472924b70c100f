"""Probes and steps among a pool's candidates."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from grape_core.acquisition.expected_progress import ExpectedProgress
from grape_core.acquisition.gradient_information import GradientInformation
from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.acquisition.protocol import rank_points
from grape_core.config.local_search import ProbeConfig
from grape_core.geometry import compute_rms
from grape_core.optimizers.protocol import StepRequest, StepResult
from grape_core.optimizers.radius import get_max_radius
from grape_core.space import Pool


@dataclass(frozen=True)
class PoolOptimizer:
    """The `LocalOptimizer` of a `Pool`."""

    pool: Pool

    def count_probes_per_step(self, config: ProbeConfig) -> int:
        return config.pool_count

    def rank_probes(self, surrogate: LocalSurrogate, length: float, rng: np.random.Generator) -> Tensor:
        """Rank the candidates of highest progress by gradient information. `length` is ignored."""
        points = self._select_top_progress(surrogate, surrogate.config.probe.pool_candidate_count, rng)
        return rank_points(points, GradientInformation(surrogate))

    def optimize_step(self, surrogate: LocalSurrogate, request: StepRequest, rng: np.random.Generator) -> StepResult:
        points, config = self._select_top_progress(surrogate, 1, rng), surrogate.config.radius
        radius = max(float(compute_rms(points[0] - surrogate.center)), config.pool_minimum)
        return StepResult(points, min(radius, get_max_radius(request.options, config)), noise_fraction=0)

    def _select_top_progress(self, surrogate: LocalSurrogate, count: int, rng: np.random.Generator) -> Tensor:
        points = self._shortlist_candidates(surrogate, rng)
        return points[(-ExpectedProgress(surrogate).evaluate_points(points)).argsort(stable=True)[:count]]

    def _shortlist_candidates(self, surrogate: LocalSurrogate, rng: np.random.Generator) -> Tensor:
        """Return all available candidates or, in a large pool, those near the progress-aware ray and random others."""
        pool, config = self.pool, surrogate.config.probe
        if len(pool.available_rows) <= config.pool_shortlist_size:
            return torch.from_numpy(pool.points[pool.available_rows])
        direction = surrogate.gradient.find_progress_direction(torch.from_numpy(rng.normal(size=pool.dim)))
        distances = surrogate.center.new_tensor(config.pool_shortlist_distances)
        anchors = surrogate.center + surrogate.scale_directions(direction, distances)
        count = config.pool_shortlist_size // (len(anchors) + 1)
        nearest = np.argpartition(pool.compute_distance_scores(anchors.numpy()), count)[:, :count]
        rows = np.unique(np.append(nearest, rng.integers(len(pool.available_rows), size=count)))
        return torch.from_numpy(pool.points.take(pool.available_rows.take(rows), axis=0))
