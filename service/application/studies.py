"""Creating, reading and deleting studies."""

import asyncio
from functools import partial
from typing import NoReturn

import sqlalchemy as sa

from service.application.access import Caller
from service.application.context import Context
from service.application.idempotency import Action
from service.domain import transfer
from service.domain.definition import Definition
from service.errors import InvalidInputError, ServiceError, StudyExistsError, StudyNotFoundError
from service.schemas.studies import CreateStudyRequest, Study, StudyList
from service.schemas.trials import Trial
from service.storage import sources, studies, summaries, trials
from service.storage.sources import SourceRow
from service.storage.studies import StudyRow

CREATE_STUDY = Action("NewStudy", "Study", Study)


def describe_study(connection: sa.Connection, study: StudyRow) -> Study:
    """Return the response that describes `study`."""
    definition = study.definition
    best = trials.find_best_trial(connection, study) if definition.outcome_set.objective_count == 1 else None
    totals = summaries.count_trials(connection, study)
    return Study.model_construct(
        **definition.reply_fields,
        study_id=study.uid,
        paused=study.paused,
        counts=totals.counts,
        budget_used=totals.budget_used,
        candidates=study.pool_size if definition.pool else None,
        best=None if best is None else Trial.from_row(best, study),
        revision=trials.get_counters(connection, study)[1],
        created_at=study.created_at,
    )


async def create_study(context: Context, request: CreateStudyRequest) -> tuple[Study, bool]:
    """Return the study, and whether `request` is the one that created it. Its sources' results are copied now."""
    context.authorize("admin", request.name)
    for source in request.sources:
        context.authorize("read", source)
    operation = CREATE_STUDY.identify_request(request)
    try:
        await asyncio.to_thread(request.validate_for_creation)
        source_rows = await context.read(_copy_sources, request) if request.sources else []
    except (InvalidInputError, StudyNotFoundError) as error:
        # The request may have created the study under an earlier release's rules, or before a source was deleted.
        on_existing = partial(_describe_same_study, request=request, error=error)
        return await context.create_study(request.name, partial(_raise_error, error), on_existing, operation)
    create = partial(_insert_study, definition=request, source_rows=source_rows)
    return await context.create_study(request.name, create, partial(_describe_same_study, request=request), operation)


def _raise_error(error: ServiceError, _connection: sa.Connection) -> NoReturn:
    raise error


def _copy_sources(connection: sa.Connection, definition: Definition) -> list[SourceRow]:
    rows = []
    for name in definition.sources:
        if (source := studies.find_study(connection, name)) is None:
            raise StudyNotFoundError(f"sources: there is no study named '{name}'")
        results = [*trials.iterate_trials(connection, source, trials.IS_RESULT)]
        copy = transfer.copy_source_results(definition, source.definition, results)
        rows.append(SourceRow(name, copy.model_dump_json()))
    return rows


def _insert_study(
    connection: sa.Connection, definition: Definition, source_rows: list[SourceRow]
) -> tuple[StudyRow, Study]:
    study = studies.insert_study(connection, definition)
    sources.insert_sources(connection, study, source_rows)
    return study, describe_study(connection, study)


def _describe_same_study(
    connection: sa.Connection, study: StudyRow, request: CreateStudyRequest, error: ServiceError | None = None
) -> Study:
    """Raise `error`, or else `StudyExistsError`, unless `request` has the study's current or first definition."""
    differences = [f for f in Definition.model_fields if getattr(request, f) != getattr(study.definition, f)]
    # A script that begins by creating its study keeps working after that study has been edited.
    if differences and request.compute_hash() != study.first_definition_hash:
        raise error or StudyExistsError(
            f"name: study '{study.name}' exists with other {', '.join(differences)}; choose another name or delete it"
        )
    return describe_study(connection, study)


async def get_study(context: Context, name: str) -> Study:
    """Return the study's definition, its trial counts and its best trial."""
    return await context.read_study(name, describe_study)


async def list_studies(context: Context) -> StudyList:
    """Return every study that the caller may read, oldest first."""
    return await context.read(_describe_studies, context.caller)


def _describe_studies(connection: sa.Connection, caller: Caller) -> StudyList:
    visible = [study for study in studies.list_studies(connection) if caller.can_access(study.name)]
    return StudyList.model_construct(studies=[describe_study(connection, study) for study in visible])


async def delete_study(context: Context, name: str) -> None:
    """Delete the study with its trials and candidates."""
    await context.write_study("admin", name, studies.delete_study)
