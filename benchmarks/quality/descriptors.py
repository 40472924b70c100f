"""Best yields on the arylation, with descriptors as the `vectors` of its choices, in batches of 5."""

from functools import partial

from benchmarks.harness.experiment import run_experiment
from benchmarks.harness.options import Options
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import grape
from benchmarks.problems.arylation import load_arylation_with_descriptors
from benchmarks.quality import real
from benchmarks.real import TaskSpec
from benchmarks.reporting.pages import format_table, write_suite_page

TASK, BUDGET = "arylation-batch5", 50  # without descriptors, it is the real task of this name
PUBLISHED_EDBO_YIELDS = {20: 91.6, 30: 97.5, 50: 99.8}  # by number of evaluations (Shields et al. 2021)
TASKS = {TASK: TaskSpec("grid", load_arylation_with_descriptors, BUDGET, batch_size=5)}
SUITE = Suite("descriptors", TASKS, {GRAPE: OptimizerSpec(grape.run_on_task, 20)}, partial(run_experiment, TASKS))


def write_report(options: Options) -> None:
    stale = real.SUITE.list_stale_optimizers()
    curves = {f"{GRAPE}, with descriptors": SUITE.store.load_curves(GRAPE, TASK, BUDGET)} | {
        f"{name}, without": real.SUITE.store.load_curves(name, TASK, BUDGET)
        for name in real.SUITE.optimizers
        if name not in stale
    }
    rows = [
        [name, len(values), *(f"{-values[:, count - 1].mean():.1f}" for count in PUBLISHED_EDBO_YIELDS)]
        for name, values in curves.items()
        if len(values)
    ]
    rows.append(["EDBO's published runs, with descriptors", "", *PUBLISHED_EDBO_YIELDS.values()])
    table = format_table(["optimizer", "seeds", *(f"after {count}" for count in PUBLISHED_EDBO_YIELDS)], rows)
    write_suite_page(SUITE, "Choices with descriptors", options, "Mean best yield, in percent.", table)
