"""Evaluations needed on mixed spaces, under constraints and limits, and with several objectives."""

from functools import partial

from benchmarks.harness.options import Options
from benchmarks.harness.run import complete_run
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import grape, lab_peers
from benchmarks.optimizers.optuna_samplers import run_sampler_on_lab
from benchmarks.problems.labs import LAB_PROBLEMS, LabRun, create_lab_run
from benchmarks.reporting.pages import SPEEDUP_NOTE, format_table, write_suite_page
from benchmarks.reporting.score import format_speedups, list_speedups


def _list_tasks(*kinds: str) -> list[str]:
    return [task for kind in kinds for task in LAB_PROBLEMS[kind]]


PEERS = {
    "optuna-gp": OptimizerSpec(
        partial(run_sampler_on_lab, sampler_name="GPSampler"), 1, _list_tasks("mixed", "objectives")
    ),
    "optuna-tpe": OptimizerSpec(partial(run_sampler_on_lab, sampler_name="TPESampler"), 5, _list_tasks("mixed")),
    "nsga-ii": OptimizerSpec(partial(run_sampler_on_lab, sampler_name="NSGAIISampler"), 5, _list_tasks("objectives")),
    "d-logei": OptimizerSpec(lab_peers.run_constrained_log_ei, 1, _list_tasks("linear", "limits")),
    "cobyqa": OptimizerSpec(lab_peers.run_cobyqa, 5, _list_tasks("linear", "limits")),
}
SUITE = Suite[LabRun](
    "labs",
    _list_tasks(*LAB_PROBLEMS),
    {GRAPE: OptimizerSpec(grape.run_on_lab, 5), **PEERS},
    lambda search, *arguments: complete_run(search, create_lab_run(*arguments)),
)


def _format_section(kind: str, options: Options) -> str:
    budgets = {task: create_lab_run(task, 0, options.data_directory).budget for task in LAB_PROBLEMS[kind]}
    ours, rows = SUITE.store.load_runs(GRAPE), []
    for name in PEERS:
        groups = [list_speedups(ours, SUITE.store.load_runs(name), *entry) for entry in budgets.items()]
        if run_count := sum(map(len, groups)):
            rows.append([name, run_count, *(format_speedups([group]) for group in groups), format_speedups(groups)])
    return f"## {kind}\n\n" + format_table(["against", "runs", *budgets, "all"], rows)


def write_report(options: Options) -> None:
    sections = [_format_section(kind, options) for kind in LAB_PROBLEMS]
    write_suite_page(SUITE, "Mixed spaces, constraints and outcomes", options, SPEEDUP_NOTE, *sections)
