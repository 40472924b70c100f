"""The speed-up between mean best-so-far curves.

A set of curves is an array (seed, evaluation) of true values, raw or already best-so-far. Two sets may have different
numbers of seeds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

BUDGET_FRACTIONS = (0.25, 0.5, 1.0)
MAX_SPEEDUP = 10
RESAMPLE_COUNT = 1000

type Array = NDArray[np.float64]


class Estimate(NamedTuple):
    """A speed-up with its 95% bootstrap interval."""

    speedup: float
    low: float
    high: float


def _accumulate_best(curves: ArrayLike) -> Array:
    return np.minimum.accumulate(np.asarray(curves, dtype=float), axis=-1)


def _compare_means(ours: Array, theirs: Array) -> Array:
    """Return log speed-ups (..., fraction) between mean curves (..., evaluation)."""
    columns = []
    for fraction in BUDGET_FRACTIONS:
        count = round(fraction * ours.shape[-1])
        pair = np.stack([ours[..., :count], theirs[..., :count]])
        ends = pair[..., -1]
        target = ends.max(0)
        tolerance = 1e-5 * np.abs(target)  # records keep 6 significant digits
        costs = 1 + (pair > (target + tolerance)[..., None]).sum(-1)
        costs = np.where(ends > ends.min(0) + tolerance, count, costs)
        columns.append(np.log(np.clip(costs[1] / costs[0], 1 / MAX_SPEEDUP, MAX_SPEEDUP)))
    return np.stack(columns, -1)


def compute_speedups(ours: ArrayLike, theirs: ArrayLike) -> Array:
    """Return how many times fewer evaluations `ours` needs than `theirs`, at each of `BUDGET_FRACTIONS`.

    At each fraction, the mean curve that ends worse is charged all evaluations so far, and the other the evaluations
    that it needed to match that end. If the ends are equal, each is charged the evaluations that it needed.
    """
    return np.exp(_compare_means(_accumulate_best(ours).mean(0), _accumulate_best(theirs).mean(0)))


def _resample_means(curves: ArrayLike, rng: np.random.Generator) -> Array:
    best = _accumulate_best(curves)
    counts = rng.multinomial(len(best), np.full(len(best), 1 / len(best)), RESAMPLE_COUNT)
    return np.asarray(counts @ best / len(best))


def estimate_speedup(pairs: Sequence[tuple[ArrayLike, ArrayLike]]) -> Estimate:
    """Return the geometric mean of `compute_speedups` over fractions and tasks, given (ours, theirs) for each task.

    The bootstrap resamples the tasks and, within each task, the seeds of both optimizers.
    """
    rng = np.random.default_rng(0)
    speedup = np.exp(np.mean([np.log(compute_speedups(*pair)) for pair in pairs]))
    draws = np.array([_compare_means(*(_resample_means(curves, rng) for curves in pair)).mean(-1) for pair in pairs])
    means = np.take_along_axis(draws, rng.integers(len(pairs), size=(len(pairs), RESAMPLE_COUNT)), 0).mean(0)
    low, high = np.exp(np.percentile(means, [2.5, 97.5]))
    return Estimate(float(speedup), float(low), float(high))
