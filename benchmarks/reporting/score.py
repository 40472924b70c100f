"""The speed-up between two runs with the same start. `benchmarks.real.score` compares mean curves instead."""

from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np

from benchmarks.harness.records import Curve, Runs
from benchmarks.real.score import MAX_SPEEDUP
from benchmarks.reporting.pages import format_speedup

TIE_TOLERANCE = 1e-3  # of the total improvement


def compute_speedup(ours: Curve, theirs: Curve, budget: int) -> float:
    """Return their cost over ours: the run that ends worse is charged `budget`, the other its cost to match that end.

    If the ends are within `TIE_TOLERANCE`, each run is charged its cost to come that close to the better end.
    """
    best, worst = sorted([ours.values[-1], theirs.values[-1]])
    threshold = best + TIE_TOLERANCE * (ours.values[0] - best)
    if worst <= threshold:
        costs = [curve.get_cost(threshold) or budget for curve in (ours, theirs)]
    else:
        costs = [curve.get_cost(worst) or budget if curve.values[-1] < worst else budget for curve in (ours, theirs)]
    return min(max(costs[1] / costs[0], 1 / MAX_SPEEDUP), MAX_SPEEDUP)


def list_speedups(ours: Runs, theirs: Runs, problem: str, budget: int) -> list[float]:
    """Return `compute_speedup` for each seed of `problem` that both optimizers have run."""
    return [compute_speedup(ours[key], theirs[key], budget) for key in theirs if key[0] == problem and key in ours]


def bootstrap_interval(groups: Sequence[Sequence[float]]) -> tuple[float, float]:
    """Return a 95% interval for the geometric mean of the groups' geometric means.

    It resamples the groups (problems) and, within each, the runs (seeds).
    """
    rng, resample_count = np.random.default_rng(0), 2000
    means = np.array([rng.choice(np.log(group), (resample_count, len(group))).mean(1) for group in groups])
    resampled = np.take_along_axis(means, rng.integers(len(groups), size=means.shape), 0).mean(0)
    low, high = np.exp(np.percentile(resampled, [2.5, 97.5]))
    return float(low), float(high)


def format_speedups(groups: Sequence[Sequence[float]]) -> str:
    """Return the geometric mean over non-empty `groups`, with its interval if there is more than one run."""
    if not (groups := [group for group in groups if group]):
        return ""
    mean = format_speedup(geometric_mean(map(geometric_mean, groups)))
    return mean if sum(map(len, groups)) == 1 else "{} ({:.1f} to {:.1f})".format(mean, *bootstrap_interval(groups))
