"""The interface through which the global search maximizes an acquisition function over any kind of space."""

from typing import Protocol

import numpy as np
from torch import Tensor

from grape_core.acquisition.protocol import AcquisitionFunction
from grape_core.config.global_search import EvolutionConfig


class GlobalOptimizer(Protocol):
    """Searches the whole of the space that it was created for."""

    def maximize_acquisition(
        self, acquisition: AcquisitionFunction, seeds: Tensor, config: EvolutionConfig, rng: np.random.Generator
    ) -> Tensor:
        """Return distinct candidates (m, d) by decreasing score. The search includes the vicinity of `seeds` (s, d)."""
