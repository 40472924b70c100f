"""The inference model's maths, against gpytorch, SciPy and brute force."""

from dataclasses import replace

import gpytorch
import numpy as np
import pytest
import torch
from scipy import stats

from grape_core.inference import sampling
from grape_core.inference.components import ROUGHNESS_LENGTHS, weigh_components
from grape_core.inference.fitting import MODEL_CONFIG
from grape_core.inference.posterior import DEGREES_OF_FREEDOM_RANGE, Mixture, Posterior
from grape_core.inference.sampling import RegressionData, sample_hyperparameters
from grape_core.inference.warp import create_linear_warp, list_warps
from grape_core.models.global_prior import NOISE_VARIANCE_INDEX, GlobalPrior
from grape_core.space import Box


def sample_uniform(count, dim, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).random((count, dim)))


def create_data(count, dim=2, noise_sd=0.1, standard_error=0.0):
    points = sample_uniform(count, dim)
    values = (
        (4 * points[:, 0]).sin()
        + points[:, -1]
        + noise_sd * torch.from_numpy(np.random.default_rng(1).normal(size=count))
    )
    prior = GlobalPrior(Box.create_unit_cube(dim).axis_layout, MODEL_CONFIG)
    return RegressionData(prior, points, values, torch.full_like(values, standard_error), create_linear_warp(values))


def create_component(data, rough_variances=(0.02, 0.01)):
    """Return one component with the prior's median hyperparameters."""
    model = data.create_model(torch.zeros(1, data.prior.size).double(), torch.ones(1, 1).double())
    components = weigh_components(data, model, torch.zeros(data.prior.dim, dtype=torch.bool), is_noisy=True)[0]
    return replace(components.resample_components(1), rough_variances=torch.tensor([rough_variances]).double())


def create_reference_kernel(component):
    """Return the kernel of `component` on rows of `expand_points`, from gpytorch's parts."""
    dim, kernels = component.prior.dim, gpytorch.kernels

    def create_matern(nu, length_scales, variance):
        kernel = kernels.ScaleKernel(kernels.MaternKernel(nu, ard_num_dims=dim, active_dims=range(dim))).double()
        kernel.base_kernel.lengthscale, kernel.outputscale = length_scales, variance
        return kernel

    linear = kernels.LinearKernel(active_dims=range(dim, dim + len(component.prior.feature_axes) + 1)).double()
    linear.variance = torch.ones(1).double()
    kernel = linear + create_matern(2.5, 1 / component.kernel.coordinate_scales[0], torch.ones(()).double())
    for length, variance in zip(ROUGHNESS_LENGTHS, component.rough_variances[0], strict=True):
        kernel += create_matern(1.5, length / component.roughness_scales, variance)
    return kernel


def expand_points(component, points):
    return torch.cat([points, component.scale_points(points).smooth.features[0], torch.ones_like(points[:, :1])], 1)


@torch.no_grad()
def predict_with_gpytorch(component, data, points):
    """Return the posterior mean and the covariance, relative to the signal variance."""
    noise = (component.noise_variance + data.compute_known_noise(component.signal_variance))[0]
    likelihood = gpytorch.likelihoods.FixedNoiseGaussianLikelihood(noise)
    kernel = create_reference_kernel(component)

    class ReferenceGP(gpytorch.models.ExactGP):
        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(torch.zeros_like(x[:, 0]), kernel(x))

    model = ReferenceGP(expand_points(component, data.points), data.targets, likelihood).eval()
    prediction = model(expand_points(component, points))
    return prediction.mean, prediction.covariance_matrix


def test_posterior_matches_gpytorch(monkeypatch):
    monkeypatch.setattr("grape_core.inference.posterior.PRIOR_COUNT", 1e12)  # turns the calibration off
    data, points = create_data(25, standard_error=0.05), sample_uniform(6, 2, seed=2) / 5
    component = create_component(data)
    posterior, (mean, covariance) = Posterior(component, data), predict_with_gpytorch(component, data, points)
    covariance, mixture = covariance * component.signal_variance, posterior.predict_mixture(points)
    torch.testing.assert_close(mixture.means[0], mean)
    torch.testing.assert_close(posterior.predict_means(points)[0], mean)
    torch.testing.assert_close(mixture.scales[0].square(), covariance.diagonal())
    differences = covariance.diagonal()[:3] + covariance.diagonal()[3:] - 2 * covariance.diagonal(3)
    torch.testing.assert_close(posterior.predict_difference_variances(points[:3], points[3:])[0], differences)
    samples = posterior.sample_targets(points, 20_000, torch.Generator().manual_seed(0))
    torch.testing.assert_close(samples.T.cov(), covariance, atol=0.04 * float(covariance.max()), rtol=0)


@pytest.mark.parametrize("inducing_count", [None, 12])
def test_validation_matches_refit_without_each_result(inducing_count):
    data = create_data(30)
    component, inducing_rows = create_component(data), inducing_count and torch.arange(inducing_count)
    validation = Posterior(component, data, inducing_rows).validation
    for row in (15, 29):
        refit = Posterior(component, data.select_rows(torch.arange(30) != row), inducing_rows)
        expected = data.targets[row] - refit.predict_means(data.points[[row]])[0, 0]
        assert float(validation.errors[0, row]) == pytest.approx(float(expected), abs=1e-6)


def test_sparse_posterior_is_exact_if_all_points_induce():
    data, points = create_data(40), sample_uniform(8, 2, seed=2)
    component = create_component(data)
    exact, sparse = (Posterior(component, data, rows).predict_mixture(points) for rows in (None, torch.arange(40)))
    torch.testing.assert_close(sparse.means, exact.means, atol=1e-4, rtol=0)
    torch.testing.assert_close(sparse.scales, exact.scales, atol=1e-4, rtol=0)


def test_slopes_match_differences_of_gpytorch_posterior(monkeypatch):
    monkeypatch.setattr("grape_core.inference.posterior.PRIOR_COUNT", 1e12)
    data, point, step = create_data(25), torch.tensor([0.3, 0.0]).double(), 1e-3
    component = create_component(data, rough_variances=(1e-14, 1e-14))
    ends = point + step * torch.cat([torch.eye(2), -torch.eye(2)])
    mean, covariance = predict_with_gpytorch(component, data, ends)
    difference = torch.cat([torch.eye(2), -torch.eye(2)], 1).double() / (2 * step)
    slopes = Posterior(component, data).predict_changes(point, 1.0)
    variances = (difference @ covariance @ difference.T).diagonal() * component.signal_variance[0]
    torch.testing.assert_close(slopes.means[0], difference @ mean, atol=2e-3, rtol=0)
    torch.testing.assert_close(slopes.scales[0].square(), variances, atol=0, rtol=1e-2)


def test_crowded_results_do_not_narrow_distant_predictions():
    spread = create_data(12)
    points = torch.cat([spread.points, 0.5 + 1e-2 * sample_uniform(60, 2, seed=3)])
    values = torch.cat([spread.values, torch.ones(60).double()])
    data = RegressionData(spread.prior, points, values, torch.zeros_like(values), create_linear_warp(values))
    posterior = Posterior(create_component(data), data)
    near, far = (posterior.create_mixture(torch.zeros(1, 1), torch.tensor([[each]]).double()) for each in (1e-6, 1))
    assert far.scales > 1.5e3 * near.scales
    assert far.degrees_of_freedom <= near.degrees_of_freedom == DEGREES_OF_FREEDOM_RANGE[1]
    extrapolated = posterior.create_mixture(torch.zeros(1, 1), torch.tensor([[1e3]]).double())
    assert extrapolated.degrees_of_freedom == DEGREES_OF_FREEDOM_RANGE[0]


@pytest.mark.parametrize("degrees_of_freedom", [3.0, 10.0, 300.0])
def test_mixture_quantiles_match_scipy(degrees_of_freedom):
    weights, means, scales = np.array([0.3, 0.7]), np.array([[-1.0], [2.0]]), np.array([[2.0], [0.1]])
    mixture = Mixture(*map(torch.from_numpy, (weights, means, scales, np.full((2, 1), degrees_of_freedom))))
    quantiles = mixture.compute_quantiles((0.025, 0.5, 0.975)).numpy().T
    assert weights @ stats.t.cdf(quantiles, degrees_of_freedom, means, scales) == pytest.approx(
        [0.025, 0.5, 0.975], abs=3e-3
    )


def test_hmc_matches_importance_sampling(monkeypatch):
    monkeypatch.setattr(sampling, "CHAIN_COUNT_RANGE", (200, 200))
    monkeypatch.setattr(sampling, "HMC_WORK_BUDGET", 1e8)
    data = create_data(10, dim=1, noise_sd=0.15)
    draws = torch.randn(20_000, data.prior.size, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    model = data.create_model(draws, torch.ones(len(draws), 1).double())
    weights = (model.hyperparameters.square().sum(1) / 2 - model.compute_loss()).softmax(0)
    mean = weights @ model.hyperparameters
    sd = (weights @ (model.hyperparameters - mean).square()).sqrt()
    samples = sample_hyperparameters(data)[1].hyperparameters
    assert sd[NOISE_VARIANCE_INDEX] < 0.7  # the likelihood matters
    torch.testing.assert_close(samples.mean(0), mean, atol=0.2, rtol=0)
    torch.testing.assert_close(samples.std(0), sd, atol=0.15, rtol=0)


def test_warp_is_offered_for_heavy_tail_and_inverts_beyond_data():
    points = sample_uniform(40, 1)
    assert len(list_warps(points, points[:, 0])[0]) == 1
    values = (12 * points[:, 0]).exp()
    warps, probes = list_warps(points, values)[0], torch.tensor([-1e6, 1, 50, 1e4, 1e7]).double()
    assert len(warps) > 1
    for warp in warps:
        torch.testing.assert_close(warp.invert_targets(warp.transform_values(probes)), probes)
        differences = warp.transform_values(probes + 1e-2) - warp.transform_values(probes - 1e-2)
        torch.testing.assert_close(2e-2 / differences, warp.compute_slopes(probes), rtol=1e-3, atol=0)
