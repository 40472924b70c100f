"""A result in the study's stored terms: the form to which tells, JSON rows and table rows are parsed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grape_core.space import Array
from service.domain.definition import Definition
from service.domain.parameter_space import ParameterSpace
from service.errors import InvalidInputError
from service.fields import Status
from service.schemas.imports import ImportRow, TrialMetadata
from service.schemas.trials import Result, Setting

_METADATA_FIELDS = frozenset(TrialMetadata.model_fields)


@dataclass(slots=True)
class ParsedResult:
    """A result whose point has not yet been checked against the bounds or a stored trial.

    Attributes:
        x: Like a stored point, with NaN for the entries that were not given. None if none was.
        outcomes: One entry per outcome, NaN if it was not measured. None if none was. Likewise `sems`.
        trial: The number of the trial that it is for.
        point_field: The name of the point in error messages.
        metadata: What an exported trial has beyond a tell.
        is_point_valid: `x` is known to be whole and inside the bounds.
        is_placeholder: The row marks an evaluation without a result so far, and must not create a trial.
        empty_cells: In an export's row, the field and the outcome index, if any, of each empty cell.
    """

    status: Status
    x: Array | None = None
    outcomes: Array | None = None
    sems: Array | None = None
    trial: int | None = None
    candidate: str | None = None
    note: str | None = None
    data: Any = None
    study_id: str | None = None
    point_field: str = "params"
    metadata: TrialMetadata | None = None
    is_point_valid: bool = False
    is_placeholder: bool = False
    empty_cells: Sequence[tuple[str, int | None]] = ()

    @property
    def has_point(self) -> bool:
        """Whether it gives any part of a point."""
        return self.x is not None or self.candidate is not None


@dataclass(frozen=True)
class ResultBatch:
    """The parsed rows of an import.

    Attributes:
        row_numbers: Of a table's rows in their file. None for JSON.
        ignored_columns: The titles of the table's columns that were not used.
        notices: Sentences on anything else that was not used.
    """

    results: Sequence[ParsedResult]
    row_numbers: Sequence[int] | None = None
    ignored_columns: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def locate_row(self, index: int) -> str:
        """Return the position of `results[index]` in the request, for a message."""
        return f"trials[{index}]" if self.row_numbers is None else f"row {self.row_numbers[index]}"


def parse_setting(definition: Definition, point: Setting) -> Array | None:
    """Return the `x` that `point` gives, with NaN for what it leaves out. None in a pool, or without a point."""
    if definition.pool:
        if point.params is not None or point.x is not None:
            raise InvalidInputError("candidate: this study has a pool; name a candidate, and send no params or x")
        return None
    if point.candidate is not None:
        raise InvalidInputError("candidate: this study has parameters and no pool; send params or x")
    named = None if point.params is None else _parse_params(definition.space, point.params)
    if point.x is None:
        return named
    x = definition.space.parse_entries("x", point.x)
    if named is not None and ((named != x) & ~np.isnan(named)).any():
        raise InvalidInputError("params: it differs from x; send only one of them")
    return x


def _parse_params(space: ParameterSpace, params: dict[str, Any]) -> Array:
    values: list[Any] = [params.get(label) for label in space.labels]
    is_plain = len(params) == len(values) and {*map(type, values)} == {float} and math.isfinite(sum(values))
    if is_plain and not any(parameter.values for parameter in space.parameters):  # several times as fast
        return np.array(values)
    return space.parse_entries("params", params)


def parse_result(definition: Definition, result: Result) -> ParsedResult:
    """Return a tell, or a JSON row of an import, in the stored terms of `definition`."""
    outcome_set = definition.outcome_set
    has_metadata = isinstance(result, ImportRow) and not _METADATA_FIELDS.isdisjoint(result.model_fields_set)
    return ParsedResult(
        status=result.status,
        x=parse_setting(definition, result),
        outcomes=outcome_set.parse_values(result.value, result.values) if result.status == "complete" else None,
        sems=None if result.sem is None else outcome_set.parse_sems(result.sem),
        trial=result.trial,
        candidate=result.candidate,
        note=result.note,
        data=result.data,
        study_id=result.study_id,
        point_field="params" if result.x is None else "x",
        metadata=result if has_metadata and isinstance(result, ImportRow) else None,
    )
