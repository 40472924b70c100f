"""Adding, listing and withdrawing a pool's candidates."""

import asyncio
import json
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from service.application.context import Context
from service.application.idempotency import Action, IdempotentOperation
from service.domain.definition import Definition
from service.errors import CandidateExistsError, DuplicateRowsError, InvalidInputError
from service.fields import MAX_CANDIDATES, MAX_POOL_NUMBERS
from service.formats.candidate_reader import CandidateChunk, parse_json_candidates, read_candidate_table
from service.formats.grid import TableFile
from service.formats.matrix import open_npy_matrix
from service.schemas.candidates import (
    AddCandidatesRequest,
    Added,
    Candidate,
    CandidatePage,
    Withdrawn,
    WithdrawRequest,
)
from service.storage import candidates, studies
from service.storage.candidates import BLOCK_NUMBER_COUNT
from service.storage.studies import StudyRow

ADD_CANDIDATES = Action("Candidates", "Added", Added)
WITHDRAW_CANDIDATES = Action("Withdrawal", "Withdrawn", Withdrawn)

type CandidateSource = AddCandidatesRequest | TableFile | Path  # a path is that of a .npy file


@dataclass(frozen=True)
class ValidatedChunk:
    """A chunk that passed `validate_chunk`, with the hash of each of its vectors."""

    chunk: CandidateChunk
    hashes: NDArray[np.uint64]


async def add_candidates(
    context: Context,
    name: str,
    source: CandidateSource,
    operation: IdempotentOperation[Added],
    *,
    allows_duplicates: bool = False,
) -> Added:
    """Append the candidates in `source` to the pool, all or none. `operation` comes from `ADD_CANDIDATES`."""
    context.authorize("admin", name)
    study, pool_columns = await context.read_study(
        name, lambda connection, study: (study, candidates.get_column_names(connection, study))
    )
    validated = await asyncio.to_thread(_read_chunk, source, study, pool_columns)
    work = partial(_add_chunk, validated=validated, allows_duplicates=allows_duplicates)
    return await context.write_study("admin", name, work, operation, study_id=study.uid)


async def withdraw_candidates(context: Context, name: str, request: WithdrawRequest) -> Withdrawn:
    """Stop the candidates `request.ids` from being asked for."""

    def withdraw(connection: sa.Connection, study: StudyRow) -> Withdrawn:
        rows = candidates.get_candidates_by_id(connection, study, request.ids, "ids")
        numbers = {row.number for row in rows if not row.withdrawn}
        candidates.withdraw_candidates(connection, study, [*numbers])
        studies.advance_version(connection, study, withdrawals=study.withdrawals + 1)
        return Withdrawn(withdrawn=len(numbers))

    return await context.write_study("admin", name, withdraw, WITHDRAW_CANDIDATES.identify_request(request))


async def list_candidates(context: Context, name: str, cursor: int, limit: int) -> CandidatePage:
    """Return up to `limit` candidates, from the number `cursor` on."""
    rows = await context.read_study(name, candidates.list_candidates, cursor, limit + 1)
    page = [Candidate(id=row.id, data=row.data, withdrawn=row.withdrawn) for row in rows[:limit]]
    return CandidatePage(candidates=page, next=str(rows[limit].number) if len(rows) > limit else None)


def _get_dimension(definition: Definition) -> int:
    if definition.pool is None:
        raise InvalidInputError(f"study: '{definition.name}' has parameters; only a study with a pool has candidates")
    if not definition.pool.dim:
        raise InvalidInputError(f"study: the pool of '{definition.name}' has dim 0, so it can hold no candidate")
    return definition.pool.dim


def _read_chunk(source: CandidateSource, study: StudyRow, pool_columns: list[str] | None) -> ValidatedChunk:
    dim = _get_dimension(study.definition)
    match source:
        case AddCandidatesRequest():
            chunk = parse_json_candidates(source.candidates, dim)
        case TableFile():
            chunk = read_candidate_table(source, dim, pool_columns)
        case _:
            chunk = CandidateChunk(open_npy_matrix(source))
    return validate_chunk(chunk, study.definition, study.pool_size)


def _validate_pool_size(count: int, dim: int) -> None:
    if count > (limit := min(MAX_CANDIDATES, MAX_POOL_NUMBERS // dim)):
        raise InvalidInputError(f"candidates: {count} in all, but at this dim the limit is {limit}")


def _list_blocks(chunk: CandidateChunk) -> list[slice]:
    count, dim = chunk.vectors.shape
    size = max(BLOCK_NUMBER_COUNT // dim, 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def validate_chunk(chunk: CandidateChunk, definition: Definition, first_number: int = 0) -> ValidatedChunk:
    """Run the checks that need no transaction. `first_number` names a candidate without an id in an error."""
    count, dim = chunk.vectors.shape
    if dim != (expected_dim := _get_dimension(definition)):
        raise InvalidInputError(f"vectors: they have {dim} numbers each, but the pool's dim is {expected_dim}")
    _validate_pool_size(count, dim)
    for candidate_id, use_count in Counter(chunk.ids).most_common(1):
        if use_count > 1:
            raise InvalidInputError(f"id: '{candidate_id}' occurs {use_count} times; give each candidate its own")
    hashes = np.zeros(count, "<u8")
    for rows in _list_blocks(chunk):
        block = chunk.vectors[rows]
        for row, column in np.argwhere(~np.isfinite(block))[:1]:
            candidate_id = chunk.ids[rows.start + row] if chunk.ids else first_number + rows.start + row
            raise InvalidInputError(f"vector: candidate '{candidate_id}' has {block[row, column]} at [{column}]")
        hashes[rows] = candidates.hash_vectors(block)
    return ValidatedChunk(chunk, hashes)


def _add_chunk(connection: sa.Connection, study: StudyRow, validated: ValidatedChunk, allows_duplicates: bool) -> Added:
    chunk, count = validated.chunk, len(validated.hashes)
    if chunk.column_names and (pool_columns := candidates.get_column_names(connection, study)):
        _validate_column_names(chunk.column_names, pool_columns)
    if chunk.ids is None and not allows_duplicates:
        _reject_duplicate_rows(connection, study, validated)
    store_chunk(connection, study, validated)
    if count:  # new candidates change the coordinates of all
        studies.reset_search_state(connection, study, pool_size=study.pool_size + count)
    return Added(added=count, candidates=study.pool_size + count)


def _validate_column_names(names: list[str], pool_columns: list[str]) -> None:
    if names != pool_columns:  # the reader has put the pool's own columns in order
        unknown = [name for name in names if name not in pool_columns] or names
        absent = [name for name in pool_columns if name not in names] or pool_columns
        raise InvalidInputError(
            f"columns: the table has {unknown[:10]}, but the pool's first table had {absent[:10]}: "
            "use the same titles, in any order"
        )


def _reject_duplicate_rows(connection: sa.Connection, study: StudyRow, validated: ValidatedChunk) -> None:
    """Raise `DuplicateRowsError` if a chunk without ids repeats candidates of the pool."""
    chunk, pool_hashes = validated.chunk, candidates.list_vector_hashes(connection, study)
    rows = np.flatnonzero(np.isin(validated.hashes, pool_hashes)).tolist()
    if chunk.data is None:  # distinct items often share an embedding, so a few equal vectors prove nothing
        is_repeated = (
            2 * len(rows) > len(validated.hashes) or 2 * np.isin(pool_hashes, validated.hashes).sum() > study.pool_size
        )
        rows = rows if is_repeated else []
    else:
        numbers = np.flatnonzero(np.isin(pool_hashes, validated.hashes)).tolist()
        stored = {
            (pool_hashes[row.number], json.dumps(row.data, sort_keys=True))
            for row in candidates.get_candidates_by_number(connection, study, numbers)
        }
        rows = [row for row in rows if (validated.hashes[row], json.dumps(chunk.data[row], sort_keys=True)) in stored]
    if rows:
        raise DuplicateRowsError(
            f"body: the pool already has {len(rows)} of these {len(validated.hashes)} candidates, first the one at "
            f"index {rows[0]}: remove them, or give each row an id; to add them again as they are, use ?duplicates=add"
        )


def store_chunk(connection: sa.Connection, study: StudyRow, validated: ValidatedChunk) -> None:
    """Insert the candidates and their vectors after those of `study`. The caller updates `study.pool_size`."""
    chunk, first, count = validated.chunk, study.pool_size, len(validated.hashes)
    _validate_pool_size(first + count, chunk.vectors.shape[1])
    ids = chunk.ids or [str(number) for number in range(first, first + count)]
    for candidate_id in candidates.find_candidates(connection, study, ids if first else []):
        raise CandidateExistsError(f"id: the pool has a candidate '{candidate_id}' already; nothing was added")
    for rows in _list_blocks(chunk):
        names = None if rows.start else chunk.column_names
        candidates.insert_block(
            connection, study, first + rows.start, chunk.vectors[rows], validated.hashes[rows], names
        )
    candidates.insert_candidates(connection, study, ids, chunk.data or [None] * count)
