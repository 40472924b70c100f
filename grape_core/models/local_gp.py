"""The local Gaussian process, factorized once around the center."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor

from grape_core.models.gradient import GradientPosterior
from grape_core.models.kernel import LocalKernel

_MIN_VARIANCE = 1e-18


@dataclass(frozen=True)
class TrainingData:
    """`offsets` (n, d) from the center, warped values `y` (n,), and `known_noise` (n,) relative variances."""

    offsets: Tensor
    y: Tensor
    known_noise: Tensor


class ObservationPosterior(NamedTuple):
    """The distribution of a future observation at each of m points, at a signal variance of 1."""

    gradient_covariance: Tensor  # (m, d) with the gradient at the center
    variance: Tensor  # (m,) including noise
    data_weights: Tensor  # (n, m) of the training values in its mean

    @property
    def information_gain(self) -> Tensor:
        """(m,) reduction of the trace of the gradient's covariance, which does not depend on the observed value."""
        return self.gradient_covariance.square().sum(1) / self.variance


def _compute_cholesky(matrix: Tensor, prior_variances: Tensor) -> tuple[Tensor, Tensor]:
    """Return the factor, and the jitter that it needed because of nearly equal points."""
    for fraction in (1e-14, 1e-12, 1e-10, 1e-8, 1e-6):
        jitter = fraction * max(len(matrix), 10) * prior_variances
        factor, error_code = torch.linalg.cholesky_ex(matrix + jitter.diag())
        if not error_code:
            return factor, jitter
    raise FloatingPointError("the kernel matrix is not positive definite")


def _compute_kernel_matrix(
    kernel: LocalKernel, left: Tensor, left_norms: Tensor, right: Tensor, right_norms: Tensor
) -> Tensor:
    """Return k between the rows of `left` (n, d) and of `right` (m, d), given their squared norms."""
    matrix = kernel.compute_covariance(left @ right.T, left_norms[:, None], right_norms).value
    return matrix.addmm_(left, kernel.compute_coupling(right).T) if kernel.axis_correlation else matrix


class LocalGP:
    """An exact GP whose signal variance is profiled out: `signal_sd` converts relative deviations to units of y.

    Args:
        kernel: the covariance function.
        data: the observations, as offsets from the center.
        smoothing_length: structure much shorter than this Euclidean length counts as noise in predictions.
    """

    def __init__(self, kernel: LocalKernel, data: TrainingData, smoothing_length: float = 0) -> None:
        self.kernel, self.data = kernel, data
        attenuation = 1 + (smoothing_length / kernel.short_length_scale) ** 4
        self.smoothed_kernel = replace(kernel, short_variance=kernel.short_variance / attenuation)
        self.z = data.offsets / kernel.scales
        self.inner = self.z @ self.z.T
        self.squared_norms = self.inner.diagonal().clone()
        self.covariance = kernel.compute_covariance(self.inner, self.squared_norms[:, None], self.squared_norms)
        if kernel.axis_correlation:
            self.covariance.value.addmm_(self.z, kernel.compute_coupling(self.z).T)
        noise = kernel.noise_variance + kernel.compute_distance_noise(data.offsets) + data.known_noise
        prior_variances = kernel.compute_variance(self.squared_norms)
        self.factor, jitter = _compute_cholesky(self.covariance.value + noise.diag(), prior_variances)
        self._total_noise = noise + jitter
        self.weights = self.solve_columns(data.y[:, None])[:, 0]
        self.signal_sd = math.sqrt(max(float(data.y @ self.weights) / len(data.y), _MIN_VARIANCE))

    def whiten_columns(self, columns: Tensor) -> Tensor:
        """Return L^-1 `columns` (n, m), for the Cholesky factor L of K."""
        whitened: Tensor = torch.linalg.solve_triangular(self.factor, columns, upper=False)
        return whitened

    def solve_columns(self, columns: Tensor) -> Tensor:
        """Return K^-1 `columns` (n, m)."""
        # cholesky_solve copies the factor at each call, which costs more than the solve.
        solved: Tensor = torch.linalg.solve_triangular(self.factor.T, self.whiten_columns(columns), upper=True)
        return solved

    @cached_property
    def fitted_values(self) -> Tensor:
        """(n,) posterior mean at each observation, unsmoothed: a narrow minimum that was observed counts."""
        return self.data.y - self._total_noise * self.weights[: len(self.data.y)]

    @cached_property
    def noise_variance(self) -> float:
        """The variance of a new observation near the center, relative to the signal's."""
        return self.kernel.noise_variance + float(self.data.known_noise.median())

    @property
    def residual_sd(self) -> float:
        """The sd of noise and short-range structure around the smoothed function, in units of y."""
        smoothed_variance = self.kernel.short_variance - self.smoothed_kernel.short_variance
        return self.signal_sd * math.sqrt(self.noise_variance + smoothed_variance)

    @cached_property
    def _center_covariances(self) -> tuple[Tensor, Tensor]:
        """Each observation's covariance with the value at the center (n,), and with the gradient there (n, d)."""
        return self._compute_center_covariances(self.z, self.squared_norms)

    def _compute_center_covariances(self, z: Tensor, squared_norms: Tensor) -> tuple[Tensor, Tensor]:
        kernel = self.smoothed_kernel
        covariance = kernel.compute_center_covariance(squared_norms)
        with_gradient = (covariance.decay + kernel.linear_variance)[:, None] * z
        return covariance.value, with_gradient + kernel.compute_coupling(
            z
        ) if kernel.axis_correlation else with_gradient

    @cached_property
    def gradient(self) -> GradientPosterior:
        """The posterior of the gradient at the center."""
        cross, variance = self._center_covariances[1], self.smoothed_kernel.gradient_variance
        coupling = self.kernel.compute_coupling if self.kernel.axis_correlation else None
        return GradientPosterior(self.weights @ cross / self.signal_sd, variance, cross, self.solve_columns, coupling)

    @property
    def center_mean(self) -> Tensor:
        """The posterior mean of f(center)."""
        return self._center_covariances[0] @ self.weights

    @property
    def center_sd(self) -> Tensor:
        """The posterior standard deviation of f(center)."""
        explained = self.whiten_columns(self._center_covariances[0][:, None]).square().sum()
        return self.signal_sd * (2 + self.smoothed_kernel.short_variance - explained).clamp(min=0).sqrt()

    def _compute_cross_covariance(self, kernel: LocalKernel, z: Tensor, squared_norms: Tensor) -> Tensor:
        return _compute_kernel_matrix(kernel, self.z, self.squared_norms, z, squared_norms)

    def predict_mean(self, offsets: Tensor) -> Tensor:
        """Return the (m,) posterior mean at `offsets` (m, d)."""
        z = offsets / self.kernel.scales
        return self.weights @ self._compute_cross_covariance(self.smoothed_kernel, z, z.square().sum(1))

    def predict_difference(self, offsets: Tensor) -> DifferencePosterior:
        """Return the posterior of f(x) - f(center) at `offsets` (m, d)."""
        return DifferencePosterior(self, offsets / self.kernel.scales, self._center_covariances[0])

    def predict_observations(self, offsets: Tensor) -> ObservationPosterior:
        """Return what an observation at each of `offsets` (m, d) would reveal about the gradient."""
        z = offsets / self.kernel.scales
        squared_norms = z.square().sum(1)
        cross = self._compute_cross_covariance(self.kernel, z, squared_norms)
        solved = self.solve_columns(cross)
        variance = self.kernel.compute_variance(squared_norms) - (cross * solved).sum(0)
        if self.kernel.axis_correlation:
            variance += (z * self.kernel.compute_coupling(z)).sum(1)
        covariance = self._compute_center_covariances(z, squared_norms)[1] - solved.T @ self._center_covariances[1]
        return ObservationPosterior(covariance, variance.clamp(min=0) + self.noise_variance + 1e-12, solved)

    def condition_on_pending(self, offsets: Tensor) -> Self:
        """Return the model after observations at `offsets` (m, d): the mean is unchanged, the variance is lower."""
        if not len(offsets):
            return self
        z = offsets / self.kernel.scales
        squared_norms = z.square().sum(1)
        side = self.whiten_columns(self._compute_cross_covariance(self.kernel, z, squared_norms)).T
        schur = _compute_kernel_matrix(self.kernel, z, squared_norms, z, squared_norms) - side @ side.T
        noise = torch.full_like(squared_norms, self.noise_variance).diag()
        corner, _ = _compute_cholesky(schur + noise, self.kernel.compute_variance(squared_norms))
        model = copy.copy(self)
        model.factor = torch.block_diag(self.factor, corner)
        model.factor[len(self.z) :, : len(self.z)] = side
        model.z, model.squared_norms = torch.cat([self.z, z]), torch.cat([self.squared_norms, squared_norms])
        model.weights = torch.cat([self.weights, torch.zeros_like(squared_norms)])
        for cached_name in ("gradient", "_center_covariances"):
            vars(model).pop(cached_name, None)
        return model


class DifferencePosterior:
    """The posterior of f(x) - f(center) at m points: `mean` and `sd` are (m,), in units of y."""

    def __init__(self, model: LocalGP, z: Tensor, center_covariance: Tensor) -> None:
        kernel, self._model, self._z = model.smoothed_kernel, model, z
        self._squared_norms, self._inner = z.square().sum(1), z @ model.z.T
        self._with_data = kernel.compute_covariance(self._inner, self._squared_norms[:, None], model.squared_norms)
        self._with_center = kernel.compute_center_covariance(self._squared_norms)
        cross = self._with_data.value - center_covariance
        prior = kernel.compute_variance(self._squared_norms) - 2 * self._with_center.value + 2 + kernel.short_variance
        if kernel.axis_correlation:
            coupled = kernel.compute_coupling(z)
            cross, prior = cross.addmm(coupled, model.z.T), prior + (z * coupled).sum(1)
        self._solved = model.solve_columns(cross.T).T
        self.mean = cross @ model.weights
        self.sd = model.signal_sd * (prior - (cross * self._solved).sum(1)).clamp(min=_MIN_VARIANCE).sqrt()

    def compute_gradient(self, mean_weight: float, sd_weight: float) -> Tensor:
        """Return the (m, d) gradient of `mean_weight * mean + sd_weight * sd` with respect to the offsets."""
        model, kernel = self._model, self._model.smoothed_kernel
        variance_weight = sd_weight * model.signal_sd**2 / self.sd
        weights = mean_weight * model.weights - variance_weight[:, None] * self._solved
        decay, quartic = self._with_data.decay, kernel.quadratic_variance + kernel.radial_variance
        along_data = weights * (decay + kernel.linear_variance + 2 * kernel.quadratic_variance * self._inner)
        along_z = 2 * kernel.radial_variance * (weights @ model.squared_norms) - (weights * decay).sum(1)
        along_z += variance_weight * (
            self._with_center.decay + kernel.linear_variance + 2 * quartic * self._squared_norms
        )
        gradient = along_data @ model.z + along_z[:, None] * self._z
        if kernel.axis_correlation:
            gradient += kernel.compute_coupling(weights @ model.z + variance_weight[:, None] * self._z)
        return gradient / kernel.scales
