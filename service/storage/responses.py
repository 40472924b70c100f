"""Queries on the responses that are stored under idempotency keys."""

from typing import NamedTuple

import sqlalchemy as sa

from service.storage.prepared import PreparedStatement
from service.storage.studies import StudyRow
from service.storage.tables import answers

_SELECT_BY_KEY = PreparedStatement(
    sa.select(answers.c.action, answers.c.fingerprint, answers.c.reply).where(
        answers.c.study_id == sa.bindparam("study"), answers.c.key == sa.bindparam("key")
    )
)
_INSERT = PreparedStatement(answers.insert())


class ResponseRow(NamedTuple):
    """A response's stored name, the fingerprint of its request, and its JSON."""

    name: str
    fingerprint: str
    body: str


def list_responses(connection: sa.Connection, study: StudyRow, key: str) -> list[ResponseRow]:
    """Return the responses that `study` has stored under `key`."""
    return [ResponseRow(*row) for row in _SELECT_BY_KEY.execute(connection, {"study": study.id, "key": key})]


def insert_response(connection: sa.Connection, study: StudyRow, key: str, row: ResponseRow) -> None:
    """Store `row` under `key`."""
    values = {"study_id": study.id, "key": key, "action": row.name, "fingerprint": row.fingerprint, "reply": row.body}
    _INSERT.execute(connection, values)
