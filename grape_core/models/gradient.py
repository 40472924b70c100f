"""The posterior of the gradient at the center, and the progress-aware direction."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from grape_core.geometry import normalize_rows

_DIRECTION_ITERATIONS = 10


@dataclass(frozen=True)
class SlopePosterior:
    """The normal distribution of the directional derivative along m directions: `mean` and `sd` are (m,)."""

    mean: Tensor
    sd: Tensor

    @property
    def gamma(self) -> Tensor:
        """The standardized decrease, -mean / sd."""
        return -self.mean / self.sd

    @property
    def inverse_mills_ratio(self) -> Tensor:
        """pdf(gamma) / cdf(gamma), in a form that is stable in both tails."""
        ratio: Tensor = math.sqrt(2 / math.pi) / torch.special.erfcx(-self.gamma / math.sqrt(2))
        return ratio

    @property
    def descent_probability(self) -> Tensor:
        """The probability that the slope is negative."""
        return 0.5 * torch.erfc(-self.gamma / math.sqrt(2))

    @property
    def expected_progress(self) -> Tensor:
        """The expected decrease, given descent."""
        return self.sd * self.inverse_mills_ratio - self.mean


@dataclass(frozen=True)
class GradientPosterior:
    """Normal in z coordinates, with covariance Sigma = prior_variance I - cross' K^-1 cross at a signal variance of 1.

    Attributes:
        mean: (d,).
        prior_variance: of each partial derivative.
        cross: (n, d) covariance between the observations and the gradient.
        solve: applies K^-1 to (n, m) columns.
        coupling: multiplies (m, d) rows by the off-diagonal part of the prior covariance, if there is one.
        free_axes, normals: the subspace set by `restrict_to_subspace`.
    """

    mean: Tensor
    prior_variance: float
    cross: Tensor
    solve: Callable[[Tensor], Tensor]
    coupling: Callable[[Tensor], Tensor] | None = None
    free_axes: Tensor | None = None
    normals: Tensor | None = None

    def restrict_to_subspace(self, free_axes: Tensor, normals: Tensor) -> Self:
        """Return the posterior of the gradient's part along `free_axes` (d,) and orthogonal to `normals` (c, d)."""
        if len(normals):
            _, singular_values, basis = torch.linalg.svd(normalize_rows(normals), full_matrices=False)
            normals = basis[singular_values > 1e-9]
        restricted = replace(self, free_axes=free_axes, normals=normals)
        return replace(restricted, mean=restricted.project_directions(self.mean))

    def project_directions(self, directions: Tensor) -> Tensor:
        """Project `directions` (..., d) onto the subspace."""
        if self.free_axes is None or self.normals is None:
            return directions
        free = directions * self.free_axes
        return free - directions @ self.normals.T @ self.normals if len(self.normals) else free

    def multiply_by_covariance(self, directions: Tensor) -> Tensor:
        """Return `directions` (m, d) times Sigma, without forming its d^2 entries."""
        directions = self.project_directions(directions)
        products = self.prior_variance * directions - self.solve(self.cross @ directions.T).T @ self.cross
        return self.project_directions(products if self.coupling is None else products + self.coupling(directions))

    def predict_slopes(self, directions: Tensor, products: Tensor | None = None) -> SlopePosterior:
        """Return the slopes along `directions` (m, d). `products` is `multiply_by_covariance(directions)`, if known."""
        products = self.multiply_by_covariance(directions) if products is None else products
        return SlopePosterior(directions @ self.mean, (directions * products).sum(1).clamp(min=1e-200).sqrt())

    def find_progress_direction(self, guess: Tensor) -> Tensor:
        """Return the unit vector (d,) of largest expected progress. `guess` must not be an eigenvector of Sigma."""
        least_known = normalize_rows(self.project_directions(guess[None]))
        for _ in range(3):
            least_known = normalize_rows(self.multiply_by_covariance(least_known) + 1e-100 * least_known)
        steepest = normalize_rows(-self.mean[None]) if self.mean.any() else least_known
        # From -mean alone, the iteration does not move if -mean is an eigenvector.
        v = normalize_rows(torch.cat([steepest, steepest + 0.9 * least_known, steepest - 0.9 * least_known]))
        for _ in range(_DIRECTION_ITERATIONS):
            products = self.multiply_by_covariance(v)
            slopes = self.predict_slopes(v, products)
            gamma, h = slopes.gamma[:, None], slopes.inverse_mills_ratio[:, None]
            ascent = self.mean * (h * (gamma + h) - 1) + h * (1 + gamma * (gamma + h)) * products / slopes.sd[:, None]
            v = normalize_rows(ascent).where(ascent.any(1, keepdim=True), v)
        return v[self.predict_slopes(v).expected_progress.nan_to_num(-math.inf).argmax()]
