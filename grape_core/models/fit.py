"""Maximum a posteriori hyperparameters by Newton steps, with the average information matrix as the Hessian.

A step costs about two gradients. Starting from the previous fit, one step does the work of a whole L-BFGS run.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from grape_core.models.kernel import LocalKernel
from grape_core.models.local_gp import LocalGP, TrainingData
from grape_core.models.newton import solve_newton_step
from grape_core.models.priors import HyperparameterPrior
from grape_core.models.warp import list_candidate_warps

_BACKTRACKING_FRACTIONS = (1, 0.4, 0.1)
_LOSS_TOLERANCE = 0.05  # in nats


class FitResult(NamedTuple):
    """Log hyperparameters, their model, and the negative log posterior up to a constant."""

    theta: Tensor
    model: LocalGP
    loss: float


def evaluate_theta(
    theta: Tensor, data: TrainingData, prior: HyperparameterPrior, axis_correlation: float = 0
) -> FitResult:
    """Build the model of `data` at `theta`, and compute its loss."""
    model = LocalGP(LocalKernel.from_theta(theta, axis_correlation), data)
    likelihood_loss = len(data.y) * math.log(model.signal_sd) + float(model.factor.diagonal().log().sum())
    return FitResult(theta, model, likelihood_loss + prior.compute_loss(theta))


def fit_hyperparameters(
    theta: Tensor, data: TrainingData, prior: HyperparameterPrior, max_steps: int, axis_correlation: float = 0
) -> FitResult:
    """Take up to `max_steps` Newton steps from `theta`. The loss never rises."""
    best = evaluate_theta(prior.clamp_theta(theta), data, prior, axis_correlation)
    for _ in range(max_steps):
        previous, step = best, _compute_newton_step(best, prior)
        thetas = (prior.clamp_theta(previous.theta + fraction * step) for fraction in _BACKTRACKING_FRACTIONS)
        results = (evaluate_theta(each, data, prior, axis_correlation) for each in thetas)
        best = next((result for result in results if result.loss < previous.loss), previous)
        if previous.loss - best.loss < _LOSS_TOLERANCE:
            break
    return best


def select_warp_strength(model: LocalGP, values: Tensor) -> float:
    """Return the strength of the warp under which `model` gives its raw `values` (n,) the highest likelihood."""
    warps = list_candidate_warps(values)
    whitened = model.whiten_columns(torch.stack([warp.y for warp in warps], 1))
    losses = whitened.square().sum(0).log() * len(values) / 2
    return warps[int((losses - losses.new_tensor([warp.log_jacobian for warp in warps])).argmin())].strength


def compute_loss_gradient(current: FitResult, prior: HyperparameterPrior) -> tuple[Tensor, Tensor]:
    """Return the gradient with respect to theta, and the columns dK/dtheta K^-1 y that form the Hessian."""
    model = current.model
    inverse = torch.cholesky_inverse(model.factor)
    scalars, scales = _differentiate_scalars(model, inverse), _differentiate_scales(model, inverse)
    columns, traces = torch.cat([scalars[0], scales[0]], 1), torch.cat([scalars[1], scales[1]])
    likelihood_gradient = (traces - model.weights @ columns / model.signal_sd**2) / 2
    return likelihood_gradient + prior.compute_precision(current.theta) * (current.theta - prior.mode), columns


def _compute_newton_step(current: FitResult, prior: HyperparameterPrior) -> Tensor:
    model = current.model
    gradient, columns = compute_loss_gradient(current, prior)
    diagonal = prior.compute_precision(current.theta) + gradient.abs() / prior.max_steps
    whitened_y = model.whiten_columns(model.data.y[:, None])
    return solve_newton_step(model.whiten_columns(columns), whitened_y, gradient, diagonal)


def _differentiate_scalars(model: LocalGP, inverse: Tensor) -> tuple[Tensor, Tensor]:
    """Return dK K^-1 y and the trace of K^-1 dK for each of `SCALAR_NAMES`, in that order."""
    kernel, covariance, norms = model.kernel, model.covariance, model.squared_norms
    distances = (norms[:, None] + norms).sub_(model.inner, alpha=2)
    linear, quadratic = kernel.linear_variance * model.inner, kernel.quadratic_variance * model.inner.square()
    if kernel.axis_correlation:
        linear.addmm_(model.z, kernel.compute_coupling(model.z).T)
    radial = torch.outer(kernel.radial_variance * norms, norms)
    length = (covariance.decay - covariance.short_decay) * distances - 2 * linear - 4 * (quadratic + radial)
    dense = [length, covariance.short_decay * distances, covariance.short_value, linear, quadratic, radial]
    diagonal = [torch.full_like(norms, kernel.noise_variance), kernel.compute_distance_noise(model.data.offsets)]
    columns = [term @ model.weights for term in dense] + [term * model.weights for term in diagonal]
    traces = [(term * inverse).sum() for term in dense] + [term @ inverse.diagonal() for term in diagonal]
    return torch.stack(columns, 1), torch.stack(traces)


def _differentiate_scales(model: LocalGP, inverse: Tensor) -> tuple[Tensor, Tensor]:
    """Return the same for all relative scales at once: a scale acts only through a.b, |a|^2 and |b|^2."""
    kernel, z, weights = model.kernel, model.z, model.weights[:, None]
    by_inner = model.covariance.decay + kernel.linear_variance + 2 * kernel.quadratic_variance * model.inner
    by_left = kernel.radial_variance * model.squared_norms - model.covariance.decay / 2
    z2 = z.square()
    columns = z * (by_inner @ (weights * z)) + z2 * (by_left @ weights) + by_left.T @ (weights * z2)
    traces = (z * ((inverse * by_inner) @ z)).sum(0) + 2 * (inverse * by_left).sum(1) @ z2
    if kernel.axis_correlation:
        coupled = kernel.compute_coupling(z)
        columns += (z * (weights.T @ coupled) + coupled * (weights.T @ z)) / 2
        traces += (z * (inverse @ coupled)).sum(0)
    return -2 * columns, -2 * traces
