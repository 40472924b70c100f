"""A robustness benchmark: queries needed to make a toy classifier misclassify an image."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np

from benchmarks.harness.options import Options
from benchmarks.harness.records import Curve
from benchmarks.harness.run import Run, complete_run
from benchmarks.harness.suite import GRAPE, OptimizerSpec, Suite
from benchmarks.optimizers.classical import run_cma_es
from benchmarks.quality import synthetic
from benchmarks.reporting.pages import format_speedup, format_table, write_suite_page
lazy from benchmarks.problems.classifiers import load_target

TARGETS = ("mnist", "cifar10")
IMAGE_COUNT = 10
MAX_QUERIES = 2000
OPTIMIZERS = {
    name: OptimizerSpec(synthetic.SUITE.optimizers[name].search, IMAGE_COUNT)
    for name in (GRAPE, "random", "gibo", "mpd", "min-ucb", "textbook")
} | {"cma-es": OptimizerSpec(partial(run_cma_es, sigma=0.15), IMAGE_COUNT)}


def _run_task(search: Callable[[Run], None], name: str, image_index: int, data_directory: Path) -> Curve:
    target = load_target(name, data_directory)
    start = np.full(target.images[0].numel(), 0.5)
    return complete_run(search, Run(target.create_margin(image_index), start, MAX_QUERIES, image_index, goal=0))


SUITE = Suite("attacks", TARGETS, OPTIMIZERS, _run_task)


def _format_section(target: str) -> str:
    results = {name: [curve.get_cost(0) for curve in SUITE.store.list_curves(name, target)] for name in OPTIMIZERS}
    costs = {name: [cost or MAX_QUERIES for cost in runs] for name, runs in results.items() if len(runs) == IMAGE_COUNT}
    if GRAPE not in costs or len(costs) == 1:
        return f"## {target}\n\nNot recorded on all {IMAGE_COUNT} images."
    our_mean, rows = mean(costs[GRAPE]), []
    for name, runs in costs.items():
        successes = f"{sum(map(bool, results[name]))} of {IMAGE_COUNT}"
        speedup = format_speedup(mean(runs) / our_mean, 1)
        rows.append([name, successes, f"{mean(runs):.0f}", f"{median(runs):.0f}", speedup])
    their_mean = mean(mean(runs) for name, runs in costs.items() if name != GRAPE)
    rows.append(["mean of the others", "", f"{their_mean:.0f}", "", format_speedup(their_mean / our_mean, 1)])
    return f"## {target}\n\n" + format_table(["", "successes", "mean queries", "median", "mean over GRAPE's"], rows)


def write_report(options: Options) -> None:
    write_suite_page(SUITE, "Attacks on toy classifiers", options, *map(_format_section, TARGETS))
