"""Linear constraints on the fractions: fast approximate projections for batches, and an exact one for a point."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
lazy from scipy import optimize, sparse

from grape_core.space.arrays import Array, Indices, Mask
from grape_core.space.axes import Axes
from grape_core.space.limits import WorkLimitError

_TOLERANCE = 4e-12
_INTERIOR_MARGIN = 1e-12  # projections target this far inside, so that rounding leaves them inside
_NARROW_WIDTH = 0.01  # a slab narrower than this has no room for a probe across it
_MAX_INTEGER_STEPS = 1e6  # the solver's tolerances cannot distinguish finer levels
_NODE_WEIGHT_COUNT = 500  # a node of a program with more nonzero weights counts as proportionally more work
_INFEASIBLE_STATUS = 2  # of scipy's milp


@dataclass(frozen=True)
class LinearConstraints:
    """low <= weights @ fractions <= high.

    Attributes:
        weights: (c, d) with rows of length 1 or 0.
        low, high: (c,) infinite at an open end.
        tolerance: (c,) violation that still counts as met.
        zero_fractions: (d,) where each parameter's value is 0, which is what an inactive one counts as.
    """

    weights: Array
    low: Array
    high: Array
    tolerance: Array
    zero_fractions: Array

    @classmethod
    def from_rows(cls, weights: Array, low: Array, high: Array, rounding: Array | float = 0) -> Self:
        """Normalize the rows of `weights`. `rounding` is the caller's possible error in each row's bounds."""
        lengths = np.asarray(np.hypot.reduce(weights, axis=1, initial=0))
        lengths[lengths == 0] = 1
        tolerance = _TOLERANCE + rounding / lengths
        return cls(weights / lengths[:, None], low / lengths, high / lengths, tolerance, np.zeros(weights.shape[1]))

    def append_axis(self) -> Self:
        """Return the constraints with one more axis, which has no weight."""
        weights, zero_fractions = np.pad(self.weights, [(0, 0), (0, 1)]), np.append(self.zero_fractions, 0)
        return replace(self, weights=weights, zero_fractions=zero_fractions)

    @cached_property
    def is_narrow(self) -> Mask:
        """(c,) rows that act as equalities."""
        return self.high - self.low < _NARROW_WIDTH

    def compute_violations(self, totals: Array) -> Array:
        """Return how far each of `totals` (..., c) lies above its range, or below it if negative."""
        violations = totals - totals.clip(self.low, self.high)
        return np.asarray(violations * (np.abs(violations) > self.tolerance))

    def contains_fractions(self, fractions: Array) -> Mask:
        """Return which rows of `fractions` (m, d) meet all constraints."""
        return np.asarray(~self.compute_violations(fractions @ self.weights.T).any(-1))

    def intersects_bounds(self, low: Array, high: Array) -> bool:
        """Return whether each constraint by itself can be met within the bounds (d,) on the fractions."""
        totals, slack = self.weights @ (low + high) / 2, np.abs(self.weights) @ (high - low) / 2
        return bool((np.abs(self.compute_violations(totals)) <= slack + self.tolerance).all())

    def project_fractions(self, fractions: Array, low: Array, high: Array, mobility: Array) -> Array:
        """Take Gauss-Newton steps onto the constraints, within bounds of shape (d,) or (m, d).

        Each entry moves in proportion to its `mobility` (m, d).
        """
        fractions, margin = fractions.copy(), np.minimum(_INTERIOR_MARGIN, (self.high - self.low) / 2)
        unmet = np.arange(len(fractions))
        for _ in range(30):
            unmet = unmet[~self.contains_fractions(fractions[unmet])]
            if not len(unmet):
                break
            current, totals = fractions[unmet], fractions[unmet] @ self.weights.T
            errors = totals - totals.clip(self.low + margin, self.high - margin)
            # Rows that are just met stay active, or two of them would be violated alternately.
            rows = self.weights * ((totals < self.low + 1e-9) | (totals > self.high - 1e-9))[:, :, None]
            lower, upper = _select_rows(low, unmet), _select_rows(high, unmet)
            free = mobility[unmet] * np.where(errors @ self.weights > 0, current > lower, current < upper)
            gram = (rows * free[:, None]) @ rows.mT
            damping = 1e-10 * np.trace(gram, axis1=1, axis2=2) + 1e-200
            multipliers = np.linalg.solve(gram + damping[:, None, None] * np.eye(len(margin)), errors[:, :, None])
            fractions[unmet] = (current - free * (multipliers * rows).sum(1)).clip(lower, upper)
        return fractions

    def repair_rounding(self, rounded: Array, target: Array, low: Array, high: Array, axes: Axes) -> Array:
        """Restore the constraints after `target` (m, d) was rounded: by the continuous axes, then by single steps."""
        mobility = np.broadcast_to(~axes.is_stepped, rounded.shape).astype(float)
        has_continuous = self.weights[:, ~axes.is_stepped].any()
        fractions = self.project_fractions(rounded, low, high, mobility) if has_continuous else rounded.copy()
        columns = np.tile(np.flatnonzero(axes.is_stepped & self.weights.any(0)), 2)
        moves = axes.spacing[columns] * np.repeat([1, -1], len(columns) // 2)
        unmet = np.arange(len(fractions) if len(columns) else 0)
        for _ in range(20):
            unmet = unmet[~self.contains_fractions(fractions[unmet])]
            if not len(unmet):
                break
            moved = fractions[unmet][:, columns] + moves
            totals = (fractions[unmet] @ self.weights.T)[:, None] + (self.weights[:, columns] * moves).T
            costs = np.abs(self.compute_violations(totals)).sum(2) + 1e-4 * np.abs(moved - target[unmet][:, columns])
            lower, upper = (_select_rows(end, unmet)[..., columns] for end in (low, high))
            costs[(moved < lower - 1e-12) | (moved > upper + 1e-12)] = np.inf
            best = costs.argmin(1)
            fractions[unmet, columns[best]] += moves[best]
            fractions = fractions.clip(low, high)
        return self.project_fractions(fractions, low, high, mobility) if has_continuous and len(columns) else fractions

    def solve_nearest(self, fractions: Array, low: Array, high: Array, axes: Axes, node_limit: int) -> Array | None:
        """Solve a mixed-integer program for a valid point near `fractions` (d,). Return None if it is infeasible.

        Raises:
            WorkLimitError: `node_limit` nodes gave neither a point nor a proof of infeasibility.
        """
        is_integer = axes.is_stepped & ~axes.is_choice & (axes.step_counts <= _MAX_INTEGER_STEPS) & (low < high)
        units: Array = np.where(is_integer, axes.spacing, 1)
        first, last = (np.where(is_integer, np.rint(end / units), end) for end in (low, high))
        # The second half of the variables bounds each coordinate's distance from `fractions`.
        count, unbounded = len(fractions), np.full(len(fractions), np.inf)
        scaled, identity = sparse.diags_array(units), sparse.eye_array(count)
        rows = sparse.block_array([[self.weights * units, None], [-scaled, identity], [scaled, identity]])
        lower, upper = np.r_[self.low, -fractions, fractions], np.r_[self.high, unbounded, unbounded]
        weight_count = max(int(np.count_nonzero(self.weights)), _NODE_WEIGHT_COUNT)
        node_limit = max(1, node_limit * _NODE_WEIGHT_COUNT // weight_count)
        solution = optimize.milp(
            np.repeat([0.0, 1.0], count),
            integrality=np.pad(is_integer, (0, count)),
            bounds=optimize.Bounds(np.pad(first, (0, count)), np.r_[last, unbounded]),
            constraints=optimize.LinearConstraint(rows, lower, upper),
            options={"node_limit": node_limit, "mip_rel_gap": 0.2},
        )
        if solution.x is not None:
            return np.asarray(solution.x[:count] * units).clip(low, high)
        if solution.status != _INFEASIBLE_STATUS:
            raise WorkLimitError(f"the integer program reached its limit of {node_limit} nodes")
        return None


def _select_rows(bounds: Array, rows: Indices) -> Array:
    return bounds if bounds.ndim == 1 else bounds[rows]
