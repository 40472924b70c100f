"""An evolution strategy that maximizes an acquisition function over any mix of parameters."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from grape_core.acquisition.protocol import AcquisitionFunction
from grape_core.config.global_search import EvolutionConfig
from grape_core.space import Array, SearchSpace


@dataclass(frozen=True)
class EvolutionOptimizer:
    """The `GlobalOptimizer` of a space that can project any point."""

    space: SearchSpace

    def maximize_acquisition(
        self, acquisition: AcquisitionFunction, seeds: Tensor, config: EvolutionConfig, rng: np.random.Generator
    ) -> Tensor:
        samples = self.space.sample_points(config.random_count, rng)
        mutation = _Mutation(self.space, samples, config, rng)
        points = np.vstack(
            [samples, mutation.mutate_points(seeds.numpy(), config.seeded_count, config.step_size_range[0])]
        )
        # Equal points have equal projections, which is much cheaper to test than equal rows.
        direction = rng.random(self.space.dim)
        keys, scores = (points * direction).sum(1), self._score_points(acquisition, points)
        for step_size in np.geomspace(*config.step_size_range, config.generation_count):
            parents = points[_rank_distinct(keys, scores)[: config.parent_count]]
            children = mutation.mutate_points(parents, config.population_size, step_size)
            points, keys = np.vstack([points, children]), np.append(keys, (children * direction).sum(1))
            scores = np.append(scores, self._score_points(acquisition, children))
        return torch.from_numpy(points[_rank_distinct(keys, scores)])

    def _score_points(self, acquisition: AcquisitionFunction, points: Array) -> Array:
        scores = acquisition.evaluate_points(torch.from_numpy(points)).numpy()
        return np.where(self.space.contains_points(points), scores, -np.inf)


def _rank_distinct(keys: Array, scores: Array) -> np.typing.NDArray[np.intp]:
    """Return one index for each distinct key, by decreasing score."""
    indices = np.unique(keys, return_index=True)[1]
    return indices[np.argsort(-scores[indices], kind="stable")]


class _Mutation:
    """Changes whole parameters: numbers by a normal step, choices to the value in one of `samples` (s, d)."""

    def __init__(self, space: SearchSpace, samples: Array, config: EvolutionConfig, rng: np.random.Generator) -> None:
        self._space, self._samples, self._config, self._rng = space, samples, config, rng
        layout = space.axis_layout
        labels, self._parameters = np.unique(layout.parameter_indices, return_inverse=True)
        self._parameter_count = len(labels)
        self._min_step_sizes = np.where(layout.is_embedded, 0.1, layout.level_spacing / 2)
        self._is_numeric = ~(layout.is_one_hot | layout.is_embedded)
        kinds = [layout.is_one_hot, layout.is_embedded]
        self._resample_probabilities = np.select(kinds, [1, 0.5], config.resample_probability)

    def mutate_points(self, parents: Array, count: int, step_size: float) -> Array:
        """Return `count` projected children of `parents` (p, d), each with one to many parameters changed."""
        rng, config, parameter_count = self._rng, self._config, self._parameter_count
        crossover, selection, resampling = rng.random((3, count, parameter_count)).take(self._parameters, axis=2)
        first, second = parents[rng.integers(len(parents), size=(2, count))]
        points = np.where(crossover < config.crossover_probability, second, first)
        blends = rng.uniform(*config.blend_range, (count, 1)) * (rng.random((count, 1)) < config.blend_probability)
        points += blends * self._is_numeric * (second - points)
        mutated_counts = min(parameter_count, config.max_mutated_parameters) ** rng.random((count, 1))
        is_mutated = (selection < mutated_counts / parameter_count) | (selection == selection.min(1, keepdims=True))
        step_sizes = np.maximum(step_size * np.exp(rng.normal(size=(count, 1))), self._min_step_sizes)
        moved = points + step_sizes * rng.normal(size=points.shape)
        resampled = self._samples[rng.integers(len(self._samples), size=count)]
        mutated = np.where(resampling < self._resample_probabilities, resampled, moved)
        return self._space.project_points(np.where(is_mutated, mutated, points))
