"""Aggregates of trials, for one study or for every study in a constant number of queries."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, get_args

import sqlalchemy as sa

from grape_core.space import Array
from service.fields import Status
from service.storage.studies import StudyRow
from service.storage.tables import studies, trials

_STATUSES = get_args(Status)
_IS_ASKED = sa.and_(trials.c.stage.is_not(None), ~trials.c.imported)
_COUNTS = sa.select(trials.c.study_id, trials.c.status, sa.func.count(), sa.func.count().filter(_IS_ASKED)).group_by(
    trials.c.study_id, trials.c.status
)
_COUNTS_OF_STUDY = _COUNTS.where(trials.c.study_id == sa.bindparam("study"))


@dataclass
class TrialTotals:
    """A study's trials by status, and how many of them count towards its budget."""

    counts: dict[Status, int] = field(default_factory=lambda: dict.fromkeys(_STATUSES, 0))
    budget_used: int = 0


class ScoredTrial(NamedTuple):
    """The point and the outcomes of a study's trial with the lowest score."""

    x: Array
    outcomes: Array


def _collect_totals(result: sa.Result[*tuple[Any, ...]]) -> defaultdict[int, TrialTotals]:
    totals = defaultdict[int, TrialTotals](TrialTotals)
    for study_id, status, count, asked_count in result:
        totals[study_id].counts[status] = count
        totals[study_id].budget_used += 0 if status == "abandoned" else asked_count
    return totals


def count_trials(connection: sa.Connection, study: StudyRow) -> TrialTotals:
    """Return the totals of `study`."""
    return _collect_totals(connection.execute(_COUNTS_OF_STUDY, {"study": study.id}))[study.id]


def count_all_trials(connection: sa.Connection) -> defaultdict[int, TrialTotals]:
    """Return the totals by study id."""
    return _collect_totals(connection.execute(_COUNTS))


def _select_first_trials(
    columns: list[str], sort_column: str, *, descending: bool = False
) -> sa.Select[*tuple[Any, ...]]:
    """Select the study id and `columns` of each study's first trial by `sort_column`, which has an index."""
    other = trials.alias()
    key = other.c[sort_column]
    first_number = (
        sa.select(other.c.number)
        .where(other.c.study_id == studies.c.id, key.is_not(None))
        .order_by(*([key.desc()] if descending else [key, other.c.number]))
        .limit(1)
        .correlate(studies)
        .scalar_subquery()
    )
    # An outer join makes SQLite run the subquery once for each study, and not for each trial.
    is_first = sa.and_(trials.c.study_id == studies.c.id, trials.c.number == first_number)
    return sa.select(studies.c.id, *(trials.c[name] for name in columns)).outerjoin_from(studies, trials, is_first)


def list_lowest_scored_trials(connection: sa.Connection) -> dict[int, ScoredTrial]:
    """Return each study's trial with the lowest score, by study id. A study with no scored trial is absent."""
    rows = connection.execute(_select_first_trials(["x", "outcomes"], "score"))
    return {study_id: ScoredTrial(x, outcomes) for study_id, x, outcomes in rows if x is not None}


def list_last_activity(connection: sa.Connection) -> dict[int, datetime | None]:
    """Return the time of the last change to a trial, by study id."""
    rows = connection.execute(_select_first_trials(["updated_at", "told_at", "asked_at"], "revision", descending=True))
    return {study_id: updated_at or told_at or asked_at for study_id, updated_at, told_at, asked_at in rows}
