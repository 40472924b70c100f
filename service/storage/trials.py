"""Queries on trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from itertools import batched, chain
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from grape_core.space import Array
from service.domain import eligibility
from service.domain.definition import Definition
from service.errors import TrialNotFoundError
from service.fields import Stage, Status
from service.storage.bulk import BulkInsert
from service.storage.prepared import PreparedStatement
from service.storage.studies import StudyRow
from service.storage.tables import studies, trials

type PartialRow = sa.Row[*tuple[Any, ...]]

_BATCH_SIZE = 500


@dataclass(frozen=True)
class TrialRow:
    """A row of `tables.trials`, which describes the columns."""

    number: int
    x: Array
    candidate: str | None = None
    status: Status = "pending"
    stage: Stage | None = None
    fallback: bool = False
    imported: bool = False
    excluded: bool = False
    expired: bool = False
    version: int = 0
    outcomes: Array | None = None
    sems: Array | None = None
    reports: Array | None = None
    note: str | None = None
    data: Any = None
    position: Array | None = None
    suggested: Array | None = None
    suggested_candidate: str | None = None
    history: list[dict[str, Any]] | None = None
    asked_at: datetime | None = None
    told_at: datetime | None = None
    expires_at: datetime | None = None


_IS_IN_STUDY = trials.c.study_id == sa.bindparam("study")
IS_RESULT = (trials.c.status == "complete") & ~trials.c.excluded
HAS_REPORTS = trials.c.reports.is_not(None)
_IS_AWAITING = (trials.c.status == "pending") | trials.c.expired

_COLUMN_NAMES = [field.name for field in fields(TrialRow)]
_HAS_NUMBER = trials.c.number == sa.bindparam("trial")
_SELECT = sa.select(*(trials.c[name] for name in _COLUMN_NAMES)).where(_IS_IN_STUDY)
_SELECT_ONE = PreparedStatement(_SELECT.where(_HAS_NUMBER))
_SELECT_BY_KEYS = {
    name: _SELECT.where(trials.c[name].in_(sa.bindparam("keys", expanding=True))) for name in ("number", "candidate")
}
_SELECT_LOWEST_SCORE = _SELECT.where(trials.c.score.is_not(None)).order_by(trials.c.score, trials.c.number).limit(1)
_SEARCH_COLUMNS = (
    *("number", "revision", "status", "stage", "imported", "excluded"),
    *("x", "position", "outcomes", "sems", "reports"),
)
_SELECT_CHANGED = sa.select(*(trials.c[name] for name in _SEARCH_COLUMNS)).where(
    _IS_IN_STUDY, trials.c.revision > sa.bindparam("since")
)
_SELECT_COUNTERS = PreparedStatement(
    sa.select(
        sa.select(sa.func.coalesce(sa.func.max(trials.c.number) + 1, 0)).where(_IS_IN_STUDY).scalar_subquery(),
        sa.select(sa.func.coalesce(sa.func.max(trials.c.revision), 0)).where(_IS_IN_STUDY).scalar_subquery(),
    )
)
_SELECT_REVISION = sa.select(trials.c.number, trials.c.revision).where(_IS_IN_STUDY)
_SELECT_REFERENCES = sa.union_all(
    _SELECT_REVISION.where(IS_RESULT, HAS_REPORTS)
    .order_by(trials.c.number.desc())
    .limit(sa.bindparam("limit"))
    .subquery()
    .select(),
    _SELECT_REVISION.where(trials.c.score.is_not(None))
    .order_by(trials.c.score, trials.c.number)
    .limit(1)
    .subquery()
    .select(),
)
_INSERT_ONE = PreparedStatement(trials.insert())
_UPDATE = trials.update().where(_IS_IN_STUDY, _HAS_NUMBER)
_UPDATE_ONE = PreparedStatement(_UPDATE)


def _fetch_rows(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], study: StudyRow, **parameters: object
) -> list[TrialRow]:
    return [TrialRow(*row) for row in connection.execute(query, {"study": study.id} | parameters).all()]


def _fetch_by_keys(connection: sa.Connection, study: StudyRow, column: str, keys: Sequence[object]) -> list[TrialRow]:
    batches = batched(keys, _BATCH_SIZE, strict=False)
    rows = [row for batch in batches for row in _fetch_rows(connection, _SELECT_BY_KEYS[column], study, keys=batch)]
    return sorted(rows, key=attrgetter("number"))


def create_missing_trial_error(study: StudyRow, number: int) -> TrialNotFoundError:
    """Return the error for a trial `number` that `study` lacks."""
    return TrialNotFoundError(f"trial: study '{study.name}' has no trial {number}; use a number that /ask gave")


def get_trial(connection: sa.Connection, study: StudyRow, number: int) -> TrialRow:
    """Return the trial `number`, or raise `TrialNotFoundError`."""
    if not (rows := _SELECT_ONE.execute(connection, {"study": study.id, "trial": number})):
        raise create_missing_trial_error(study, number)
    return TrialRow(*rows[0])


def list_trials_by_number(connection: sa.Connection, study: StudyRow, numbers: Sequence[int]) -> list[TrialRow]:
    """Return those of the trials `numbers` that exist, oldest first."""
    return _fetch_by_keys(connection, study, "number", numbers)


def list_trials_by_candidate(connection: sa.Connection, study: StudyRow, ids: Sequence[str]) -> list[TrialRow]:
    """Return the trials of the candidates `ids`, oldest first."""
    return _fetch_by_keys(connection, study, "candidate", ids)


def count_matching_trials(connection: sa.Connection, study: StudyRow, *conditions: sa.ColumnElement[bool]) -> int:
    """Return the number of trials that meet `conditions`."""
    return connection.execute(
        sa.select(sa.func.count()).where(_IS_IN_STUDY, *conditions), {"study": study.id}
    ).scalar_one()


def build_conditions(
    status: Status | None = None, excluded: bool | None = None, awaiting: bool | None = None
) -> list[sa.ColumnElement[bool]]:
    """Return the `conditions` for the filters that are not None. A trial is `awaiting` if it is pending or expired."""
    filters = [(trials.c.status, status), (trials.c.excluded, excluded), (_IS_AWAITING, awaiting)]
    return [expression == value for expression, value in filters if value is not None]


def list_trials(
    connection: sa.Connection, study: StudyRow, first: int, limit: int, *conditions: sa.ColumnElement[bool]
) -> list[TrialRow]:
    """Return up to `limit` trials that meet `conditions`, oldest first, from the number `first` on."""
    query = _SELECT.where(trials.c.number >= first, *conditions).order_by(trials.c.number).limit(limit)
    return _fetch_rows(connection, query, study)


def iterate_trials(
    connection: sa.Connection, study: StudyRow, *conditions: sa.ColumnElement[bool]
) -> Iterator[TrialRow]:
    """Yield every trial that meets `conditions`, oldest first, with one batch in memory at a time."""
    first = 0
    while rows := list_trials(connection, study, first, _BATCH_SIZE, *conditions):
        yield from rows
        first = rows[-1].number + 1


def list_columns(
    connection: sa.Connection, study: StudyRow, names: Sequence[str], *conditions: sa.ColumnElement[bool]
) -> Sequence[PartialRow]:
    """Return the columns `names` of every trial that meets `conditions`, oldest first."""
    query = sa.select(*(trials.c[name] for name in names)).where(_IS_IN_STUDY, *conditions).order_by(trials.c.number)
    return connection.execute(query, {"study": study.id}).all()


def list_results(connection: sa.Connection, study: StudyRow) -> Sequence[PartialRow]:
    """Return `number`, `stage`, `x` and `outcomes` of the complete trials that are not excluded, oldest first."""
    return list_columns(connection, study, ("number", "stage", "x", "outcomes"), IS_RESULT)


def iterate_changed_trials(connection: sa.Connection, study: StudyRow, since: int) -> Iterator[Sequence[PartialRow]]:
    """Yield batches of the trials written after the revision `since`, with the columns that a search needs."""
    return connection.execute(_SELECT_CHANGED, {"study": study.id, "since": since}).partitions(_BATCH_SIZE)


def list_reference_revisions(connection: sa.Connection, study: StudyRow, limit: int) -> tuple[tuple[int, int], ...]:
    """Return `number` and `revision` of the latest `limit` results that have reports, and of the lowest score."""
    return tuple(map(tuple, connection.execute(_SELECT_REFERENCES, {"study": study.id, "limit": limit}).all()))


def find_best_trial(connection: sa.Connection, study: StudyRow) -> TrialRow | None:
    """Return the eligible trial with the best first objective, if any."""
    if not (rows := _fetch_rows(connection, _SELECT_LOWEST_SCORE, study)):
        return None
    if eligibility.is_certainly_eligible(study.definition, rows[0].x, rows[0].outcomes):
        return rows[0]
    # The lowest score may be an overload code, which only the other results can show, or date from schema 0001.
    results = list_results(connection, study)
    index = eligibility.find_best_row(study.definition, [row.x for row in results], [row.outcomes for row in results])
    return None if index is None else get_trial(connection, study, results[index].number)


def get_counters(connection: sa.Connection, study: StudyRow) -> tuple[int, int]:
    """Return the next trial's number, and the revision of the last write to the study's trials."""
    ((number, revision),) = _SELECT_COUNTERS.execute(connection, {"study": study.id})
    return number, revision


def _compute_scores(definition: Definition, rows: Sequence[TrialRow]) -> list[float | None]:
    outcomes = [None if row.excluded else row.outcomes for row in rows]
    if all(vector is None for vector in outcomes):
        return [None] * len(rows)
    return eligibility.compute_scores(definition, [row.x for row in rows], outcomes)


def _list_parameters(study: StudyRow, rows: Sequence[TrialRow], /, **constants: object) -> list[dict[str, Any]]:
    scores = _compute_scores(study.definition, rows)
    return [vars(row) | {"score": score} | constants for row, score in zip(rows, scores, strict=True)]


def insert_trials(connection: sa.Connection, study: StudyRow, rows: Sequence[TrialRow], revision: int) -> None:
    """Insert `rows` under `revision`. For thousands of rows, use `encode_trials`."""
    for parameters in _list_parameters(study, rows, study_id=study.id, revision=revision):
        _INSERT_ONE.execute(connection, parameters)


def update_trials(connection: sa.Connection, study: StudyRow, rows: Sequence[TrialRow], revision: int) -> None:
    """Overwrite the stored trials with `rows`, under `revision`."""
    for batch in batched(rows, _BATCH_SIZE, strict=False):
        parameters = _list_parameters(study, batch, study=study.id, revision=revision)
        for values in parameters:
            values["trial"] = values.pop("number")
        connection.execute(_UPDATE, parameters)


def update_trial(connection: sa.Connection, study: StudyRow, old: TrialRow, new: TrialRow) -> None:
    """Replace the stored trial `old` with `new`, under the next revision. Unchanged columns cost no index write."""
    changes = {name: value for name, value in vars(new).items() if value is not getattr(old, name)}
    if not changes.keys().isdisjoint(("x", "outcomes", "excluded")):
        (changes["score"],) = _compute_scores(study.definition, [new])
    keys = {"study": study.id, "trial": old.number, "revision": get_counters(connection, study)[1] + 1}
    _UPDATE_ONE.execute(connection, changes | keys)


def encode_trials(dialect: sa.Dialect, definition: Definition, rows: Sequence[TrialRow]) -> BulkInsert:
    """Return `rows` in the form that `insert_encoded_trials` takes. Needs no transaction."""
    names = [name for name in _COLUMN_NAMES if name != "number"]
    values = [*chain.from_iterable(map(attrgetter(*names), rows))]
    columns = {name: values[index :: len(names)] for index, name in enumerate(names)}
    return BulkInsert.encode_columns(dialect, trials, columns | {"score": _compute_scores(definition, rows)})


def insert_encoded_trials(connection: sa.Connection, study: StudyRow, encoded: BulkInsert) -> None:
    """Insert `encoded` under the next trial numbers and the next revision."""
    number, revision = get_counters(connection, study)
    encoded.execute(connection, number, study_id=study.id, revision=revision + 1, updated_at=datetime.now(UTC))


def rescore_trials(connection: sa.Connection, study: StudyRow) -> None:
    """Recompute the stored scores. `study` has the definition after an edit."""
    rows = list_columns(connection, study, ("number", "x", "outcomes", "score"), IS_RESULT)
    scores = eligibility.compute_scores(study.definition, [row.x for row in rows], [row.outcomes for row in rows])
    changes = [
        {"study": study.id, "trial": row.number, "score": score}
        for row, score in zip(rows, scores, strict=True)
        if score != row.score
    ]
    if changes:
        connection.execute(_UPDATE, changes)


def list_overdue_studies(connection: sa.Connection, now: datetime) -> Sequence[str]:
    """Return the names of the studies that have a pending trial whose lease ended by `now`."""
    overdue = sa.select(trials.c.study_id).where(trials.c.expires_at <= now)
    return connection.scalars(sa.select(studies.c.name).where(studies.c.id.in_(overdue))).all()


def abandon_overdue_trials(connection: sa.Connection, study: StudyRow, now: datetime) -> None:
    """Abandon the pending trials whose leases ended by `now`."""
    overdue = trials.update().where(trials.c.study_id == study.id, trials.c.expires_at <= now)
    counters = {"version": trials.c.version + 1, "revision": get_counters(connection, study)[1] + 1}
    connection.execute(overdue.values(status="abandoned", expired=True, expires_at=None, **counters))
