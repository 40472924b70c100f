"""Queries on a pool: a row for each candidate, and their vectors in blocks."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from grape_core.space import Array
from service.errors import CandidateNotFoundError
from service.storage.bulk import BulkInsert
from service.storage.studies import StudyRow
from service.storage.tables import candidates, vectors

BLOCK_NUMBER_COUNT = 2**19  # in a block of vectors, at most

_BATCH_SIZE = 2000


class CandidateRow(NamedTuple):
    """A candidate without its vector. `number` is its index in the pool."""

    number: int
    id: str
    withdrawn: bool
    data: Any


_SELECT = sa.select(*(candidates.c[name] for name in CandidateRow._fields)).where(
    candidates.c.study_id == sa.bindparam("study")
)
_SELECT_BY_KEYS = {
    name: _SELECT.where(candidates.c[name].in_(sa.bindparam("keys", expanding=True))) for name in ("id", "number")
}
_SELECT_BLOCK = sa.select(vectors.c.block).where(
    vectors.c.study_id == sa.bindparam("study"), vectors.c.first == sa.bindparam("first")
)


def _iterate_by_keys(
    connection: sa.Connection, study: StudyRow, column: str, keys: Sequence[object]
) -> Iterator[CandidateRow]:
    for batch in batched(keys, _BATCH_SIZE, strict=False):
        rows = connection.execute(_SELECT_BY_KEYS[column], {"study": study.id, "keys": batch})
        yield from map(CandidateRow._make, rows)


def create_missing_candidate_error(study: StudyRow, candidate_id: str, field: str) -> CandidateNotFoundError:
    """Return the error for a `candidate_id` in the request's `field` that the pool lacks."""
    return CandidateNotFoundError(
        f"{field}: the pool of '{study.name}' has no candidate '{candidate_id}'; add it first"
    )


def find_candidates(connection: sa.Connection, study: StudyRow, ids: Sequence[str]) -> dict[str, CandidateRow]:
    """Return those of the candidates `ids` that exist, by id."""
    return {row.id: row for row in _iterate_by_keys(connection, study, "id", ids)}


def get_candidates_by_id(
    connection: sa.Connection, study: StudyRow, ids: Sequence[str], field: str
) -> list[CandidateRow]:
    """Return the candidates `ids` in that order, or raise `CandidateNotFoundError`, which names `field`."""
    rows = find_candidates(connection, study, ids)
    for missing_id in (each for each in ids if each not in rows):
        raise create_missing_candidate_error(study, missing_id, field)
    return [rows[each] for each in ids]


def get_candidates_by_number(connection: sa.Connection, study: StudyRow, numbers: Sequence[int]) -> list[CandidateRow]:
    """Return the candidates `numbers`, which must exist, in that order."""
    rows = {row.number: row for row in _iterate_by_keys(connection, study, "number", numbers)}
    return [rows[number] for number in numbers]


def list_candidates(connection: sa.Connection, study: StudyRow, first: int, limit: int) -> list[CandidateRow]:
    """Return up to `limit` candidates, from the number `first` on."""
    query = _SELECT.where(candidates.c.number >= first).order_by(candidates.c.number).limit(limit)
    return [CandidateRow(*row) for row in connection.execute(query, {"study": study.id})]


def iterate_candidates(connection: sa.Connection, study: StudyRow) -> Iterator[CandidateRow]:
    """Yield every candidate in order, with one batch in memory at a time."""
    for first in range(0, study.pool_size, _BATCH_SIZE):
        yield from list_candidates(connection, study, first, _BATCH_SIZE)


def list_withdrawn_numbers(connection: sa.Connection, study: StudyRow) -> Sequence[int]:
    """Return the numbers of the withdrawn candidates."""
    return connection.scalars(_SELECT.where(candidates.c.withdrawn), {"study": study.id}).all()


def withdraw_candidates(connection: sa.Connection, study: StudyRow, numbers: Sequence[int]) -> None:
    """Mark the candidates `numbers` as withdrawn."""
    for batch in batched(numbers, _BATCH_SIZE, strict=False):
        update = candidates.update().where(candidates.c.study_id == study.id, candidates.c.number.in_(batch))
        connection.execute(update.values(withdrawn=True))


def insert_candidates(connection: sa.Connection, study: StudyRow, ids: Sequence[str], data: Sequence[Any]) -> None:
    """Append candidates with `ids` and `data` to the pool. The caller stores their vectors and the pool's size."""
    rows = BulkInsert.encode_columns(connection.dialect, candidates, {"id": ids, "data": data})
    rows.execute(connection, study.pool_size, study_id=study.id, withdrawn=False)


def hash_vectors(block: Array) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each row of `block`, which has shape (count, dim)."""
    rows = np.ascontiguousarray(block + 0.0, "<f8")  # adding 0 turns -0.0 into 0.0
    return np.frombuffer(b"".join(hashlib.sha256(row.data).digest()[:8] for row in rows), "<u8")


def insert_block(
    connection: sa.Connection,
    study: StudyRow,
    first: int,
    block: Array,
    hashes: NDArray[np.uint64],
    column_names: list[str] | None,
) -> None:
    """Store the vectors `block` of the candidates from the number `first` on, with their `hash_vectors`."""
    with np.errstate(over="ignore"):
        singles, file = block.astype("<f4"), io.BytesIO()
    np.save(file, singles if np.array_equal(singles, block) else block.astype("<f8"))  # half the size, if it is exact
    values = {"first": first, "columns": column_names, "block": file.getvalue(), "row_hashes": hashes.tobytes()}
    connection.execute(vectors.insert(), values | {"study_id": study.id})


def _get_block(connection: sa.Connection, study: StudyRow, first: int) -> Array:
    content = connection.execute(_SELECT_BLOCK, {"study": study.id, "first": first}).scalar_one()
    return np.asarray(np.load(io.BytesIO(content)), float)


def iterate_blocks(connection: sa.Connection, study: StudyRow) -> Iterator[tuple[int, Array]]:
    """Yield each block of vectors in order, with the number of its first candidate."""
    first = 0
    while first < study.pool_size:
        yield first, (block := _get_block(connection, study, first))
        first += len(block)


def list_vector_hashes(connection: sa.Connection, study: StudyRow) -> NDArray[np.uint64]:
    """Return the `hash_vectors` of the whole pool, by candidate number."""
    query = sa.select(vectors.c.first, vectors.c.row_hashes).where(vectors.c.study_id == study.id)
    hashes = [
        hash_vectors(_get_block(connection, study, first)) if stored is None else np.frombuffer(stored, "<u8")
        for first, stored in connection.execute(query.order_by(vectors.c.first)).all()
    ]
    return np.concatenate([np.zeros(0, "<u8"), *hashes])


def get_column_names(connection: sa.Connection, study: StudyRow) -> list[str] | None:
    """Return the normalized titles of the vector's entries, if a table has been added to the pool."""
    query = sa.select(vectors.c["columns"]).where(vectors.c.study_id == study.id, vectors.c["columns"].is_not(None))
    names: list[str] | None = connection.scalar(query.order_by(vectors.c.first).limit(1))
    return names
