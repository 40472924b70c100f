import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.core.helpers import create_gradient_posterior, to_tensor

GUESS = to_tensor([0.3, 0.7])


def test_reference_values():
    gradient = create_gradient_posterior([0.2, 1], [[0.01, 0.02], [0.02, 1]])
    direction = gradient.find_progress_direction(GUESS)
    assert direction.tolist() == pytest.approx([-0.108725, -0.994072], abs=1e-5)
    slope = gradient.predict_slopes(torch.stack([direction, to_tensor([-0.999445, -0.033315])]))
    assert slope.expected_progress[0].item() == pytest.approx(1.295184, abs=1e-6)
    assert slope.expected_progress[1].item() == pytest.approx(0.238, abs=1e-3)
    assert slope.descent_probability.tolist() == pytest.approx([0.846, 0.982], abs=1e-3)


def test_direction_leaves_a_mean_that_is_an_eigenvector():
    gradient = create_gradient_posterior([0.5, 0], [[0.01, 0], [0, 1]])
    assert gradient.predict_slopes(
        gradient.find_progress_direction(GUESS)[None]
    ).expected_progress.item() == pytest.approx(0.82, abs=0.005)


def test_progress_agrees_with_monte_carlo():
    mean, covariance, direction = [0.2, -0.4], [[0.5, 0.1], [0.1, 0.3]], [0.6, -0.8]
    slopes = np.random.default_rng(0).multivariate_normal(mean, covariance, 10**6) @ direction
    slope = create_gradient_posterior(mean, covariance).predict_slopes(to_tensor([direction]))
    assert slope.expected_progress.item() == pytest.approx(-slopes[slopes < 0].mean(), rel=0.01)
    assert slope.descent_probability.item() == pytest.approx((slopes < 0).mean(), rel=0.01)


@given(st.integers(0, 10**6))
def test_no_direction_on_the_circle_is_better(seed):
    rng = np.random.default_rng(seed)
    root, angles = rng.normal(size=(2, 2)), np.linspace(0, 2 * np.pi, 2000)
    gradient = create_gradient_posterior(rng.normal(size=2), root @ root.T)
    best = gradient.predict_slopes(to_tensor(np.c_[np.cos(angles), np.sin(angles)])).expected_progress.max()
    assert gradient.predict_slopes(gradient.find_progress_direction(GUESS)[None]).expected_progress > 0.99 * best


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_direction_tends_to_steepest_descent_as_the_uncertainty_vanishes(seed, dim):
    rng = np.random.default_rng(seed)
    mean, root, guess = rng.normal(size=dim), rng.normal(size=(dim, dim)), to_tensor(rng.normal(size=dim))
    steepest = to_tensor(-mean / np.linalg.norm(mean))
    errors = [
        (create_gradient_posterior(mean, size * root @ root.T).find_progress_direction(guess) - steepest).norm()
        for size in (1, 1e-2, 1e-6, 0)
    ]
    assert errors[1] <= errors[0] + 1e-9
    assert max(errors[2:]) < 1e-6


@pytest.mark.parametrize("covariance", [[[0.1, 0], [0, 1]], [[0, 0], [0, 0]]])
def test_zero_mean_still_gives_a_unit_vector(covariance):
    assert create_gradient_posterior([0, 0], covariance).find_progress_direction(GUESS).norm().item() == pytest.approx(
        1
    )
