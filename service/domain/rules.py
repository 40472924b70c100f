"""Rules on discrete values in `x`: which parameters are active (`when`), and which combinations are forbidden."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from grape_core.space import Array, Mask
from service.domain.parameter import Parameter
from service.errors import InvalidInputError, prefix_errors
from service.fields import Combination

type Clause = dict[int, frozenset[float]]  # index in `x` -> the entries that match; every index must match


def match_clause(clause: Clause, x: Array) -> Mask:
    """Return which points of `x` (..., entries) match `clause`. An inactive entry, which is NaN, never matches."""
    return np.asarray(np.all([np.isin(x[..., index], [*entries]) for index, entries in clause.items()], axis=0))


@dataclass(frozen=True)
class Condition:
    """The `entries` of `x` are active if `clause` matches."""

    entries: range
    clause: Clause


class DiscreteRules:
    """The conditions, the forbidden combinations and the retired values of a study, by index in `x`."""

    def __init__(
        self,
        entry_parameters: Sequence[Parameter],
        entry_ranges: Mapping[str, range],
        forbidden: Sequence[Combination],
    ) -> None:
        """`entry_parameters` has the parameter of each entry of `x`, and `entry_ranges` the entries of each name."""
        self._parameters, self._ranges = entry_parameters, entry_ranges
        self.conditions: list[Condition] = []
        self._expanded_conditions: dict[int, Clause] = {}
        for name, parameter in {parameter.name: parameter for parameter in entry_parameters}.items():
            if parameter.when:
                with prefix_errors(f"parameters: '{name}'"):
                    clause = self._parse_clause("when", parameter.when, entry_ranges[name].start)
                self.conditions.append(Condition(entry_ranges[name], clause))
                self._expanded_conditions[entry_ranges[name].start] = self.expand_clause(clause)
        self._forbidden = [
            self._parse_clause(f"forbidden[{index}]", combination, len(entry_parameters))
            for index, combination in enumerate(forbidden)
        ]
        retired = {index: parameter for index, parameter in enumerate(entry_parameters) if parameter.retired}
        # The clauses that no point may match, and their names in errors.
        self.exclusions: list[Clause] = self._forbidden + [
            {index: frozenset(parameter.retired_indices)} for index, parameter in retired.items()
        ]
        self.exclusion_names = [f"forbidden[{index}]" for index in range(len(forbidden))]
        self.exclusion_names += [f"the retired values of '{parameter.name}'" for parameter in retired.values()]

    def expand_clause(self, clause: Clause) -> Clause:
        """Return `clause` together with the conditions under which its entries are active."""
        expanded = dict(clause)
        for index, entries in (item for own in clause for item in self._expanded_conditions.get(own, {}).items()):
            expanded[index] = expanded.get(index, entries) & entries
        return expanded

    def _parse_clause(self, field: str, combination: Combination, end: int) -> Clause:
        """Parse `combination`, whose names must come before the index `end` in `x`."""
        clause = {}
        for name, values in combination.items():
            if name not in self._ranges:
                raise InvalidInputError(f"{field}: the study has no parameter '{name}'; check the spelling")
            index = self._ranges[name].start
            if index >= end:
                raise InvalidInputError(f"{field}: '{name}' must be declared earlier; conditions cannot form a cycle")
            if self._parameters[index].type == "float" or len(self._ranges[name]) > 1:
                raise InvalidInputError(f"{field}: '{name}' must be a choice or a single int")
            with prefix_errors(field):
                clause[index] = frozenset(self._parameters[index].parse_value(value, name) for value in values)
        return clause

    def validate_forbidden_values(self) -> None:
        """Raise `InvalidInputError` if a forbidden combination lists a number that its int cannot take."""
        for index, clause in enumerate(self._forbidden):
            self._check_levels(f"forbidden[{index}]", clause)

    def validate_conditions(self) -> None:
        """Raise `InvalidInputError` if a `when` lists an impossible value or contradicts the `when` of a parent."""
        for condition in self.conditions:
            field = f"parameters: '{self._parameters[condition.entries.start].name}', when"
            self._check_levels(field, condition.clause)
            for index, entries in self.expand_clause(condition.clause).items():
                if not entries:
                    name = self._parameters[index].name
                    raise InvalidInputError(f"{field}: it can never hold, as its parents need other values of '{name}'")

    def _check_levels(self, field: str, clause: Clause) -> None:
        for index, entries in clause.items():
            parameter = self._parameters[index]
            for entry in sorted(entries):
                if not parameter.list_levels([entry]):
                    low, high = parameter.bounds
                    raise InvalidInputError(
                        f"{field}: '{parameter.name}' cannot be {entry:g}; "
                        f"it runs from {low:g} to {high:g} in steps of {parameter.spacing:g}"
                    )

    def find_active_entries(self, x: Array) -> Mask:
        """Return the mask of the active entries of `x` (..., entries)."""
        is_active = np.ones(x.shape, bool)
        for condition in self.conditions:
            matches = match_clause(condition.clause, x) & is_active[..., [*condition.clause]].all(-1)
            is_active[..., condition.entries] = matches[..., None]
        return is_active

    def clear_inactive_entries(self, x: Array) -> Array:
        """Return `x` (..., entries) with NaN for each inactive entry."""
        return np.where(self.find_active_entries(x), x, np.nan) if self.conditions else x

    def select_parent_values(self, x: Array, preferred: Array | None = None) -> Array:
        """Return the partial point `x` with missing parents set so that the entries that it gives are active.

        A parent takes its entry of the point `preferred` if that will do, else its first value that does.
        """
        given = {condition.entries.start for condition in self.conditions if not np.isnan(x[condition.entries]).all()}
        required = self.expand_clause(dict.fromkeys(given, frozenset()))
        x = x.copy()
        for index, entries in required.items():
            if np.isnan(x[index]) and (available := entries - self._parameters[index].retired_indices):
                x[index] = (
                    preferred[index] if preferred is not None and preferred[index] in available else min(available)
                )
        return x

    def find_forbidden_points(self, x: Array) -> Mask:
        """Return which rows of `x` (n, entries) match a forbidden combination or have a retired value."""
        is_forbidden = np.zeros(len(x), bool)
        for clause in self.exclusions:
            is_forbidden |= match_clause(clause, x)
        return is_forbidden
