"""Evaluations needed on the real tasks."""

from functools import partial

from benchmarks.harness.experiment import run_experiment
from benchmarks.harness.options import Options
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import grape
from benchmarks.optimizers.ax_client import run_ax
from benchmarks.optimizers.optuna_samplers import run_sampler
from benchmarks.real import TASKS
from benchmarks.reporting.comparison import Comparison, split_tasks
from benchmarks.reporting.pages import SPEEDUP_NOTE, write_suite_page

PEERS = {
    "optuna-gp": OptimizerSpec(partial(run_sampler, sampler_name="GPSampler"), 20),
    "ax": OptimizerSpec(run_ax, 1),
    "optuna-tpe": OptimizerSpec(partial(run_sampler, sampler_name="TPESampler"), 20),
    "random": OptimizerSpec(partial(run_sampler, sampler_name="RandomSampler"), 20),
}
SUITE = Suite("real", TASKS, {GRAPE: OptimizerSpec(grape.run_on_task, 20), **PEERS}, partial(run_experiment, TASKS))


def _group_tasks() -> dict[str, list[str]]:
    groups = split_tasks({name: spec.is_held_out for name, spec in TASKS.items()})
    for family in dict.fromkeys(spec.family for spec in TASKS.values()):
        splits = split_tasks({name: spec.is_held_out for name, spec in TASKS.items() if spec.family == family})
        groups |= {f"{family}, {split}": tasks for split, tasks in splits.items()}
    return groups | {"in batches": [name for name, spec in TASKS.items() if spec.batch_size > 1]}


def write_report(options: Options) -> None:
    comparison = Comparison(SUITE.store, {name: spec.budget for name, spec in TASKS.items()}, [*PEERS])
    write_suite_page(SUITE, "Real tasks", options, SPEEDUP_NOTE, *comparison.format_all(_group_tasks()))
