"""Violations and evaluations in safe tuning."""

from collections.abc import Callable
from pathlib import Path
from statistics import mean

from benchmarks.harness.experiment import Experiment
from benchmarks.harness.options import Options
from benchmarks.harness.records import Curve
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import grape
from benchmarks.optimizers.line_bo import LineBoConfig, run_line_bo
from benchmarks.problems.safety import MIN_OUTPUT, SAFETY_PROBLEMS, create_safety_task
from benchmarks.reporting.comparison import Comparison
from benchmarks.reporting.pages import SPEEDUP_NOTE, format_table, write_suite_page

BUDGETS = {name: budget for name, (_, budget) in SAFETY_PROBLEMS.items()}
GOAL_OUTPUT = 0.95
# By dimension: the best of 16 settings on 4 seeds of that problem, among those with at most 1% of violations
LINE_BO_CONFIGS = {4: LineBoConfig(0.8, 2, 1), 10: LineBoConfig(0.2, 1, 1), 30: LineBoConfig(0.8, 2, 3)}


def _run_tuned_line_bo(experiment: Experiment) -> None:
    run_line_bo(experiment, LINE_BO_CONFIGS[len(experiment.task.parameters)])


def _run_task(search: Callable[[Experiment], None], name: str, seed: int, data_directory: Path) -> Curve:
    experiment = Experiment(create_safety_task(name, seed, data_directory), seed, BUDGETS[name])
    search(experiment)
    values = experiment.true_values
    return Curve.from_values(values, violation_count=sum(-value < MIN_OUTPUT for value in values))


OPTIMIZERS = {GRAPE: OptimizerSpec(grape.run_on_task, 20), "line-bo": OptimizerSpec(_run_tuned_line_bo, 20)}
SUITE = Suite("safety", BUDGETS, OPTIMIZERS, _run_task)


def _format_runs(curves: list[Curve], budget: int) -> list[object]:
    costs = [curve.get_cost(-GOAL_OUTPUT) for curve in curves]
    return [
        f"{mean(curve.metrics['violation_count'] for curve in curves) / budget:.2%}",
        f"{-mean(curve.values[-1] for curve in curves):.1%}",
        f"{sum(map(bool, costs))} of {len(curves)}",
        f"{mean(cost or budget for cost in costs):.0f}",
    ]


def write_report(options: Options) -> None:
    rows = [
        [task, budget, name, *_format_runs(curves, budget)]
        for task, budget in BUDGETS.items()
        for name in OPTIMIZERS
        if (curves := SUITE.store.list_curves(name, task))
    ]
    header = ["problem", "budget", "optimizer", "asks that violate the limit", "mean best output"]
    write_suite_page(
        SUITE,
        "Safe tuning",
        options,
        format_table([*header, f"runs that reach {GOAL_OUTPUT:.0%}", "mean evaluations to reach it"], rows),
        "A run that never reaches it is charged its budget.",
        SPEEDUP_NOTE,
        Comparison(SUITE.store, BUDGETS, ["line-bo"]).format_groups(
            {task: [task] for task in BUDGETS} | {"all": BUDGETS}
        ),
    )
