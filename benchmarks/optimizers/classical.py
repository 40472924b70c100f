"""Peers without a GP, on the unit cube: random search, CMA-ES and SciPy's local methods."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
lazy import cma

from benchmarks.harness.run import Run
from benchmarks.problems.functions import Array

COBYQA_OPTIONS = {"initial_tr_radius": 0.2}


def run_random_search(run: Run) -> None:
    """Evaluate the start, then uniform random points."""
    rng = np.random.default_rng(run.seed)
    run(run.start)
    while True:
        run(rng.random(run.dim))


def run_cma_es(run: Run, sigma: float = 0.2) -> None:
    """Run CMA-ES from the start, with the initial step size `sigma`."""
    run(run.start)
    strategy = cma.CMAEvolutionStrategy(run.start, sigma, {"bounds": [0, 1], "seed": run.seed + 1, "verbose": -9})
    while True:
        points = strategy.ask()
        strategy.tell(points, [run(x) for x in points])


def minimize_with_restarts(objective: Callable[[Array], float], start: Array, seed: int, **arguments: Any) -> None:
    """Call SciPy's `minimize` with `arguments` from `start`, and from a random point whenever it converges."""
    rng, bounds = np.random.default_rng(seed), Bounds(np.zeros_like(start), np.ones_like(start))
    while True:
        minimize(objective, start, bounds=bounds, **arguments)
        start = rng.random(len(start))


def run_cobyqa(run: Run) -> None:
    """Run COBYQA with restarts."""
    run(run.start)  # COBYQA moves a start that lies within its initial radius of a bound
    minimize_with_restarts(run, run.start, run.seed, method="COBYQA", options=COBYQA_OPTIONS)


def run_lbfgs(run: Run) -> None:
    """Run L-BFGS-B on finite differences, with restarts."""
    minimize_with_restarts(run, run.start, run.seed, method="L-BFGS-B")
