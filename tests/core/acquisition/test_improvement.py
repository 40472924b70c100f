from dataclasses import dataclass
from types import SimpleNamespace

import moocore
import numpy as np
import pytest
import torch
from scipy import integrate, stats

from grape_core.acquisition.global_surrogate import Posterior
from grape_core.acquisition.hypervolume import LogHypervolumeImprovement
from grape_core.acquisition.improvement import (
    LogExpectedImprovement,
    LogTargetImprovement,
    compute_information_fraction,
    compute_log_improvement,
)
from grape_core.models.warp import OutputWarp
from tests.core.helpers import to_tensor


@dataclass
class KnownOutcome:
    """An outcome with a given posterior, whose warp is the identity."""

    mean: list
    sd: float
    warp = OutputWarp(to_tensor([-1, 1]), 0)
    threshold = best_noise_sd = 0
    model = SimpleNamespace(signal_variance=1)

    def predict_posterior(self, _points):
        return Posterior(to_tensor(self.mean), torch.full((len(self.mean),), self.sd, dtype=torch.float64))


@pytest.mark.parametrize("gap", [-20, -3, 0, 2, 11, 50])
def test_log_improvement_matches_quadrature(gap):
    expected = integrate.quad(lambda gain: gain * stats.norm.pdf(gain, gap, 2), 0, 80, points=[1, 50], epsabs=0)[0]
    assert float(compute_log_improvement(to_tensor(gap), to_tensor(2))) == pytest.approx(np.log(expected), abs=1e-6)


@pytest.mark.parametrize("losing_cost", [1, 0.1])
def test_improvement_per_cost_matches_simulation(losing_cost):
    gains = (0.2 - np.random.default_rng(0).normal(0.9, 0.7, 400_000)).clip(min=0)
    acquisition = LogExpectedImprovement(KnownOutcome([0.9], 0.7), 0.2, 1, 0, 0, 1.5, losing_cost)
    expected = gains.sum() / np.where(gains > 0, 1, losing_cost).sum()
    assert float(acquisition.evaluate_encoded(None).exp()) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("sd", "noise_sd"), [(1, 1), (3, 0.01), (0.02, 5)])
def test_information_fraction_matches_the_normal_update(sd, noise_sd):
    posterior_sd = (sd**-2 + noise_sd**-2) ** -0.5
    assert float(compute_information_fraction(to_tensor([sd]), noise_sd)) == pytest.approx(1 - posterior_sd / sd)


def test_information_fraction_is_accurate_for_a_tiny_sd():
    assert float(compute_information_fraction(to_tensor([1e-10]), 1)) == pytest.approx(0.5e-20, rel=1e-9, abs=0)


@pytest.mark.parametrize("mean", [-2, 0, 0.3, 4])
def test_target_improvement_matches_quadrature(mean):
    expected = integrate.quad(lambda y: (0.4 - abs(y)) * stats.norm.pdf(y, mean, 0.7), -0.4, 0.4, points=[0])[0]
    score = LogTargetImprovement(KnownOutcome([mean], 0.7), 0.4).evaluate_encoded(None)
    assert float(score) == pytest.approx(np.log(expected), abs=1e-6)


def test_hypervolume_improvement_is_proportional_to_the_exact_one():
    front, reference = np.array([[0, 8], [0.4, 3], [1, 0.0]]), np.array([1.5, 10])
    candidates = np.array([[0.2, 4], [0.6, 1], [-0.2, 6], [0.9, 9]])
    volumes = np.array([moocore.hypervolume(np.vstack([front, each]), ref=reference) for each in candidates])
    expected = volumes - moocore.hypervolume(front, ref=reference)
    objectives = [KnownOutcome(list(column + 0.5), 0.5) for column in candidates.T]
    normals = np.random.default_rng(0).normal(size=(20_000, 2))
    acquisition = LogHypervolumeImprovement.from_front(
        objectives, (), 1, to_tensor(front), to_tensor(reference), normals
    )
    gains = acquisition.evaluate_encoded(None).exp().numpy()
    assert gains / gains.sum() == pytest.approx(expected / expected.sum(), abs=0.015)
