import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from torch.testing import assert_close

from grape_core.config.local_model import LogNormalPrior
from grape_core.models.fit import compute_loss_gradient, evaluate_theta, fit_hyperparameters, select_warp_strength
from grape_core.models.priors import create_local_prior, create_prior
from tests.core.helpers import CONFIG, sample_theta, sample_training_data, to_tensor
from tests.core.models.oracle import OracleGP


def create_stationary_prior(dim):
    terms = {"length_scale": LogNormalPrior(-0.4, 1, -5, 8, 2), "noise_variance": LogNormalPrior(-6, 2, -13, 4)}
    return create_prior(dim, CONFIG.local_model, short_length_scale=LogNormalPrior(0, 1, 0, 0), **terms)


def test_loss_is_gpytorchs_likelihood_at_the_best_signal_variance():
    rng = np.random.default_rng(3)
    theta, data, prior = (
        sample_theta(rng, 4),
        sample_training_data(rng, 15, 4),
        create_local_prior(4, 0.1, CONFIG.local_model),
    )
    result = evaluate_theta(theta, data, prior)
    oracle = OracleGP(result.model)
    scaled_likelihood = oracle.likelihood(oracle(data.offsets)).log_prob(data.y / result.model.signal_sd).item()
    expected = -scaled_likelihood + 15 * np.log(result.model.signal_sd) - 7.5 * (1 + np.log(2 * np.pi))
    assert result.loss - prior.compute_loss(theta) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_loss_gradient_agrees_with_finite_differences(correlation):
    rng = np.random.default_rng(4)
    theta, data, prior = (
        sample_theta(rng, 4),
        sample_training_data(rng, 15, 4),
        create_local_prior(4, 0.1, CONFIG.local_model),
    )
    epsilons = 1e-5 * torch.eye(len(theta)).double()
    losses = [
        [evaluate_theta(theta + sign * epsilon, data, prior, correlation).loss for epsilon in epsilons]
        for sign in (1, -1)
    ]
    gradient, _ = compute_loss_gradient(evaluate_theta(theta, data, prior, correlation), prior)
    assert_close(gradient, (to_tensor(losses[0]) - to_tensor(losses[1])) / 2e-5, atol=1e-5, rtol=0)


def test_fit_reaches_the_optimum_that_scipy_finds_and_the_relevant_axis():
    data, prior = sample_training_data(np.random.default_rng(5), 60, 5), create_stationary_prior(5)
    result = fit_hyperparameters(prior.mode, data, prior, max_steps=15)
    reference = minimize(
        lambda theta: evaluate_theta(prior.clamp_theta(to_tensor(theta)), data, prior).loss, prior.mode
    )
    assert result.loss < reference.fun + 0.3
    assert result.model.kernel.relative_scales.argmin() == 0


@pytest.mark.parametrize(("transform", "sign"), [(lambda y: (4 * y).exp(), 1), (lambda y: -(-3 * y).exp(), -1)])
def test_selected_warp_undoes_an_exponential(transform, sign):
    data, prior = sample_training_data(np.random.default_rng(6), 40, 2), create_stationary_prior(2)
    model = fit_hyperparameters(prior.mode, data, prior, max_steps=5).model
    assert sign * select_warp_strength(model, transform(data.y)) > 3
