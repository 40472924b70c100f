"""Evaluations needed on XGBoost's conditional search space."""

from functools import partial

from benchmarks.harness.experiment import run_experiment
from benchmarks.harness.options import Options
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import grape
from benchmarks.optimizers.smac_facade import run_smac
from benchmarks.quality import real
from benchmarks.real.catalog import TaskSpec, compute_tuning_budget
from benchmarks.real.yahpo import XGBOOST_INSTANCES, load_xgboost
from benchmarks.reporting.comparison import write_comparison_page

BUDGET = compute_tuning_budget(14)
TASKS = {
    f"xgboost-{instance}": TaskSpec("xgboost", partial(load_xgboost, instance), BUDGET, is_held_out)
    for instance, is_held_out in XGBOOST_INSTANCES.items()
}
PEERS = {"smac": OptimizerSpec(run_smac, 1)} | {name: real.PEERS[name] for name in ("optuna-tpe", "random")}
SUITE = Suite(
    "conditional", TASKS, {GRAPE: OptimizerSpec(grape.run_on_task, 20), **PEERS}, partial(run_experiment, TASKS)
)


def write_report(options: Options) -> None:
    write_comparison_page(SUITE, TASKS, "Conditional parameters", options)
