"""The unit cube, or the subset of it that levels, choices, constraints, rules and fixed values leave."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from grape_core.space.arrays import Array, Mask
from grape_core.space.axes import Axes
from grape_core.space.branching import LevelSearch, Subbox
from grape_core.space.limits import WorkLimitError, WorkLimits
from grape_core.space.linear import LinearConstraints
from grape_core.space.protocol import AxisLayout
from grape_core.space.rules import Rules

_BOUNDARY_TOLERANCE = 1e-14
_TIE_BREAK_SIZE = 1e-9


@dataclass(frozen=True)
class Box:
    """A `SearchSpace` of parameters.

    Attributes:
        axes: the kind of each coordinate.
        low, high: (d,) bounds on the coordinates.
        linear: constraints on the fractions.
        max_move: (d,) largest change of each fraction from `previous`.
        previous: (d,) the point that `max_move` counts from; NaN where it is unknown.
        rules: the conditions of parameters, and the forbidden combinations.
        work_limits: of `find_nearest_point` and `iterate_points`.
    """

    axes: Axes
    low: Array
    high: Array
    linear: LinearConstraints | None = None
    max_move: Array | None = None
    previous: Array | None = None
    rules: Rules | None = None
    work_limits: WorkLimits = field(default_factory=WorkLimits)

    @classmethod
    def from_axes(cls, axes: Axes) -> Self:
        """Create the box of all points of `axes`."""
        low, high = np.zeros(len(axes.step_counts)), 1.0 * axes.upper_bounds
        for axis, table in axes.tables.items():
            low[axes.blocks[axis].axes], high[axes.blocks[axis].axes] = table.min(0), table.max(0)
        return cls(axes, low, high)

    @classmethod
    def create_unit_cube(cls, dim: int) -> Self:
        """Create a box of `dim` continuous axes from 0 to 1."""
        return cls.from_axes(Axes(np.zeros(dim), np.zeros(dim)))

    @property
    def dim(self) -> int:
        return len(self.low)

    @property
    def midpoint(self) -> Array:
        return np.full(self.dim, 0.5)

    @cached_property
    def axis_layout(self) -> AxisLayout:
        axes = self.axes
        return AxisLayout(axes.parameter_index, axes.is_one_hot, axes.is_embedded, axes.is_stepped * axes.spacing)

    @cached_property
    def fixed_axes(self) -> Mask:
        return self.low == self.high

    @cached_property
    def has_levels(self) -> bool:
        """Whether any axis is stepped or part of a choice."""
        return bool(self.axes.is_stepped.any())

    @property
    def can_perturb_points(self) -> bool:
        return True

    @cached_property
    def is_discrete(self) -> bool:
        return bool((self.axes.is_stepped | self.fixed_axes).all())

    @property
    def is_plain_box(self) -> bool:
        return not (self.has_levels or self.linear)

    @property
    def is_exhausted(self) -> bool:
        return False

    @property
    def selected_rows(self) -> tuple[int, ...]:
        return ()

    @cached_property
    def _fraction_bounds(self) -> tuple[Array, Array]:
        return self.axes.snap_bounds(self.axes.to_fractions(self.low), self.axes.to_fractions(self.high))

    def fix_axes(self, values: Array) -> Self:
        """Return the box with each axis held at its entry of `values` (d,), unless that is NaN."""
        is_free = np.isnan(values)
        return replace(self, low=np.where(is_free, self.low, values), high=np.where(is_free, self.high, values))

    def append_fixed_axis(self, value: float) -> Self:
        log_ratios, step_counts = np.append(self.axes.log_ratios, 0), np.append(self.axes.step_counts, 0)
        return replace(
            self,
            axes=replace(self.axes, log_ratios=log_ratios, step_counts=step_counts),
            low=np.append(self.low, value),
            high=np.append(self.high, value),
            linear=self.linear and self.linear.append_axis(),
            max_move=None if self.max_move is None else np.append(self.max_move, value),
            previous=None if self.previous is None else np.append(self.previous, value),
        )

    def advance_to(self, point: Array) -> Self:
        if self.max_move is None:
            return self
        unchanged = np.nan if self.previous is None else self.previous  # an inactive parameter stays where it was
        return replace(self, previous=np.where(self.find_active_axes(point[None])[0], point, unchanged))

    @cached_property
    def reachable_space(self) -> Self:
        """The subset within `max_move` of `previous`. Fixed axes are exempt. The bounds must be within reach."""
        if self.max_move is None or self.previous is None:
            return self
        is_limited = np.isfinite(self.max_move) & ~np.isnan(self.previous)
        with np.errstate(over="ignore", invalid="ignore"):
            fractions = self.axes.to_fractions(self.previous)
            ends = [self.axes.to_points((fractions + sign * self.max_move).clip(0, 1)) for sign in (-1, 1)]
        low = np.where(is_limited, ends[0].clip(self.low, self.high), self.low)
        high = np.where(is_limited, ends[1].clip(self.low, self.high), self.high)
        return replace(self, low=low, high=high, max_move=None)

    def project_points(self, points: Array) -> Array:
        points = points.clip(self.low, self.high)
        if self.is_plain_box:
            return _snap_to_faces(points)
        fractions = self.axes.to_fractions(points)
        if self.rules:
            return self._project_with_rules(self.rules, fractions)
        return self._convert_fractions(self._project_fractions(fractions, *self._fraction_bounds))

    def _project_fractions(self, fractions: Array, low: Array, high: Array) -> Array:
        """Move `fractions` (m, d) to levels and onto the linear constraints, within bounds that hold them."""
        if self.linear:
            mobility = self.axes.compute_derivatives(self.axes.to_points(fractions.clip(0, 1))) ** 2 + 1e-30
            fractions = self.linear.project_fractions(fractions, low, high, mobility)
        if not self.has_levels:
            return fractions
        rounded = self.axes.round_fractions(fractions, low, high)
        return self.linear.repair_rounding(rounded, fractions, low, high, self.axes) if self.linear else rounded

    def _project_with_rules(self, rules: Rules, fractions: Array) -> Array:
        """Decide the parameters that the rules name first, then meet the linear constraints with the others."""
        (low, high), fractions = self._fraction_bounds, self._break_ties(fractions)
        rounded = self.axes.round_fractions(fractions, low, high)
        rules.repair_rows(rounded, fractions, low, high)
        is_active = rules.find_active_axes(rules.match_clauses(rounded), self.dim)
        if self.linear:
            is_held, values = ~is_active, np.where(is_active, rounded, self.linear.zero_fractions)
            is_held[:, rules.named_axes] = True
            rounded = self._project_fractions(*(np.where(is_held, values, free) for free in (fractions, low, high)))
        return self._convert_fractions(rounded, is_active)

    def _break_ties(self, fractions: Array) -> Array:
        """Add point-dependent noise; otherwise a newly active or repaired choice would favor its first value."""
        columns = np.flatnonzero(self.axes.is_one_hot)
        phases = 1e3 * fractions @ np.sqrt(np.arange(2, self.dim + 2))
        fractions[:, columns] += _TIE_BREAK_SIZE * (np.outer(phases, np.sqrt(columns + np.pi)) % 1)
        return fractions

    def _convert_fractions(self, fractions: Array, is_active: Mask | None = None) -> Array:
        if is_active is None:
            return _snap_to_faces(self.axes.to_points(fractions))
        points = self.axes.to_points(np.where(is_active, fractions, 0))
        return _snap_to_faces(np.where(is_active, points, self.axes.inactive_point))

    def find_active_axes(self, points: Array) -> Mask:
        if not self.rules:
            return np.ones(points.shape, bool)
        return self.rules.find_active_axes(self.rules.match_clauses(self.axes.to_fractions(points)), self.dim)

    def compute_constraint_totals(self, points: Array) -> Array:
        """Return the weighted sums (..., c) of the linear constraints at `points` (..., d)."""
        assert self.linear is not None
        fractions = self.axes.to_fractions(points)
        if self.rules:
            is_active = self.find_active_axes(np.atleast_2d(points)).reshape(points.shape)
            fractions = np.where(is_active, fractions, self.linear.zero_fractions)
        return np.asarray(fractions @ self.linear.weights.T)

    def contains_points(self, points: Array) -> Mask:
        is_valid = np.ones(len(points), bool)
        if self.linear:
            is_valid &= ~self.linear.compute_violations(self.compute_constraint_totals(points)).any(1)
        if self.rules:
            is_valid &= ~self.rules.find_forbidden_rows(self.rules.match_clauses(self.axes.to_fractions(points)))
        return is_valid

    def find_nearest_point(self, point: Array) -> Array | None:
        projected = self.project_points(point[None])
        if self.contains_points(projected)[0]:
            return np.asarray(projected[0])
        return next(self._iterate_solutions(point, is_exhaustive=False), None)

    def iterate_points(self, rng: np.random.Generator) -> Iterator[Array]:
        return self._iterate_solutions(rng.uniform(self.low, self.high), is_exhaustive=True)

    def _iterate_solutions(self, point: Array, *, is_exhaustive: bool) -> Iterator[Array]:
        """Yield a valid point near `point` from each subbox of a `LevelSearch` that has one."""
        target, solver_call_count = self.axes.to_fractions(point.clip(self.low, self.high)), 0
        search = LevelSearch(self.axes, self.rules, self.linear, target, is_exhaustive)
        for subbox in search.iterate_subboxes(*self._fraction_bounds, self.work_limits.branch_count):
            solution = self._project_into_subbox(target, subbox)
            if solution is None and (subbox.low < subbox.high).any():
                if (solver_call_count := solver_call_count + 1) > self.work_limits.solver_call_count:
                    raise WorkLimitError(f"the search reached its limit of {solver_call_count - 1} integer programs")
                solution = self._solve_subbox(target, subbox)
            if solution is not None:
                yield solution

    def _project_into_subbox(self, target: Array, subbox: Subbox) -> Array | None:
        fractions = target.clip(subbox.low, subbox.high)[None]
        if (subbox.low < subbox.high).any():
            fractions = self._project_fractions(fractions, subbox.low, subbox.high)
        points = self._convert_fractions(fractions, subbox.is_active)
        return points[0] if not self.linear or self.contains_points(points)[0] else None

    def _solve_subbox(self, target: Array, subbox: Subbox) -> Array | None:
        assert self.linear is not None
        (low, high, _), node_limit = subbox, self.work_limits.solver_node_count
        if (fractions := self.linear.solve_nearest(target.clip(low, high), low, high, self.axes, node_limit)) is None:
            return None
        if (point := self._project_into_subbox(fractions, subbox)) is None:
            raise WorkLimitError("the integer program met the constraints only to within its own tolerance")
        return point

    def sample_points(self, count: int, rng: np.random.Generator) -> Array:
        draws = rng.random((count, self.dim))
        if self.has_levels:  # the first and the last level become as probable as the others
            is_uniform = self.axes.is_stepped & ~self.axes.is_choice & (self.axes.log_ratios == 0)
            draws += is_uniform * (draws - 0.5) * self.axes.spacing
        points = self.low + draws * (self.high - self.low)
        for axis, table in self.axes.tables.items():  # the nearest rows to uniform points would be the outermost ones
            points[:, self.axes.blocks[axis].axes] = table[rng.integers(len(table), size=count)]
        points = self.project_points(points)
        if self.linear:  # projections concentrate on the faces; convex combinations of them fill the interior
            weights = rng.random((count, 1)) * ~self.axes.is_choice
            points = self.project_points(points + weights * (np.roll(points, 1, axis=0) - points))
        return points

    def perturb_point(self, center: Array, offsets: Array, rng: np.random.Generator) -> Array:
        points = self.axes.dither_offsets(center, offsets, rng) if self.has_levels else center + offsets
        return self.project_points(points)

    def compute_constraint_normals(self, point: Array) -> Array:
        if not self.linear:
            return np.empty((0, self.dim))
        weights, is_free = self.linear.weights[self.linear.is_narrow], ~self.fixed_axes
        is_free &= self.find_active_axes(point[None])[0]
        return np.asarray(weights * self.axes.compute_derivatives(point) * is_free)


def _snap_to_faces(points: Array) -> Array:
    """Put coordinates that rounding left next to 0 or 1 on that face, in place."""
    points[np.abs(points) < _BOUNDARY_TOLERANCE] = 0
    points[np.abs(points - 1) < _BOUNDARY_TOLERANCE] = 1
    return points
