"""A depth-first search over the levels of discrete parameters, pruned by the rules and the linear constraints."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from grape_core.space.arrays import Array, Mask
from grape_core.space.axes import Axes
from grape_core.space.discrete import ChoiceBlock
from grape_core.space.limits import WorkLimitError
from grape_core.space.linear import LinearConstraints
from grape_core.space.rules import Rules


class Subbox(NamedTuple):
    """Bounds (d,) on the fractions. An inactive axis is held where it adds 0 to the linear constraints."""

    low: Array
    high: Array
    is_active: Mask


class _Node(NamedTuple):
    """The parameters up to `last_axis` are assigned. `matches` has the clauses that they do not rule out."""

    low: Array
    high: Array
    matches: Mask
    last_axis: int = -1


@dataclass(frozen=True)
class LevelSearch:
    """Splits a box into subboxes that have one pattern of active axes and no forbidden point.

    Attributes:
        target: (d,) fractions. Nearer levels are visited first, unless the search is exhaustive.
        is_exhaustive: whether every discrete parameter is split into single levels. Otherwise only those that the
            rules name are split, and subboxes that cannot succeed where an earlier one failed are skipped.
    """

    axes: Axes
    rules: Rules | None
    linear: LinearConstraints | None
    target: Array
    is_exhaustive: bool

    def iterate_subboxes(self, low: Array, high: Array, max_branch_count: int) -> Iterator[Subbox]:
        """Yield the subboxes of the bounds (d,) on the fractions that may hold a valid point.

        Raises:
            WorkLimitError: after `max_branch_count` nodes, if any are left.
        """
        order = self._list_branching_axes(low, high)
        stack = [iter([_Node(low, high, np.ones(len(self.rules.is_forbidden) if self.rules else 0, bool))])]
        visited_states: set[tuple[int, bytes]] = set()
        for _ in range(max_branch_count):
            while (node := next(stack[-1], None)) is None:
                stack.pop()
                if not stack:
                    return
            if self._is_forbidden(node) or self._is_repeated(node, visited_states):
                continue
            subbox = self._compute_hull(node)
            if self.linear and not self.linear.intersects_bounds(subbox.low, subbox.high):
                continue
            if len(stack) <= len(order):
                stack.append(self._iterate_children(node, order[len(stack) - 1], subbox.is_active))
            else:
                yield subbox
        raise WorkLimitError(f"the search over discrete values reached its limit of {max_branch_count} branches")

    def _list_branching_axes(self, low: Array, high: Array) -> list[int]:
        free_axes = self.axes.parameter_index[self.axes.is_stepped & (low < high) & self.is_exhaustive]
        return sorted({*map(int, free_axes), *(self.rules.parameters if self.rules else ())})

    def _is_forbidden(self, node: _Node) -> bool:
        rules = self.rules
        return bool(rules and (node.matches & rules.is_forbidden & (rules.last_axes <= node.last_axis)).any())

    def _is_repeated(self, node: _Node, visited_states: set[tuple[int, bytes]]) -> bool:
        """Without linear constraints, only the undecided clauses determine whether a subtree has a point."""
        if self.is_exhaustive or self.linear or not self.rules:
            return False
        state = node.last_axis, (node.matches & (self.rules.last_axes > node.last_axis)).tobytes()
        is_repeated = state in visited_states
        visited_states.add(state)
        return is_repeated

    def _compute_hull(self, node: _Node) -> Subbox:
        """Return bounds that hold whichever way the undecided conditions go. Their axes count as active."""
        dim = len(node.low)
        if not self.rules:
            return Subbox(node.low, node.high, np.ones(dim, bool))
        may_be_active = self.rules.find_active_axes(node.matches, dim)
        is_active = self.rules.find_active_axes(node.matches & (self.rules.last_axes <= node.last_axis), dim)
        zero = self.linear.zero_fractions if self.linear else node.low
        low, high = (np.where(may_be_active, end, zero) for end in (node.low, node.high))
        return Subbox(
            np.where(is_active, low, np.minimum(low, zero)),
            np.where(is_active, high, np.maximum(high, zero)),
            may_be_active,
        )

    def _iterate_children(self, node: _Node, axis: int, is_active: Mask) -> Iterator[_Node]:
        parameter = self.axes.get_discrete_parameter(axis)
        rule = self.rules.parameters.get(axis) if self.rules else None
        is_fixed = (node.low[parameter.axes] == node.high[parameter.axes]).all()
        if is_fixed or not is_active[axis]:  # the level of an inactive parameter decides no clause
            matches = node.matches & ~rule.find_mismatches(node.low[None])[0] if rule else node.matches
            yield _Node(node.low, node.high, matches, axis)
            return
        for ends in map(np.array, self._iterate_level_ranges(node, axis)):
            low, high = node.low.copy(), node.high.copy()
            low[parameter.axes], high[parameter.axes] = parameter.get_fractions(ends)
            yield _Node(low, high, node.matches & ~rule.get_mismatches(ends)[0] if rule else node.matches, axis)

    def _iterate_level_ranges(self, node: _Node, axis: int) -> Iterator[tuple[int, int]]:
        """Yield the first and the last level of each branch. No clause distinguishes the levels of one branch."""
        parameter = self.axes.get_discrete_parameter(axis)
        if isinstance(parameter, ChoiceBlock):
            levels = np.argsort(-parameter.compute_affinities(self.target[None])[0], kind="stable").tolist()
            return zip(levels, levels, strict=True)
        first, last, target = parameter.find_levels(np.stack([node.low, node.high, self.target])).tolist()
        if self.is_exhaustive or not self.rules:
            return ((level, level) for level in range(first, last + 1))
        # Each listed level has its neighbors in `levels`, so it begins a range of its own.
        starts = [level for level in self.rules.parameters[axis].levels.tolist() if first < level <= last]
        ranges = [(start, end - 1) for start, end in pairwise([first, *starts, last + 1])]
        return iter(sorted(ranges, key=lambda ends: max(ends[0] - target, target - ends[1])))
