"""The optimizers of each kind of space."""

from collections.abc import Callable
from typing import Any

from grape_core.optimizers.box import BoxOptimizer
from grape_core.optimizers.candidates import CandidateOptimizer
from grape_core.optimizers.evolution import EvolutionOptimizer
from grape_core.optimizers.global_protocol import GlobalOptimizer
from grape_core.optimizers.pool import PoolOptimizer
from grape_core.optimizers.protocol import LocalOptimizer
from grape_core.space import Box, Pool, SearchSpace

OPTIMIZERS: dict[type, tuple[Callable[[Any], LocalOptimizer], Callable[[Any], GlobalOptimizer]]] = {
    Box: (BoxOptimizer, EvolutionOptimizer),
    Pool: (PoolOptimizer, CandidateOptimizer),
}


def create_local_optimizer(space: SearchSpace) -> LocalOptimizer:
    """Return the optimizer of probes and steps that is registered for the type of `space`."""
    return OPTIMIZERS[type(space)][0](space)


def create_global_optimizer(space: SearchSpace) -> GlobalOptimizer:
    """Return the optimizer of global acquisition functions that is registered for the type of `space`."""
    return OPTIMIZERS[type(space)][1](space)
