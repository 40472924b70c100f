"""Intermediate reports of a running trial, and early stopping."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from threading import Lock

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache, cached

from grape_core.pruning import MAX_REFERENCE_CURVES, Curve, CurveModel, should_stop_trial
from grape_core.space import Array
from service.application.context import Context
from service.application.idempotency import Action
from service.application.trial_updates import extends_vector, merge_vectors
from service.domain import eligibility
from service.domain.outcomes import OutcomeSet
from service.errors import AlreadyToldError, InvalidInputError
from service.schemas.reports import MAX_REPORTS, CurveList, LearningCurve, ReportRequest, ReportResponse, parse_reports
from service.storage import trials
from service.storage.reports import pack_reports, unpack_reports
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow

REPORT_STEP = Action("Report", "Reported", ReportResponse)
CACHED_MODEL_COUNT = 64


async def report_step(context: Context, request: ReportRequest) -> ReportResponse:
    """Store the report, and prune its trial if that is unlikely to matter."""
    work, operation = partial(_store_report, request=request), REPORT_STEP.identify_request(request)
    return await context.write_study("run", request.study, work, operation, study_id=request.study_id)


async def list_curves(context: Context, name: str, limit: int, number: int | None = None) -> CurveList:
    """Return the curve of the trial `number`, or else those of the best trial and of the latest `limit` trials."""
    return await context.read_study(name, _list_curves, limit, number)


def _store_report(connection: sa.Connection, study: StudyRow, request: ReportRequest) -> ReportResponse:
    outcome_set, (report,) = study.definition.outcome_set, parse_reports(study.definition, [request])
    row = stored = trials.get_trial(connection, study, request.trial)
    reports = _insert_report(outcome_set, row, report)
    if reports is not None:
        if row.status in {"complete", "failed"}:
            raise AlreadyToldError(f"trial: {row.number} is already {row.status}, so it takes no new report")
        row = replace(row, reports=pack_reports(reports), version=row.version + 1)
        if (row.status == "pending" or row.expired) and _should_prune(connection, study, row.number, reports):
            row = replace(row, status="pruned", told_at=datetime.now(UTC), expires_at=None, expired=False)
        trials.update_trial(connection, study, stored, row)
    return ReportResponse(stop=row.status == "pruned")


def _insert_report(outcome_set: OutcomeSet, row: TrialRow, report: Array) -> Array | None:
    """Return the reports of `row` with `report`, or None if they hold it already. It may add outcomes to its step."""
    reports = unpack_reports(row.reports, len(outcome_set.names))
    index = int(np.searchsorted(reports[:, 0], report[0]))
    if index == len(reports) or reports[index, 0] != report[0]:
        if len(reports) >= MAX_REPORTS:
            raise InvalidInputError(f"step: trial {row.number} has {MAX_REPORTS} reports, which is the limit")
        return np.concatenate([reports[:index], [report], reports[index:]])
    stored = reports[index, 1:]
    merged = merge_vectors(outcome_set, stored, report[1:])
    if not extends_vector(stored, merged):
        values = outcome_set.format_values(stored, None)
        raise AlreadyToldError(
            f"step: trial {row.number} has reported {values['values'] or values['value']} at step {report[0]:.0f}, "
            "and this differs from it"
        )
    if merged is None or np.array_equal(merged, stored, equal_nan=True):
        return None
    reports[index, 1:] = merged
    return reports


def _create_curve(outcome_set: OutcomeSet, reports: Array) -> Curve:
    return Curve(reports[:, 0].astype(int), outcome_set.compute_columns(reports[:, 1:]))


def _should_prune(connection: sa.Connection, study: StudyRow, number: int, reports: Array) -> bool:
    outcome_set = study.definition.outcome_set
    revisions = trials.list_reference_revisions(connection, study, MAX_REFERENCE_CURVES)
    model, front = _load_curve_model(connection, study, revisions)
    return should_stop_trial(model, _create_curve(outcome_set, reports), number, front, outcome_set.target_columns)


# An edit advances `study.version`, and a change of a trial its revision, so an entry is never stale.
@cached(
    LRUCache(CACHED_MODEL_COUNT),
    key=lambda connection, study, revisions: (connection.engine.url, study.id, study.uid, study.version, revisions),
    lock=Lock(),
)
def _load_curve_model(
    connection: sa.Connection, study: StudyRow, revisions: tuple[tuple[int, int], ...]
) -> tuple[CurveModel, Array]:
    """Return the model of the curves of the trials in `revisions`, and the objective columns of the eligible ones."""
    definition, outcome_set = study.definition, study.definition.outcome_set
    rows = trials.list_trials_by_number(connection, study, [number for number, _ in revisions])
    outcomes = [row.outcomes for row in rows]
    columns = outcome_set.compute_columns(outcome_set.stack_vectors(outcomes))
    reports = [unpack_reports(row.reports, len(outcome_set.names)) for row in rows]
    curves = [_create_curve(outcome_set, each) for each in reports if len(each)]
    model = CurveModel(definition.max_steps or 1, curves, columns[[len(each) > 0 for each in reports]])
    is_eligible = eligibility.find_eligible_rows(definition, [row.x for row in rows], outcomes)
    return model, columns[is_eligible, : outcome_set.objective_count]


def _list_curves(connection: sa.Connection, study: StudyRow, limit: int, number: int | None) -> CurveList:
    if number is None:
        numbers = {
            row.number for row in trials.list_columns(connection, study, ["number"], trials.HAS_REPORTS)[-limit:]
        }
        best = trials.find_best_trial(connection, study)
        rows = trials.list_trials_by_number(connection, study, [*numbers | ({best.number} if best else set())])
    else:
        rows = [trials.get_trial(connection, study, number)]
    outcome_set, curves = study.definition.outcome_set, []
    for row in rows:
        reports = unpack_reports(row.reports, len(outcome_set.names))[:, [0, 1 + outcome_set.column_outcomes[0]]]
        steps, values = reports[~np.isnan(reports[:, 1])].T.tolist()
        curves += [LearningCurve(trial=row.number, status=row.status, steps=steps, values=values)] if steps else []
    return CurveList(curves=curves)
