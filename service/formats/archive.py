"""The archive of a whole study: a ZIP file.

    study.json          the definition, the search state and the other columns of the study
    trials.jsonl        each trial as the API lists it
    candidates.jsonl    a pool's candidates, and
    vectors.npy         their vectors
    sources.jsonl       the results that were copied from each source study

Format 2 only adds members and fields to format 1, so one reader serves both.
"""

import errno
import io
import json
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any, Literal, cast

import numpy as np
from pydantic import Field

from grape_core.space import Array
from service.domain.definition import Definition
from service.domain.transfer import SourceResults
from service.errors import InvalidInputError, InvalidJsonError, prefix_errors
from service.fields import MAX_UPLOAD_BYTES, CandidateId, Data, Integer, Label, StrictModel
from service.formats.archive_trials import (
    ArchivedTrial,
    format_archived_trial,
    format_vector,
    parse_archived_trial,
    parse_vector,
)
from service.formats.candidate_reader import CandidateChunk
from service.formats.matrix import open_npy_matrix
from service.schemas.common import Time, format_time
from service.storage.candidates import CandidateRow
from service.storage.sources import SourceRow
from service.storage.studies import StudyRow
from service.storage.trials import TrialRow

FORMAT_VERSION = 2
MAX_LINE_BYTES = 256 * 2**20

_BUFFER_BYTES = 2**20
_VECTOR_COLUMNS = ("state_vectors", "spares", "position")
_SCALAR_COLUMNS = ("paused", "version", "created_at", "state", "first_definition_hash", "withdrawals", "position_trial")
# What `zipfile` raises for a damaged, encrypted or missing member. OSError is also what a full disk raises.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, KeyError, RuntimeError, ValueError, OSError)

StoredCount = Annotated[Integer, Field(le=2**62)]  # leaves room to count on


class _Header(StrictModel):
    """study.json. In its vectors, null stands for NaN."""

    format: Literal[1, 2] = 1
    definition: Definition
    paused: bool
    version: StoredCount
    created_at: Time
    state: Annotated[str, Field(pattern=r"^[^\x00]*$")] | None
    state_vectors: list[float | None] | None
    spares: list[float | None] | None
    study_id: Label | None = None
    first_definition_hash: Label | None = None
    withdrawals: StoredCount = 0
    position: list[float | None] | None = None
    position_trial: StoredCount | None = None
    pool_columns: list[Annotated[str, Field(pattern=r"^[^\x00]*$")]] | None = None


class _Candidate(StrictModel):
    """A line of candidates.jsonl."""

    id: CandidateId
    withdrawn: bool
    data: Data


@dataclass(frozen=True)
class PoolExport:
    """A pool to write: its candidates and blocks of vectors in order, and the titles of the vector's entries."""

    candidates: Iterable[CandidateRow]
    blocks: Iterable[Array]
    column_names: list[str] | None


@dataclass(frozen=True)
class Archive:
    """The validated contents of an archive.

    Attributes:
        definition: With the name that the study is to have.
        columns: The other columns of the study's row that the archive has.
        trials: Numbered from 0.
        pool: Its vectors are in a file beside the archive.
        withdrawn_numbers: Of the pool's candidates.
        sources: In the order of `definition.sources`.
    """

    definition: Definition
    columns: dict[str, Any]
    trials: list[TrialRow]
    pool: CandidateChunk | None
    withdrawn_numbers: list[int]
    sources: list[SourceRow]


def write_archive(
    file: IO[bytes], study: StudyRow, trials: Iterable[TrialRow], pool: PoolExport, sources: Iterable[SourceRow]
) -> None:
    """Write the archive of `study` to `file`."""
    header = {name: getattr(study, name) for name in _SCALAR_COLUMNS} | {
        "format": FORMAT_VERSION,
        "definition": json.loads(study.definition.serialize_json()),
        "created_at": format_time(study.created_at),
        "study_id": study.uid,
        "pool_columns": pool.column_names,
    }
    header |= {name: format_vector(getattr(study, name)) for name in _VECTOR_COLUMNS}
    with zipfile.ZipFile(file, "w") as archive:
        _write_lines(archive, "study.json", [json.dumps(header)])
        _write_lines(archive, "trials.jsonl", (format_archived_trial(row, study) for row in trials))
        if study.definition.sources:
            _write_lines(archive, "sources.jsonl", (source.results for source in sources))
        if study.definition.pool and study.pool_size:
            lines = ({"id": row.id, "data": row.data, "withdrawn": row.withdrawn} for row in pool.candidates)
            _write_lines(archive, "candidates.jsonl", map(json.dumps, lines))
            with archive.open("vectors.npy", "w", force_zip64=True) as member:
                shape = (study.pool_size, study.definition.pool.dim)
                np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": shape})
                member.writelines(block.astype("<f8").tobytes() for block in pool.blocks)


def _write_lines(archive: zipfile.ZipFile, name: str, lines: Iterable[str]) -> None:
    with archive.open(name, "w", force_zip64=True) as member, io.BufferedWriter(member, _BUFFER_BYTES) as buffered:
        buffered.writelines(line.encode() + b"\n" for line in lines)


def read_archive(path: Path, name: str | None) -> Archive:
    """Return the contents of the archive `path`, renamed to `name` if that is given, or raise `InvalidInputError`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UPLOAD_BYTES:
                raise InvalidInputError(f"body: unpacks to more than the limit of {MAX_UPLOAD_BYTES} bytes")
            return _read_members(archive, name, path.with_suffix(".npy"))
    except InvalidInputError:
        raise
    except (*_ZIP_ERRORS, InvalidJsonError) as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        raise InvalidInputError(f"body: not a whole file from /export ({error}); export it again") from None


def _read_members(archive: zipfile.ZipFile, name: str | None, vector_path: Path) -> Archive:
    header = _read_header(archive)
    definition = header.definition.model_copy(update={"name": name or header.definition.name})
    definition.validate_for_restore()
    listed = [*_read_lines(archive, "candidates.jsonl", _Candidate)] if "candidates.jsonl" in archive.namelist() else []
    pool = _read_pool(archive, listed, header.pool_columns, vector_path) if listed else None
    numbers = {candidate.id: number for number, candidate in enumerate(listed)}
    trials = []
    for number, trial in enumerate(_read_lines(archive, "trials.jsonl", ArchivedTrial)):
        with prefix_errors(f"trials.jsonl, line {number + 1}"):
            trials.append(parse_archived_trial(trial, number, definition, numbers))
    sources = [*_read_lines(archive, "sources.jsonl", SourceResults)] if definition.sources else []
    if [source.name for source in sources] != definition.sources:
        raise InvalidInputError("sources.jsonl: it does not match the study's sources; export it again")
    columns = {name: getattr(header, name) for name in _SCALAR_COLUMNS} | {"uid": header.study_id}
    columns |= {name: parse_vector(getattr(header, name)) for name in _VECTOR_COLUMNS}
    if header.position is not None and len(header.position) != len(definition.space.labels):
        raise InvalidInputError("study.json, position: its length differs from that of a point")
    return Archive(
        definition,
        {name: value for name, value in columns.items() if value is not None},
        trials,
        pool,
        [number for number, candidate in enumerate(listed) if candidate.withdrawn],
        [SourceRow(source.name, source.model_dump_json()) for source in sources],
    )


def _read_header(archive: zipfile.ZipFile) -> _Header:
    with archive.open("study.json") as member:
        content = member.read(MAX_LINE_BYTES)
    fields = json.loads(content)
    if isinstance(fields, dict) and isinstance(version := fields.get("format"), int) and version > FORMAT_VERSION:
        raise InvalidInputError(f"format: the archive has format {version}, which needs a later release of the server")
    with prefix_errors("study.json"):
        return _Header.model_validate_json(content)


def _read_pool(
    archive: zipfile.ZipFile, listed: list[_Candidate], column_names: list[str] | None, vector_path: Path
) -> CandidateChunk:
    with archive.open("vectors.npy") as member, vector_path.open("wb") as file:
        shutil.copyfileobj(member, file)
    vectors = open_npy_matrix(vector_path)
    if vectors.shape[0] != len(listed) or (column_names and len(column_names) != vectors.shape[1]):
        raise InvalidInputError("body: candidates.jsonl and vectors.npy differ in size; export it again")
    return CandidateChunk(vectors, [each.id for each in listed], [each.data for each in listed], column_names)


def _read_lines[T: StrictModel](archive: zipfile.ZipFile, name: str, model: type[T]) -> Iterator[T]:
    # A member's own `readline` is written in Python when it has a limit.
    with io.BufferedReader(cast(zipfile.ZipExtFile, archive.open(name)), _BUFFER_BYTES) as buffered:
        for line_number, line in enumerate(iter(lambda: buffered.readline(MAX_LINE_BYTES), b""), 1):
            with prefix_errors(f"{name}, line {line_number}"):
                parsed = model.model_validate_json(line)
            yield parsed
