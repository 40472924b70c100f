"""The interface through which the local search moves in any kind of space."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.config.local_search import ProbeConfig
from grape_core.options import SearchOptions


@dataclass(frozen=True)
class StepRequest:
    """The part of the search state that a step depends on; see `SearchState`."""

    options: SearchOptions
    probe_radius: float
    step_scale: float
    probe_count: int


class StepResult(NamedTuple):
    """Candidate steps (m, d), best first, with the next probe radius and noise fraction."""

    points: Tensor
    probe_radius: float
    noise_fraction: float


class LocalOptimizer(Protocol):
    """Chooses probes and steps in the space that it was created for."""

    def count_probes_per_step(self, config: ProbeConfig) -> int:
        """Return the number of probes between steps on a smooth objective."""

    def rank_probes(self, surrogate: LocalSurrogate, length: float, rng: np.random.Generator) -> Tensor:
        """Return candidate probes (m, d) about `length` from the center, best first."""

    def optimize_step(self, surrogate: LocalSurrogate, request: StepRequest, rng: np.random.Generator) -> StepResult:
        """Return the step of largest predicted progress."""
