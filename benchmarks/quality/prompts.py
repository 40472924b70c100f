"""Evaluations needed to choose one of 1,000 embedded prompts, with two numeric settings."""

from dataclasses import replace
from functools import partial

from benchmarks.harness.experiment import run_experiment
from benchmarks.harness.options import Options
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import grape
from benchmarks.problems.prompts import load_prompt_task
from benchmarks.quality import real
from benchmarks.real import TaskSpec
from benchmarks.reporting.comparison import write_comparison_page

BUDGET = 80
TASKS = {
    "prompts-384": TaskSpec("prompts", partial(load_prompt_task, 384, 0.4, 30), BUDGET),
    "prompts-768": TaskSpec("prompts", partial(load_prompt_task, 768, 0.7, 4), BUDGET, is_held_out=True),
}
PEERS = {name: real.PEERS[name] for name in ("optuna-tpe", "random")} | {
    "optuna-gp": replace(real.PEERS["optuna-gp"], seed_count=5)
}
SUITE = Suite("prompts", TASKS, {GRAPE: OptimizerSpec(grape.run_on_task, 20), **PEERS}, partial(run_experiment, TASKS))


def write_report(options: Options) -> None:
    write_comparison_page(SUITE, TASKS, "Embedded prompts with settings", options)
