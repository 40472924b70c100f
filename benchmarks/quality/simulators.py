"""Evaluations needed on engineering simulators of 18 to 100 parameters."""

from dataclasses import replace
from functools import partial

from benchmarks.harness.experiment import run_experiment
from benchmarks.harness.options import Options
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import grape
from benchmarks.problems.simulators import SIMULATORS
from benchmarks.quality import real
from benchmarks.reporting.comparison import write_comparison_page

PEERS = {name: replace(real.PEERS[name], seed_count=count) for name, count in [("optuna-gp", 2), ("optuna-tpe", 3)]}
OPTIMIZERS = {GRAPE: OptimizerSpec(grape.run_on_task, 10), **PEERS}
SUITE = Suite("simulators", SIMULATORS, OPTIMIZERS, partial(run_experiment, SIMULATORS))


def write_report(options: Options) -> None:
    write_comparison_page(SUITE, SIMULATORS, "Engineering simulators", options)
