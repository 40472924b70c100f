"""Evaluations needed on the synthetic suite."""

from collections.abc import Collection
from functools import partial
from statistics import geometric_mean, median

import numpy as np

from benchmarks.harness.options import Options
from benchmarks.harness.records import Runs
from benchmarks.harness.run import Run, complete_run
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers import ablations, baselines, botorch_peers, classical, grape
from benchmarks.optimizers.optuna_samplers import run_sampler_on_cube
from benchmarks.problems.synthetic import PROBLEMS
from benchmarks.reporting.pages import RESULTS_DIRECTORY, SPEEDUP_NOTE, format_speedup, format_table, write_suite_page
from benchmarks.reporting.plots import plot_convergence
from benchmarks.reporting.score import format_speedups, list_speedups

type Scores = dict[str, dict[str, list[float]]]  # optimizer -> problem -> GRAPE's speed-up on each seed


def _list_problems(max_dim: int) -> list[str]:
    return [name for name, problem in PROBLEMS.items() if problem.dim <= max_dim]


PEERS: dict[str, OptimizerSpec[Run]] = {
    "optuna-gp": OptimizerSpec(partial(run_sampler_on_cube, sampler_name="GPSampler"), 2, _list_problems(102)),
    "d-logei": OptimizerSpec(botorch_peers.run_log_ei, 1, _list_problems(102)),
    "turbo": OptimizerSpec(botorch_peers.run_turbo, 2, _list_problems(102)),
    "optuna-tpe": OptimizerSpec(partial(run_sampler_on_cube, sampler_name="TPESampler"), 2, _list_problems(200)),
    "cma-es": OptimizerSpec(classical.run_cma_es, 10),
    "cobyqa": OptimizerSpec(classical.run_cobyqa, 10),
    "l-bfgs-b": OptimizerSpec(classical.run_lbfgs, 10),
    "random": OptimizerSpec(classical.run_random_search, 10),
    "rembo": OptimizerSpec(botorch_peers.run_rembo, 1, ["hartmann-in-100", "rover-60"]),
    "saasbo": OptimizerSpec(botorch_peers.run_saasbo, 1, ["branin-2"]),
}
BASELINES: dict[str, OptimizerSpec[Run]] = {
    "gibo": OptimizerSpec(baselines.GIBO, 1),
    "mpd": OptimizerSpec(baselines.MPD, 1),
    "min-ucb": OptimizerSpec(baselines.MIN_UCB, 1),
    "nest-bo": OptimizerSpec(baselines.NEST_BO, 1, _list_problems(200)),
    "textbook": OptimizerSpec(baselines.TEXTBOOK, 1),
}
VARIANTS: dict[str, OptimizerSpec[Run]] = {
    "grape-random-probes": OptimizerSpec(ablations.run_with_random_probes, 5, _list_problems(102)),
    "grape-steepest-descent": OptimizerSpec(ablations.run_with_steepest_descent, 5, _list_problems(102)),
    "grape-batches-of-8": OptimizerSpec(partial(grape.run_on_cube, batch_size=8), 5, _list_problems(102)),
}
SUITE = Suite[Run](
    "synthetic",
    PROBLEMS,
    {GRAPE: OptimizerSpec(grape.run_on_cube, 10), **PEERS, **BASELINES, **VARIANTS},
    lambda search, name, seed, _: complete_run(search, PROBLEMS[name].create_run(seed)),
)

_GROUPS = {
    "all of 10 to 1,000 dimensions": [p.name for p in PROBLEMS.values() if p.group != "small"],
    "tuning": [p.name for p in PROBLEMS.values() if p.group == "tuning"],
    "held out": [p.name for p in PROBLEMS.values() if p.group == "held out"],
    "2 and 6 dimensions": [p.name for p in PROBLEMS.values() if p.group == "small"],
}
_IMPROVEMENT_FRACTIONS = (0.5, 0.9, 0.99)


def _compute_scores(runs: dict[str, Runs], names: Collection[str]) -> Scores:
    return {
        name: {
            problem.name: speedups
            for problem in PROBLEMS.values()
            if (speedups := list_speedups(runs[GRAPE], runs[name], problem.name, problem.budget))
        }
        for name in names
    }


def _format_groups(scores: Scores) -> str:
    rows = [
        [name, sum(map(len, by_problem.values()))]
        + [format_speedups([by_problem.get(problem, []) for problem in group]) for group in _GROUPS.values()]
        for name, by_problem in scores.items()
        if by_problem
    ]
    return format_table(["against", "runs", *_GROUPS], rows)


def _select_best_peers(scores: Scores) -> dict[str, str]:
    return {
        problem: min(names, key=lambda name: geometric_mean(scores[name][problem]))
        for problem in PROBLEMS
        if (names := [name for name in scores if problem in scores[name]])
    }


def _format_problems(scores: Scores, best_peers: dict[str, str]) -> str:
    rows = [
        [
            problem,
            PROBLEMS[problem].kind,
            PROBLEMS[problem].group,
            f"{name}: {format_speedups([scores[name][problem]])}",
        ]
        + [format_speedup(geometric_mean(peer[problem]), 1) if problem in peer else "" for peer in scores.values()]
        for problem, name in best_peers.items()
    ]
    return format_table(["problem", "kind", "group", "best peer", *scores], rows)


def _format_improvement_costs(runs: dict[str, Runs], name: str, problem: str) -> str:
    costs: list[list[float]] = []
    for key, curve in runs[name].items():
        if key[0] == problem:
            best = min(curves[key].values[-1] for curves in runs.values() if key in curves)
            targets = [best + (1 - fraction) * (curve.values[0] - best) for fraction in _IMPROVEMENT_FRACTIONS]
            costs.append([curve.get_cost(target) or np.inf for target in targets])
    return " / ".join("-" if np.isinf(cost) else f"{cost:.0f}" for cost in map(median, zip(*costs, strict=True)))


def write_report(options: Options) -> None:
    runs = {name: SUITE.store.load_runs(name) for name in SUITE.optimizers}
    scores = _compute_scores(runs, PEERS)
    best_peers = _select_best_peers(scores)
    hindsight = {"best peer of each problem": {problem: scores[name][problem] for problem, name in best_peers.items()}}
    # An ablation is only meaningful against the same version of the search.
    variants = [name for name in VARIANTS if SUITE.store.is_stale(name) == SUITE.store.is_stale(GRAPE)]
    names = [GRAPE, *PEERS]
    cost_rows = [[problem, *(_format_improvement_costs(runs, name, problem) for name in names)] for problem in PROBLEMS]
    if not options.is_quick:
        plot_convergence({name: runs[name] for name in names}, RESULTS_DIRECTORY / "convergence.png")
    write_suite_page(
        SUITE,
        "The synthetic suite",
        options,
        SPEEDUP_NOTE,
        "## Peers",
        _format_groups(scores | hindsight),
        "## Each problem",
        _format_problems(scores, best_peers),
        "![Relative regret by evaluation](convergence.png)",
        "## Local Bayesian baselines",
        _format_groups(_compute_scores(runs, BASELINES)),
        "## Ablations and batches",
        _format_groups(_compute_scores(runs, variants)),
        "## Evaluations to 50% / 90% / 99% of the largest improvement found",
        "Medians over seeds. A dash means that the median run did not reach that fraction.",
        format_table(["problem", *names], cost_rows),
    )
