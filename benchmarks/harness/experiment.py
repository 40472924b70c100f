"""One run of an optimizer on a task whose points are named parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.harness.records import Curve
from benchmarks.harness.run import complete_run
from benchmarks.real.catalog import TaskSpec
from benchmarks.real.task import Params, Task


@dataclass
class Experiment:
    """Counts the evaluations of `task`, and adds noise that depends only on `seed` and the evaluation's index."""

    task: Task
    seed: int
    budget: int
    batch_size: int = 1
    true_values: list[float] = field(default_factory=list)

    @property
    def next_batch_size(self) -> int:
        """The number of points to ask for next; 0 once the budget is spent."""
        return min(self.batch_size, self.budget - len(self.true_values))

    def observe_value(self, params: Params) -> float:
        """Record the true value at `params`, and return it with noise."""
        self.true_values.append(self.task.evaluate(params))
        noise = np.random.default_rng([self.seed, 5, len(self.true_values)]).normal()
        return self.true_values[-1] + self.task.noise_sd * noise


def run_experiment(
    specs: Mapping[str, TaskSpec], search: Callable[[Experiment], None], name: str, seed: int, data_directory: Path
) -> Curve:
    """Run `search` on the task `specs[name]`, and return its best-so-far curve."""
    spec = specs[name]
    return complete_run(search, Experiment(spec.create_task(seed, data_directory), seed, spec.budget, spec.batch_size))
