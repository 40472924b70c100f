"""Search spaces. This package imports no torch, so the HTTP process can validate definitions and fall back."""

from grape_core.space.arrays import Array, Indices, Mask
from grape_core.space.axes import Axes
from grape_core.space.box import Box
from grape_core.space.limits import WorkLimitError, WorkLimits
from grape_core.space.linear import LinearConstraints
from grape_core.space.pool import Pool
from grape_core.space.protocol import AxisLayout, SearchSpace
from grape_core.space.rules import Rules

__all__ = [
    "Array",
    "Axes",
    "AxisLayout",
    "Box",
    "Indices",
    "LinearConstraints",
    "Mask",
    "Pool",
    "Rules",
    "SearchSpace",
    "WorkLimitError",
    "WorkLimits",
]
