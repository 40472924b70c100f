"""The list of real tasks, with their budgets and their split into tuning and held-out tasks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.real.laboratory import load_emulator, load_grid
from benchmarks.real.tables import load_table
from benchmarks.real.task import Task
from benchmarks.real.yahpo import LCBENCH_INSTANCES, load_lcbench


@dataclass(frozen=True)
class TaskSpec:
    """How a task is loaded and run.

    Attributes:
        family: The group that the task is reported in.
        load: Builds the task from the data directory.
        budget: The number of evaluations in a run.
        is_held_out: Whether the task is excluded from the tuning of GRAPE's defaults.
        batch_size: The number of points that are asked for before any of them is told.
    """

    family: str
    load: Callable[[Path], Task]
    budget: int
    is_held_out: bool = False
    batch_size: int = 1

    def create_task(self, seed: int, data_directory: Path) -> Task:
        """Return the task, with the values of each unordered choice permuted by `seed` so that no order is favoured."""
        task, rng, parameters = self.load(data_directory), np.random.default_rng([seed, 9]), []
        for parameter in task.parameters:
            permuted = {}
            if "values" in parameter and not parameter["ordered"]:
                order = rng.permutation(len(parameter["values"]))
                permuted = {
                    key: [parameter[key][i] for i in order] for key in ("values", "vectors") if key in parameter
                }
            parameters.append(parameter | permuted)
        return replace(task, parameters=parameters)


def compute_tuning_budget(parameter_count: int) -> int:
    """Return YAHPO Gym's usual budget, 20 + 40 sqrt(d) evaluations."""
    return math.ceil(20 + 40 * math.sqrt(parameter_count))


def _specify_grid(name: str, is_held_out: bool = False, batch_size: int = 1) -> TaskSpec:
    return TaskSpec("grid", partial(load_grid, name), 50, is_held_out, batch_size)


def _specify_emulator(name: str, is_held_out: bool = False, batch_size: int = 1) -> TaskSpec:
    return TaskSpec("emulated", partial(load_emulator, name), 40, is_held_out, batch_size)


def _specify_table(name: str, is_held_out: bool = False) -> TaskSpec:
    return TaskSpec("table", lambda _: load_table(name), 80, is_held_out)


TASKS: dict[str, TaskSpec] = {
    **{name: _specify_grid(name) for name in ("arylation", "buchwald_b", "buchwald_d", "perovskites", "mmli_opv")},
    "arylation-batch5": _specify_grid("arylation", batch_size=5),
    "buchwald_e": _specify_grid("buchwald_e", is_held_out=True),
    "lnp3": TaskSpec("grid", partial(load_grid, "lnp3", measurement_index=1), 50, True),  # encapsulation efficiency
    "buchwald_e-batch5": _specify_grid("buchwald_e", is_held_out=True, batch_size=5),
    **{
        name: _specify_emulator(name)
        for name in ("autoam", "fullerenes", "liquid_water", "photo_pce10", "snar", "suzuki", "suzuki_i", "suzuki_iv")
    },
    "suzuki-batch4": _specify_emulator("suzuki", batch_size=4),
    **{name: _specify_emulator(name, is_held_out=True) for name in ("colors_n9", "oer_plate_3496", "suzuki_iii")},
    "suzuki_iii-batch4": _specify_emulator("suzuki_iii", is_held_out=True, batch_size=4),
    **{
        f"lcbench-{instance}": TaskSpec(
            "lcbench", partial(load_lcbench, instance), compute_tuning_budget(7), is_held_out
        )
        for instance, is_held_out in LCBENCH_INSTANCES.items()
    },
    "hpolib-parkinsons": _specify_table("parkinsons_telemonitoring"),
    "nasbench-cifar10": _specify_table("cifar10"),
    "hpolib-slice": _specify_table("slice_localization", is_held_out=True),
    "nasbench-imagenet": _specify_table("imagenet", is_held_out=True),
}


def create_task(name: str, seed: int, data_directory: Path | str) -> Task:
    """Return the task `name` of `TASKS`, with its unordered choices shuffled by `seed`."""
    return TASKS[name].create_task(seed, Path(data_directory))
