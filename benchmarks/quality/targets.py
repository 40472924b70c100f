"""Evaluations needed to bring an outcome to a target."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks.harness.options import Options
from benchmarks.harness.records import Curve
from benchmarks.harness.run import complete_run
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import grape
from benchmarks.optimizers.optuna_samplers import run_sampler
from benchmarks.problems.targets import BUDGET, TARGET_PROBLEMS, TOLERANCE, TargetExperiment, create_target_experiment
from benchmarks.reporting.pages import format_speedup, format_table, write_suite_page


def _minimize_distance(experiment: TargetExperiment, sampler_name: str) -> None:
    experiment.returns_distance = True
    run_sampler(experiment, sampler_name)


def _run_task(search: Callable[[TargetExperiment], None], name: str, seed: int, data_directory: Path) -> Curve:
    return complete_run(search, create_target_experiment(name, seed, data_directory))


OPTIMIZERS: dict[str, OptimizerSpec[TargetExperiment]] = {
    GRAPE: OptimizerSpec(grape.run_on_task, 20),
    "optuna-gp": OptimizerSpec(partial(_minimize_distance, sampler_name="GPSampler"), 20),
    "random": OptimizerSpec(partial(_minimize_distance, sampler_name="RandomSampler"), 20),
}
SUITE = Suite("targets", TARGET_PROBLEMS, OPTIMIZERS, _run_task)


def _list_rows(task: str) -> list[list[object]]:
    costs = {name: [curve.get_cost(TOLERANCE) for curve in SUITE.store.list_curves(name, task)] for name in OPTIMIZERS}
    means = {name: mean(cost or BUDGET for cost in costs[name]) for name in costs if costs[name]}
    ratios = {name: format_speedup(means[name] / means[GRAPE]) if GRAPE in means else "" for name in means}
    return [
        [task, name, f"{sum(map(bool, costs[name]))} of {len(costs[name])}", f"{means[name]:.1f}", ratios[name]]
        for name in means
    ]


def write_report(options: Options) -> None:
    header = ["problem", "optimizer", "successful runs", "mean evaluations", "over GRAPE's"]
    note = f"Evaluations to come within {TOLERANCE:.0%} of the range of the target. A failed run is charged {BUDGET}."
    rows = [row for task in TARGET_PROBLEMS for row in _list_rows(task)]
    write_suite_page(SUITE, "Targets", options, note, format_table(header, rows))
