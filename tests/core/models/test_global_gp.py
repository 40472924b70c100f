import gpytorch
import numpy as np
import pytest
import torch

from grape_core.models.global_fit import OutcomeData, fit_global_model
from grape_core.models.global_gp import GlobalGP, GlobalTrainingSet
from grape_core.models.global_prior import GlobalPrior
from grape_core.models.transfer import TransferMean
from grape_core.space import AxisLayout, Box
from tests.core.helpers import CONFIG, to_tensor

# Two numbers, a choice of three values, and an embedding of two axes.
MIXED_LAYOUT = AxisLayout(
    np.array([0, 1, 2, 2, 2, 5, 5]),
    np.array([0, 0, 1, 1, 1, 0, 0], bool),
    np.array([0, 0, 0, 0, 0, 1, 1], bool),
    np.array([0, 0, 1, 1, 1, 1, 1.0]),
)
MIXED_PRIOR = GlobalPrior(MIXED_LAYOUT, CONFIG.global_model)


def sample_mixed_points(rng, count):
    points = rng.random((count, 7))
    points[:, 2:5] = 0.3 * np.eye(3)[rng.integers(3, size=count)]
    return MIXED_PRIOR.encode_points(to_tensor(points))


def sample_mixed_model(seed):
    rng = np.random.default_rng(seed)
    points = sample_mixed_points(rng, 20)
    training_set = GlobalTrainingSet(points, (3 * points.coordinates.sum(1)).sin(), to_tensor(rng.uniform(0, 0.1, 20)))
    return GlobalGP(MIXED_PRIOR, to_tensor(rng.normal(0, 0.7, (2, MIXED_PRIOR.size))), training_set), training_set


def compute_oracle_covariance(model, index, left, right):
    matern = gpytorch.kernels.MaternKernel(nu=2.5, ard_num_dims=7).double()
    matern.lengthscale = 1 / model.kernel.coordinate_scales[index]
    additive = left.features * model.kernel.feature_scales[index].square() @ right.features.T
    return 1 + matern(left.coordinates, right.coordinates).to_dense().detach() + additive


def fit_numeric_model(x, values, sem=0.0, can_warp=True):
    prior = GlobalPrior(Box.create_unit_cube(x.shape[1]).axis_layout, CONFIG.global_model)
    values = to_tensor(values)
    data = OutcomeData(prior.encode_points(to_tensor(x)), values, to_tensor(sem) + 0 * values, 0 * values, can_warp)
    return fit_global_model(prior, values.new_zeros(prior.size), data, max_steps=15)


@pytest.mark.parametrize("seed", range(3))
def test_posterior_and_loss_match_a_dense_computation(seed):
    model, data = sample_mixed_model(seed)
    points = sample_mixed_points(np.random.default_rng(seed + 10), 6)
    means, sds = model.predict_posterior(points)
    losses = []
    for index in range(2):
        noise = (model.kernel.noise_variance[index] + data.known_noise).diag()
        matrix = compute_oracle_covariance(model, index, data.points, data.points) + noise
        cross = compute_oracle_covariance(model, index, points, data.points)
        signal_variance = data.targets @ torch.linalg.solve(matrix, data.targets) / 20
        covariance = compute_oracle_covariance(model, index, points, points) - cross @ torch.linalg.solve(
            matrix, cross.T
        )
        assert means[index] == pytest.approx(cross @ torch.linalg.solve(matrix, data.targets), abs=1e-6)
        assert sds[index] == pytest.approx((signal_variance * covariance.diagonal()).sqrt(), abs=1e-6)
        normal = torch.distributions.MultivariateNormal(0 * data.targets, signal_variance * matrix)
        losses.append(float(model.hyperparameters[index].square().sum() / 2 - normal.log_prob(data.targets)))
    assert float(model.compute_loss().diff()) == pytest.approx(losses[1] - losses[0], abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_loss_gradient_matches_finite_differences(seed):
    model, data = sample_mixed_model(seed)
    steps = 1e-5 * torch.eye(MIXED_PRIOR.size, dtype=torch.float64)
    upper, lower = (GlobalGP(MIXED_PRIOR, model.hyperparameters[0] + each, data) for each in (steps, -steps))
    expected = (upper.compute_loss() - lower.compute_loss()) / 2e-5
    assert model.compute_loss_gradient()[0][0] == pytest.approx(expected, abs=1e-5)


def test_conditioning_on_pending_points_equals_observing_their_mean():
    model, data = sample_mixed_model(0)
    model = GlobalGP(MIXED_PRIOR, model.hyperparameters[:1], data)
    pending, points = (sample_mixed_points(np.random.default_rng(seed), 4) for seed in (1, 2))
    joined = type(pending)(*map(torch.cat, zip(data.points, pending, strict=True)))
    targets = torch.cat([data.targets, model.predict_mean(pending)[0]])
    known_noise = torch.cat([data.known_noise, torch.zeros(4)])
    observed = GlobalGP(MIXED_PRIOR, model.hyperparameters, GlobalTrainingSet(joined, targets, known_noise))
    mean, sd = model.condition_on_pending(pending).predict_posterior(points)
    expected_mean, expected_sd = observed.predict_posterior(points)
    assert mean[0] == pytest.approx(expected_mean[0])
    assert sd[0] == pytest.approx((expected_sd * (model.signal_variance / observed.signal_variance).sqrt())[0])


def test_fit_finds_the_relevant_axis_and_the_noise():
    rng = np.random.default_rng(0)
    x = rng.random((80, 4))
    values = np.sin(5 * x[:, 2]) + rng.normal(0, 0.1, 80)
    model, _ = fit_numeric_model(x, values, can_warp=False)
    assert model.kernel.coordinate_scales.argmax() == 2
    noise_sd = (model.kernel.noise_variance * model.signal_variance).sqrt() * values.std()
    assert float(noise_sd) == pytest.approx(0.1, rel=0.3)


def test_fit_warps_only_values_that_span_orders_of_magnitude():
    x = np.random.default_rng(0).random((40, 2))
    assert fit_numeric_model(x, np.exp(9 * x.sum(1) / 2)).warp.strength > 20
    assert fit_numeric_model(x, x.sum(1)).warp.strength < 1


def test_a_reading_with_a_large_standard_error_is_not_followed():
    x = np.linspace(0, 1, 15)[:, None]
    is_wrong = np.arange(15) == 7
    model, warp = fit_numeric_model(x, x[:, 0] + is_wrong, sem=3.0 * is_wrong, can_warp=False)
    (means,) = model.predict_mean(model.prior.encode_points(to_tensor(x)))
    assert warp.invert_values(means) == pytest.approx(x[:, 0], abs=0.02)


@pytest.mark.parametrize(("sign", "expected"), [(1, 1), (-1, -1), (0, 0)])
def test_a_source_is_weighted_by_its_rank_agreement(sign, expected):
    rng = np.random.default_rng(0)
    source_x, x = rng.random((2, 60, 3))
    source = fit_numeric_model(source_x, source_x[:, 0]).model
    points, values = source.prior.encode_points(to_tensor(x)), to_tensor(sign * x[:, 0] if sign else x[:, 1])
    prior_mean = TransferMean.fit_weights([source], points, values, CONFIG.transfer).predict_mean(points)
    slope = np.polyfit(x[:, 0] / x[:, 0].std(), prior_mean, 1)[0]
    assert slope == pytest.approx(expected, abs=0.2)
