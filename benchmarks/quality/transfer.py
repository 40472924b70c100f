"""Evaluations needed on lcbench with two source studies, against a cold start."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.harness.experiment import Experiment
from benchmarks.harness.options import Options
from benchmarks.harness.records import Curve
from benchmarks.harness.run import complete_run
from benchmarks.harness.service import get_local_client, open_temporary_study
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import grape
from benchmarks.optimizers.optuna_samplers import create_optuna_study, suggest_params
from benchmarks.real import TASKS as REAL_TASKS
from benchmarks.real import Task, create_task
from benchmarks.reporting.comparison import Comparison, split_tasks
from benchmarks.reporting.pages import SPEEDUP_NOTE, write_suite_page

BUDGET = 40
SOURCE_TRIAL_COUNT = 40
TASKS = {name: spec.is_held_out for name, spec in REAL_TASKS.items() if spec.family == "lcbench"}
COLD_START, REVERSED = "grape-cold-start", "grape-reversed-sources"


@dataclass
class TransferExperiment(Experiment):
    source_tasks: Sequence[Task] = ()


def _run_with_sources(experiment: TransferExperiment, sign: int) -> None:
    """Fill a study for each source task with random trials, their values multiplied by `sign`, and use them."""
    sampling_study, names = create_optuna_study("RandomSampler", experiment.seed), []
    with ExitStack() as stack:
        for task in experiment.source_tasks:
            source = stack.enter_context(open_temporary_study(get_local_client(), parameters=task.parameters))
            points = [suggest_params(sampling_study.ask(), task.parameters) for _ in range(SOURCE_TRIAL_COUNT)]
            source.add_trials([{"params": params, "value": sign * task.evaluate(params)} for params in points])
            names.append(source.name)
        grape.run_on_task(experiment, sources=names)


def _run_task(search: Callable[[TransferExperiment], None], name: str, seed: int, data_directory: Path) -> Curve:
    """The sources are the next two instances of the same split, in cyclic order."""
    split = [other for other in TASKS if TASKS[other] == TASKS[name]]
    task, *sources = (create_task(split[(split.index(name) + i) % len(split)], seed, data_directory) for i in range(3))
    return complete_run(search, TransferExperiment(task, seed, BUDGET, source_tasks=sources))


OPTIMIZERS: dict[str, OptimizerSpec[TransferExperiment]] = {
    GRAPE: OptimizerSpec(partial(_run_with_sources, sign=1), 20),
    REVERSED: OptimizerSpec(partial(_run_with_sources, sign=-1), 20),
    COLD_START: OptimizerSpec(grape.run_on_task, 20),
}
SUITE = Suite("transfer", TASKS, OPTIMIZERS, _run_task)


def write_report(options: Options) -> None:
    budgets, groups = dict.fromkeys(TASKS, BUDGET), split_tasks(TASKS)
    write_suite_page(
        SUITE,
        "Transfer",
        options,
        SPEEDUP_NOTE,
        "## Two related sources",
        Comparison(SUITE.store, budgets, [COLD_START]).format_groups(groups),
        "## The same sources with their sign reversed",
        Comparison(SUITE.store, budgets, [COLD_START], subject=REVERSED).format_groups(groups),
        Comparison(SUITE.store, budgets, [REVERSED, COLD_START]).format_final_values(),
    )
