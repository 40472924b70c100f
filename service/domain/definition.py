"""The definition of a study, and its stored form."""

import hashlib
from functools import cached_property
from typing import Any, Self

from pydantic import Field, TypeAdapter, model_validator

from grape_core.space import Array
from service.domain.constraints import Constraint
from service.domain.outcomes import Direction, Outcome, OutcomeSet
from service.domain.parameter import Parameter
from service.domain.parameter_space import ParameterSpace
from service.errors import InvalidInputError, prefix_errors
from service.fields import (
    MAX_CONSTRAINTS,
    MAX_DIMENSIONS,
    MAX_FORBIDDEN,
    MAX_OUTCOMES,
    MAX_SOURCES,
    MAX_STEPS,
    CandidateId,
    Combination,
    Integer,
    Seconds,
    Start,
    StrictModel,
    StudyName,
    is_number,
    wrap_in_list,
)

# The stored form always has the fields of the first release, and a later field only if it is set. So a new field
# changes neither the stored text nor the hash of a study that does not use it. The same holds inside `Parameter` and
# `Outcome`, through `declare_optional`.
_ALWAYS_STORED_FIELDS = frozenset(
    {"name", "parameters", "pool", "constraints", "outcomes", "direction", "seed", "budget", "start"}
    | {"explore", "repeats", "drift", "lease_seconds"}
)
MAX_ECHOED_VECTOR_NUMBERS = 10_000  # a reply leaves out the `vectors` of a choice that has more


class PoolShape(StrictModel):
    """The shape of a pool's candidates."""

    # `validate_for_creation` checks the range, as stored studies may lie outside it.
    dim: Integer = Field(description=f"The length of each candidate's vector, from 1 to {MAX_DIMENSIONS}.")


class Definition(StrictModel):
    """What a study searches and measures. Parsing checks only what every stored definition satisfies."""

    name: StudyName
    parameters: list[Parameter] = Field([], max_length=MAX_DIMENSIONS, fail_fast=True)
    pool: PoolShape | None = Field(None, description="In place of parameters: choose among given candidates.")
    constraints: list[Constraint] = Field([], max_length=MAX_CONSTRAINTS, fail_fast=True)
    outcomes: list[Outcome] = Field([], max_length=MAX_OUTCOMES, fail_fast=True)
    direction: Direction = "minimize"
    seed: Integer = 0
    budget: Integer | None = Field(None, ge=1, description="Trials to ask for, not counting abandoned ones.")
    start: Start = Field(None, description="The first point, by name or like `x`; or a candidate's id.")
    explore: bool = Field(default=True, description="False keeps the search near its current point.")
    repeats: bool = Field(default=False, description="A point or candidate that was told may be asked for again.")
    drift: bool = Field(default=False, description="Old results count for less, and the search never finishes.")
    lease_seconds: Seconds | None = Field(None, description="A trial that is not told within this is abandoned.")
    forbidden: list[Combination] = Field(
        [],
        max_length=MAX_FORBIDDEN,
        fail_fast=True,
        description="A point that matches every name of one entry is never asked for or recommended.",
    )
    max_steps: Integer | None = Field(None, ge=1, le=MAX_STEPS, description="Enables /report and early stopping.")
    sources: list[StudyName] = Field([], max_length=MAX_SOURCES, description="Studies to learn from.")

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if bool(self.parameters) == bool(self.pool):
            raise InvalidInputError("parameters: a study needs at least 1 of them, or else a pool, and not both")
        for field in ("constraints", "forbidden"):
            if self.pool and getattr(self, field):
                raise InvalidInputError(f"{field}: a pool takes none; leave out or withdraw those candidates")
        if len(set(self.sources)) < len(self.sources):
            raise InvalidInputError(f"sources: '{max(self.sources, key=self.sources.count)}' is listed twice")
        direction: Direction = "maximize" if self.outcome_set.signs[0] < 0 else "minimize"
        if "direction" in self.model_fields_set and self.direction != direction:
            raise InvalidInputError("direction: it differs from that of the first objective; leave it out")
        vars(self)["direction"] = direction
        return self

    def validate_for_restore(self) -> None:
        """Raise `InvalidInputError` unless asks can be served. May solve a program: keep it off the event loop."""
        _ = self.start_candidate if self.pool else self.start_x

    def validate_for_creation(self) -> None:
        """Run `validate_for_restore`, and the checks that a stored or edited study need not pass."""
        if self.pool and not 1 <= self.pool.dim <= MAX_DIMENSIONS:
            raise InvalidInputError(f"pool.dim: expected 1 to {MAX_DIMENSIONS}, got {self.pool.dim}")
        if self.name in self.sources:
            raise InvalidInputError(f"sources: '{self.name}' is the study itself")
        for index, parameter in enumerate(self.parameters):
            with prefix_errors(f"parameters[{index}]"):
                parameter.validate_cell_forms()
        if not self.pool:
            self.space.rules.validate_conditions()
            self.space.rules.validate_forbidden_values()
            if self.start is not None:
                self.space.validate_start(self.start_entries)
        self.validate_for_restore()

    @cached_property
    def space(self) -> ParameterSpace:
        """The parameters with their constraints and rules. It is empty for a pool."""
        return ParameterSpace(self.parameters, self.constraints, self.forbidden)

    @cached_property
    def outcome_set(self) -> OutcomeSet:
        """The outcomes, or the single unnamed objective."""
        return OutcomeSet(self.outcomes, self.direction)

    @cached_property
    def start_entries(self) -> Array:
        """`start` like `x`, with NaN for what it leaves out."""
        start = {} if self.start is None else self.start if isinstance(self.start, dict) else wrap_in_list(self.start)
        if not isinstance(start, dict | list) or (
            isinstance(start, list) and not all(entry is None or is_number(entry) for entry in start)
        ):
            raise InvalidInputError("start: must be an object by name, or an array of numbers like x")
        return self.space.parse_entries("start", start)

    @cached_property
    def start_x(self) -> Array:
        """The first point to ask for: `start`, completed to a feasible point."""
        return self.space.complete_start(self.start_entries)

    @cached_property
    def start_candidate(self) -> str | None:
        """`start` of a pool, as a candidate's id."""
        with prefix_errors("start: must be a candidate's id"):
            return None if self.start is None else TypeAdapter[str](CandidateId).validate_python(self.start)

    @cached_property
    def reply_fields(self) -> dict[str, Any]:
        """The fields of the definition for a reply, without large `vectors`."""
        parameters = [
            parameter.model_copy(update={"vectors": None})
            if sum(map(len, parameter.vectors or [])) > MAX_ECHOED_VECTOR_NUMBERS
            else parameter
            for parameter in self.parameters
        ]
        return {field: getattr(self, field) for field in Definition.model_fields} | {"parameters": parameters}

    def serialize_json(self) -> str:
        """Return the stored form."""
        fields = {field for field in Definition.model_fields if field in _ALWAYS_STORED_FIELDS or getattr(self, field)}
        return self.model_dump_json(include=fields)

    def compute_hash(self) -> str:
        """Return the SHA-256 of the stored form, in hexadecimal."""
        return hashlib.sha256(self.serialize_json().encode()).hexdigest()
