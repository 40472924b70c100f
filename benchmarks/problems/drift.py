"""Objectives whose optimum moves by a tenth of each range in 300 evaluations."""

from statistics import mean

import numpy as np

from benchmarks.problems import functions
from benchmarks.problems.functions import Array

BUDGET = 450
BURN_IN = 150
DRIFT_PER_EVALUATION = 0.1 / 300

# The factory, the dimension, and the noise's standard deviation over the value at the start. Each minimum is 0.
DRIFT_PROBLEMS: dict[str, tuple[functions.Factory, int, float]] = {
    "beamline-8": (functions.create_beam_loss, 8, 0.01),
    "bowl-20": (functions.create_quadratic, 20, 0),
    "noisy-absolute-12": (functions.create_absolute_sum, 12, 0.02),
}


class DriftRun:
    """A callable from a point of the unit cube to its noisy value at the current evaluation."""

    def __init__(self, name: str, seed: int) -> None:
        factory, dim, relative_noise = DRIFT_PROBLEMS[name]
        self.name, self.seed, self.regrets = name, seed, list[float]()
        self._objective, self._rng = factory(dim, seed), np.random.default_rng([seed, 9])
        initial_optimum = self._rng.uniform(0.3, 0.7, dim)
        self._shift = functions.sample_optimum(dim, seed) - initial_optimum
        self._velocity = self._rng.choice([-DRIFT_PER_EVALUATION, DRIFT_PER_EVALUATION], dim)
        self.start = initial_optimum + self._rng.uniform(-0.15, 0.15, dim)
        self.start_value = self._objective(self.start + self._shift)
        self._noise_sd = relative_noise * self.start_value

    def __call__(self, x: Array) -> float:
        self.regrets.append(self._objective(x + self._shift - len(self.regrets) * self._velocity))
        return self.regrets[-1] + self._noise_sd * self._rng.normal()

    @property
    def mean_regret(self) -> float:
        """The mean regret after `BURN_IN` evaluations, over the value at the start."""
        return mean(self.regrets[BURN_IN:]) / self.start_value
