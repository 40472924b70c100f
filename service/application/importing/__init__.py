"""Importing many results at once, all or none.

The file is parsed in a thread, and the import is planned in a read transaction. The write lock is held only to store
the plan, unless a concurrent write has invalidated it.
"""

import asyncio
from functools import partial

import sqlalchemy as sa

from service.application.context import Context, verify_study_id
from service.application.idempotency import Action, IdempotentOperation
from service.application.importing.planning import ImportPlan, plan_import
from service.errors import InvalidInputError, prefix_errors
from service.formats.grid import TableFile
from service.formats.trial_reader import read_trial_table
from service.schemas.imports import Imported, ImportOptions, ImportRequest, compute_row_limit
from service.schemas.results import ResultBatch, parse_result
from service.storage import studies, trials
from service.storage.studies import StudyRow

IMPORT_TRIALS = Action("Import", "Imported", Imported)


async def import_trials(
    context: Context,
    name: str,
    source: ImportRequest | TableFile,
    options: ImportOptions,
    operation: IdempotentOperation[Imported],
) -> Imported:
    """Store the results in `source`. `operation` comes from `IMPORT_TRIALS`, and a dry run ignores it."""
    context.authorize("run", name)
    study = await context.read_study(name, lambda _, study: study)
    batch = await asyncio.to_thread(_parse_source, source, study, options)

    def find_response_or_plan(connection: sa.Connection, current: StudyRow) -> Imported | ImportPlan:
        verify_study_id(current, study.uid)
        stored = None if options.dry_run else operation.find_response(connection, current)
        return stored or plan_import(connection, current, batch, options)

    plan = await context.read_study(name, find_response_or_plan)
    if isinstance(plan, Imported) or options.dry_run:
        return plan if isinstance(plan, Imported) else plan.response
    work = partial(_store_plan, plan=plan, batch=batch, options=options)
    return await context.write_study("run", name, work, operation, study_id=study.uid)


def _parse_source(source: ImportRequest | TableFile, study: StudyRow, options: ImportOptions) -> ResultBatch:
    if isinstance(source, TableFile):
        return read_trial_table(source, study.definition, ignore_trial_numbers=options.trial_numbers == "ignore")
    if len(source.trials) > (limit := compute_row_limit(len(study.definition.space.labels))):
        raise InvalidInputError(f"trials: {len(source.trials)} rows exceed the limit of {limit}; send them in parts")
    results = []
    for index, row in enumerate(source.trials):
        with prefix_errors(f"trials[{index}]"):
            if row.study not in {None, study.name}:
                raise InvalidInputError(f"study: it is '{row.study}', but the path names '{study.name}'")
            results.append(parse_result(study.definition, row))
    return ResultBatch(results)


def _store_plan(
    connection: sa.Connection, study: StudyRow, plan: ImportPlan, batch: ResultBatch, options: ImportOptions
) -> Imported:
    if not plan.is_current(connection, study):
        plan = plan_import(connection, study, batch, options)
    first_number, revision = trials.get_counters(connection, study)
    trials.update_trials(connection, study, plan.updated_rows, revision + 1)
    trials.insert_encoded_trials(connection, study, plan.added_rows)
    # A new best trial may lie far outside the region that the search state describes.
    best = trials.find_best_trial(connection, study) if plan.response.added else None
    if best and best.number >= first_number:
        studies.reset_search_state(connection, study)
    return plan.response
