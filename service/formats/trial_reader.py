"""Reads the results in a CSV or XLSX table."""

import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Any, get_args

import numpy as np
from pydantic import TypeAdapter

from grape_core.space import Array
from service.domain.definition import Definition
from service.errors import InvalidInputError, prefix_errors
from service.fields import CandidateId, Note, Stage, Status
from service.formats.grid import TableFile, parse_cells
from service.formats.numbers import NumberParser, detect_decimal_marks
from service.formats.table import Table, open_table, reject_summary_rows
from service.formats.text import normalize_name
from service.formats.trial_cells import MISSING_WORDS, STATUS_WORDS, create_field_parser, parse_entry_column
from service.formats.trial_columns import Column, HeaderMatcher
from service.schemas.imports import MergedData, TrialMetadata, compute_row_limit
from service.schemas.results import ParsedResult, ResultBatch

_MATRIX_KINDS = ("params", "values", "sem")
_NO_RESULT_WORDS = MISSING_WORDS | {word for word, status in STATUS_WORDS.items() if status != "complete"}
_EXPORT_ONLY_FIELDS = ("revision", "expired")  # without `asked_at`, a column with such a title is the user's own
_FIELD_TYPES: dict[str, TypeAdapter[Any]] = {
    "candidate": TypeAdapter(CandidateId),
    "note": TypeAdapter(Note),
    "data": TypeAdapter(MergedData),
}
_FAILURE_ADVICE = 'if it could not be measured, write "failed" there, or "pending" if it is not measured yet'


def read_trial_table(file: TableFile, definition: Definition, *, ignore_trial_numbers: bool = False) -> ResultBatch:
    """Return the results in `file`, in the terms of `definition`.

    Raises:
        InvalidInputError: It names the row, the column and the cause.
    """
    matcher = HeaderMatcher(definition)
    with open_table(file, matcher.score_headers) as table, closing(table.iterate_rows()) as rows:
        with prefix_errors(f"row {table.header_row}"):
            indices = matcher.match_header(table.header)
            if ignore_trial_numbers:
                indices = {
                    column: i for column, i in indices.items() if (column.kind, column.name) != ("field", "trial")
                }
            matcher.validate_columns(table.header, indices)
        max_row_count = compute_row_limit(max(len(table.header), len(definition.space.labels)))
        if batch := _read_numeric_table(table, definition, indices, max_row_count):
            return batch
        records = [*islice(rows, max_row_count + 1)]
    if len(records) > max_row_count:
        raise InvalidInputError(f"body: the table exceeds the limit of {max_row_count} rows: send it in parts")
    all_cells, width = [*chain.from_iterable(cells for _, cells in records)], len(table.header)
    cells = [all_cells[index::width] for index in range(width)]
    return _TableParser(definition, table, indices, cells, [number for number, _ in records]).parse_results()


def _read_numeric_table(
    table: Table, definition: Definition, indices: dict[Column, int], max_row_count: int
) -> ResultBatch | None:
    """Return what `_TableParser` would for a table of nothing but plain numbers, such as a program writes."""
    parameters = definition.space.entry_parameters
    if not all(table.header) or any(
        column.kind == "field" or (column.kind == "params" and parameters[column.index].values) for column in indices
    ):
        return None
    numbers = table.grid.read_numbers(table.header_row)
    if numbers is None or numbers.shape[1] != len(table.header) or len(numbers) > max_row_count:
        return None

    def select_columns(kind: str) -> Array:
        matrix = _create_empty_matrix(definition, kind, len(numbers))
        columns = [column for column in indices if column.kind == kind]
        matrix[:, [column.index for column in columns]] = numbers[:, [indices[column] for column in columns]]
        return matrix

    matrices = [*map(select_columns, _MATRIX_KINDS)]
    if (matrices[-1] < 0).any():  # a negative standard error
        return None
    used_indices = set(indices.values())
    return ResultBatch(
        _create_results(matrices),
        range(table.header_row + 1, table.header_row + 1 + len(numbers)),
        [title for index, title in enumerate(table.header) if index not in used_indices],
        _list_notices(definition, indices),
    )


class _TableParser:
    """Parses a table by column, because all cells of a column settle its decimal mark."""

    def __init__(
        self,
        definition: Definition,
        table: Table,
        indices: dict[Column, int],
        cells: Sequence[Sequence[str]],
        row_numbers: list[int],
    ) -> None:
        self._definition, self._table, self._cells, self._row_numbers = definition, table, cells, row_numbers
        self._indices = {column: index for column, index in indices.items() if column.kind != "field"}
        self._field_indices = {column.name: index for column, index in indices.items() if column.kind == "field"}
        self._has_optuna_states = self._select_field_columns()
        self._marks = {index: detect_decimal_marks(cells[index]) for index in self._list_numeric_indices()}
        self._table_marks = set[str]().union(*self._marks.values())

    def _select_field_columns(self) -> bool:
        """Drop the user's own columns that have a field's title. Return whether Optuna's `state` is the status."""
        fields, used_indices = self._field_indices, set(self._indices.values())
        for name in () if "asked_at" in fields else _EXPORT_ONLY_FIELDS:
            fields.pop(name, None)
        stages = self._list_words(fields["stage"]) if "stage" in fields and "asked_at" not in fields else set()
        if stages - {*get_args(Stage), *MISSING_WORDS}:
            del fields["stage"]
        for index, title in enumerate(self._table.header):
            is_state = normalize_name(title) == "state" and index not in used_indices and "status" not in fields
            if is_state and not self._list_words(index).isdisjoint(STATUS_WORDS):
                fields["status"] = index
                return True
        return False

    def _list_words(self, index: int) -> set[str]:
        return {*map(normalize_name, set(self._cells[index]))}

    def _list_numeric_indices(self) -> list[int]:
        parameters = self._definition.space.entry_parameters
        return [
            index
            for column, index in self._indices.items()
            if column.kind != "params"
            or not any(isinstance(each, str) for each in parameters[column.index].values or [])
        ]

    def _create_number_parser(self, index: int) -> NumberParser:
        return NumberParser.from_marks(self._marks.get(index, set()), self._table_marks, self._table.grid.separator)

    def parse_results(self) -> ResultBatch:
        """Return the table's rows."""
        ignored_columns = self._list_ignored_columns()
        results = _create_results([*map(self._parse_matrix, _MATRIX_KINDS)])
        fields = {name: self._parse_field(name, index) for name, index in self._field_indices.items()}
        statuses = fields.pop("status", [None] * len(results))
        for name in fields.keys() & {"trial", *_FIELD_TYPES}:
            for result, value in zip(results, fields[name], strict=True):
                setattr(result, name, value)
        metadata = {name: values for name, values in fields.items() if name in TrialMetadata.model_fields}
        for row, (result, status) in enumerate(zip(results, statuses, strict=True)):
            if metadata or status or result.outcomes is None:
                with prefix_errors(f"row {self._row_numbers[row]}"):
                    self._assign_status(row, result, status)
                    self._assign_metadata(row, result, {name: values[row] for name, values in metadata.items()})
        return ResultBatch(results, self._row_numbers, ignored_columns, _list_notices(self._definition, self._indices))

    def _list_ignored_columns(self) -> list[str]:
        """Return the titles of the unused columns, after checking them for the label of a summary row."""
        used_indices = {*self._indices.values(), *self._field_indices.values()}
        titles = {
            index: title or f"column {index + 1}"
            for index, title in enumerate(self._table.header)
            if index not in used_indices and (title or any(map(str.strip, self._cells[index])))
        }
        first_index = min(*used_indices, *titles, len(self._table.header))
        is_label_first = first_index in {self._field_indices.get("note"), self._field_indices.get("trial")}
        for index in [*titles, *([first_index] if is_label_first else [])]:
            reject_summary_rows(self._row_numbers, self._cells[index], is_first_column=index == first_index)
        return [*titles.values()]

    def _parse_matrix(self, kind: str) -> Array:
        space, row_numbers = self._definition.space, self._row_numbers
        matrix = _create_empty_matrix(self._definition, kind, len(row_numbers))
        for column, index in self._indices.items():
            if column.kind != kind:
                continue
            parser, arguments = self._create_number_parser(index), (self._cells[index], column.title, row_numbers)
            if kind == "params":
                matrix[:, column.index] = parse_entry_column(space.entry_parameters[column.index], parser, *arguments)
            else:
                matrix[:, column.index] = _parse_outcome_column(column, parser, *arguments)
        return matrix

    def _parse_field(self, name: str, index: int) -> list[Any]:
        parse_cell, field_type = create_field_parser(name, self._create_number_parser(index)), _FIELD_TYPES.get(name)

        def parse_and_validate(cell: str) -> object:
            value = parse_cell(cell)
            return value if value is None or field_type is None else field_type.validate_python(value)

        return parse_cells(parse_and_validate, self._cells[index], self._table.header[index], self._row_numbers)

    def _assign_status(self, row: int, result: ParsedResult, status: Status | None) -> None:
        """Set the status from its own column, or else from a word in an outcome's cell."""
        if result.outcomes is None:
            columns = {column.title: index for column, index in self._indices.items() if column.kind == "values"}
            words = {STATUS_WORDS.get(normalize_name(self._cells[index][row])) for index in columns.values()}
            written = next((word for word in STATUS_WORDS.values() if word in words), None)
            if written is None and (status == "complete" or (status is None and result.trial is None)):
                raise InvalidInputError(f"column {next(iter(columns))!r}: has no value: {_FAILURE_ADVICE}")
            result.status = written if written and status in {None, "complete", "pending"} else status or "pending"
            result.is_placeholder = result.status == "pending" and (status != "pending" or self._has_optuna_states)
        else:
            result.status = status or "complete"
        if self._has_optuna_states and result.status in {"failed", "pruned"} and not self._is_whole_point(result.x):
            result.status, result.outcomes, result.is_placeholder = "pending", None, True  # it ended while sampling

    def _is_whole_point(self, x: Array | None) -> bool:
        space = self._definition.space
        return x is not None and not (np.isnan(x) & space.rules.find_active_entries(x) & (space.low < space.high)).any()

    def _assign_metadata(self, row: int, result: ParsedResult, fields: dict[str, Any]) -> None:
        if not fields:
            return
        # An empty time is stored as unknown, and an empty `asked_at` shows that the table is an export.
        given = {name: value for name, value in fields.items() if value is not None or name.endswith("_at")}
        result.metadata = TrialMetadata.model_validate(given)
        if result.metadata.revision is not None:
            cells: list[tuple[str, int | None, int]] = [
                (name, None, index) for name, index in self._field_indices.items()
            ]
            cells += [(column.kind, column.index, index) for column, index in self._indices.items()]
            result.empty_cells = [(name, entry) for name, entry, index in cells if not self._cells[index][row]]


def _parse_outcome_column(
    column: Column, parser: NumberParser, cells: Sequence[str], title: str, row_numbers: Sequence[int]
) -> Array:
    try:
        numbers = parser.parse_column(cells, title, row_numbers, _NO_RESULT_WORDS)
    except InvalidInputError as error:
        is_word = column.kind == "values" and str(error).endswith("is not a number")
        raise InvalidInputError(f"{error}: {_FAILURE_ADVICE}" if is_word else str(error)) from None
    for row in np.flatnonzero(numbers < 0)[:1].tolist() if column.kind == "sem" else ():
        raise InvalidInputError(f"row {row_numbers[row]}, column {title!r}: a standard error cannot be negative")
    return numbers


def _list_notices(definition: Definition, columns: Iterable[Column]) -> list[str]:
    measured = {column.name for column in columns if column.kind == "values"}
    absent = [name for name in definition.outcome_set.names if name not in measured]
    return [f"The table has no column for the outcome(s) {absent}."] if absent else []


def _create_empty_matrix(definition: Definition, kind: str, row_count: int) -> Array:
    return np.full(
        (row_count, len(definition.space.labels if kind == "params" else definition.outcome_set.names)), math.nan
    )


def _create_results(matrices: list[Array]) -> list[ParsedResult]:
    """Return a result for each row of the matrices of `_MATRIX_KINDS`."""
    return [ParsedResult("complete", *row) for row in zip(*map(_split_rows, matrices), strict=True)]


def _split_rows(matrix: Array) -> list[Array | None]:
    """Return the rows of `matrix`, with None for each that is all NaN."""
    return [None if is_empty else matrix[index] for index, is_empty in enumerate(np.isnan(matrix).all(1).tolist())]
