"""A stationary GP of the whole space, for a batch of hyperparameter vectors at once.

    k(a, b) = 1 + matern(a - b) + features(a) . features(b)

The signal variance is profiled out. Shapes are those of global_prior.py, and m counts the points to predict.
"""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from grape_core.models.global_prior import EncodedPoints, GlobalPrior

_MIN_SIGNAL_VARIANCE = 1e-12
_MIN_POSTERIOR_VARIANCE = 1e-14


@dataclass(frozen=True)
class GlobalTrainingSet:
    """`targets` (n,) are standardized. `known_noise` (n,) holds variances relative to the signal variance."""

    points: EncodedPoints
    targets: Tensor
    known_noise: Tensor


class GlobalGP:
    """The posteriors of one training set under `hyperparameters` (s, h)."""

    def __init__(self, prior: GlobalPrior, hyperparameters: Tensor, training_set: GlobalTrainingSet) -> None:
        self.prior, self.hyperparameters = prior, hyperparameters
        self.kernel = prior.compute_kernel_parameters(hyperparameters)
        self._inputs = self._scale_points(training_set.points)
        matrix, self._distance_derivative = compute_covariance(self._inputs, self._inputs, with_derivative=True)
        self.noise_variances = self.kernel.noise_variance + training_set.known_noise
        matrix.diagonal(dim1=1, dim2=2).add_(self.noise_variances)
        self.factor: Tensor = torch.linalg.cholesky(matrix)
        self._set_targets(training_set.targets)

    def _scale_points(self, points: EncodedPoints) -> EncodedPoints:
        kernel = self.kernel
        return EncodedPoints(points.coordinates * kernel.coordinate_scales, points.features * kernel.feature_scales)

    def _set_targets(self, targets: Tensor) -> None:
        self.targets, self.whitened_targets = targets, self.whiten_columns(targets[:, None])
        self.signal_variance = self.whitened_targets.square().mean(1).clamp_(min=_MIN_SIGNAL_VARIANCE)
        vars(self).pop("weights", None)

    def replace_targets(self, targets: Tensor) -> Self:
        """Return the model of other `targets` (n,) at the same points, without a new factorization."""
        model = copy.copy(self)
        model._set_targets(targets)
        return model

    def whiten_columns(self, columns: Tensor) -> Tensor:
        """Multiply `columns` (n, k) or (s, n, k) by the inverse of the kernel matrix's Cholesky factor."""
        whitened: Tensor = torch.linalg.solve_triangular(self.factor, columns, upper=False)
        return whitened

    @cached_property
    def weights(self) -> Tensor:
        """K^-1 y, of shape (s, n, 1)."""
        weights: Tensor = torch.linalg.solve_triangular(self.factor.mT, self.whitened_targets, upper=True)
        return weights

    def predict_posterior(self, points: EncodedPoints) -> tuple[Tensor, Tensor]:
        """Return the mean and the standard deviation (s, m) of the noise-free target at `points`."""
        inputs = self._scale_points(points)
        whitened = self.whiten_columns(compute_covariance(inputs, self._inputs)[0].mT)
        mean = (self.whitened_targets.mT @ whitened)[:, 0]
        variance = inputs.features.square().sum(2).add_(2).sub_(whitened.square_().sum(1))
        return mean, variance.clamp_(min=_MIN_POSTERIOR_VARIANCE).mul_(self.signal_variance).sqrt_()

    def predict_mean(self, points: EncodedPoints) -> Tensor:
        """Return the posterior mean (s, m) at `points`, in O(n) for each point."""
        return (compute_covariance(self._scale_points(points), self._inputs)[0] @ self.weights)[..., 0]

    def condition_on_pending(self, points: EncodedPoints) -> Self:
        """Return a model, for predictions only, that has observed its own mean at `points`."""
        inputs, count = self._scale_points(points), len(points.coordinates)
        whitened = self.whiten_columns(compute_covariance(self._inputs, inputs)[0])
        complement = compute_covariance(inputs, inputs)[0].baddbmm_(whitened.mT, whitened, alpha=-1)
        complement.diagonal(dim1=1, dim2=2).add_(self.kernel.noise_variance)
        model, pad = copy.copy(self), torch.nn.functional.pad
        new_rows = torch.cat([whitened.mT, torch.linalg.cholesky(complement)], 2)
        model.factor = torch.cat([pad(self.factor, (0, count)), new_rows], 1)
        model.whitened_targets = pad(self.whitened_targets, (0, 0, 0, count))
        model.weights = pad(self.weights, (0, 0, 0, count))
        model._inputs = EncodedPoints(*(torch.cat(pair, 1) for pair in zip(self._inputs, inputs, strict=True)))
        return model

    def compute_loss(self) -> Tensor:
        """Return the negative log posterior (s,) of the hyperparameters, up to a constant."""
        log_determinant = self.factor.diagonal(dim1=1, dim2=2).log().sum(1)
        misfit = len(self.targets) * self.signal_variance[:, 0].log() + self.hyperparameters.square().sum(1)
        return log_determinant + misfit / 2

    def compute_loss_gradient(self) -> tuple[Tensor, Tensor]:
        """Return the gradient (s, h) of the loss, and the columns dK K^-1 y (s, n, h) that its Hessian is made of."""
        inverse, weights = torch.cholesky_inverse(self.factor), self.weights
        traces = inverse.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
        by_noise = self.kernel.noise_variance[..., None] * torch.cat([weights, traces], 1)
        by_kernel = [self._differentiate_matern(inverse), self._differentiate_additive(inverse), by_noise]
        derivatives = self.prior.backpropagate_derivatives(torch.cat(by_kernel, 2))
        columns, traces = derivatives[:, :-1], derivatives[:, -1]
        return (traces - (weights.mT @ columns)[:, 0] / self.signal_variance) / 2 + self.hyperparameters, columns

    def _differentiate_matern(self, inverse: Tensor) -> Tensor:
        """For each axis's log relevance: n rows of dK K^-1 y, then a row of trace(K^-1 dK)."""
        derivative, weights, z = self._distance_derivative, self.weights, self._inputs.coordinates
        squares, product = z.square(), inverse * derivative
        columns = squares * (derivative @ weights) - 2 * z * (derivative @ (weights * z))
        columns += derivative @ (weights * squares)
        traces = 2 * (product.sum(1, keepdim=True) @ squares - (z * (product @ z)).sum(1, keepdim=True))
        return torch.cat([columns, traces], 1)

    def _differentiate_additive(self, inverse: Tensor) -> Tensor:
        """The same rows for each axis's log additive variance."""
        features = self._inputs.features
        traces = (features * (inverse @ features)).sum(1, keepdim=True)
        rows = torch.cat([features * (self.weights.mT @ features), traces], 1)
        return rows.new_zeros(*rows.shape[:2], self.prior.dim).index_add_(2, self.prior.feature_axes, rows)


def compute_covariance(
    left: EncodedPoints, right: EncodedPoints, *, with_derivative: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the covariance of scaled points and, if requested, its derivative by the squared distance."""
    norms = left.coordinates.square().sum(2, keepdim=True) + right.coordinates.square().sum(2)[:, None]
    # The upper bound keeps exp away from subnormal results, which are slow.
    r = norms.baddbmm_(left.coordinates, right.coordinates.mT, alpha=-2).clamp_(0, 2000).mul_(5).sqrt_()
    exponential = r.neg().exp_()
    first_order = r * exponential
    decay = exponential.add_(first_order)
    covariance = decay.addcmul(first_order, r, value=1 / 3).add_(1).baddbmm_(left.features, right.features.mT)
    return covariance, decay.mul_(-5 / 6) if with_derivative else decay
