"""Evaluations needed to reach the top of each pool."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, mean

import numpy as np

from benchmarks.harness.options import Options
from benchmarks.harness.records import Curve
from benchmarks.harness.run import complete_run
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import baselines, grape, pool_peers
from benchmarks.problems.functions import Array
from benchmarks.problems.pools import BUDGET, POOLS, PoolRun, load_pool
from benchmarks.reporting.pages import format_speedup, format_table, write_suite_page

TOP_FRACTION = 0.005

OPTIMIZERS: dict[str, OptimizerSpec[PoolRun]] = {
    GRAPE: OptimizerSpec(grape.run_on_pool, 20),
    "random": OptimizerSpec(pool_peers.run_random_search, 20),
    "d-logei": OptimizerSpec(pool_peers.run_log_ei, 5),
    "turbo": OptimizerSpec(pool_peers.run_turbo, 5),
    # GIBO's usual probe for each dimension would spend the whole budget before its first step.
    "gibo": OptimizerSpec(partial(pool_peers.run_baseline, baseline=baselines.GIBO, probe_count=4), 20),
    "mpd": OptimizerSpec(partial(pool_peers.run_baseline, baseline=baselines.MPD, probe_count=1), 20),
}


def _run_task(search: Callable[[PoolRun], None], name: str, seed: int, data_directory: Path) -> Curve:
    return complete_run(search, PoolRun(*load_pool(name, data_directory), seed))


SUITE = Suite("pools", POOLS, OPTIMIZERS, _run_task)


def _compute_top_regret(values: Array) -> float:
    """Return the regret of the last candidate in `TOP_FRACTION`, with a margin for the rounding of records."""
    return float(np.sort(values)[max(round(TOP_FRACTION * len(values)), 1) - 1] - values.min()) * (1 + 1e-5)


def write_report(options: Options) -> None:
    cost_rows, success_rows, regret_rows = [], [], []
    speedups: dict[str, list[float]] = {}
    for pool, spec in POOLS.items():
        curves = [SUITE.store.list_curves(name, pool) for name in OPTIMIZERS]
        if not all(curves):
            continue
        top_regret = _compute_top_regret(load_pool(pool, options.data_directory)[1])
        costs = [mean(curve.get_cost(top_regret) or BUDGET for curve in runs) for runs in curves]
        regrets = [[curve.values[-1] for curve in runs] for runs in curves]
        log_regrets = [float(np.log(np.maximum(runs, 1e-8)).mean()) for runs in regrets]
        speedups.setdefault(spec.group, []).append(speedup := min(costs[1:]) / costs[0])
        cost_rows.append([pool, spec.group, *(f"{cost:.0f}" for cost in costs), format_speedup(speedup)])
        success_rows.append([pool, *(f"{runs.count(0)} of {len(runs)}" for runs in regrets)])
        cells = (f"{log:.1f} ({mean(runs):.2g})" for log, runs in zip(log_regrets, regrets, strict=True))
        regret_rows.append([pool, *cells, f"{min(log_regrets[1:]) - log_regrets[0]:.1f}"])
    summary = ", ".join(f"{format_speedup(geometric_mean(values))} ({group})" for group, values in speedups.items())
    write_suite_page(
        SUITE,
        "Pools",
        options,
        f"## Mean evaluations to reach the top {TOP_FRACTION:.1%}",
        format_table(["pool", "group", *OPTIMIZERS, "best peer over GRAPE"], cost_rows),
        f"Geometric mean of the last column: {summary}. Losses are in bold.",
        "## Runs that found the minimum",
        format_table(["pool", *OPTIMIZERS], success_rows),
        "## Final mean log regret (and mean regret)",
        format_table(["pool", *OPTIMIZERS, "GRAPE's lead"], regret_rows),
    )
