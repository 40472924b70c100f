"""Exact searches for a feasible point, and the names of the restrictions that rule out all points."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np

from grape_core.space import Array, Box, WorkLimitError, WorkLimits
from service.domain.encoder import ParameterEncoder
from service.domain.rules import DiscreteRules
from service.errors import SearchLimitError

_MAX_CONFLICT_TESTS = 20  # each may solve a program
_MAX_NAMED_RESTRICTIONS = 8
_CONFLICT_TEST_LIMITS = WorkLimits(solver_node_count=100, solver_call_count=4, branch_count=5000)


@contextmanager
def report_work_limit(remedy: str) -> Iterator[None]:
    """Turn the core's `WorkLimitError` into a `SearchLimitError` that ends with `remedy`."""
    try:
        yield
    except WorkLimitError as error:
        raise SearchLimitError(f"constraints: no point was found, but there may be one: {error}; {remedy}") from None


@dataclass(frozen=True)
class Conflict:
    """Restrictions that no point satisfies together. `entries` are those of `x` that they refer to."""

    description: str
    entries: frozenset[int]


@dataclass(frozen=True)
class FeasibilityCheck:
    """A study's restrictions, numbered with the linear constraints first and then `rules.exclusions`."""

    encoder: ParameterEncoder
    rules: DiscreteRules
    constraint_names: Sequence[str]
    weights: Array  # (constraints, entries)

    @property
    def _names(self) -> list[str]:
        return [*self.constraint_names, *self.rules.exclusion_names]

    def _build_space(self, restrictions: Sequence[int]) -> Box | None:
        count = len(self.constraint_names)
        exclusions = [self.rules.exclusions[index - count] for index in restrictions if index >= count]
        return self.encoder.build_space([index for index in restrictions if index < count], exclusions)

    def find_conflict(self, restrict_box: Callable[[Box], Box]) -> Conflict:
        """Return a small conflicting set of restrictions, given that the space is empty after `restrict_box`."""
        restrictions = list(range(len(self._names)))
        for index in restrictions[:_MAX_CONFLICT_TESTS]:
            others = [other for other in restrictions if other != index]
            with suppress(WorkLimitError):  # then it stays in the set
                if others and self._is_empty(others, restrict_box):
                    restrictions = others
        names = [self._names[index] for index in restrictions[:_MAX_NAMED_RESTRICTIONS]]
        names += ["the others"] * (len(restrictions) > len(names))
        entries = [np.flatnonzero(row).tolist() for row in self.weights] + [*map(list, self.rules.exclusions)]
        return Conflict(" and ".join(names), frozenset(int(i) for index in restrictions for i in entries[index]))

    def _is_empty(self, restrictions: Sequence[int], restrict_box: Callable[[Box], Box]) -> bool:
        if (box := self._build_space(restrictions)) is None:
            return True
        return restrict_box(replace(box, work_limits=_CONFLICT_TEST_LIMITS)).find_nearest_point(box.midpoint) is None
