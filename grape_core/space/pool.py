"""A finite set of given candidates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from grape_core.space.arrays import Array, Indices, Mask
from grape_core.space.protocol import AxisLayout


@dataclass(frozen=True)
class Pool:
    """A `SearchSpace` of p candidates.

    Attributes:
        points: (p, d) embedded vectors; see `Embedding`.
        is_available: (p,) candidates that may be proposed.
        squared_norms: (p,) of `points`.
        preferred_row: selected before other candidates that have the same vector.
        selected_rows: the rows that `advance_to` has removed, in order.
        appended_axis_count: number of trailing axes from `append_fixed_axis`.
    """

    points: Array
    is_available: Mask
    squared_norms: Array
    preferred_row: int | None = None
    selected_rows: tuple[int, ...] = ()
    appended_axis_count: int = 0

    @classmethod
    def from_points(cls, points: Array) -> Self:
        """Create a pool in which all of `points` (p, d) are available."""
        return cls(points, np.ones(len(points), bool), np.einsum("nd,nd->n", points, points))

    @property
    def dim(self) -> int:
        return int(self.points.shape[1])

    @property
    def midpoint(self) -> Array:
        return np.full(self.dim, 0.5)

    @cached_property
    def axis_layout(self) -> AxisLayout:
        axes = np.arange(self.dim)
        is_embedded = axes < self.dim - self.appended_axis_count
        return AxisLayout(np.where(is_embedded, 0, axes), np.zeros(self.dim, bool), is_embedded, 1.0 * is_embedded)

    @property
    def fixed_axes(self) -> Mask:
        return np.zeros(self.dim, bool)

    @property
    def can_perturb_points(self) -> bool:
        return False

    @property
    def is_discrete(self) -> bool:
        return True

    @property
    def is_plain_box(self) -> bool:
        return False

    @property
    def is_exhausted(self) -> bool:
        return not len(self.available_rows)

    @property
    def reachable_space(self) -> Self:
        return self

    @cached_property
    def available_rows(self) -> Indices:
        """The indices of the available candidates."""
        return np.flatnonzero(self.is_available)

    def append_fixed_axis(self, value: float) -> Self:
        points = np.pad(self.points, [(0, 0), (0, 1)], constant_values=value)
        squared_norms = self.squared_norms + value**2
        return replace(
            self, points=points, squared_norms=squared_norms, appended_axis_count=self.appended_axis_count + 1
        )

    def compute_distance_scores(self, points: Array) -> Array:
        """Return the squared distance from each of `points` to each available candidate, up to a constant per point."""
        return np.asarray((self.squared_norms - 2 * (points @ self.points.T))[..., self.available_rows])

    def advance_to(self, point: Array) -> Self:
        matches = self.available_rows[self.points[self.available_rows, 0] == point[0]]
        matches = matches[(self.points[matches] == point).all(1)]
        row = int(matches[(matches == self.preferred_row).argmax()])
        is_available = self.is_available & (np.arange(len(self.points)) != row)
        return replace(self, is_available=is_available, selected_rows=(*self.selected_rows, row))

    def project_points(self, points: Array) -> Array:
        rows = self.available_rows.take(self.compute_distance_scores(points).argmin(1))
        return np.asarray(self.points.take(rows, axis=0))

    def contains_points(self, points: Array) -> Mask:
        return np.ones(len(points), bool)

    def find_active_axes(self, points: Array) -> Mask:
        return np.ones(points.shape, bool)

    def find_nearest_point(self, point: Array) -> Array | None:
        return None if self.is_exhausted else self.project_points(point[None])[0]

    def sample_points(self, count: int, rng: np.random.Generator) -> Array:
        return self.points[rng.choice(self.available_rows, count)]

    def perturb_point(self, center: Array, offsets: Array, rng: np.random.Generator) -> Array:
        return self.project_points(center + offsets)

    def compute_constraint_normals(self, point: Array) -> Array:
        return np.empty((0, self.dim))

    def iterate_points(self, rng: np.random.Generator) -> Iterator[Array]:
        return (self.points[row] for row in self.available_rows)
