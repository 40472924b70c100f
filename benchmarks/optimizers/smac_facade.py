"""SMAC, through its `HyperparameterOptimizationFacade` with the defaults, on numbers and unordered choices."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lazy from ConfigSpace import Categorical, ConfigurationSpace, Float, InCondition, Integer
lazy from smac import HyperparameterOptimizationFacade, Scenario

from benchmarks.harness.experiment import Experiment
from benchmarks.real.task import Json


def _convert_space(parameters: Sequence[Json], seed: int) -> Any:
    space = ConfigurationSpace(seed=seed)
    for parameter in parameters:
        name = parameter["name"]
        if "values" in parameter:
            space.add(Categorical(name, parameter["values"]))
        else:
            create_range = Integer if parameter["type"] == "int" else Float
            space.add(create_range(name, (parameter["low"], parameter["high"]), log=parameter["log"]))
        for parent, values in parameter.get("when", {}).items():
            space.add(InCondition(space[name], space[parent], values))
    return space


def run_smac(experiment: Experiment) -> None:
    """Spend the budget of `experiment`. SMAC is told that the objective is deterministic, so it repeats no point."""

    def evaluate(configuration: Any, seed: int = 0) -> float:  # SMAC requires the argument `seed`
        return experiment.observe_value(dict(configuration))

    space = _convert_space(experiment.task.parameters, experiment.seed)
    with TemporaryDirectory() as directory:
        scenario = Scenario(
            space,
            output_directory=Path(directory),
            deterministic=True,
            n_trials=experiment.budget,
            seed=experiment.seed,
        )
        HyperparameterOptimizationFacade(scenario, evaluate, logging_level=False).optimize()
