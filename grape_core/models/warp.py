"""The output warp: from raw values to the standardized ones that a Gaussian process fits."""

import math

import torch
from torch import Tensor

_NEGATIVE_STRENGTHS = (-0.5, -1.5, -4.0, -12.0)


class OutputWarp:
    """A logarithm that compresses high values if `strength` > 0, and low values if `strength` < 0.

    The first keeps steep walls from dominating a valley's floor. The second turns a funnel into a paraboloid.

    Args:
        values: (n,) finite values that set the range and the standardization.
        strength: 0 is linear.

    Attributes:
        y: (n,) the warped `values`, with mean 0 and variance 1.
    """

    def __init__(self, values: Tensor, strength: float) -> None:
        self.strength = strength
        # Dividing by a power of two is exact, and keeps differences of huge values finite.
        self._unit = math.ldexp(0.5, math.frexp(float(values.abs().max()))[1])
        low, high = (float(end) / self._unit for end in values.aminmax())
        self._origin, self._span = low if strength >= 0 else high, (high - low) or 1.0
        self.fractions = (values / self._unit - self._origin) / self._span
        warped = (strength * self.fractions).log1p() / strength if strength else self.fractions
        self._mean, self._sd = float(warped.mean()), float(warped.std(correction=0)) or 1.0
        self.y = (warped - self._mean) / self._sd

    @property
    def log_jacobian(self) -> float:
        """The sum of log dy/dvalue, up to a constant that does not depend on `strength`."""
        return -float((self.strength * self.fractions).log1p().sum()) - len(self.y) * math.log(self._sd)

    def transform_errors(self, errors: Tensor) -> Tensor:
        """Convert a small error (n,) in each of the values to an error in its y."""
        return errors / self._unit / self._span / self._sd / (1 + self.strength * self.fractions)

    def transform_value(self, value: float) -> float:
        """Return the y of any value. A value outside the logarithm's domain maps far out on its side."""
        fraction = min(max((value / self._unit - self._origin) / self._span, -1e6), 1e6)
        warped = math.log1p(max(self.strength * fraction, -0.99)) / self.strength if self.strength else fraction
        return (warped - self._mean) / self._sd

    def invert_values(self, y: Tensor) -> Tensor:
        """Return the raw value of each entry of `y`."""
        warped = y * self._sd + self._mean
        fractions = (self.strength * warped).clamp(max=50).expm1() / self.strength if self.strength else warped
        return (fractions * self._span + self._origin) * self._unit

    def compute_inverse_derivative(self, y: Tensor) -> Tensor:
        """Return dvalue/dy at each entry of `y`."""
        return (self.strength * (y * self._sd + self._mean)).clamp(max=50).exp() * self._sd * self._span * self._unit


def list_candidate_warps(values: Tensor) -> list[OutputWarp]:
    """Return warps of `values` (n,) from strongly negative up to one that resolves the lower half."""
    linear = OutputWarp(values, 0)
    max_strength = min(4 / max(float(linear.fractions.median()), 1e-300), 1e12)
    strengths = torch.logspace(math.log10(0.3), math.log10(max_strength), 10, dtype=torch.float64).tolist()
    return [linear, *(OutputWarp(values, strength) for strength in (*_NEGATIVE_STRENGTHS, *strengths))]
