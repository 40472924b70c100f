"""A trial as a line of an archive."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from grape_core.space import Array
from service.domain.definition import Definition
from service.errors import InvalidInputError
from service.fields import MAX_CORRECTIONS, Coordinates, Integer, Label, Note, Sem, Status
from service.schemas.imports import TrialMetadata, TrialVersion
from service.schemas.reports import parse_reports
from service.schemas.trials import OutcomeInput, Setting, Trial
from service.storage.reports import pack_reports
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow

_COPIED_FIELDS = (
    *("candidate", "status", "stage", "fallback", "imported", "excluded", "expired"),
    *("note", "data", "asked_at", "told_at", "expires_at"),
)


def _check_finite(data: object) -> object:
    if data is not None:
        json.dumps(data, allow_nan=False)
    return data


# The first release did not limit the size of merged `data`. The JSON parser limits its depth.
UnlimitedData = Annotated[Any, AfterValidator(_check_finite)]


class _ArchivedVersion(TrialVersion):
    data: UnlimitedData = None


class ArchivedTrial(TrialMetadata, OutcomeInput):
    """A listed trial, with the rig's `position`. It has no limit that a stored trial may exceed."""

    literal_empty_list_fields: ClassVar[frozenset[str]] = frozenset({"data", "position"})

    trial: Integer
    status: Status
    params: Any = None
    x: Coordinates | None = None
    candidate: Label | None = None
    sem: Sem = None
    note: Note | None = None
    data: UnlimitedData = None
    history: list[_ArchivedVersion] = Field([], max_length=MAX_CORRECTIONS)  # type: ignore[assignment]
    study_id: str | None = None
    position: Coordinates | None = None


def format_vector(vector: Array | None) -> list[float | None] | None:
    """Return `vector` for JSON, with None for NaN."""
    return None if vector is None else [None if math.isnan(number) else number for number in vector.tolist()]


def parse_vector(numbers: list[float | None] | None) -> Array | None:
    """Invert `format_vector`."""
    return None if numbers is None else np.array(numbers, float)


class _TrialLine(Trial):
    position: Annotated[list[float | None] | None, BeforeValidator(format_vector)]


def format_archived_trial(row: TrialRow, study: StudyRow) -> str:
    """Return the line for `row`, without a line break."""
    return _TrialLine.from_row(row, study).model_dump_json()


def parse_archived_trial(
    trial: ArchivedTrial, number: int, definition: Definition, candidate_numbers: Mapping[str, int]
) -> TrialRow:
    """Return the row of `trial`, which must be the trial `number`. Its point may lie outside today's bounds."""
    outcome_set, suggested = definition.outcome_set, trial.suggested
    if trial.trial != number:
        raise InvalidInputError(f"trial: expected {number}, got {trial.trial}")
    if trial.status != "complete" and (trial.value, trial.values, trial.sem) != (None, None, None):
        raise InvalidInputError(f"value: a trial with status {trial.status} has no value or sem")
    if trial.expires_at and trial.status != "pending":
        raise InvalidInputError(f"expires_at: a trial with status {trial.status} has no lease")
    x = _parse_point(trial, definition, candidate_numbers)
    if trial.position and len(trial.position) != len(x):
        raise InvalidInputError("position: its length differs from that of x")
    return TrialRow(
        number,
        x,
        **{name: getattr(trial, name) for name in _COPIED_FIELDS},
        version=trial.revision or 0,
        outcomes=outcome_set.parse_values(trial.value, trial.values) if trial.status == "complete" else None,
        sems=None if trial.sem is None else outcome_set.parse_sems(trial.sem),
        reports=pack_reports(parse_reports(definition, trial.reports)) if trial.reports else None,
        position=parse_vector(trial.position),
        suggested=_parse_point(suggested, definition, candidate_numbers) if suggested else None,
        suggested_candidate=suggested.candidate if suggested else None,
        history=[version.model_dump(mode="json", exclude_unset=True) for version in trial.history] or None,
    )


def _parse_point(point: ArchivedTrial | Setting, definition: Definition, candidate_numbers: Mapping[str, int]) -> Array:
    if definition.pool:
        if point.candidate not in candidate_numbers:
            raise InvalidInputError(f"candidate: the pool has no candidate {point.candidate!r}")
        return np.array([candidate_numbers[point.candidate or ""]], float)
    x = definition.space.parse_point("x", point.x or [], outside=True)
    if point.candidate is not None or point.params != definition.space.format_point(x)["params"]:
        raise InvalidInputError("params: it differs from x")
    return x
