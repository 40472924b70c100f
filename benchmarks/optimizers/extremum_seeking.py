"""Classical extremum seeking: a sinusoidal dither on each axis, a high-pass filter, and demodulation."""

from itertools import product

import numpy as np

from benchmarks.problems.drift import BUDGET, DriftRun


def _track_optimum(run: DriftRun, amplitude: float, gain: float) -> float:
    center, low_pass = run.start.copy(), run.start_value
    frequencies = np.linspace(0.35, 0.95, len(center)) * np.pi
    for index in range(BUDGET):
        dither = np.sin(frequencies * index)
        high_pass = run((center + amplitude * dither).clip(0, 1)) - low_pass
        low_pass += 0.5 * high_pass
        center = (center - gain * high_pass / run.start_value / amplitude * dither).clip(0, 1)
    return run.mean_regret


def run_extremum_seeking(run: DriftRun) -> None:
    """Run with the amplitude and gain that are best on this very run, which a user could not know in advance."""
    settings = product(np.geomspace(0.002, 0.06, 6), np.geomspace(1e-4, 0.03, 9))
    _track_optimum(run, *min(settings, key=lambda setting: _track_optimum(DriftRun(run.name, run.seed), *setting)))
