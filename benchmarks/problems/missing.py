"""Problems with an objective and a limited outcome, for runs in which measurements go missing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.problems.functions import Array
from benchmarks.problems.labs import LabRun, create_limited_quadratic
from benchmarks.real.laboratory import load_emulator, load_grid
from benchmarks.real.task import Task

BUDGET = 60
MISSING_PROBABILITY = 0.3


def _combine_tasks(objective: Task, limited: Task, limit: float, seed: int) -> LabRun:
    """Minimize `objective`, which is a negated positive measurement, subject to `limited` <= `limit`."""
    parameters, rng = objective.parameters, np.random.default_rng(seed)
    start = [rng.integers(len(p["values"])) if "values" in p else rng.uniform(p["low"], p["high"]) for p in parameters]

    def compute_outcomes(x: Array) -> list[float]:
        params = {p["name"]: p["values"][int(u)] if "values" in p else u for p, u in zip(parameters, x, strict=True)}
        return [objective.evaluate(params), limited.evaluate(params) - limit]

    return LabRun(parameters, compute_outcomes, np.array(start, float), limit_count=1, reference_point=[0])


def _create_nanoparticles(seed: int, data_directory: Path) -> LabRun:
    """Maximize encapsulation efficiency, with the scaled particle diameter in its lowest quartile."""
    return _combine_tasks(load_grid("lnp3", data_directory, 1), load_grid("lnp3", data_directory, 2), 1.337, seed)


def _create_coupling(seed: int, data_directory: Path) -> LabRun:
    """Maximize the catalyst's turnover number, with a yield of at least 60%."""
    turnover, yields = (load_emulator("suzuki_i", data_directory, index) for index in (1, 0))
    return _combine_tasks(turnover, yields, -60, seed)


MISSING_PROBLEMS: dict[str, Callable[[int, Path], LabRun]] = {
    "lnp3-5": _create_nanoparticles,
    "suzuki_i-4": _create_coupling,
    "limited-bowl-8": partial(create_limited_quadratic, 8),
}


def create_missing_run(name: str, seed: int, data_directory: Path) -> LabRun:
    """Return a run of the problem `name`."""
    return replace(MISSING_PROBLEMS[name](seed, data_directory), seed=seed, budget=BUDGET)


def sample_is_measured(run: LabRun) -> list[bool]:
    """Return whether each outcome of the latest evaluation was measured. It depends only on the seed and the index."""
    rng = np.random.default_rng([run.seed, 11, len(run.true_values)])
    return [bool(draw >= MISSING_PROBABILITY) for draw in rng.random(run.objective_count + run.limit_count)]
