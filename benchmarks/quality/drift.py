"""Regret in tracking a moving optimum."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks.harness.options import Options
from benchmarks.harness.records import Curve
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers.extremum_seeking import run_extremum_seeking
from benchmarks.optimizers.grape import run_on_drift
from benchmarks.problems.drift import BURN_IN, DRIFT_PROBLEMS, DriftRun
from benchmarks.reporting.pages import format_table, write_suite_page


def _run_task(search: Callable[[DriftRun], None], name: str, seed: int, _: Path) -> Curve:
    search(run := DriftRun(name, seed))
    return Curve.from_values([run.mean_regret])


OPTIMIZERS = {
    GRAPE: OptimizerSpec(partial(run_on_drift, models_drift=True), 3),
    "grape-without-drift": OptimizerSpec(partial(run_on_drift, models_drift=False), 3),
    "extremum-seeking": OptimizerSpec(run_extremum_seeking, 3),
}
SUITE = Suite("drift", DRIFT_PROBLEMS, OPTIMIZERS, _run_task)


def _format_regret(name: str, task: str) -> str:
    curves = SUITE.store.list_curves(name, task)
    return f"{mean(curve.values[0] for curve in curves):.3f} ({len(curves)})" if curves else ""


def write_report(options: Options) -> None:
    rows = [[task, *(_format_regret(name, task) for name in OPTIMIZERS)] for task in DRIFT_PROBLEMS]
    note = f"Mean regret of the asked points after the first {BURN_IN}, over the start's regret (number of seeds)."
    write_suite_page(SUITE, "Drift", options, note, format_table(["problem", *OPTIMIZERS], rows))
