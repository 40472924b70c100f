"""One run of an optimizer on an objective over the unit cube."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from benchmarks.harness.records import Curve
from benchmarks.problems.functions import Array, Objective


class StopRun(Exception):  # noqa: N818 - like StopIteration, it is not an error
    """The budget is spent or the goal is reached. It interrupts optimizers that own their loop."""


class HasTrueValues(Protocol):
    """A run that lists the true value of each evaluation."""

    true_values: list[float]


@dataclass
class Run:
    """A callable from a point of the unit cube to its noisy value. It raises StopRun at `budget`, or below `goal`."""

    objective: Objective
    start: Array
    budget: int
    seed: int
    noise_sd: float = 0.0
    goal: float = -np.inf
    true_values: list[float] = field(default_factory=list)

    @property
    def dim(self) -> int:
        return len(self.start)

    def __call__(self, x: Array) -> float:
        value = self.objective(np.clip(np.asarray(x, dtype=float), 0, 1))
        self.true_values.append(value)
        if len(self.true_values) >= self.budget or value < self.goal:
            raise StopRun
        return value + self.noise_sd * np.random.default_rng([self.seed, 5, len(self.true_values)]).normal()


def complete_run[R: HasTrueValues](search: Callable[[R], None], run: R) -> Curve:
    """Call `search` on `run` until it returns or raises StopRun, and return the best-so-far curve."""
    with suppress(StopRun):
        search(run)
    return Curve.from_values(run.true_values)
