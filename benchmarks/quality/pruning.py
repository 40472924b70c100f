"""Epochs needed on lcbench's learning curves, with and without early stopping."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness.options import Options
from benchmarks.harness.records import Curve
from benchmarks.harness.run import complete_run
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import grape
from benchmarks.optimizers.optuna_samplers import run_pruner
from benchmarks.problems.learning_curves import EPOCH_BUDGET, EpochRun
from benchmarks.real.yahpo import LCBENCH_INSTANCES
from benchmarks.reporting.comparison import Comparison, split_tasks
from benchmarks.reporting.pages import SPEEDUP_NOTE, write_suite_page

TASKS = {f"lcbench-{instance}": is_held_out for instance, is_held_out in LCBENCH_INSTANCES.items()}
PEERS = {
    "grape-without-stopping": OptimizerSpec(partial(grape.run_on_learning_curves, stops_early=False), 20),
    "optuna-median": OptimizerSpec(partial(run_pruner, pruner_name="MedianPruner"), 20),
    "optuna-hyperband": OptimizerSpec(partial(run_pruner, pruner_name="HyperbandPruner"), 20),
}


def _run_task(search: Callable[[EpochRun], None], task: str, seed: int, data_directory: Path) -> Curve:
    return complete_run(search, EpochRun(task.removeprefix("lcbench-"), seed, data_directory))


SUITE = Suite(
    "pruning",
    TASKS,
    {GRAPE: OptimizerSpec(partial(grape.run_on_learning_curves, stops_early=True), 20), **PEERS},
    _run_task,
)


def write_report(options: Options) -> None:
    tables = Comparison(SUITE.store, dict.fromkeys(TASKS, EPOCH_BUDGET), [*PEERS]).format_all(split_tasks(TASKS))
    write_suite_page(SUITE, "Early stopping", options, SPEEDUP_NOTE.replace("evaluations", "epochs"), *tables)
