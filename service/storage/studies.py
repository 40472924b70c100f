"""Queries on studies."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from grape_core.space import Array
from service.domain.definition import Definition
from service.errors import StudyNotFoundError
from service.storage import definitions
from service.storage.prepared import PreparedStatement
from service.storage.tables import studies


@dataclass(frozen=True)
class StudyRow:
    """A row of `tables.studies`, which describes the columns."""

    id: int
    uid: str
    name: str
    version: int
    paused: bool
    pool_size: int
    withdrawals: int
    created_at: datetime
    first_definition_hash: str
    definition_hash: str
    definition: Definition
    state: str | None
    state_vectors: Array | None
    spares: Array | None
    position: Array | None
    position_trial: int | None


_COLUMN_NAMES = [field.name for field in fields(StudyRow) if field.name != "definition"]
_SELECT = sa.select(*(studies.c[name] for name in _COLUMN_NAMES))
_HAS_NAME = studies.c.name == sa.bindparam("name")
_SELECT_BY_NAME = PreparedStatement(_SELECT.where(_HAS_NAME))
# FOR NO KEY UPDATE lets trials be inserted.
_LOCK_BY_NAME = PreparedStatement(_SELECT.where(_HAS_NAME).with_for_update(key_share=True))
_UPDATE = PreparedStatement(studies.update().where(studies.c.id == sa.bindparam("study_id")))


def _parse_rows(connection: sa.Connection, rows: Iterable[Sequence[Any]]) -> list[StudyRow]:
    records = [dict(zip(_COLUMN_NAMES, row, strict=True)) for row in rows]
    parsed = definitions.get_definitions(connection, {record["id"]: record["definition_hash"] for record in records})
    return [StudyRow(**record, definition=parsed[record["id"]]) for record in records]


def find_study(connection: sa.Connection, name: str) -> StudyRow | None:
    """Return the study `name`, if any. A write transaction also locks it, which serializes writes across replicas."""
    query = _LOCK_BY_NAME if connection.get_execution_options()["writes"] else _SELECT_BY_NAME
    return next(iter(_parse_rows(connection, query.execute(connection, {"name": name}))), None)


def get_study(connection: sa.Connection, name: str) -> StudyRow:
    """Like `find_study`, but raise `StudyNotFoundError` if there is none."""
    if (study := find_study(connection, name)) is None:
        raise StudyNotFoundError(f"study: there is none named '{name}'; GET /studies lists them")
    return study


def list_studies(connection: sa.Connection) -> list[StudyRow]:
    """Return every study, oldest first."""
    return _parse_rows(connection, connection.execute(_SELECT.order_by(studies.c.id)).all())


def insert_study(connection: sa.Connection, definition: Definition, **columns: object) -> StudyRow:
    """Insert and return a study with a new `uid`. `columns` override the initial values, as a restore needs."""
    definition_hash = definition.compute_hash()
    values = {
        "uid": str(uuid.uuid4()),
        "name": definition.name,
        "definition_hash": definition_hash,
        "first_definition_hash": definition_hash,
        "created_at": datetime.now(UTC),
    }
    counters = {"version": 0, "paused": False, "pool_size": 0, "withdrawals": 0}
    study_id = connection.execute(studies.insert().returning(studies.c.id), values | counters | columns).scalar_one()
    definitions.insert_definition(connection, study_id, definition)
    return get_study(connection, definition.name)


def update_definition(connection: sa.Connection, study: StudyRow, definition: Definition) -> None:
    """Replace the study's definition. The caller must also advance its version."""
    definitions.update_definition(connection, study.id, definition)
    update_study(connection, study, definition_hash=definition.compute_hash())


def update_study(connection: sa.Connection, study: StudyRow, **columns: object) -> None:
    """Set `columns`. For a change that the search depends on, use `advance_version`."""
    _UPDATE.execute(connection, {"study_id": study.id} | columns)


def advance_version(connection: sa.Connection, study: StudyRow, **columns: object) -> None:
    """Set `columns`, and invalidate the prefetched points and any plan that is being computed from `study`."""
    update_study(connection, study, **{"version": study.version + 1, "spares": None} | columns)


def reset_search_state(connection: sa.Connection, study: StudyRow, **columns: object) -> None:
    """Like `advance_version`, and delete the search state. The next ask rebuilds it from the trials."""
    advance_version(connection, study, state=None, state_vectors=None, **columns)


def delete_study(connection: sa.Connection, study: StudyRow) -> None:
    """Delete `study` and every row that refers to it."""
    connection.execute(studies.delete().where(studies.c.id == study.id))
