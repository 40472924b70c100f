"""The covariance function of the local Gaussian process."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy.linalg import solveh_banded
from torch import Tensor

# The leading entries of theta, in order. One log relative scale per coordinate follows.
SCALAR_NAMES = (
    "length_scale",
    "short_length_scale",
    "short_variance",
    "linear_variance",
    "quadratic_variance",
    "radial_variance",
    "noise_variance",
    "distance_noise_variance",
)
SCALAR_COUNT = len(SCALAR_NAMES)

_DISTANCE_NOISE_SCALE = 25  # `distance_noise_variance` is the added variance at a root-mean-square offset of 0.2


class Covariance(NamedTuple):
    """Kernel values, with the terms that their derivatives need."""

    value: Tensor
    decay: Tensor  # -2 d(value)/d(squared distance), from the two Matérn terms
    short_value: Tensor  # the short Matérn term's part of each
    short_decay: Tensor


@dataclass(frozen=True)
class LocalKernel:
    """k(a, b) = 1 + matern(a - b) + short matern_short(a - b) + linear a.b + quadratic (a.b)^2 + radial |a|^2 |b|^2.

    The arguments are z coordinates, and every variance is relative to the first Matérn term's. With an
    `axis_correlation` the linear term is a'R b, where R_ij = axis_correlation^|i - j|. `LocalGP` adds the difference.
    """

    length_scale: float
    short_length_scale: float
    short_variance: float
    linear_variance: float
    quadratic_variance: float
    radial_variance: float
    noise_variance: float
    distance_noise_variance: float
    relative_scales: Tensor  # (d,) each coordinate's length scale over the shared one
    axis_correlation: float = 0

    @classmethod
    def from_theta(cls, theta: Tensor, axis_correlation: float = 0) -> Self:
        """Create the kernel from log hyperparameters of shape (SCALAR_COUNT + d,)."""
        positive = theta.exp()
        scalars = dict(zip(SCALAR_NAMES, positive[:SCALAR_COUNT].tolist(), strict=True))
        return cls(**scalars, relative_scales=positive[SCALAR_COUNT:], axis_correlation=axis_correlation)

    @cached_property
    def scales(self) -> Tensor:
        """(d,) length scales."""
        return self.length_scale * self.relative_scales

    @property
    def gradient_variance(self) -> float:
        """The prior variance of each partial derivative at the center. Autograd is wrong at distance 0."""
        short_part = self.short_variance * (self.length_scale / self.short_length_scale) ** 2
        return 5 / 3 * (1 + short_part) + self.linear_variance

    def compute_coupling(self, z: Tensor) -> Tensor:
        """Return `z` (m, d) times linear_variance (R - I), in O(m d): the inverse of R is tridiagonal."""
        if not (rho := self.axis_correlation) or z.shape[1] < 2 or not len(z):
            return torch.zeros_like(z)
        bands = np.repeat([[-rho], [1 + rho**2]], z.shape[1], axis=1)
        bands[1, [0, -1]] = 1
        correlated = torch.from_numpy(solveh_banded(bands / (1 - rho**2), z.numpy().T, check_finite=False).T)
        return self.linear_variance * (correlated - z)

    def compute_covariance(self, inner: Tensor, left: Tensor, right: Tensor) -> Covariance:
        """Evaluate k(a, b) from `inner` = a.b, `left` = |a|^2 and `right` = |b|^2, which broadcast."""
        root5_distance = (left + right).sub_(inner, alpha=2).clamp_(min=0).mul_(5).sqrt_()
        ratio = self.length_scale / self.short_length_scale
        short_value, short_decay = _compute_matern(root5_distance * ratio, self.short_variance, ratio)
        value, decay = _compute_matern(root5_distance, 1, 1)
        value.add_(short_value).add_(1).addcmul_(left, right, value=self.radial_variance)
        value.add_(inner, alpha=self.linear_variance).addcmul_(inner, inner, value=self.quadratic_variance)
        return Covariance(value, decay.add_(short_decay), short_value, short_decay)

    def compute_center_covariance(self, squared_norms: Tensor) -> Covariance:
        """Evaluate k(z, 0) from |z|^2."""
        zero = squared_norms.new_zeros(())
        return self.compute_covariance(zero, squared_norms, zero)

    def compute_variance(self, squared_norms: Tensor) -> Tensor:
        """Evaluate k(z, z) from |z|^2."""
        quartic = self.quadratic_variance + self.radial_variance
        return 2 + self.short_variance + squared_norms * (self.linear_variance + quartic * squared_norms)

    def compute_distance_noise(self, offsets: Tensor) -> Tensor:
        """Return the (n,) noise variance that grows with `offsets` (n, d), so far points cannot distort the fit."""
        return self.distance_noise_variance * (_DISTANCE_NOISE_SCALE * offsets.square().mean(-1)).square()


def _compute_matern(r: Tensor, variance: float, ratio: float) -> tuple[Tensor, Tensor]:
    """Return Matérn-5/2 and its decay, where `r` is sqrt(5) times the distance."""
    # The clamp avoids subnormal numbers, on which exp is very slow.
    exponential = r.neg().clamp_(min=-100).exp_().mul_(variance)
    first_order = r * exponential
    decay = exponential.add_(first_order)
    return decay.addcmul(first_order, r, value=1 / 3), decay.mul_(5 / 3 * ratio**2)
