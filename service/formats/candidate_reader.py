"""Reads a chunk of candidates from JSON, a table or a .npy file. Large vectors stay on disk."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import batched, chain, islice
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from grape_core.space import Array
from service.errors import InvalidInputError, prefix_errors
from service.fields import MAX_CANDIDATES, CandidateId, Data, is_number
from service.formats.grid import Record, TableFile
from service.formats.matrix import FileMatrix, Matrix
from service.formats.numbers import NumberParser, detect_decimal_marks, is_numeric
from service.formats.table import Table, open_table, reject_summary_rows
from service.formats.text import normalize_name
from service.schemas.candidates import NewCandidate

_ID_TITLES = ("id", "candidate")
_SAMPLE_ROW_COUNT = 50
_BATCH_CELL_COUNT = 2**19
_ID_AND_DATA = TypeAdapter[tuple[str | None, Any]](tuple[CandidateId | None, Data])


@dataclass(frozen=True)
class CandidateChunk:
    """Candidates to add to a pool.

    Attributes:
        vectors: Shape (count, dim).
        ids: If None, each candidate's id is its index in the pool.
        data: The `data` of each candidate, or None if none has any.
        column_names: The normalized titles of the vector's columns, if the chunk is a table.
    """

    vectors: Matrix
    ids: list[str] | None = None
    data: list[Any] | None = None
    column_names: list[str] | None = None


def parse_json_candidates(candidates: Sequence[NewCandidate], dim: int) -> CandidateChunk:
    """Return the chunk of `candidates`, whose vectors must have `dim` finite numbers."""
    for candidate in candidates:
        if len(candidate.vector) != dim:
            raise InvalidInputError(
                f"vector: candidate '{candidate.id}' has {len(candidate.vector)} numbers, but dim is {dim}"
            )
        if set(map(type, candidate.vector)) != {float}:
            for index in (index for index, entry in enumerate(candidate.vector) if not is_number(entry)):
                raise InvalidInputError(f"vector: candidate '{candidate.id}' has no finite number at [{index}]")
    vectors = np.array([candidate.vector for candidate in candidates], float).reshape(-1, dim)
    return CandidateChunk(vectors, [each.id for each in candidates], [each.data for each in candidates])


def read_candidate_table(file: TableFile, dim: int, pool_columns: list[str] | None) -> CandidateChunk:
    """Return the chunk in `file`. Its `dim` numeric columns form the vector, and the others form `data`.

    Args:
        file: The vectors are written to a file beside it.
        dim: The length of the pool's vectors.
        pool_columns: The `column_names` of the pool's first table, if any. This table must have them, in any order.
    """
    path, ids, data = file.path.with_suffix(".vectors"), list[str](), list[Any]()
    row_numbers, labels = list[int](), list[str]()
    with (
        open_table(file, lambda rows: _score_headers(rows, dim)) as table,
        closing(table.iterate_rows()) as rows,
        path.open("wb") as output,
    ):
        sample = [*islice(rows, _SAMPLE_ROW_COUNT)]
        layout = _Layout(table, [cells for _, cells in sample], dim, pool_columns)
        for batch in batched(chain(sample, rows), _BATCH_CELL_COUNT // len(table.header) + 1, strict=False):
            output.write(layout.parse_vectors(batch).tobytes())
            for row_number, cells in batch:
                candidate_id, candidate_data = layout.parse_id_and_data(row_number, cells)
                ids += [candidate_id] if candidate_id else []
                data.append(candidate_data)
                row_numbers.append(row_number)
                labels.append(cells[layout.id_index or 0])
            if len(data) > MAX_CANDIDATES:
                raise InvalidInputError(f"body: the table exceeds the limit of {MAX_CANDIDATES} candidates")
    reject_summary_rows(row_numbers, labels, is_first_column=True)
    return CandidateChunk(FileMatrix(path, (len(data), dim)), ids or None, data, layout.column_names)


def _find_numeric_columns(rows: Sequence[Sequence[str]]) -> set[int]:
    """Return the columns that are mostly numbers, so that one bad cell is an error and does not make them text."""
    counts = Counter(
        index
        for cells in rows
        for index, cell in enumerate(cells)
        if is_numeric(cell) or normalize_name(cell) in {"nan", "inf", "-inf"}
    )
    return {index for index, count in counts.items() if 2 * count >= len(rows)}


def _is_index_header(titles: list[str], dim: int) -> bool:
    """Return whether `titles` end in 0, 1, ..., which is the header that pandas writes for an array."""
    return titles[-dim:] == [*map(str, range(dim))]


def _score_headers(rows: list[list[str]], dim: int) -> list[tuple[bool, *tuple[int, ...]]]:
    """Prefer a header with titles above `dim` numeric columns, then with an id, then with the most text."""
    numeric_columns = _find_numeric_columns(rows[1:][-5:])
    scores: list[tuple[bool, *tuple[int, ...]]] = []
    for cells in rows:
        titles = [cell for cell in cells if cell]
        vector_titles = [cell for index, cell in enumerate(cells) if cell and index in numeric_columns]
        has_id = len(titles) > 1 and any(title.casefold() in _ID_TITLES for title in titles)
        numbers = set() if _is_index_header(titles, dim) else {*filter(is_numeric, titles)}
        text_count = sum(title not in numbers for title in titles)
        scores.append((len(vector_titles) >= dim, has_id, numbers.isdisjoint(vector_titles), text_count))
    return scores


class _Layout:
    """The roles of a candidate table's columns: id, vector entry or data."""

    def __init__(self, table: Table, sample: list[list[str]], dim: int, pool_columns: list[str] | None) -> None:
        if not sample:
            raise InvalidInputError("body: the table has a header and no rows")
        self._table, self._names = table, [*map(normalize_name, table.header)]
        for title, count in Counter(filter(None, table.header)).most_common(1):
            if count > 1:
                raise InvalidInputError(f"row {table.header_row}, column {title!r}: the title occurs {count} times")
        self.id_index = next((self._names.index(title) for title in _ID_TITLES if title in self._names), None)
        self._vector_indices = self._select_vector_columns(sample, dim, pool_columns)
        self.column_names = [self._names[index] for index in self._vector_indices]
        used_indices = {self.id_index, *self._vector_indices}
        self._data_indices = {
            title or f"column {index + 1}": index
            for index, title in enumerate(table.header)
            if index not in used_indices and (title or any(cells[index].strip() for cells in sample))
        }
        self._decimal_marks = [set[str]() for _ in range(dim)]

    def _select_vector_columns(self, sample: list[list[str]], dim: int, pool_columns: list[str] | None) -> list[int]:
        table, names = self._table, self._names
        if pool_columns and all(names.count(name) == 1 for name in pool_columns):
            return [names.index(name) for name in pool_columns]
        titled = [index for index, name in enumerate(names) if name not in {"", "data"} and index != self.id_index]
        indices = titled if len(titled) == dim else sorted(_find_numeric_columns(sample).intersection(titled))
        titles = [table.header[index] for index in indices]
        if len(indices) != dim:
            raise InvalidInputError(
                f"row {table.header_row}: {len(indices)} columns hold numbers, {titles[:10]}, "
                f"but the pool's dim is {dim}"
            )
        if self.id_index is None and all(map(is_numeric, titles)) and not _is_index_header(titles, dim):
            raise InvalidInputError(f"row {table.header_row}: holds numbers, but the table needs a header")
        return indices

    def parse_vectors(self, rows: Sequence[Record]) -> Array:
        """Return the vectors of `rows`, of shape (len(rows), dim). Earlier rows help to settle the decimal mark."""
        columns = [[cells[index] for _, cells in rows] for index in self._vector_indices]
        for marks, cells in zip(self._decimal_marks, columns, strict=True):
            marks.update(() if marks else detect_decimal_marks(cells))
        table_marks, vectors = set[str]().union(*self._decimal_marks), np.empty((len(rows), len(columns)))
        for entry, cells in enumerate(columns):
            parser = NumberParser.from_marks(self._decimal_marks[entry], table_marks, self._table.grid.separator)
            title = self._table.header[self._vector_indices[entry]]
            vectors[:, entry] = parser.parse_column(cells, title, [row_number for row_number, _ in rows])
        return vectors

    def parse_id_and_data(self, row_number: int, cells: list[str]) -> tuple[str | None, object]:
        """Return the id and the `data` of a row. A lone column `data` is read as JSON where it is JSON."""
        data: object = {title: cells[index].strip() for title, index in self._data_indices.items()} or None
        if [self._names[index] for index in self._data_indices.values()] == ["data"]:
            with suppress(ValueError, RecursionError):
                data = json.loads(cells[self._names.index("data")])
        if self.id_index is not None and not cells[self.id_index].strip():
            raise InvalidInputError(f"row {row_number}, column {self._table.header[self.id_index]!r}: is empty")
        with prefix_errors(f"row {row_number}"):
            return _ID_AND_DATA.validate_python((None if self.id_index is None else cells[self.id_index].strip(), data))
