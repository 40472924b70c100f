"""Queries on the results that a study copied from its source studies when it was created."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from service.storage.studies import StudyRow
from service.storage.tables import sources


class SourceRow(NamedTuple):
    """A source study's name, and its serialized results."""

    name: str
    results: str


def insert_sources(connection: sa.Connection, study: StudyRow, rows: Sequence[SourceRow]) -> None:
    """Store `rows`, in order, as the sources of `study`."""
    for number, row in enumerate(rows):
        connection.execute(sources.insert(), {"study_id": study.id, "number": number} | row._asdict())


def list_sources(connection: sa.Connection, study: StudyRow) -> list[SourceRow]:
    """Return the sources of `study`, in the order of their insertion."""
    query = sa.select(sources.c.name, sources.c.results).where(sources.c.study_id == study.id)
    return [SourceRow(*row) for row in connection.execute(query.order_by(sources.c.number))]
