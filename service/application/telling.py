"""The tell use case. It only writes: the model is updated at the next ask."""

from functools import partial

import sqlalchemy as sa

from service.application.context import Context
from service.application.idempotency import Action
from service.application.trial_updates import TrialUpdater, select_candidate_trial
from service.errors import InvalidInputError
from service.schemas.results import parse_result
from service.schemas.trials import TellRequest, Trial
from service.storage import trials
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow

TELL = Action("Tell", "Trial", Trial)


async def tell_result(context: Context, request: TellRequest) -> Trial:
    """Store the result of `request`, and return its trial. `request.ask` is not handled here."""
    work, operation = partial(_store_result, request=request), TELL.identify_request(request)
    return await context.write_study("run", request.study, work, operation, study_id=request.study_id)


def _store_result(connection: sa.Connection, study: StudyRow, request: TellRequest) -> Trial:
    result = parse_result(study.definition, request)
    updater = TrialUpdater.load(connection, study, [result.candidate])
    if stored := _find_trial(connection, study, request):
        if (row := updater.tell_trial(stored, result)) is not stored:
            trials.update_trial(connection, study, stored, row)
    elif result.status in {"abandoned", "pruned"}:
        raise InvalidInputError(f"trial: missing; only a trial that was asked for can be {result.status}")
    else:
        number, revision = trials.get_counters(connection, study)
        row = updater.create_trial(number, result)
        trials.insert_trials(connection, study, [row], revision + 1)
    return Trial.from_row(row, study)


def _find_trial(connection: sa.Connection, study: StudyRow, request: TellRequest) -> TrialRow | None:
    if request.trial is not None:
        return trials.get_trial(connection, study, request.trial)
    rows = trials.list_trials_by_candidate(connection, study, [request.candidate] if request.candidate else [])
    return select_candidate_trial(rows, allows_repeats=study.definition.repeats)
