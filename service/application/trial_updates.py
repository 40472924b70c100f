"""Applies results to trial rows: the rules that tells, imports and corrections share. Nothing here is stored."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import zip_longest
from operator import attrgetter
from typing import Self

import numpy as np
import sqlalchemy as sa

from grape_core.space import Array
from service.domain.outcomes import OutcomeSet
from service.errors import AlreadyToldError, InvalidInputError, prefix_errors
from service.schemas.imports import validate_merged_data
from service.schemas.results import ParsedResult
from service.storage import candidates
from service.storage.candidates import CandidateRow
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow

OPEN_STATUSES = frozenset({"pending", "abandoned"})  # an abandoned trial still takes a late result


def are_vectors_equal(first: Array | None, second: Array | None) -> bool:
    """Return whether two stored vectors have the same numbers. None and missing entries equal NaN."""
    if first is second:
        return True
    numbers: list[list[float]] = [[] if vector is None else vector.tolist() for vector in (first, second)]
    pairs = zip_longest(*numbers, fillvalue=math.nan)
    return all(a == b or (math.isnan(a) and math.isnan(b)) for a, b in pairs)


def are_results_equal(first: TrialRow, second: TrialRow) -> bool:
    """Return whether two versions of a trial have the same status, point, outcomes and standard errors."""
    pairs = [(first.x, second.x), (first.outcomes, second.outcomes), (first.sems, second.sems)]
    return first.status == second.status and all(are_vectors_equal(*pair) for pair in pairs)


def are_versions_equal(first: TrialRow, second: TrialRow) -> bool:
    """Return whether two versions of a trial also agree in everything else that a user can change."""
    get_annotations = attrgetter("note", "data", "excluded", "expired")
    return are_results_equal(first, second) and get_annotations(first) == get_annotations(second)


def merge_vectors(outcome_set: OutcomeSet, stored: Array | None, given: Array | None) -> Array | None:
    """Return the outcome or sem vector `stored`, overwritten by the entries of `given` that are not NaN."""
    if stored is None or given is None or given.tobytes() == stored.tobytes():
        return given if stored is None else stored
    padded_stored, padded_given = outcome_set.stack_vectors([stored, given])
    return np.asarray(np.where(np.isnan(padded_given), padded_stored, padded_given))


def extends_vector(stored: Array | None, merged: Array | None) -> bool:
    """Return whether `merged`, from `merge_vectors`, keeps every number of `stored`."""
    return stored is None or merged is None or bool(((merged[: len(stored)] == stored) | np.isnan(stored)).all())


def merge_data(stored: object, given: object) -> object:
    """Return a trial's `data` after a request. Objects are merged, so that a sample's id joins a candidate's data."""
    if not (isinstance(stored, dict) and isinstance(given, dict)):
        return stored if given is None else given
    if (merged := stored | given) != stored:
        with prefix_errors("data"):
            validate_merged_data(merged)
    return merged


def annotate_trial(row: TrialRow, note: str | None, data: object) -> TrialRow:
    """Return `row` with a request's `note` and `data`. None keeps the stored one, and an empty note removes it."""
    if note is None and data is None:
        return row
    return replace(row, note=row.note if note is None else note or None, data=merge_data(row.data, data))


def select_candidate_trial(rows: Iterable[TrialRow], *, allows_repeats: bool) -> TrialRow | None:
    """Return the one of a candidate's trials that a result without a trial number is for, or None for a new trial."""
    priorities = {"pending": 1, "abandoned": 2} | ({} if allows_repeats else {"complete": 0, "failed": 0, "pruned": 3})
    return min((row for row in rows if row.status in priorities), key=lambda row: priorities[row.status], default=None)


@dataclass(frozen=True)
class TrialUpdater:
    """Creates and updates the trial rows of one request.

    Attributes:
        study: The study of the trials.
        candidates: The pool's candidates that the request names, by id.
        allows_outside: Whether a point may lie outside the bounds.
        now: The time of the request.
    """

    study: StudyRow
    candidates: Mapping[str, CandidateRow]
    allows_outside: bool = False
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def load(
        cls, connection: sa.Connection, study: StudyRow, ids: Iterable[str | None], *, allows_outside: bool = False
    ) -> Self:
        """Return the updater for a request that names the candidates `ids`."""
        return cls(study, candidates.find_candidates(connection, study, [*{*filter(None, ids)}]), allows_outside)

    def locate_point(self, result: ParsedResult, known: Array | None = None) -> tuple[Array, CandidateRow | None]:
        """Return the whole `x` of `result`, and its candidate in a pool. `known` supplies what it leaves out."""
        definition = self.study.definition
        if definition.pool:
            if result.candidate is None:
                raise InvalidInputError("candidate: missing; this study has a pool, so name a candidate")
            if (candidate := self.candidates.get(result.candidate)) is None:
                raise candidates.create_missing_candidate_error(self.study, result.candidate, "candidate")
            return np.array([candidate.number], float), candidate
        point = {} if result.x is None else result.x.tolist()
        return definition.space.parse_point(result.point_field, point, known, outside=self.allows_outside), None

    def create_trial(self, number: int, result: ParsedResult, *, is_imported: bool = False) -> TrialRow:
        """Return the new trial `number` for a `result` that nobody asked for."""
        x, candidate = (result.x, None) if result.is_point_valid and result.x is not None else self.locate_point(result)
        self.validate_sems(result.outcomes, result.sems)
        return TrialRow(
            number,
            x,
            candidate=candidate.id if candidate else None,
            status=result.status,
            imported=is_imported,
            outcomes=result.outcomes,
            sems=result.sems,
            note=result.note or None,
            data=merge_data(candidate.data if candidate else None, result.data),
            told_at=None if result.status == "pending" else self.now,
        )

    def move_trial(self, row: TrialRow, result: ParsedResult) -> TrialRow:
        """Return `row` at the point that was really set. If it was asked for, the suggestion is kept beside it."""
        if not result.has_point or (result.x is not None and result.x.tobytes() == row.x.tobytes()):
            return row
        x, candidate = self.locate_point(result, row.x)
        if are_vectors_equal(x, row.x):
            return row
        if row.stage and row.suggested is None:
            row = replace(row, suggested=row.x, suggested_candidate=row.candidate)
        return replace(row, x=x, candidate=candidate.id, data=candidate.data) if candidate else replace(row, x=x)

    def tell_trial(self, row: TrialRow, result: ParsedResult) -> TrialRow:
        """Return `row` with `result`, or `row` itself if that changes nothing.

        Raises:
            AlreadyToldError: `row` has a result, and `result` does more than add outcomes or annotations to it.
        """
        outcome_set = self.study.definition.outcome_set
        told = replace(
            annotate_trial(self.move_trial(row, result), result.note, result.data),
            status=result.status,
            outcomes=merge_vectors(outcome_set, row.outcomes, result.outcomes),
            sems=merge_vectors(outcome_set, row.sems, result.sems),
            expired=row.expired and result.metadata is not None and result.status == row.status,
            version=row.version + 1,
        )
        if are_versions_equal(told, row):
            return row
        self.validate_sems(told.outcomes, result.sems)
        if row.status not in OPEN_STATUSES and (row.status, told.status) != ("pruned", "complete"):
            if difference := _find_overwritten_field(row, told):
                raise self._create_conflict(row, difference)
            return told
        if told.status == row.status:
            return replace(told, position=row.position if told.x is row.x else None)
        return replace(told, told_at=self.now, expires_at=None, position=None)

    def validate_sems(self, outcomes: Array | None, sems: Array | None) -> None:
        """Raise `InvalidInputError` if `sems` has a standard error for an outcome that `outcomes` lacks."""
        if sems is None:
            return
        outcome_set = self.study.definition.outcome_set
        is_missing = np.isnan(outcome_set.stack_vectors([outcomes, sems]))
        for index in np.flatnonzero(is_missing[0] & ~is_missing[1]):
            raise InvalidInputError(f"sem: '{outcome_set.names[index]}' has a standard error, but no value")

    def _create_conflict(self, row: TrialRow, difference: str) -> AlreadyToldError:
        values = self.study.definition.outcome_set.format_values(row.outcomes, None)
        stored = f" with value {values['values'] or values['value']}" if row.status == "complete" else ""
        return AlreadyToldError(
            f"trial: {row.number} is already {row.status}{stored}, and this has another {difference}; to correct it, "
            f"POST /studies/{self.study.name}/trials/{row.number}, or for another reading, leave trial out"
        )


def _find_overwritten_field(row: TrialRow, told: TrialRow) -> str | None:
    """Return the name of a field of `row` that `told` changes other than by adding to it."""
    if isinstance(told.data, dict) and isinstance(row.data, dict):
        keeps_data = told.data.items() >= row.data.items()
    else:
        keeps_data = row.data is None or row.data == told.data
    is_kept = {
        "status": told.status == row.status,
        "setting": told.x is row.x,
        "value": extends_vector(row.outcomes, told.outcomes),
        "sem": extends_vector(row.sems, told.sems),
        "note": row.note in {None, told.note},
        "data": keeps_data,
    }
    return next((name for name, kept in is_kept.items() if not kept), None)
