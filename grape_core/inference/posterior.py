"""The posterior of one outcome's warped value: a mixture of GPs, with a scale calibrated by cross-validation."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
lazy from gpytorch.distributions import MultivariateNormal

from grape_core.inference.components import JITTER, Components, ScaledPoints
from grape_core.inference.sampling import RegressionData, resample_indices
from grape_core.models.global_gp import compute_covariance

MAX_VALIDATION_COUNT = 1000
PRIOR_COUNT = 1.0  # the weight of the fitted signal variance, as a number of leave-one-out errors
DEGREES_OF_FREEDOM_RANGE = (3.0, 6.0)  # capped, since a nonstationary outcome has heavy-tailed errors at any count
_MIN_VARIANCE = 1e-14
_ROUNDING_ERROR = 1e-9  # of a posterior covariance, relative to the prior variance
_MAX_BLOCK_ENTRIES = 2**21  # of a temporary tensor
_BISECTION_COUNT = 26


@dataclass(frozen=True)
class Mixture:
    """m mixtures of Student's t distributions. `weights` is (s,), and the other fields are (s, m)."""

    weights: Tensor
    means: Tensor
    scales: Tensor
    degrees_of_freedom: Tensor

    def compute_mean(self) -> Tensor:
        """Return the (m,) means."""
        return self.weights @ self.means

    def compute_sd(self) -> Tensor:
        """Return the (m,) standard deviations, with each component taken as normal."""
        return (self.weights @ (self.scales.square() + (self.means - self.compute_mean()).square())).sqrt()

    def compute_cdf(self, thresholds: Tensor) -> Tensor:
        """Return the probabilities of values below `thresholds` (..., m), by Wallace's normal approximation."""
        t, dof = (thresholds[..., None, :] - self.means) / self.scales, self.degrees_of_freedom
        factor = (8 * dof + 1) / (8 * dof + 3)
        levels: Tensor = torch.special.ndtr(factor * t.sign() * (dof * (t.square() / dof).log1p()).sqrt())
        return self.weights @ levels

    def compute_quantiles(self, probabilities: tuple[float, ...]) -> Tensor:
        """Return the (len(probabilities), m) quantiles, for probabilities from 0.01 to 0.99."""
        levels = self.means.new_tensor(probabilities)[:, None]
        low, high = (self.means - 6 * self.scales).amin(0), (self.means + 6 * self.scales).amax(0)
        for _ in range(_BISECTION_COUNT):
            middle = (low + high) / 2
            is_below = self.compute_cdf(middle.expand(len(levels), -1)) < levels
            low, high = middle.where(is_below, low), high.where(is_below, middle)
        return (low + high) / 2


class Validation(NamedTuple):
    """Leave-one-out results at `rows` (v,) of the data, each (s, v). Variances are relative to the signal variance."""

    rows: Tensor
    errors: Tensor  # reading minus prediction
    latent_variances: Tensor
    noise_variances: Tensor


class Posterior:
    """`components` conditioned on `data`: exactly, or through inducing points (FITC) if `inducing_rows` is given.

    With w = projection @ k(basis, x), a component's mean at x is w . coefficients, and its variance k(x, x) - w . w.
    """

    def __init__(self, components: Components, data: RegressionData, inducing_rows: Tensor | None = None) -> None:
        self.components, self.warp = components, data.warp
        noise = components.noise_variance + data.compute_known_noise(components.signal_variance)
        self._basis = components.scale_points(data.points if inducing_rows is None else data.points[inducing_rows])
        matrix = components.compute_covariance(self._basis, self._basis)
        matrix.diagonal(dim1=1, dim2=2).add_(noise if inducing_rows is None else JITTER)
        identity = torch.eye(matrix.shape[1], dtype=torch.float64)
        self._projection = torch.linalg.solve_triangular(torch.linalg.cholesky(matrix), identity, upper=False)
        if inducing_rows is None:
            self._coefficients = self._projection @ data.targets
            precisions = self._projection.square().sum(1)
            errors = (self._coefficients[:, None] @ self._projection)[:, 0] / precisions
            self.validation = Validation(
                torch.arange(len(noise.T)), errors, (1 / precisions - noise).clamp(min=0), noise
            )
        else:
            self.validation = self._condition_sparsely(data, noise)
        self._weights: Tensor = (self._coefficients[:, None] @ self._projection).mT

    def _split_points(self, points: Tensor) -> tuple[Tensor, ...]:
        component_count, basis_count, feature_count = self._basis.smooth.features.shape
        return torch.split(
            points, max(_MAX_BLOCK_ENTRIES // 8 // (component_count * (basis_count + feature_count)), 32)
        )

    def _project_points(self, points: Tensor) -> tuple[ScaledPoints, Tensor, Tensor]:
        """Return the inputs of `points`, w (s, r, m), and the variances (s, m) that w leaves."""
        inputs = self.components.scale_points(points)
        projected = self._projection @ self.components.compute_covariance(self._basis, inputs)
        variances = self.components.compute_variance(inputs) - torch.linalg.vecdot(projected, projected, dim=1)
        return inputs, projected, variances.clamp_(min=_MIN_VARIANCE)

    def _condition_sparsely(self, data: RegressionData, noise: Tensor) -> Validation:
        """Set the projection and the coefficients from all rows of `data`, whose noise variances are `noise` (s, n)."""
        precision, score, start = torch.zeros_like(self._projection), torch.zeros_like(self._projection[:, 0]), 0
        for block in self._split_points(data.points):
            rows, start = slice(start, start + len(block)), start + len(block)
            _, projected, variances = self._project_points(block)
            weighted = projected / (variances + noise[:, rows])[:, None]
            precision.baddbmm_(weighted, projected.mT)
            score += weighted @ data.targets[rows]
        validated = torch.arange(0, len(data.targets), math.ceil(len(data.targets) / MAX_VALIDATION_COUNT))
        _, projected, variances = self._project_points(data.points[validated])
        eigenvalues, eigenvectors = torch.linalg.eigh(precision)
        eigenvalues, score = eigenvalues.clamp(min=1e-10), (score[:, None] @ eigenvectors)[:, 0]
        self._projection = (eigenvalues / (1 + eigenvalues)).sqrt()[..., None] * eigenvectors.mT @ self._projection
        self._coefficients = score / (eigenvalues * (1 + eigenvalues)).sqrt()
        rotated, residual_variances = eigenvectors.mT @ projected, variances + noise[:, validated]
        leverages = (rotated.square() / (1 + eigenvalues[..., None])).sum(1) / residual_variances
        residuals = data.targets[validated] - ((score / (1 + eigenvalues))[:, None] @ rotated)[:, 0]
        inflation = 1 / (1 - leverages).clamp(min=1e-9)
        latent_variances = residual_variances * inflation - noise[:, validated]
        return Validation(validated, residuals * inflation, latent_variances, noise[:, validated])

    def _calibrate_variances(self, variances: Tensor) -> tuple[Tensor, Tensor]:
        """Return the signal variances and their degrees of freedom for predictions of relative `variances` (s, m).

        A search crowds its results where they are easy to predict, and those say little about the errors elsewhere.
        So each leave-one-out error counts in proportion to its own variance, up to that of the prediction.
        """
        _, errors, latent_variances, noise_variances = self.validation
        ordered, order = latent_variances.sort(1)
        scores = (errors.square() / (latent_variances + noise_variances)).gather(1, order)
        terms = torch.nn.functional.pad(torch.stack([torch.ones_like(scores), scores]), (1, 0))
        lower = (terms * torch.nn.functional.pad(ordered, (1, 0))).cumsum(2)
        upper = terms.sum(2, keepdim=True) - terms.cumsum(2)
        ranks = torch.searchsorted(ordered, variances).expand(2, -1, -1)
        count, total = lower.gather(2, ranks) / variances + upper.gather(2, ranks)
        signal_variances = (PRIOR_COUNT * self.components.signal_variance + total) / (PRIOR_COUNT + count)
        return signal_variances, (PRIOR_COUNT + count).clamp(*DEGREES_OF_FREEDOM_RANGE)

    def predict_means(self, points: Tensor) -> Tensor:
        """Return each component's mean (s, m) at `points` (m, d), in O(n) for each point."""
        scale, covary = self.components.scale_points, self.components.compute_covariance
        blocks = [covary(scale(block), self._basis) @ self._weights for block in self._split_points(points)]
        return torch.cat(blocks, 1)[..., 0]

    def predict_mixture(self, points: Tensor, *, with_noise: bool = False) -> Mixture:
        """Return the distributions of the true targets at `points` (m, d), or of readings if `with_noise`."""
        blocks = [self._project_points(block)[1:] for block in self._split_points(points)]
        means = torch.cat([(self._coefficients[:, None] @ projected)[:, 0] for projected, _ in blocks], 1)
        variances = torch.cat([variances for _, variances in blocks], 1)
        return self.create_mixture(means, variances + with_noise * self.components.noise_variance)

    def predict_difference_variances(self, first: Tensor, second: Tensor) -> Tensor:
        """Return each component's variance (s, m) of the difference of the targets at two sets of points (m, d)."""
        (left, left_projected, left_variances), (right, right_projected, right_variances) = map(
            self._project_points, (first, second)
        )
        covariances = self.components.compute_covariance(left, right).diagonal(dim1=1, dim2=2)
        covariances = covariances - torch.linalg.vecdot(left_projected, right_projected, dim=1)
        variances: Tensor = (left_variances + right_variances - 2 * covariances).clamp_(min=0)
        return self._calibrate_variances(left_variances)[0] * variances

    def create_mixture(self, means: Tensor, variances: Tensor) -> Mixture:
        """Return the calibrated distributions of quantities with `means` and relative `variances` (s, m)."""
        signal_variances, degrees_of_freedom = self._calibrate_variances(variances)
        return Mixture(self.components.weights, means, (signal_variances * variances).sqrt(), degrees_of_freedom)

    def sample_targets(
        self, points: Tensor, count: int, generator: torch.Generator, *, with_noise: bool = False
    ) -> Tensor:
        """Return `count` joint samples (count, m) of the true targets at `points` (m, d), or of readings."""
        inputs, projected, variances = self._project_points(points)
        noise = with_noise * self.components.noise_variance
        variances += noise
        mixture = self.create_mixture((self._coefficients[:, None] @ projected)[:, 0], variances)
        covariance = self.components.compute_covariance(inputs, inputs).baddbmm_(projected.mT, projected, alpha=-1)
        covariance.diagonal(dim1=1, dim2=2).add_(noise + _ROUNDING_ERROR * self.components.compute_variance(inputs))
        indices = resample_indices(mixture.weights, count)
        normals = torch.randn(count, len(points), generator=generator, dtype=torch.float64)
        counts = indices.bincount(minlength=len(covariance)).tolist()
        deviations = torch.cat(
            [
                MultivariateNormal(torch.zeros_like(matrix[0]), matrix).rsample(base_samples=block)
                for matrix, block in zip(covariance, normals.split(counts), strict=True)
                if len(block)
            ]
        )
        samples: Tensor = mixture.means[indices] + deviations * (mixture.scales / variances.sqrt())[indices]
        return samples.index_select(0, torch.randperm(count, generator=generator))

    def estimate_work(self) -> float:
        """Return the cost of `predict_means` for one point, in units of one kernel matrix entry."""
        component_count, basis_count, feature_count = self._basis.smooth.features.shape
        return component_count * basis_count * (1 + feature_count / 150)

    def _differentiate_kernel(self, point: Tensor) -> tuple[Tensor, Tensor]:
        """Return the covariances (s, r, d) of the basis with the gradient at `point`, and its variances (s, d)."""
        components, basis, step = self.components, self._basis.smooth, 1e-5
        inputs = components.scale_points(point[None]).smooth
        # Each additive feature depends on one axis, so one difference gives all of their derivatives. One-hot axes
        # are encoded by their sign, so an axis at 0 is moved off it, which gives them all a derivative of 0.
        middle = point.where(point != 0, 2 * step)
        ends = components.scale_points(torch.stack([middle - step, middle + step])).smooth.features
        feature_slopes, axes = (ends[:, 1:] - ends[:, :1]) / (2 * step), components.prior.feature_axes
        scales = components.kernel.coordinate_scales
        by_distance = compute_covariance(basis, inputs, with_derivative=True)[1]
        cross = 2 * by_distance * (inputs.coordinates - basis.coordinates) * scales
        cross.index_add_(2, axes, basis.features * feature_slopes)
        return cross, (5 / 3 * scales.square()).index_add_(2, axes, feature_slopes.square())[:, 0]

    def predict_gradient_means(self, point: Tensor) -> Tensor:
        """Return each component's mean (s, d) of the gradient at `point` (d,), without the roughness."""
        return (self._weights.mT @ self._differentiate_kernel(point)[0])[:, 0]

    def predict_changes(self, point: Tensor, length: float) -> Mixture:
        """Return the distributions of `length` times the d slopes at `point` (d,), without the roughness."""
        cross, prior_variances = self._differentiate_kernel(point)
        variances = (prior_variances - (self._projection @ cross).square().sum(1)).clamp(min=_MIN_VARIANCE)
        return self.create_mixture(length * (self._weights.mT @ cross)[:, 0], length**2 * variances)
