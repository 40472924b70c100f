"""Corrections of a trial, and undoing its tell. Each keeps the previous version in the trial's history."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
import sqlalchemy as sa

from service.application.context import Context
from service.application.idempotency import Action
from service.application.trial_updates import TrialUpdater, annotate_trial, are_results_equal, are_versions_equal
from service.errors import InvalidInputError, TrialChangedError
from service.fields import MAX_CORRECTIONS
from service.schemas.imports import TrialVersion
from service.schemas.results import ParsedResult, parse_setting
from service.schemas.trials import CorrectionRequest, Trial, UndoRequest
from service.storage import candidates, studies, trials
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow

CORRECT_TRIAL = Action("Correction", "Trial", Trial)
UNDO_TELL = Action("Undo", "Trial", Trial)

_MODELED_STATUSES = frozenset({"complete", "failed", "pruned"})  # the search state depends on such trials


async def correct_trial(context: Context, name: str, number: int, request: CorrectionRequest) -> Trial:
    """Change the fields that `request` gives in the trial `number`, and return the trial."""
    work = partial(_correct_trial, number=number, request=request)
    operation = CORRECT_TRIAL.identify_request(request, number)
    return await context.write_study("admin", name, work, operation, study_id=request.study_id)


async def undo_tell(context: Context, name: str, number: int, request: UndoRequest) -> Trial:
    """Make the told trial `number` pending again, at its suggested point, and return it."""
    work, operation = partial(_undo_tell, number=number, request=request), UNDO_TELL.identify_request(request, number)
    return await context.write_study("run", name, work, operation, study_id=request.study_id)


def _get_unchanged_trial(connection: sa.Connection, study: StudyRow, number: int, revision: int | None) -> TrialRow:
    row = trials.get_trial(connection, study, number)
    if revision not in {None, row.version}:
        raise TrialChangedError(
            f"revision: trial {number} has changed since it was read; it is at {row.version}, not {revision}"
        )
    return row


def _correct_trial(connection: sa.Connection, study: StudyRow, number: int, request: CorrectionRequest) -> Trial:
    old = _get_unchanged_trial(connection, study, number, request.revision)
    updater = TrialUpdater.load(connection, study, [request.candidate])
    point = ParsedResult(old.status, parse_setting(study.definition, request), candidate=request.candidate)
    point.point_field = "params" if request.x is None else "x"
    new = _correct_result(updater, updater.move_trial(old, point), request)
    new = annotate_trial(new, request.note, request.data)
    new = replace(new, excluded=old.excluded if request.excluded is None else request.excluded)
    if are_versions_equal(new, old):
        return Trial.from_row(old, study)
    if old.position is None and (new.x is not old.x or new.status != old.status):  # a correction does not move the rig
        new = replace(new, position=np.zeros(0) if old.status == "abandoned" else old.x)
    return _replace_trial(connection, study, old, new, updater.now)


def _correct_result(updater: TrialUpdater, row: TrialRow, request: CorrectionRequest) -> TrialRow:
    outcome_set = updater.study.definition.outcome_set
    status = request.status or ("complete" if request.has_numbers else row.status)
    request.validate_status(status)
    if status != row.status:
        row = replace(row, status=status, told_at=row.told_at or updater.now, expires_at=None, expired=False)
    if status != "complete":
        return replace(row, outcomes=None, sems=None)
    outcomes = outcome_set.parse_values(request.value, request.values, row.outcomes)
    if "sem" in request.model_fields_set:
        updater.validate_sems(outcomes, sems := outcome_set.parse_sems(request.sem))
    else:  # a reading that is removed takes its standard error with it
        sems = None if row.sems is None else np.where(np.isnan(outcomes), np.nan, outcome_set.pad_vector(row.sems))
    return replace(row, outcomes=outcomes, sems=sems)


def _undo_tell(connection: sa.Connection, study: StudyRow, number: int, request: UndoRequest) -> Trial:
    old = _get_unchanged_trial(connection, study, number, request.revision)
    if old.stage is None or old.imported or old.told_at is None or old.expired:
        raise InvalidInputError(f"trial: {number} was not asked for and told, so it has no tell to undo")
    if old.history and datetime.fromisoformat(old.history[-1]["until"]) >= old.told_at:
        raise TrialChangedError(f"trial: {number} was corrected after its tell, so only a correction can change it")
    x = old.x if old.suggested is None else old.suggested
    new = TrialRow(
        number,
        x,
        **{name: getattr(old, name) for name in ("stage", "fallback", "excluded", "reports", "asked_at")},
    )
    if study.definition.pool:
        (candidate,) = candidates.get_candidates_by_number(connection, study, [int(x[0])])
        new = replace(new, candidate=candidate.id, data=candidate.data)
    return _replace_trial(connection, study, old, new, datetime.now(UTC))


def _replace_trial(connection: sa.Connection, study: StudyRow, old: TrialRow, new: TrialRow, now: datetime) -> Trial:
    """Store `new`, with `old` appended to its history."""
    if len(old.history or []) >= MAX_CORRECTIONS:
        raise InvalidInputError(f"trial: {old.number} has had {MAX_CORRECTIONS} corrections, which is the limit")
    fields = Trial.from_row(old, study).model_dump(include=set(TrialVersion.model_fields) - {"data"})
    # `data` is not validated again, because the first release stored merged data of any size.
    version = TrialVersion.model_validate(fields | {"until": now}).model_dump(mode="json") | {"data": old.data}
    new = replace(new, history=[*(old.history or []), version], version=old.version + 1)
    trials.update_trial(connection, study, old, new)
    if old.status in _MODELED_STATUSES and not (are_results_equal(new, old) and new.excluded == old.excluded):
        studies.reset_search_state(connection, study)
    return Trial.from_row(new, study)
