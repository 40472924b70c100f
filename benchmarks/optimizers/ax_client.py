"""Ax, through its `Client` with the default generation strategy.

Ordered choices are integer indices. Ax takes only inequality constraints, so a mixture's last component is the
remainder of the others.
"""

import logging
from typing import Any

lazy from ax.api.client import Client
lazy from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig
lazy from ax.utils.common.logger import set_ax_logger_levels

from benchmarks.harness.experiment import Experiment
from benchmarks.real.task import Json, Params, Task


def _convert_parameter(parameter: Json) -> Any:
    name = parameter["name"]
    if parameter.get("ordered"):
        return RangeParameterConfig(name, (0, len(parameter["values"]) - 1), "int")
    if "values" in parameter:
        return ChoiceParameterConfig(name, parameter["values"], "str", is_ordered=len(parameter["values"]) == 2)
    bounds, scaling = (parameter["low"], parameter["high"]), "log" if parameter.get("log") else "linear"
    return RangeParameterConfig(name, bounds, parameter.get("type", "float"), scaling=scaling)


def _decode_point(task: Task, point: Params) -> Params:
    if task.constraints:
        return {**point, task.parameters[-1]["name"]: max(1 - sum(point.values()), 0)}
    levels = {parameter["name"]: parameter["values"] for parameter in task.parameters if parameter.get("ordered")}
    return {name: levels[name][value] if name in levels else value for name, value in point.items()}


def run_ax(experiment: Experiment) -> None:
    """Spend the budget of `experiment` with Ax."""
    task, client = experiment.task, Client(random_seed=experiment.seed)
    set_ax_logger_levels(logging.ERROR)
    parameters = task.parameters[:-1] if task.constraints else task.parameters
    constraints = [" + ".join(parameter["name"] for parameter in parameters) + " <= 1"] if task.constraints else None
    client.configure_experiment([*map(_convert_parameter, parameters)], constraints)
    client.configure_optimization("-loss")
    while count := experiment.next_batch_size:
        trials = client.get_next_trials(count)
        if not trials:
            raise RuntimeError(f"Ax returned no trials after {len(experiment.true_values)} evaluations")
        for index, point in trials.items():
            client.complete_trial(index, {"loss": experiment.observe_value(_decode_point(task, point))})
