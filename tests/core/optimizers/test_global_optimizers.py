from dataclasses import dataclass

import numpy as np
import pytest

from grape_core import Box, Pool
from grape_core.optimizers.registry import create_global_optimizer
from service.domain.definition import Definition
from tests.core.helpers import CONFIG, to_tensor


@dataclass
class Closeness:
    target: np.ndarray

    def evaluate_points(self, points):
        return -(points - to_tensor(self.target)).square().sum(1)


def maximize_closeness(space, target, seed):
    rng = np.random.default_rng(seed)
    seeds = to_tensor(space.sample_points(3, rng))
    return create_global_optimizer(space).maximize_acquisition(Closeness(target), seeds, CONFIG.evolution, rng).numpy()


@pytest.mark.parametrize("seed", range(3))
def test_evolution_finds_a_maximum_inside_and_on_the_bounds(seed):
    points = maximize_closeness(Box.create_unit_cube(4), np.array([0.3, 0.8, -1, 2]), seed)
    assert points[0, :2] == pytest.approx([0.3, 0.8], abs=0.05)
    assert points[0, 2:].tolist() == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_evolution_finds_one_point_of_a_large_lattice_and_ranks_distinct_points(seed):
    parameters = [{"name": f"c{i}", "type": "choice", "values": list("abcdef")} for i in range(4)]
    parameters.append({"name": "n", "type": "int", "low": 0, "high": 9})
    space = Definition.model_validate({"name": "lattice", "parameters": parameters}).space.encoder.search_space
    (target,) = space.sample_points(1, np.random.default_rng(99))
    points = maximize_closeness(space, target, seed)
    assert points[0].tolist() == target.tolist()
    assert len(np.unique(points, axis=0)) == len(points)


@pytest.mark.parametrize("size", [500, 20_000])
def test_the_best_available_candidate_of_a_pool_comes_first(size):
    points = np.random.default_rng(0).random((size, 4))
    nearest = np.argsort(np.square(points - points[7]).sum(1))[1]
    ranked = maximize_closeness(Pool.from_points(points).advance_to(points[7]), points[7], seed=0)
    assert ranked[0].tolist() == points[nearest].tolist()
