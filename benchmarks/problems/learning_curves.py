"""Early stopping on lcbench's learning curves, with a budget in epochs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.harness.run import StopRun
from benchmarks.real.task import Json, Params
from benchmarks.real.yahpo import EPOCH_COUNT, load_lcbench, predict_learning_curve

EPOCH_BUDGET = 40 * EPOCH_COUNT
MAX_ERROR = 100.0  # percent


@dataclass
class EpochRun:
    """Counts epochs, and raises StopRun after `budget` of them.

    `true_values` has an entry for each epoch. Only a last epoch scores its error; the others score `MAX_ERROR`.
    """

    instance: str
    seed: int
    data_directory: Path
    budget: int = EPOCH_BUDGET
    true_values: list[float] = field(default_factory=list)

    @property
    def parameters(self) -> list[Json]:
        return load_lcbench(self.instance, self.data_directory).parameters

    def train_network(self, params: Params) -> Iterator[tuple[int, float]]:
        """Yield each epoch, from 1, with its validation error. Only the epochs that are consumed are charged."""
        for epoch, error in enumerate(predict_learning_curve(self.instance, params, self.data_directory), 1):
            self.true_values.append(error if epoch == EPOCH_COUNT else MAX_ERROR)
            if len(self.true_values) >= self.budget:
                raise StopRun
            yield epoch, error
