"""What a stage receives, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from grape_core.acquisition.global_surrogate import GlobalSurrogate
from grape_core.acquisition.local_surrogate import LocalSurrogate
from grape_core.config import SearchConfig
from grape_core.objectives.scalarization import ChebyshevScalarization
from grape_core.observations import Observations
from grape_core.options import SearchOptions
from grape_core.search.state import SearchState
from grape_core.space import Array, SearchSpace
from grape_core.space.sampling import VisitedPoints

type StageName = Literal["start", "refine", "step", "explore"]


@dataclass(frozen=True, kw_only=True)
class SearchContext:
    """The inputs of one call of `propose_points`, with the next state and the models fitted so far.

    Outliers are marked as failures in all observations, and under drift all points include the time axis.
    """

    config: SearchConfig
    space: SearchSpace
    state: SearchState
    rng: np.random.Generator
    start: Tensor  # (d,) the center before this call, which is the study's start at its first ask
    observations: Observations  # all results of the study
    window: Observations  # those that the local models use
    is_window_varied: bool  # some outcome has two different values in `window`
    pending: Tensor  # (p, d) points without a result, including those chosen in this call
    visited: VisitedPoints
    scalarization: ChebyshevScalarization | None  # of this round, with several objectives

    sources: tuple[Observations, ...] = ()  # results of related studies

    local_surrogate: LocalSurrogate | None = None  # see `update_local_surrogate`
    conditioned_count: int = 0  # the length of `pending` at that update
    global_surrogate: GlobalSurrogate | None = None  # see `update_global_surrogate`
    is_fallback: bool = False  # a model failed numerically, so the remaining points are chosen without models
    lacks_safe_point: bool = False  # no point is known to meet the safe limits

    @property
    def options(self) -> SearchOptions:
        """The study's settings."""
        return self.state.options

    @property
    def recent_pending(self) -> Tensor:
        """The pending points that enter the models."""
        return self.pending[-self.config.local_model.max_pending_count :]

    @property
    def recent_points(self) -> Array:
        """The newest evaluated and pending points, from which model-free points keep their distance."""
        size = self.config.local_model.window_size
        return torch.cat([self.observations.x[-size:], self.pending[-size // 2 :]]).numpy()

    def update_state(self, **changes: Any) -> Self:
        """Return the context with these fields of its state replaced."""
        return replace(self, state=replace(self.state, **changes))

    def add_pending_point(self, point: Array) -> Self:
        """Return the context once `point` (d,) has been proposed."""
        pending = torch.cat([self.pending, torch.tensor(point)[None]])
        return replace(self, space=self.space.advance_to(point), visited=self.visited.add_point(point), pending=pending)


class Selection(NamedTuple):
    """A point (d,) to propose, and the stage that it is attributed to."""

    point: Array
    stage: StageName


class StageResult(NamedTuple):
    """The context with the next state, and the chosen point, or None if the stage passes."""

    context: SearchContext
    selection: Selection | None = None


type Stage = Callable[[SearchContext], StageResult]
