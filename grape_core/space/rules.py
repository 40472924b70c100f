"""Conditional parameters and forbidden combinations, as clauses on the levels of discrete parameters.

A clause matches a point if each parameter that it names is at one of its listed levels. It includes the conditions of
those parameters, so the coordinates of an inactive parameter never decide a match.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from grape_core.space.arrays import Array, Indices, Mask
from grape_core.space.axes import Axes
from grape_core.space.discrete import ChoiceBlock, DiscreteParameter

type Clause = Mapping[int, Collection[int]]  # a parameter's first axis -> its matching levels; neither is empty

_BOUND_TOLERANCE = 1e-12


@dataclass(frozen=True)
class RuleParameter:
    """A discrete parameter that some clause names."""

    parameter: DiscreteParameter
    levels: Indices  # sorted: every value of a block; on an axis, the listed levels and their neighbors
    mismatches: Mask  # (len(levels) + 1, clauses); the last row stands for any other level

    @classmethod
    def from_clauses(cls, parameter: DiscreteParameter, clauses: Sequence[Clause]) -> Self:
        """Tabulate which of `clauses` each level of `parameter` rules out."""
        axis = parameter.axes.start
        listed = {column: np.array([*clause[axis]]) for column, clause in enumerate(clauses) if axis in clause}
        if isinstance(parameter, ChoiceBlock):
            levels = parameter.levels
        else:
            nearby = np.concatenate([*listed.values()])[:, None] + [-1, 0, 1]
            levels = np.unique(nearby.clip(0, int(parameter.step_count)))
        mismatches = np.zeros((len(levels) + 1, len(clauses)), bool)
        for column, matching in listed.items():
            mismatches[:, column] = True
            mismatches[np.searchsorted(levels, matching), column] = False
        return cls(parameter, levels, mismatches)

    def get_mismatches(self, levels: Indices) -> Mask:
        """Return the (len(levels), clauses) mask of the clauses that each of `levels` rules out."""
        rows = np.searchsorted(self.levels, levels).clip(max=len(self.levels) - 1)
        return self.mismatches[np.where(self.levels[rows] == levels, rows, -1)]

    def find_mismatches(self, fractions: Array) -> Mask:
        """Return the (n, clauses) mask of the clauses that this parameter rules out at `fractions` (n, d)."""
        return self.get_mismatches(self.parameter.find_levels(fractions))

    def find_levels_within(self, low: Array, high: Array) -> Mask:
        """Return which of `self.levels` lie between the bounds (d,) on the fractions."""
        axes = self.parameter.axes
        if isinstance(self.parameter, ChoiceBlock):  # a block is either free or fixed
            is_fixed = (low[axes] == high[axes]).all()
            return self.levels == self.parameter.find_levels(low[None]) if is_fixed else self.levels >= 0
        fractions = self.parameter.get_fractions(self.levels)[:, 0]
        return (fractions >= low[axes] - _BOUND_TOLERANCE) & (fractions <= high[axes] + _BOUND_TOLERANCE)


class Rules:
    """Evaluates all clauses at once. Those of the conditions come first, then the forbidden ones."""

    def __init__(
        self,
        axes: Axes,
        conditions: Sequence[tuple[slice, Clause]],
        forbidden: Sequence[Clause],
    ) -> None:
        """Build the lookup tables.

        Args:
            axes: the coordinates that the clauses refer to.
            conditions: axes, and the clause on earlier axes under which they are active.
            forbidden: clauses that no point may match.
        """
        clauses = [*(clause for _, clause in conditions), *forbidden]
        self.parameters = {
            axis: RuleParameter.from_clauses(axes.get_discrete_parameter(axis), clauses)
            for axis in sorted(set().union(*clauses))
        }
        self.is_forbidden = np.arange(len(clauses)) >= len(conditions)
        self.last_axes = np.array([max(clause) for clause in clauses])  # where each clause is decided
        self.conditional_axes = np.array([i for block, _ in conditions for i in np.r_[block]], np.intp)
        self.axis_clauses = np.repeat(np.arange(len(conditions)), [len(np.r_[block]) for block, _ in conditions])
        self.named_axes = np.concatenate([np.r_[rule.parameter.axes] for rule in self.parameters.values()])

    def match_clauses(self, fractions: Array) -> Mask:
        """Return the (n, clauses) mask of the clauses that match each row of `fractions` (n, d)."""
        mismatches = np.zeros((len(fractions), len(self.is_forbidden)), bool)
        for rule in self.parameters.values():
            mismatches |= rule.find_mismatches(fractions)
        return ~mismatches

    def find_active_axes(self, matches: Mask, dim: int) -> Mask:
        """Return the (..., dim) mask of the active axes, given the `matches` (..., clauses)."""
        is_active = np.ones((*matches.shape[:-1], dim), bool)
        is_active[..., self.conditional_axes] = matches[..., self.axis_clauses]
        return is_active

    def find_forbidden_rows(self, matches: Mask) -> Mask:
        """Return the (n,) mask of the points that match a forbidden clause, given their `matches` (n, clauses)."""
        return np.asarray((matches & self.is_forbidden).any(1))

    def repair_rows(self, rounded: Array, target: Array, low: Array, high: Array) -> None:
        """Move one parameter at a time of each forbidden row of `rounded` (n, d), in place, to an allowed level.

        The level nearest to `target` (n, d) within the bounds (d,) is taken. A row that needs two parameters to move
        at once stays forbidden.
        """
        rows = np.flatnonzero(self.find_forbidden_rows(self.match_clauses(rounded)))
        if not len(rows):
            return
        repaired, rules = rounded[rows], [*self.parameters.values()]
        mismatches = [rule.find_mismatches(repaired) for rule in rules]
        mismatch_counts = np.sum(mismatches, axis=0)
        for rule, own in zip(reversed(rules), reversed(mismatches), strict=True):  # children before their parents
            # The forbidden clauses that name this parameter, and that all other parameters match.
            depends = (mismatch_counts == own) & self.is_forbidden & rule.mismatches[-1]
            moving = np.flatnonzero((depends & ~own).any(1))
            if not len(moving):
                continue
            is_blocked = depends[moving].astype(np.float32) @ (~rule.mismatches[:-1]).T.astype(np.float32) > 0
            is_blocked |= ~rule.find_levels_within(low, high)
            affinities = rule.parameter.compute_affinities(target[rows[moving]], rule.levels)
            can_move = ~is_blocked.all(1)
            moving, best = moving[can_move], np.where(is_blocked, -np.inf, affinities)[can_move].argmax(1)
            repaired[moving, rule.parameter.axes] = rule.parameter.get_fractions(rule.levels[best])
            mismatch_counts[moving] += rule.mismatches[best].astype(int) - own[moving]
        rounded[rows] = repaired
