"""Reading trials: one, a filtered and sorted page, or all as a table."""

from collections.abc import Sequence
from typing import IO

import numpy as np
import sqlalchemy as sa

from grape_core.space import Array
from service.application.context import Context
from service.domain import eligibility
from service.domain.definition import Definition
from service.errors import InvalidInputError
from service.formats.trial_writer import write_trial_table
from service.schemas.trials import Trial, TrialPage, TrialQuery
from service.storage import trials
from service.storage.studies import StudyRow
from service.storage.trials import PartialRow

_SORT_COLUMNS = ("number", "x", "outcomes", "excluded", "note", "candidate")


async def get_trial(context: Context, name: str, number: int) -> Trial:
    """Return the trial `number`."""
    return await context.read_study(
        name, lambda connection, study: Trial.from_row(trials.get_trial(connection, study, number), study)
    )


async def list_trials(context: Context, name: str, query: TrialQuery) -> TrialPage:
    """Return the page of trials that `query` selects."""
    return await context.read_study(name, _list_trials, query)


async def export_table(context: Context, name: str, file: IO[bytes], *, awaiting: bool | None = None) -> None:
    """Write the trials to `file` as CSV. `awaiting` filters them as in `TrialQuery`."""

    def write_table(connection: sa.Connection, study: StudyRow) -> None:
        rows = trials.iterate_trials(connection, study, *trials.build_conditions(awaiting=awaiting))
        write_trial_table(rows, study.definition, file)

    await context.read_study(name, write_table)


def _list_trials(connection: sa.Connection, study: StudyRow, query: TrialQuery) -> TrialPage:
    conditions = trials.build_conditions(query.status, query.excluded, query.awaiting)
    if (query.sort, query.reverse, query.offset, query.search or None, query.feasible) == (
        "trial",
        False,
        0,
        None,
        None,
    ):
        # The cursor is a trial number, so that a page costs the same in any study and no change of status shifts it.
        rows = trials.list_trials(connection, study, query.cursor, query.limit + 1, *conditions)
        cursor = rows.pop().number if len(rows) > query.limit else None
        total = trials.count_matching_trials(connection, study, *conditions)
    else:
        # The cursor counts the trials of the earlier pages.
        numbers = _sort_trials(
            study.definition, trials.list_columns(connection, study, _SORT_COLUMNS, *conditions), query
        )
        page, total = numbers[query.offset + query.cursor :][: query.limit], len(numbers)
        rows_by_number = {row.number: row for row in trials.list_trials_by_number(connection, study, page)}
        rows = [rows_by_number[number] for number in page]
        cursor = query.cursor + query.limit if query.offset + query.cursor + query.limit < total else None
    page_trials = [Trial.from_row(row, study) for row in rows]
    return TrialPage(trials=page_trials, next=None if cursor is None else str(cursor), total=total)


def _sort_trials(definition: Definition, rows: Sequence[PartialRow], query: TrialQuery) -> list[int]:
    """Return the numbers of the `rows` that pass the filters of `query`, in its order. Missing keys come last."""
    keys = _compute_sort_keys(definition, rows, query.sort)
    order = np.lexsort(-keys if query.reverse else keys)
    if query.feasible is not None:
        outcome_set = definition.outcome_set
        outcomes = outcome_set.stack_vectors([row.outcomes for row in rows])
        excess = outcome_set.compute_columns(outcomes)[:, outcome_set.objective_count :]
        is_feasible = (excess <= 0).all(1) & ~np.isnan(outcomes).all(1)
        order = order[(is_feasible if query.feasible else (excess > 0).any(1))[order]]
    term = (query.search or "").casefold()
    return [
        row.number
        for row in map(rows.__getitem__, order.tolist())
        if not term or any(term in text.casefold() for text in (row.note, row.candidate) if text)
    ]


def _compute_sort_keys(definition: Definition, rows: Sequence[PartialRow], sort: str) -> Array:
    """Return the keys of `rows` for `np.lexsort`: shape (key count, len(rows)), with the primary key last."""
    outcome_set, (kind, _, name) = definition.outcome_set, sort.partition(".")
    if sort == "trial":
        return np.array([[row.number for row in rows]], float)
    if kind == "params" and name in definition.space.labels:
        index = definition.space.labels.index(name)
        return np.array([[row.x[index] for row in rows]], float)
    outcomes = outcome_set.stack_vectors([row.outcomes for row in rows])
    if kind == "values" and name in outcome_set.names:
        return outcomes[None, :, outcome_set.names.index(name)]
    if sort != "value":
        raise InvalidInputError(
            f"sort: expected trial, value, or values.<outcome> or params.<parameter> of this study, got {sort[:200]!r}"
        )
    # Eligible trials come first, so that the first trial is `best`.
    results = [None if row.excluded else row.outcomes for row in rows]
    is_eligible = eligibility.find_eligible_rows(definition, [row.x for row in rows], results)
    costs = outcome_set.compute_costs(outcome_set.compute_columns(outcomes))[:, 0]
    return np.array([costs, np.where(np.isnan(costs), np.nan, ~is_eligible)])
