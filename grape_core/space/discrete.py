"""The two encodings of a discrete parameter: one axis with levels, or a block of axes with a row for each value.

Both work on fractions (see axes.py) of shape (n, d), and number their values by `levels` from 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grape_core.space.arrays import Array, Indices


@dataclass(frozen=True)
class SteppedAxis:
    """An int, a stepped float, an ordered choice or a choice of two values."""

    axes: slice  # of length 1
    step_count: float

    def find_levels(self, fractions: Array) -> Indices:
        """Return the (n,) levels that are nearest to `fractions`."""
        return np.rint(fractions[:, self.axes.start] * self.step_count).astype(np.intp)

    def compute_affinities(self, fractions: Array, levels: Indices) -> Array:
        """Return (n, len(levels)) scores that grow as a level gets nearer to a row of `fractions`."""
        return -np.abs(fractions[:, self.axes] * self.step_count - levels)

    def get_fractions(self, levels: Indices) -> Array:
        """Return the (len(levels), 1) fractions of `levels`."""
        return levels[:, None] * (1 / self.step_count)


@dataclass(frozen=True, eq=False)
class ChoiceBlock:
    """An unordered choice. Its valid points are the rows of `table`; None stands for the identity, which is one-hot."""

    axes: slice
    table: Array | None = None  # (values, width), with distinct rows

    @property
    def width(self) -> int:
        """The number of axes."""
        return int(self.axes.stop - self.axes.start)

    @cached_property
    def levels(self) -> Indices:
        """The index of each value."""
        return np.arange(self.width if self.table is None else len(self.table))

    @cached_property
    def _affinity_terms(self) -> tuple[Array, Array]:
        assert self.table is not None
        return np.ascontiguousarray(self.table.T), np.square(self.table).sum(1) / 2

    def find_levels(self, fractions: Array) -> Indices:
        """Return the (n,) values that are nearest to `fractions`."""
        return self.compute_affinities(fractions).argmax(1)

    def compute_affinities(self, fractions: Array, levels: Indices | None = None) -> Array:
        """Return (n, values) scores that grow as a value gets nearer to a row of `fractions`."""
        if self.table is None:
            affinities = fractions[:, self.axes]
        else:
            columns, half_norms = self._affinity_terms
            affinities = fractions[:, self.axes] @ columns
            affinities -= half_norms
        return affinities if levels is None else affinities[:, levels]

    def get_fractions(self, levels: Indices) -> Array:
        """Return the (len(levels), width) fractions of `levels`."""
        return 1.0 * (levels[:, None] == self.levels) if self.table is None else self.table[levels]


type DiscreteParameter = SteppedAxis | ChoiceBlock
