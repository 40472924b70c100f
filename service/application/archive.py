"""Exporting a whole study, and restoring it on any server."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import IO

import sqlalchemy as sa

from service.application import pools
from service.application.context import Context
from service.application.idempotency import Action, IdempotentOperation
from service.application.studies import describe_study
from service.errors import StudyExistsError
from service.formats.archive import PoolExport, read_archive, write_archive
from service.schemas.studies import Study
from service.storage import candidates, sources, studies, trials
from service.storage.studies import StudyRow
from service.workers import prefetch

RESTORE_STUDY = Action("Restore", "Study", Study)


async def export_study(context: Context, name: str, file: IO[bytes]) -> None:
    """Write the study's archive to `file`. The caller must be allowed to read its sources too."""

    def write_study(connection: sa.Connection, study: StudyRow) -> None:
        for source in study.definition.sources:
            context.authorize("read", source)
        blocks = (block for _, block in candidates.iterate_blocks(connection, study))
        pool = PoolExport(
            candidates.iterate_candidates(connection, study), blocks, candidates.get_column_names(connection, study)
        )
        write_archive(
            file, study, trials.iterate_trials(connection, study), pool, sources.list_sources(connection, study)
        )

    await context.read_study(name, write_study)


async def restore_study(context: Context, path: Path, name: str | None, operation: IdempotentOperation[Study]) -> Study:
    """Create the study in the archive `path`, under `name` or else its own. `operation` comes from `RESTORE_STUDY`.

    Everything is validated and encoded before the write transaction, which only inserts.
    """
    context.authorize("admin", name)
    archive = await asyncio.to_thread(read_archive, path, name)
    definition = archive.definition
    context.authorize("admin", definition.name)
    pool = await asyncio.to_thread(pools.validate_chunk, archive.pool, definition) if archive.pool else None
    dialect = await context.read(lambda connection: connection.dialect)
    encoded_trials = await asyncio.to_thread(trials.encode_trials, dialect, definition, archive.trials)
    spares = archive.columns.get("spares")
    columns = archive.columns | {
        "pool_size": len(pool.hashes) if pool else 0,
        "spares": prefetch.validate_restored_points(None if spares is None else spares.tolist(), definition),
    }

    def insert_study(connection: sa.Connection) -> tuple[StudyRow, Study]:
        study = studies.insert_study(connection, definition, **columns)
        if pool:
            pools.store_chunk(connection, replace(study, pool_size=0), pool)
            candidates.withdraw_candidates(connection, study, archive.withdrawn_numbers)
        sources.insert_sources(connection, study, archive.sources)
        trials.insert_encoded_trials(connection, study, encoded_trials)
        return study, describe_study(connection, study)

    return (await context.create_study(definition.name, insert_study, _reject_existing_study, operation))[0]


def _reject_existing_study(_: sa.Connection, study: StudyRow) -> Study:
    raise StudyExistsError(f"name: study '{study.name}' exists; delete it, or restore under another name with ?name=")
