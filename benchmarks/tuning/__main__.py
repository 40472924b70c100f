"""Measure what constants of the search are worth, all in one experiment, on the tasks that are not held out."""

import argparse
import ast
import itertools
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness.experiment import run_experiment
from benchmarks.harness.run import complete_run
from benchmarks.harness.suite import configure_process
from benchmarks.optimizers.ablations import run_with_config
from benchmarks.problems import pools
from benchmarks.problems.functions import Array
from benchmarks.problems.simulators import SIMULATORS
from benchmarks.problems.synthetic import PROBLEMS
from benchmarks.real import TASKS
from benchmarks.reporting.pages import format_table
from benchmarks.tuning import core_loop, factorial
from grape_core import SearchConfig

_FIRST_SEED = 100  # the recorded benchmarks use the seeds below it
_SPECS = TASKS | SIMULATORS
_FAMILIES = {
    **{name: spec.family for name, spec in _SPECS.items() if not spec.is_held_out},
    **{name: "synthetic" for name, problem in PROBLEMS.items() if problem.group == "tuning"},
    **{f"pool {name}": "pool" for name, spec in pools.POOLS.items() if spec.group == "tuning"},
}


def _run_task(name: str, seed: int, data_directory: Path, config: SearchConfig) -> Array:
    if name in _SPECS:
        search = partial(core_loop.run_on_task, config=config)
        return run_experiment(_SPECS, search, name, seed, data_directory).to_array(_SPECS[name].budget)
    if problem := PROBLEMS.get(name):
        return complete_run(partial(run_with_config, config=config), problem.create_run(seed)).to_array(problem.budget)
    run = pools.PoolRun(*pools.load_pool(name.removeprefix("pool "), data_directory), seed)
    return complete_run(partial(core_loop.run_on_pool, config=config), run).to_array(pools.BUDGET)


def _run_pair(
    name: str, run: Callable[[SearchConfig], Array], factors: factorial.Factors, levels: list[int]
) -> factorial.Pair:
    configs = [factorial.create_config(factors, each) for each in (levels, [1 - level for level in levels])]
    return factorial.Pair(name, levels, [factorial.select_checkpoints(run(config)) for config in configs])


def _parse_factor(text: str) -> tuple[str, tuple[object, object]]:
    name, _, levels = text.partition("=")
    first, second = ast.literal_eval(levels)
    return name, (first, second)


def _format_effects(factors: factorial.Factors, pairs: list[factorial.Pair]) -> str:
    families = dict.fromkeys(_FAMILIES[pair.task] for pair in pairs)
    groups = {"all": pairs} | {family: [p for p in pairs if _FAMILIES[p.task] == family] for family in families}
    columns = [
        [f"{effect:+.1f} ± {error:.1f}" for effect, error in zip(*factorial.estimate_effects(group), strict=True)]
        for group in groups.values()
    ]
    labels = [f"{name}: {second} against {first}" for name, (first, second) in factors.items()]
    header = ["percentile points gained", *(f"{name} ({2 * len(group)} runs)" for name, group in groups.items())]
    return format_table(header, zip(labels, *columns, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("factors", nargs="+", type=_parse_factor, help="such as share.max_share=0.8,0.95")
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--families", nargs="+", choices=[*dict.fromkeys(_FAMILIES.values())], help="by default, all")
    parser.add_argument("--minutes", type=float, default=10, help="of CPU time; the round of tasks is then finished")
    arguments = parser.parse_args()
    configure_process()
    factors, rng, pairs = dict(arguments.factors), np.random.default_rng(), []
    names = [name for name, family in _FAMILIES.items() if family in (arguments.families or [family])]
    for seed in itertools.count(_FIRST_SEED):
        for name in names:
            levels = rng.integers(2, size=len(factors)).tolist()
            pairs.append(_run_pair(name, partial(_run_task, name, seed, arguments.data), factors, levels))
        if time.process_time() > 60 * arguments.minutes:
            break
    print(_format_effects(factors, pairs))


if __name__ == "__main__":
    main()
