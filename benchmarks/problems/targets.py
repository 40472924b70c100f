"""Bringing a noisy outcome to within 1% of its range of a target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.harness.experiment import Experiment
from benchmarks.harness.run import StopRun
from benchmarks.real.laboratory import load_emulator
from benchmarks.real.task import Params, Task

BUDGET = 50
# Both are fractions of the outcome's range over uniform random points.
TOLERANCE = 0.01
NOISE_FRACTION = 0.003
TARGET_QUANTILE = 0.05  # in the tail, so that a random point rarely meets the tolerance


def _create_viscosity(_: Path) -> Task:
    """A formulation whose log viscosity is a quadratic in eight additives."""
    rng = np.random.default_rng(0)
    linear, pairwise = rng.normal(0, 0.4, 8), rng.normal(0, 0.15, (8, 8))
    names = [f"additive{i}" for i in range(8)]

    def evaluate(params: Params) -> float:
        x = np.array([params[name] for name in names]) - 0.5
        return float(-50 * np.exp(linear @ x + x @ pairwise @ x))  # negated, so the target lies in the long tail

    return Task([{"name": name, "low": 0, "high": 1} for name in names], evaluate)


TARGET_PROBLEMS: dict[str, Callable[[Path], Task]] = {
    "suzuki-4": partial(load_emulator, "suzuki"),
    "autoam-4": partial(load_emulator, "autoam"),
    "viscosity-8": _create_viscosity,
}


@dataclass
class TargetExperiment(Experiment):
    """Raises StopRun once a true value lies within `TOLERANCE` times `value_range` of `target`.

    With `returns_distance`, an observation is the noisy outcome's distance from `target`.
    """

    target: float = 0
    value_range: float = 1
    returns_distance: bool = False

    def observe_value(self, params: Params) -> float:
        value = super().observe_value(params)
        self.true_values[-1] = abs(self.true_values[-1] - self.target) / self.value_range
        if self.true_values[-1] <= TOLERANCE:
            raise StopRun
        return abs(value - self.target) if self.returns_distance else value


@cache
def _calibrate_task(name: str, data_directory: Path) -> tuple[Task, float, float]:
    task, rng = TARGET_PROBLEMS[name](data_directory), np.random.default_rng(0)
    values = [
        task.evaluate({p["name"]: rng.uniform(p["low"], p["high"]) for p in task.parameters}) for _ in range(4000)
    ]
    return task, float(np.quantile(values, TARGET_QUANTILE)), float(np.ptp(values))


def create_target_experiment(name: str, seed: int, data_directory: Path) -> TargetExperiment:
    """Return a run of the problem `name`. Its `true_values` are distances from the target, over the range."""
    task, target, value_range = _calibrate_task(name, data_directory)
    fields = {"outcomes": [{"name": "value", "target": target}]}
    task = replace(task, noise_sd=NOISE_FRACTION * value_range, study_fields=fields)
    return TargetExperiment(task, seed, BUDGET, target=target, value_range=value_range)
