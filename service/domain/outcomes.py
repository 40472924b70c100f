"""What is measured: objectives, targets and outcomes with limits."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from grape_core.space import Array
from service.domain.constraints import Interval
from service.domain.parameter import declare_optional
from service.errors import InvalidInputError
from service.fields import MAX_OBJECTIVES, Label, is_number, is_unset

Direction = Literal["minimize", "maximize"]

NEEDS_A_NUMBER = 'must be a finite number; if the point could not be evaluated, send "status": "failed" and no value'


class Outcome(Interval):
    """A measured quantity: an objective, one with limits, both, or one that is only recorded."""

    name: Label
    direction: Direction | None = Field(None, description="Makes it an objective.")
    target: float | None = declare_optional("Makes an objective of the distance to this value.")
    safe: bool = Field(
        default=False,
        exclude_if=lambda safe: not safe,
        description="Ask only for points that are predicted to meet `min` and `max`. Statistical, not an interlock.",
    )

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if self.direction and self.target is not None:
            raise InvalidInputError(f"'{self.name}' has both direction and target; keep one, and set the other to null")
        if self.safe and self.min is None and self.max is None:
            raise InvalidInputError(f"'{self.name}' is safe, so it needs min, max or both")
        return self


class OutcomeSet:
    """Converts between stored outcome vectors and the core's columns.

    A trial stores one number per outcome, NaN if it was not measured. A vector that was stored before an outcome was
    added is shorter. The core gets a column for each objective, then one for each limit:

        column = sign * (outcomes[column_outcome] - offset)

    An objective is minimized (a target column in absolute value), and a limit is met at 0 or below.
    """

    def __init__(self, declared: Sequence[Outcome], direction: Direction) -> None:
        self.is_named = bool(declared)
        self.outcomes = declared or [Outcome(name="value", direction=direction)]
        self.names = [outcome.name for outcome in self.outcomes]
        if len(set(self.names)) < len(self.names):
            raise InvalidInputError(f"outcomes: '{max(self.names, key=self.names.count)}' is declared twice")
        objectives = [
            (index, -1.0 if outcome.direction == "maximize" else 1.0, outcome.target or 0.0)
            for index, outcome in enumerate(self.outcomes)
            if outcome.direction or outcome.target is not None
        ]
        limits = [
            (index, sign, limit)
            for index, outcome in enumerate(self.outcomes)
            for sign, limit in [(-1.0, outcome.min), (1.0, outcome.max)]
            if limit is not None
        ]
        self.objective_count, self.limit_count = len(objectives), len(limits)
        if not 1 <= self.objective_count <= MAX_OBJECTIVES:
            raise InvalidInputError(
                f"outcomes: expected 1 to {MAX_OBJECTIVES} with a direction or a target, got {self.objective_count}"
            )
        self.column_outcomes, self.signs, self.offsets = map(np.array, zip(*objectives, *limits, strict=True))
        self.objective_names = [self.names[index] for index, _, _ in objectives]
        columns = list(enumerate(self.outcomes[index] for index in self.column_outcomes))
        self.target_columns = tuple(i for i, outcome in columns[: len(objectives)] if outcome.target is not None)
        self.safe_columns = tuple(i for i, outcome in columns[len(objectives) :] if outcome.safe)

    def stack_vectors(self, vectors: Sequence[Array | None]) -> Array:
        """Return stored outcome or sem vectors as an (n, outcomes) matrix, with NaN for whatever is missing."""
        matrix = np.full((len(vectors), len(self.names)), np.nan)
        for row, vector in enumerate(vectors):
            if vector is not None:
                matrix[row, : len(vector)] = vector
        return matrix

    def pad_vector(self, vector: Array | None) -> Array:
        """Return a stored outcome or sem vector with one entry for each of today's outcomes."""
        return np.asarray(self.stack_vectors([vector])[0])

    def compute_columns(self, outcomes: Array) -> Array:
        """Return the core's columns (..., columns) for `outcomes` (..., outcomes). NaN stays NaN."""
        with np.errstate(over="ignore"):
            columns: Array = self.signs * (outcomes[..., self.column_outcomes] - self.offsets)
        return columns.clip(-sys.float_info.max, sys.float_info.max)

    def invert_columns(self, columns: Array, sds: Array) -> tuple[Array, Array]:
        """Return `columns` and their `sds` (n, columns) as outcomes (n, outcomes), NaN for one that has no column."""
        outcomes, outcome_sds = np.full((2, len(columns), len(self.names)), np.nan)
        indices, first = np.unique(self.column_outcomes, return_index=True)
        outcomes[:, indices], outcome_sds[:, indices] = (self.signs * columns + self.offsets)[:, first], sds[:, first]
        return outcomes, outcome_sds

    def compute_costs(self, columns: Array) -> Array:
        """Return the objectives to minimize (..., objectives): for a target, the distance to it."""
        costs = columns[..., : self.objective_count].copy()
        costs[..., self.target_columns] = np.abs(costs[..., self.target_columns])
        return costs

    def check_limits(self, outcomes: Array | None) -> bool | None:
        """Return whether a stored vector meets the limits; None while that depends on an unmeasured outcome."""
        if outcomes is None:
            return None
        if not self.limit_count:
            return True
        excess = self.compute_columns(self.pad_vector(outcomes))[self.objective_count :]
        return False if (excess > 0).any() else None if np.isnan(excess).any() else True

    def parse_values(
        self, value: float | None, values: Mapping[str, float | None] | None, known: Array | None = None
    ) -> Array:
        """Return the outcome vector of a tell, in which at least one outcome must be measured.

        Args:
            value: the reading of the first objective.
            values: readings by name; None means "not measured".
            known: the stored vector that supplies the names that are left out.
        """
        first, given = self.objective_names[0], dict(values or {})
        if value is not None:
            if given.get(first) not in {None, value}:
                raise InvalidInputError(f"value: it differs from '{first}' in values; send only one of them")
            given[first] = value
        outcomes = self._merge_by_name("values", given, known)
        if np.isnan(outcomes).all():
            raise InvalidInputError(
                f"values: missing; at least one of {self.names} {NEEDS_A_NUMBER}"
                if self.is_named
                else f"value: {NEEDS_A_NUMBER}"
            )
        return outcomes

    def parse_sems(self, sem: object, known: Array | None = None) -> Array | None:
        """Return the vector of standard errors, NaN where unknown, or None if all are.

        A lone number belongs to the first objective. `known` supplies the names that are left out.
        """
        given: dict[str, Any] = sem if isinstance(sem, dict) else {self.objective_names[0]: sem}
        given = {name: number for name, number in given.items() if not is_unset(number)}
        if not all(is_number(number) and number >= 0 for number in given.values()):
            raise InvalidInputError("sem: must be a finite number of at least 0, or such a number for each outcome")
        return self._merge_by_name("sem", given, known) if given else known

    def _merge_by_name(self, field: str, given: Mapping[str, float | None], known: Array | None) -> Array:
        if unknown := given.keys() - self.names:
            raise InvalidInputError(f"{field}: the study has no outcome '{min(unknown)}'; it has {self.names}")
        defaults = self.name_numbers(known)
        return np.array([given.get(name, defaults.get(name)) for name in self.names], float)

    def name_numbers(self, vector: Array | None) -> dict[str, float]:
        """Return the measured entries of a stored outcome or sem vector by name."""
        pairs = () if vector is None else zip(self.names, vector.tolist(), strict=False)
        return {name: number for name, number in pairs if not math.isnan(number)}

    def format_values(self, outcomes: Array | None, sems: Array | None) -> dict[str, Any]:
        """Return a trial's `value`, `values`, `sem` and `feasible`. `values` omits unmeasured outcomes."""
        values, errors = self.name_numbers(outcomes), self.name_numbers(sems)
        return {
            "value": values.get(self.objective_names[0]),
            "values": (values or None) if self.is_named else None,
            "sem": (errors or None) if self.is_named else errors.get("value"),
            "feasible": self.check_limits(outcomes),
        }
