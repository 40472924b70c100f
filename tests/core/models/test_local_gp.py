"""The local GP against independent oracles."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from grape_core.models.kernel import LocalKernel
from grape_core.models.local_gp import LocalGP, TrainingData
from tests.core.helpers import compute_covariance, sample_model, to_tensor
from tests.core.models.oracle import OracleGP


def predict_combinations(model, points, weights):
    """The oracle's mean and covariance of weights @ f(points)."""
    with torch.no_grad():
        posterior = OracleGP(model).eval()(points)
        return weights @ posterior.mean, weights @ posterior.covariance_matrix @ weights.T


def test_reference_values():
    negligible, ones = 1e-300, torch.ones(2, dtype=torch.float64)

    class MaternOnlyKernel(LocalKernel):
        def compute_covariance(self, *arguments):
            covariance = super().compute_covariance(*arguments)
            return covariance._replace(value=covariance.value - 1)

        def compute_variance(self, squared_norms):
            return super().compute_variance(squared_norms) - 1

    kernel = MaternOnlyKernel(1, 1, negligible, 0, 0, 0, 1e-4, 0, ones)
    model = LocalGP(
        kernel,
        TrainingData(to_tensor([[0, 0], [0.3, 0.1], [-0.1, 0.2]]), to_tensor([0, 0.5, -0.2]), to_tensor([0, 0, 0])),
    )
    assert (model.gradient.mean * model.signal_sd).tolist() == pytest.approx([1.699002, -0.192891], abs=1e-6)
    assert compute_covariance(model.gradient).flatten().tolist() == pytest.approx(
        [0.263150, 0.094679, 0.094679, 0.265304], abs=1e-6
    )
    assert model.predict_observations(to_tensor([[0.05, -0.2]])).information_gain.item() == pytest.approx(
        0.194500, abs=1e-6
    )


@pytest.mark.parametrize("seed", range(3))
def test_difference_agrees_with_gpytorch(seed):
    model, points = sample_model(seed), to_tensor(np.random.default_rng(9).uniform(-0.5, 0.5, (5, 4)))
    weights = torch.cat([torch.eye(5), -torch.ones(5, 1)], 1).double()
    mean, covariance = predict_combinations(model, torch.cat([points, 0 * points[:1]]), weights)
    difference = model.predict_difference(points)
    assert_close(difference.mean, mean, atol=1e-7, rtol=0)
    assert_close(difference.sd / model.signal_sd, covariance.diagonal().sqrt(), atol=1e-7, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_gradient_posterior_agrees_with_finite_differences_of_gpytorch(seed):
    model, epsilon = sample_model(seed), 1e-4
    steps = epsilon * model.kernel.scales.diag()
    weights = torch.cat([torch.eye(4), -torch.eye(4)], 1).double() / (2 * epsilon)
    mean, covariance = predict_combinations(model, torch.cat([steps, -steps]), weights)
    assert_close(model.gradient.mean * model.signal_sd, mean, atol=1e-5, rtol=0)
    assert_close(compute_covariance(model.gradient), covariance, atol=1e-4, rtol=0)


@pytest.mark.parametrize("seed", range(2))
def test_difference_gradient_agrees_with_finite_differences(seed):
    model, point = sample_model(seed), to_tensor([[0.1, -0.2, 0.05, 0.3]])
    forward, backward = (model.predict_difference(point + sign * 1e-6 * torch.eye(4).double()) for sign in (1, -1))
    expected = (2 * (forward.mean - backward.mean) + 0.7 * (forward.sd - backward.sd)) / 2e-6
    assert_close(model.predict_difference(point).compute_gradient(2, 0.7)[0], expected, atol=1e-6, rtol=0)


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 8), st.floats(1e-4, 1))
def test_probe_reduces_the_covariance_trace_by_its_information_gain(seed, count, dim, length):
    model = sample_model(seed, count, dim)
    point = to_tensor(np.random.default_rng(seed + 1).normal(0, length, (1, dim)))
    reduction = compute_covariance(model.gradient) - compute_covariance(model.condition_on_pending(point).gradient)
    assert torch.linalg.eigvalsh(reduction).min() > -1e-9
    assert reduction.trace().item() == pytest.approx(
        model.predict_observations(point).information_gain.item(), rel=1e-5, abs=1e-9
    )


def test_pending_points_count_as_observed_but_move_no_mean():
    model, pending = sample_model(1), to_tensor(np.random.default_rng(2).uniform(-0.1, 0.1, (3, 4)))
    kernel, data = replace(model.kernel, distance_noise_variance=0), model.data
    model = LocalGP(kernel, data)
    known = torch.cat([data.known_noise, data.known_noise.median().expand(3)])
    observed = LocalGP(
        kernel, TrainingData(torch.cat([data.offsets, pending]), torch.cat([data.y, pending[:, 0]]), known)
    )
    conditioned = model.condition_on_pending(pending[:2]).condition_on_pending(pending[2:])
    assert_close(compute_covariance(conditioned.gradient), compute_covariance(observed.gradient))
    assert_close(conditioned.gradient.mean, model.gradient.mean)
