"""The components of an outcome's posterior: kernel hyperparameters, and what causes the scatter around the GP.

Scatter that the smooth kernel does not explain is either noise, or roughness: real variation on a scale shorter than
the distance between results. Only replicates and close pairs of results tell them apart, so each sample of the
hyperparameters is combined with several hypotheses, and weighted by its likelihood.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from grape_core.inference.sampling import RegressionData, resample_indices
from grape_core.models.global_gp import GlobalGP, compute_covariance
from grape_core.models.global_prior import EncodedPoints, GlobalPrior, KernelParameters

ROUGHNESS_LENGTHS = (0.1, 0.02)  # per axis of the unit cube, as a root mean square
JITTER = 1e-8  # relative to the signal variance; keeps the kernel matrix positive definite
NEGLIGIBLE_NOISE = 3e-3  # of the targets' standard deviation
# Intervals must hold if there is noise, so they use the hypotheses without it only on strong evidence.
NOISELESS_DISCOUNT = 0.02
COMPONENT_COUNT_RANGE = (4, 48)
COMPONENT_WORK_BUDGET = 900  # components times results


class ScatterHypothesis(NamedTuple):
    """Multiples of a sample's fitted noise variance, and the prior probability in a continuous and a discrete space."""

    noise: float
    long_roughness: float
    short_roughness: float
    continuous_prior: float
    discrete_prior: float


HYPOTHESES = (
    ScatterHypothesis(1.0, 0.0, 0.0, 0.3, 0.2),
    ScatterHypothesis(0.8, 0.4, 0.0, 0.2, 0.1),
    ScatterHypothesis(0.0, 1.5, 0.0, 0.05, 0.5),
    ScatterHypothesis(0.0, 2.0, 1.0, 0.05, 0.0),
    ScatterHypothesis(0.0, 0.0, 0.0, 0.4, 0.2),
)


class ScaledPoints(NamedTuple):
    """m points: the smooth kernel's inputs under each component (s, m, .), and the roughness kernel's (m, d)."""

    smooth: EncodedPoints
    rough: Tensor


@dataclass(frozen=True)
class Components:
    """s weighted kernels. The noise and `rough_variances` (s, 2) are relative to `signal_variance` (s, 1)."""

    prior: GlobalPrior
    roughness_scales: Tensor  # (d,) inverse length scales
    kernel: KernelParameters
    rough_variances: Tensor
    signal_variance: Tensor
    weights: Tensor  # (s,)

    @property
    def noise_variance(self) -> Tensor:
        """(s, 1) variance of a reading beyond its told standard error."""
        return self.kernel.noise_variance

    def select_components(self, indices: Tensor) -> Self:
        """Return the components `indices`."""
        kernel = KernelParameters(*(field[indices] for field in self.kernel))
        fields = self.rough_variances[indices], self.signal_variance[indices], self.weights[indices]
        return type(self)(self.prior, self.roughness_scales, kernel, *fields)

    def resample_components(self, count: int) -> Self:
        """Return at most `count` components, whose weights sum to 1."""
        indices, counts = resample_indices(self.weights, count).unique(return_counts=True)
        return replace(self.select_components(indices), weights=counts.double() / count)

    def scale_points(self, points: Tensor) -> ScaledPoints:
        """Return the kernels' inputs for `points` (m, d)."""
        coordinates, features = self.prior.encode_points(points)
        smooth = EncodedPoints(coordinates * self.kernel.coordinate_scales, features * self.kernel.feature_scales)
        return ScaledPoints(smooth, coordinates * self.roughness_scales)

    def compute_covariance(self, left: ScaledPoints, right: ScaledPoints) -> Tensor:
        """Return the prior covariance (s, m, m') of the true values, relative to the signal variance."""
        return self.add_roughness(compute_covariance(left.smooth, right.smooth)[0], left.rough, right.rough)

    def add_roughness(self, covariance: Tensor, left: Tensor, right: Tensor) -> Tensor:
        """Add the Matérn-3/2 covariance of the roughness between `left` and `right` to `covariance`, in place."""
        distances = None
        for variances, length in zip(self.rough_variances.T, ROUGHNESS_LENGTHS, strict=True):
            if variances.any():
                distances = torch.cdist(left, right) if distances is None else distances
                scaled = (distances * (math.sqrt(3) / length)).clamp_(max=40)
                covariance.addcmul_(variances[:, None, None], scaled.neg().exp_().mul_(scaled.add_(1)))
        return covariance

    def compute_variance(self, points: ScaledPoints) -> Tensor:
        """Return the diagonal (s, m) of `compute_covariance(points, points)`."""
        return points.smooth.features.square().sum(2) + 2 + self.rough_variances.sum(1, keepdim=True)


def _combine_hypotheses(samples: GlobalGP, is_discrete: Tensor, *, is_noisy: bool) -> Components:
    """Return a component for each hypothesis and sample, with the sample's index varying fastest."""
    table = torch.tensor(HYPOTHESES, dtype=torch.float64)
    priors = table[:, 4 if is_discrete.all() else 3] * (table[:, 0] > 0 if is_noisy else 1)
    variances = (table[priors > 0, None, :3] * samples.kernel.noise_variance).flatten(0, 1)
    indices = torch.arange(len(variances)) % len(samples.hyperparameters)
    kernel = KernelParameters(*(field[indices] for field in samples.kernel))
    # Roughness is independent between the levels of a discrete axis.
    scales = torch.where(is_discrete, 10, max(int((~is_discrete).sum()), 1) ** -0.5).double()
    return Components(
        samples.prior,
        scales,
        kernel._replace(noise_variance=variances[:, :1] + JITTER),
        variances[:, 1:],
        samples.signal_variance[indices],
        priors[priors > 0].repeat_interleave(len(samples.hyperparameters)),
    )


def weigh_components(
    data: RegressionData, samples: GlobalGP, is_discrete: Tensor, *, is_noisy: bool
) -> tuple[Components, float]:
    """Return the posterior's components, and the posterior probability that readings have no noise.

    Args:
        data: the results that `samples` were fitted to.
        samples: a batch of GPs, whose noise variances stand for all scatter.
        is_discrete: (d,) axes whose levels are too few or too unrelated for the roughness to be correlated.
        is_noisy: whether the user has declared noise, which rules out the hypotheses without it.
    """
    components = _combine_hypotheses(samples, is_discrete, is_noisy=is_noisy)
    sample_count, count = len(samples.hyperparameters), len(data.targets)
    smooth, rough = components.select_components(torch.arange(sample_count)).scale_points(data.points)
    matrix = compute_covariance(smooth, smooth)[0].repeat(len(components.weights) // sample_count, 1, 1)
    noise = components.noise_variance + data.compute_known_noise(components.signal_variance)
    components.add_roughness(matrix, rough, rough).diagonal(dim1=1, dim2=2).add_(noise)
    factor, errors = torch.linalg.cholesky_ex(matrix)
    misfit = torch.linalg.solve_triangular(factor, data.targets[:, None], upper=False).square().mean(1).clamp(min=1e-12)
    losses = factor.diagonal(dim1=1, dim2=2).log().sum(1) + count / 2 * misfit[:, 0].log()
    losses = losses.where(errors == 0, math.inf).view(-1, sample_count)
    # The samples were drawn under the first hypothesis, so the others get importance weights.
    weights = (components.weights.log() + (losses[0] - losses).flatten()).softmax(0)
    is_noiseless = components.noise_variance[:, 0] == JITTER
    is_negligible = noise.amax(1) * misfit[:, 0] < NEGLIGIBLE_NOISE**2
    discounted = weights * torch.where(is_noiseless, NOISELESS_DISCOUNT, 1)
    components = replace(components, signal_variance=misfit, weights=discounted)
    low, high = COMPONENT_COUNT_RANGE
    selected = components.resample_components(min(max(COMPONENT_WORK_BUDGET // count, low), high))
    return selected, float(weights[is_noiseless | is_negligible].sum())
