"""Conversion between stored points `x`, in the user's units, and the core's coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from grape_core.space import Array, Axes, Box, LinearConstraints, Pool, Rules, SearchSpace
from grape_core.space.embedding import embed_choice_values
from service.domain.parameter import Parameter
from service.domain.rules import Clause, DiscreteRules
from service.errors import InvalidInputError

_MAX_COORDINATE = 1e3  # an old trial may lie far outside edited bounds
_MOVE_MARGIN = 1e-8  # a continuous move stops this fraction short of max_move, so that no rounding exceeds it
_MIN_BLOCK_VALUES = 3  # a choice of two needs only one axis


class PointEncoder(Protocol):
    """Converts the points of a study of parameters, or of a pool."""

    @property
    def dim(self) -> int:
        """The number of coordinates, d."""

    @property
    def search_space(self) -> SearchSpace:
        """All points that the definition allows."""

    def encode_points(self, x: Array) -> Array:
        """Return the coordinates (..., d) of the stored points `x` (..., entries)."""

    def decode_points(self, points: Array) -> Array:
        """Return the stored form (n, entries) of the valid `points` (n, d)."""


@dataclass(frozen=True)
class PoolEncoder:
    """The `PointEncoder` of a pool, where the one entry of `x` is a candidate's number."""

    search_space: Pool  # a candidate is available unless it is withdrawn

    @property
    def dim(self) -> int:
        return self.search_space.dim

    def encode_points(self, x: Array) -> Array:
        return np.asarray(self.search_space.points[x[..., 0].astype(int)])

    def decode_points(self, points: Array) -> Array:
        rows = self.search_space.compute_distance_scores(points).argmin(1)
        return self.search_space.available_rows[rows, None].astype(float)


class ParameterEncoder:
    """The `PointEncoder` of parameters.

    A constant has no axis, nor has a parameter that can never be active. An unordered choice of three or more values
    has a block of axes, embedded or one-hot. Any other entry of `x` has one axis.
    """

    def __init__(
        self, entry_parameters: list[Parameter], rules: DiscreteRules, weights: Array, constraint_bounds: Array
    ) -> None:
        """`entry_parameters` has the parameter of each entry of `x`. Row i bounds `weights[i] @ x` (c, entries)."""
        self._parameters, self._rules, self._constraint_bounds = entry_parameters, rules, constraint_bounds
        self._low = np.array([parameter.bounds[0] for parameter in entry_parameters], float)
        self._top = np.array([parameter.highest_entry for parameter in entry_parameters], float)
        self._is_log = np.array([parameter.log for parameter in entry_parameters], bool)
        self._step_counts = np.array([parameter.step_count for parameter in entry_parameters], float)
        self._origin = self._linearize(self._low)
        self._span = self._linearize(self._top) - self._origin
        self._ranked_indices = {i: each.ranked_indices for i, each in enumerate(entry_parameters) if each.order}
        self._conditions = [
            (condition.entries, self._reduce_clause(condition.clause)) for condition in rules.conditions
        ]
        can_be_active = np.ones(len(entry_parameters), bool)
        for entries, clause in self._conditions:
            can_be_active[entries] = clause is not None
        self._weights, self.is_variable = weights * can_be_active, (self._span > 0) & can_be_active
        is_unordered = np.array([each.type == "choice" and not each.ordered for each in entry_parameters], bool)
        self._is_block = is_unordered & self.is_variable & (self._step_counts + 1 >= _MIN_BLOCK_VALUES)
        self._axes = self._build_axes()

    def _build_axes(self) -> Axes:
        blocks = np.flatnonzero(self._is_block).tolist()
        tables = {i: embed_choice_values(np.array(vectors)) for i in blocks if (vectors := self._parameters[i].vectors)}
        widths = np.where(self._is_block, self._step_counts + 1, self.is_variable).astype(int)
        widths[[*tables]] = [table.shape[1] for table in tables.values()]
        self._axis_starts = [0, *np.cumsum(widths).tolist()]
        self.axis_entries = np.repeat(np.arange(len(widths)), widths)  # the index in `x` of each axis
        # Only levels, constraints and max_move need to know that an axis is logarithmic.
        needs_fractions = (self._step_counts > 0) | self._weights.any(0) | np.isfinite(self._max_moves)
        return Axes(
            log_ratios=(self._span * (self._is_log & needs_fractions))[self.axis_entries],
            step_counts=np.where(self._is_block, 1, self._step_counts)[self.axis_entries],
            choices=tuple(slice(self._axis_starts[i], self._axis_starts[i + 1]) for i in blocks),
            tables={self._axis_starts[i]: table for i, table in tables.items()},
        )

    @property
    def dim(self) -> int:
        return len(self.axis_entries)

    @cached_property
    def _max_moves(self) -> Array:
        return np.array([parameter.max_move or np.inf for parameter in self._parameters])

    @cached_property
    def whole_space(self) -> Box | None:
        """The space under all restrictions; None if one forbidden combination matches every point."""
        return self.build_space(list(range(len(self._weights))), self._rules.exclusions)

    @property
    def search_space(self) -> Box:
        assert self.whole_space is not None, "validation refuses such a definition"
        return self.whole_space

    def build_space(self, constraint_rows: list[int], exclusions: list[Clause]) -> Box | None:
        """Return the space under some constraints and `exclusions`, or None if one of those matches every point."""
        forbidden = [clause for clause in map(self._reduce_clause, exclusions) if clause is not None]
        if not all(forbidden):
            return None
        conditions = [
            (slice(self._axis_starts[entries.start], self._axis_starts[entries.stop]), self._key_by_axis(clause))
            for entries, clause in self._conditions
            if clause and self.is_variable[entries.start]
        ]
        rules = Rules(self._axes, conditions, [*map(self._key_by_axis, forbidden)]) if conditions or forbidden else None
        moves = self._max_moves * np.where(self._step_counts > 0, 1, 1 - _MOVE_MARGIN)
        moves = moves[self.axis_entries] / (self._top - self._low)[self.axis_entries]
        return replace(
            Box.from_axes(self._axes),
            linear=self._build_constraints(constraint_rows) if constraint_rows else None,
            max_move=moves if np.isfinite(moves).any() else None,
            rules=rules,
        )

    def _reduce_clause(self, clause: Clause) -> dict[int, list[int]] | None:
        """Return `clause`, with the conditions of its entries, as levels of variable entries, or None if impossible."""
        reduced = {}
        for index, entries in self._rules.expand_clause(clause).items():
            if not (levels := self._parameters[index].list_levels(entries)):
                return None
            if self._span[index] > 0:
                reduced[index] = levels
        return reduced

    def _key_by_axis(self, clause: dict[int, list[int]]) -> dict[int, list[int]]:
        return {self._axis_starts[index]: levels for index, levels in clause.items()}

    def _build_constraints(self, rows: list[int]) -> LinearConstraints:
        weights, (low, high), sizes = self._weights[rows], self._constraint_bounds[rows].T, self._top - self._low
        for entries, clause in self._conditions:
            if clause and not sizes[entries.start] and weights[:, entries].any():
                name = self._parameters[entries.start].name
                raise InvalidInputError(f"constraints: '{name}' is a constant with `when`; weight its parent instead")
        with np.errstate(over="ignore", invalid="ignore"):
            scaled, at_low = (weights * sizes)[:, self.axis_entries], weights @ self._low
            magnitudes = np.abs(weights) @ np.maximum(np.abs(self._low), np.abs(self._top))
        if not (magnitudes < 1e300).all():
            raise InvalidInputError("constraints: the weights times the bounds overflow a double; scale them down")
        linear = LinearConstraints.from_rows(scaled, low - at_low, high - at_low, 4e-16 * magnitudes)
        return replace(linear, zero_fractions=-self._low[self.axis_entries] / sizes[self.axis_entries])

    def _linearize(self, x: Array) -> Array:
        """Return a copy of `x` with the logarithm of each logarithmic entry, which in an old trial may be 0 or less."""
        return np.asarray(np.log(np.maximum(x, 5e-324), out=x.copy(), where=self._is_log))

    def encode_points(self, x: Array) -> Array:
        points = self.encode_entries(x)
        return np.where(np.isnan(points), self._axes.inactive_point, points)

    def encode_entries(self, x: Array) -> Array:
        """Like `encode_points`, but the axes of a NaN entry are NaN."""
        linear, entries, axes = self._linearize(x), self.axis_entries, self._axes
        for index, ranked in self._ranked_indices.items():
            linear[..., index] = np.argsort(ranked)[np.nan_to_num(x[..., index]).astype(int)] + 0 * x[..., index]
        with np.errstate(over="ignore"):
            points = (linear - self._origin)[..., entries] / self._span[entries]
        points = points.clip(-_MAX_COORDINATE, _MAX_COORDINATE)
        if axes.is_stepped.any():  # a level gets the very coordinate that the core computes for it
            step_counts = np.maximum(axes.step_counts, 1)
            levels = np.rint(points * step_counts)
            is_level = axes.is_stepped & ~self._is_log[entries] & (np.abs(points * step_counts - levels) < 1e-6)
            points = np.where(is_level, levels / step_counts, points)
        for axis, block in axes.blocks.items():
            indices = x[..., entries[axis], None]
            rows = block.get_fractions(np.nan_to_num(indices).astype(int).ravel()) * axes.upper_bounds[axis]
            points[..., block.axes] = rows.reshape(*x.shape[:-1], block.width) + 0 * indices
        return np.asarray(points)

    def decode_points(self, points: Array) -> Array:
        return self._rules.clear_inactive_entries(self.decode_entries(points))

    def decode_entries(self, points: Array) -> Array:
        """Like `decode_points`, but an inactive entry gets an arbitrary valid value."""
        fractions = np.zeros((len(points), len(self._parameters)))
        fractions[:, self.axis_entries] = points * ~self._axes.is_choice
        x = self._origin + fractions * self._span
        np.exp(x, out=x, where=self._is_log)
        # Rounding must neither cross a bound nor stop just short of one.
        x = np.where(fractions <= 0, self._low, np.where(fractions >= 1, self._top, x.clip(self._low, self._top)))
        for index in np.flatnonzero((self._step_counts > 0) & ~self._is_block).tolist():
            parameter, ranked = self._parameters[index], self._ranked_indices.get(index)
            levels = np.rint((x[:, index] - self._low[index]) / parameter.spacing).astype(int).tolist()
            x[:, index] = [ranked[level] if ranked else parameter.compute_level(level) for level in levels]
        for axis, block in self._axes.blocks.items():
            x[:, self.axis_entries[axis]] = block.find_levels(points)
        return x

    def sum_per_entry(self, per_axis: Array) -> Array:
        """Return the sum of `per_axis` (d,) over the axes of each entry of `x`. A constant gets 0."""
        return np.asarray(np.bincount(self.axis_entries, per_axis, len(self._parameters)), float)

    def convert_slopes(self, axis_slopes: Array, x: Array) -> Array:
        """Return slopes (d,) along the axes as slopes per user's unit at `x`; 0 for a block or an inactive entry."""
        with np.errstate(over="ignore"):
            slopes = self.sum_per_entry(axis_slopes / self._span[self.axis_entries]) / np.where(self._is_log, x, 1)
        return np.where(self._is_block | np.isnan(x), 0, slopes.clip(-1e300, 1e300))
