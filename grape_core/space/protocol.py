"""The interface between the search and a kind of space."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol, Self

import numpy as np

from grape_core.space.arrays import Array, Indices, Mask


class AxisLayout(NamedTuple):
    """The parameter and the kind of each of the d axes. An axis that is neither one-hot nor embedded is numeric.

    Attributes:
        parameter_indices: the first axis of its parameter.
        is_one_hot: it is 0, or positive for the chosen value.
        is_embedded: it is centered at 0.5, with a standard deviation of about 0.25.
        level_spacing: 0 if it is continuous, 1 if it is one-hot or embedded, else the fraction between its levels.
    """

    parameter_indices: Indices
    is_one_hot: Mask
    is_embedded: Mask
    level_spacing: Array

    @property
    def first_axes(self) -> Indices:
        """The first axis of each parameter."""
        return np.unique(self.parameter_indices, return_index=True)[1]


class SearchSpace(Protocol):
    """An immutable set of allowed points in d coordinates. Points are (d,) arrays, batches are (m, d)."""

    @property
    def dim(self) -> int:
        """The number of coordinates, d."""

    @property
    def midpoint(self) -> Array:
        """The center of the coordinates' range. It need not be an allowed point."""

    @property
    def axis_layout(self) -> AxisLayout:
        """The parameter and the kind of each axis."""

    @property
    def fixed_axes(self) -> Mask:
        """(d,) axes that are held at one value."""

    @property
    def can_perturb_points(self) -> bool:
        """Whether points can be constructed near a given one. If not, the space itself offers only untried ones."""

    @property
    def is_discrete(self) -> bool:
        """Whether the space has finitely many points."""

    @property
    def is_plain_box(self) -> bool:
        """Whether all axes are continuous and only bounds restrict them."""

    @property
    def is_exhausted(self) -> bool:
        """Whether the space is known to have no point left, without a search."""

    @property
    def selected_rows(self) -> tuple[int, ...]:
        """The identifiers of the points passed to `advance_to`, if the space numbers its points."""

    @property
    def reachable_space(self) -> Self:
        """The subset in which the next point may lie."""

    def advance_to(self, point: Array) -> Self:
        """Return the space once `point` has been proposed."""

    def append_fixed_axis(self, value: float) -> Self:
        """Return the space with one more coordinate, which is held at `value`."""

    def project_points(self, points: Array) -> Array:
        """Return a nearby point for each row. Some may be invalid: see `contains_points`."""

    def contains_points(self, points: Array) -> Mask:
        """Return which of these projected points are valid."""

    def find_active_axes(self, points: Array) -> Mask:
        """Return the (m, d) mask of the axes whose conditions hold. Projection gives the others one fixed value."""

    def find_nearest_point(self, point: Array) -> Array | None:
        """Return a valid point near `point`, or None if there provably is none. May raise `WorkLimitError`."""

    def sample_points(self, count: int, rng: np.random.Generator) -> Array:
        """Return `count` projected random points."""

    def perturb_point(self, center: Array, offsets: Array, rng: np.random.Generator) -> Array:
        """Return projected points that approximate `center + offsets` on average."""

    def iterate_points(self, rng: np.random.Generator) -> Iterator[Array]:
        """Yield a valid point for each combination of the discrete coordinates. May raise `WorkLimitError`."""

    def compute_constraint_normals(self, point: Array) -> Array:
        """Return the (c, d) directions in which no move from `point` is possible, besides the fixed axes."""
