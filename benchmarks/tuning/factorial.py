"""A two-level factorial experiment in mirrored pairs, and the estimate of each factor's effect."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from benchmarks.problems.functions import Array
from grape_core import SearchConfig

BUDGET_FRACTIONS = (0.18, 0.25, 0.35, 0.5, 0.7, 1)

type Factors = Mapping[str, tuple[object, object]]  # two levels, by a name such as "share.max_share"


class Pair(NamedTuple):
    """Two runs of one task and seed. The first has each factor at its entry of `levels`, the second at the other."""

    task: str
    levels: Sequence[int]
    checkpoints: Sequence[Sequence[float]]  # of each run, the best value at each of BUDGET_FRACTIONS


def create_config(factors: Factors, levels: Sequence[int]) -> SearchConfig:
    """Return the default configuration with each of `factors` at its level, 0 or 1."""
    config = SearchConfig()
    for (name, values), level in zip(factors.items(), levels, strict=True):
        section, field = name.split(".")
        config = replace(config, **{section: replace(getattr(config, section), **{field: values[level]})})
    return config


def select_checkpoints(curve: Array) -> list[float]:
    """Return a best-so-far `curve` at each of BUDGET_FRACTIONS."""
    return [float(curve[round(fraction * len(curve)) - 1]) for fraction in BUDGET_FRACTIONS]


def estimate_effects(pairs: Sequence[Pair]) -> tuple[Array, Array]:
    """Return how many percentile points each factor's second level is better than its first, and the standard errors.

    A run's percentile is among all runs of its task, averaged over the checkpoints.
    """
    by_task = defaultdict(list)
    for pair in pairs:
        by_task[pair.task].append(pair)
    signs, gains = [], []
    for group in by_task.values():
        values = np.concatenate([pair.checkpoints for pair in group])
        first, second = (100 * rankdata(values, axis=0).mean(1) / len(values)).reshape(-1, 2).T
        signs += [2.0 * np.array(pair.levels) - 1 for pair in group]
        gains += [*(second - first)]
    design = np.array(signs)
    effects = np.linalg.lstsq(design, gains)[0]
    variance = np.square(gains - design @ effects).sum() / max(len(gains) - len(effects), 1)
    return effects, np.sqrt(variance * np.linalg.pinv(design.T @ design).diagonal())
