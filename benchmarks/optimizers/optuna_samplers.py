"""Optuna's samplers, with their defaults.

Ordered choices are integer indices, so that a sampler can use their order. Optuna has no linear constraints, so a
mixture is a point of the unit cube divided by its sum. The points of a batch are asked for as running trials.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy import optuna

from benchmarks.harness.experiment import Experiment
from benchmarks.harness.run import Run
from benchmarks.problems.functions import Array
from benchmarks.problems.labs import LabRun, define_floats
from benchmarks.problems.learning_curves import EpochRun
from benchmarks.real.task import Json, Params, Task
from benchmarks.real.yahpo import EPOCH_COUNT


def create_optuna_study(sampler_name: str, seed: int, **options: Any) -> optuna.Study:
    """Return a quiet study with the sampler class `sampler_name`. `options` go to `optuna.create_study`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(sampler=getattr(optuna.samplers, sampler_name)(seed=seed), **options)


def _suggest_value(trial: optuna.Trial, parameter: Json) -> Any:
    name = parameter["name"]
    if parameter.get("ordered"):
        return parameter["values"][trial.suggest_int(name, 0, len(parameter["values"]) - 1)]
    if "values" in parameter:
        return trial.suggest_categorical(name, parameter["values"])
    suggest: Callable[..., float] = trial.suggest_int if parameter.get("type") == "int" else trial.suggest_float
    return suggest(name, parameter["low"], parameter["high"], log=parameter.get("log", False))


def suggest_params(trial: optuna.Trial, parameters: Sequence[Json]) -> Params:
    """Suggest a value for each of `parameters` whose `when` condition holds."""
    params: Json = {}
    for parameter in parameters:
        if all(params.get(parent) in values for parent, values in parameter.get("when", {}).items()):
            params[parameter["name"]] = _suggest_value(trial, parameter)
    return params


def _suggest_point(trial: optuna.Trial, task: Task, sampler_name: str) -> Params:
    params = suggest_params(trial, task.parameters)
    if not task.constraints:
        return params
    weights = np.array([*params.values()]) + 1e-12
    if sampler_name == "RandomSampler":
        weights = -np.log(weights)  # uniform on the simplex
    return dict(zip(params, (weights / weights.sum()).tolist(), strict=True))


def run_sampler(experiment: Experiment, sampler_name: str) -> None:
    """Spend the budget of `experiment` with the sampler class `sampler_name`."""
    study = create_optuna_study(sampler_name, experiment.seed)
    while count := experiment.next_batch_size:
        trials = (study.ask() for _ in range(count))
        for trial, params in [(trial, _suggest_point(trial, experiment.task, sampler_name)) for trial in trials]:
            study.tell(trial, experiment.observe_value(params))


def _run_from_start(
    study: optuna.Study, parameters: Sequence[Json], start: Array, evaluate: Callable[[Array], Any]
) -> None:
    """Enqueue `start`, then ask and tell until `evaluate` raises StopRun. In `x`, a choice is its index."""
    indexed = [p | {"values": range(len(p["values"]))} if "values" in p else p for p in parameters]
    is_discrete = ["values" in p or p.get("type") == "int" for p in parameters]
    entries = zip(parameters, start.tolist(), is_discrete, strict=True)
    study.enqueue_trial({p["name"]: int(value) if is_integer else value for p, value, is_integer in entries})
    while True:
        trial = study.ask()
        study.tell(trial, evaluate(np.array([*suggest_params(trial, indexed).values()], float)))


def run_sampler_on_cube(run: Run, sampler_name: str) -> None:
    """Run the sampler class `sampler_name` on the unit cube."""
    _run_from_start(create_optuna_study(sampler_name, run.seed), define_floats(run.dim), run.start, run)


def run_sampler_on_lab(run: LabRun, sampler_name: str) -> None:
    """Run the sampler class `sampler_name` on a lab problem without constraints or limits."""
    study = create_optuna_study(sampler_name, run.seed, directions=["minimize"] * run.objective_count)
    _run_from_start(study, run.parameters, run.start, lambda x: run(x).tolist())


def run_pruner(run: EpochRun, pruner_name: str) -> None:
    """Run TPE with the pruner class `pruner_name`."""
    pruner = getattr(optuna.pruners, pruner_name)()
    # Hyperband assigns brackets by a hash of the study's name, so a fixed name makes the run reproducible.
    study = create_optuna_study("TPESampler", run.seed, pruner=pruner, study_name=f"seed-{run.seed}")
    while True:
        trial = study.ask()
        for epoch, value in run.train_network(suggest_params(trial, run.parameters)):
            trial.report(value, epoch)
            if epoch == EPOCH_COUNT:
                study.tell(trial, value)
            elif trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
