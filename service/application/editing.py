"""Editing a study. The new definition is computed with no lock held, and stored if the old one is still current."""

import asyncio
from functools import partial

import sqlalchemy as sa

from service.application.context import Context
from service.application.idempotency import Action
from service.application.studies import describe_study
from service.domain import editing
from service.domain.definition import Definition
from service.schemas.studies import EditStudyRequest, Study
from service.storage import studies, trials
from service.storage.studies import StudyRow

EDIT_STUDY = Action("Edit", "Study", Study)


async def edit_study(context: Context, name: str, request: EditStudyRequest) -> Study:
    """Apply `request` to the study, and return the study. No trial is lost."""
    context.authorize("admin", name)
    operation = EDIT_STUDY.identify_request(request, sorted(request.model_fields_set))
    while True:
        old, response = await context.read_study(
            name, lambda connection, study: (study, operation.find_response(connection, study))
        )
        if response is None:
            definition = await asyncio.to_thread(editing.apply_edit, old.definition, request)
            work = partial(_store_edit, old=old, definition=definition, paused=request.paused)
            response = await context.write_study("admin", name, work, operation)
        if response is not None:
            return response


def _store_edit(
    connection: sa.Connection, study: StudyRow, old: StudyRow, definition: Definition, paused: bool | None
) -> Study | None:
    """Return None if the study's definition is no longer that of `old`."""
    if study.definition_hash != old.definition_hash:
        return None
    is_search_affected = editing.is_search_affected(study.definition, definition)
    advance = studies.reset_search_state if is_search_affected else studies.advance_version
    advance(connection, study, paused=study.paused if paused is None else paused)
    studies.update_definition(connection, study, definition)
    edited = studies.get_study(connection, study.name)
    if is_search_affected:
        trials.rescore_trials(connection, edited)
    return describe_study(connection, edited)
