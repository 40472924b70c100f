"""Monotonic maps between an outcome's values and the standardized targets of its GP."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

MAX_RELATIVE_MEDIAN = 0.2  # of the values' range; a higher median shows no heavy tail, and no warp is tried
WIDTH_FACTORS = (1.0, 0.3)  # the width of the warp's linear part, as a multiple of the median
WARP_PENALTY = 6.0  # in nats: additive noise is not Gaussian after a warp, so one needs clear evidence
MIN_WARP_COUNT = 8


@dataclass(frozen=True)
class ValueWarp:
    """target = (asinh((value / unit - center) / width) - mean) / spread, or the linear map if `width` is None.

    The warp continues linearly beyond the observed values, so that it neither bounds a prediction nor inflates it.
    """

    unit: float  # a power of two: dividing by it is exact, and keeps differences of huge values finite
    center: float
    width: float | None = None
    offset_range: tuple[float, float] = (0.0, 0.0)  # of the observed value / unit - center
    mean: float = 0.0
    spread: float = 1.0

    def standardize_for(self, values: Tensor) -> Self:
        """Return the warp under which `values` (n,) have mean 0 and variance 1. Equal values get a spread of `unit`."""
        targets = self.transform_values(values)
        return replace(self, mean=float(targets.mean()), spread=float(targets.std(correction=0)) or 1.0)

    def transform_values(self, values: Tensor) -> Tensor:
        """Return the targets of `values`."""
        warped = values / self.unit - self.center
        if self.width is not None:
            inner = warped.clamp(*self.offset_range)
            warped = (inner / self.width).asinh() + (warped - inner) / inner.hypot(inner.new_tensor(self.width))
        return (warped - self.mean) / self.spread

    def invert_targets(self, targets: Tensor) -> Tensor:
        """Return the values of `targets`, limited to the range of a double."""
        offsets = targets * self.spread + self.mean
        if self.width is not None:
            low, high = (math.asinh(end / self.width) for end in self.offset_range)
            inner = offsets.clamp(low, high)
            offsets = self.width * (inner.sinh() + inner.cosh() * (offsets - inner))
        return ((offsets + self.center) * self.unit).nan_to_num()

    def compute_slopes(self, values: Tensor) -> Tensor:
        """Return the change of the value per unit of the target, at `values`."""
        if self.width is None:
            return torch.full_like(values, self.spread * self.unit)
        inner = (values / self.unit - self.center).clamp(*self.offset_range)
        return inner.hypot(inner.new_tensor(self.width)) * self.spread * self.unit


def create_linear_warp(values: Tensor) -> ValueWarp:
    """Return the warp that only standardizes `values` (n,)."""
    unit = math.ldexp(0.5, math.frexp(float(values.abs().max()))[1])
    return ValueWarp(unit, float(values.min()) / unit).standardize_for(values)


def list_warps(points: Tensor, values: Tensor) -> tuple[list[ValueWarp], Tensor]:
    """Return the candidate warps of `values` (n,), the linear one first, and their negative log prior and Jacobian.

    A search crowds `points` (n, d) near the best value, which makes any outcome look skewed. So the width comes from
    the median over the space: each value is weighted by the distance to the nearest other point.
    """
    warps = [linear := create_linear_warp(values)]
    offsets, order = (values / linear.unit - linear.center).sort()
    weights = torch.cdist(points, points).fill_diagonal_(math.inf).amin(1)[order].square().cumsum(0)
    median, extent = float(offsets[torch.searchsorted(weights, weights[-1] / 2)]), float(offsets[-1])
    if len(values) >= MIN_WARP_COUNT and 0 < median < MAX_RELATIVE_MEDIAN * extent:
        widths = [max(factor * median, 1e-12 * extent) for factor in WIDTH_FACTORS]
        warps += [ValueWarp(linear.unit, linear.center, width, (0, extent)).standardize_for(values) for width in widths]
    penalties = torch.stack([(warp.compute_slopes(values) / linear.unit).log().sum() for warp in warps])
    penalties[1:] += WARP_PENALTY
    return warps, penalties
