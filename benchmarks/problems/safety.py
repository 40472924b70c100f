"""Safe tuning: raise a noisy output from 65% of its peak, and never let it fall below 50%.

A task's value is the negated output, with the peak at -1, so that the safety limit is a maximum of -0.5.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.optimize import brentq, differential_evolution

from benchmarks.problems import functions
from benchmarks.problems.functions import Array, Objective
from benchmarks.problems.labs import define_floats
from benchmarks.real.laboratory import load_emulator
from benchmarks.real.task import Task

START_OUTPUT = 0.65
MIN_OUTPUT = 0.5
NOISE_SD = 0.02

type Machine = tuple[Objective, Array]  # the output over its peak, on the unit cube, and the peak's position


@cache
def _load_reaction(data_directory: Path) -> Machine:
    task = load_emulator("suzuki", data_directory)

    def compute_loss(x: Array) -> float:
        parameters = zip(task.parameters, x, strict=True)
        return task.evaluate({p["name"]: p["low"] + u * (p["high"] - p["low"]) for p, u in parameters})

    peak = differential_evolution(compute_loss, [(0, 1)] * len(task.parameters), rng=0)
    return lambda x: compute_loss(x) / peak.fun, peak.x


def _create_beamline(dim: int, seed: int, _: Path) -> Machine:
    compute_loss = functions.create_beam_loss(dim, seed)
    return lambda x: 1 - compute_loss(x), functions.sample_optimum(dim, seed)


def _create_gaussian(dim: int, seed: int, _: Path) -> Machine:
    quadratic = functions.create_quadratic(dim, seed)
    return lambda x: float(np.exp(-2 * quadratic(x))), functions.sample_optimum(dim, seed)


# The factory of each machine, and its budget
SAFETY_PROBLEMS: dict[str, tuple[Callable[[int, Path], Machine], int]] = {
    "suzuki-4": (lambda _, data_directory: _load_reaction(data_directory), 60),
    "beamline-10": (partial(_create_beamline, 10), 100),
    "gaussian-30": (partial(_create_gaussian, 30), 200),
}


def create_safety_task(name: str, seed: int, data_directory: Path) -> Task:
    """Return the task `name`. Its start lies on the segment from the peak to a random point."""
    compute_output, peak = SAFETY_PROBLEMS[name][0](seed, data_directory)
    points = np.random.default_rng([seed, 10]).random((1000, len(peak)))
    direction = next(point for point in points if compute_output(point) < START_OUTPUT) - peak
    start = peak + direction * brentq(lambda t: compute_output(peak + t * direction) - START_OUTPUT, 0, 1)
    parameters = define_floats(len(peak))
    outcome = {"name": "value", "direction": "minimize", "max": -MIN_OUTPUT, "safe": True}
    return Task(
        parameters,
        lambda params: -compute_output(np.array([params[parameter["name"]] for parameter in parameters])),
        noise_sd=NOISE_SD,
        study_fields={"start": start.tolist(), "outcomes": [outcome]},
    )
