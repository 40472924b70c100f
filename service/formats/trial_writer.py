"""Writes trials as a CSV file that `trial_reader` reads back exactly."""

import csv
import io
import json
import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import IO, Any

import numpy as np

from grape_core.space import Array
from service.domain.definition import Definition
from service.formats.csv_grid import SEPARATORS
from service.formats.text import escape_note, escape_text
from service.formats.trial_columns import JSON_FIELDS, list_columns
from service.schemas.common import format_point_fields, format_time
from service.schemas.trials import format_reports
from service.storage.trials import TrialRow


def write_trial_table(rows: Iterable[TrialRow], definition: Definition, file: IO[bytes]) -> None:
    """Write `rows` to `file` in UTF-8, with the byte-order mark that Excel needs to recognize it."""
    columns, formatter = list_columns(definition), _RowFormatter(definition)
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    # Text is quoted, so that it stays in one cell in a spreadsheet that also splits on semicolons or tabs.
    writer = csv.writer(text, quoting=csv.QUOTE_STRINGS)
    header = [escape_text(column.title) for column in columns]
    (csv.writer(text) if set(SEPARATORS).isdisjoint("".join(header)) else writer).writerow(header)
    first_number = next(index for index, column in enumerate(columns) if column.kind != "field")
    fields = [column.name for column in columns if column.kind == "field"]
    for row in rows:
        cells = formatter.format_fields(row, fields)
        cells[first_number:first_number] = formatter.format_numbers(row)
        writer.writerow(cells)
    text.detach()


class _PositionalNumber(float):
    """Is written without an exponent. A spreadsheet displays and saves only 3 digits of a cell that had one."""

    def __str__(self) -> str:
        return np.format_float_positional(self, trim="0")


class _RowFormatter:
    """Converts a stored trial to cells. None is an empty cell."""

    def __init__(self, definition: Definition) -> None:
        self._definition, parameters = definition, definition.space.entry_parameters
        self._integer_entries = [index for index, parameter in enumerate(parameters) if parameter.type == "int"]
        self._choice_cells = {
            index: [*map(_format_scalar, parameter.values)]
            for index, parameter in enumerate(parameters)
            if parameter.values
        }

    def format_numbers(self, row: TrialRow) -> list[Any]:
        """Return the cells of the point, of the outcomes and of their standard errors."""
        outcome_count = len(self._definition.outcome_set.names)
        entries = [] if self._definition.pool else _list_numbers(row.x, len(row.x))
        for index in self._integer_entries:
            entries[index] = None if entries[index] is None else int(entries[index])
        for index, cells in self._choice_cells.items():
            entries[index] = None if entries[index] is None else cells[int(entries[index])]
        return entries + _list_numbers(row.outcomes, outcome_count) + _list_numbers(row.sems, outcome_count)

    def format_fields(self, row: TrialRow, names: Sequence[str]) -> list[Any]:
        """Return the cells of the fields `names`."""
        fields = vars(row) | {"trial": row.number, "revision": row.version}
        fields["reports"] = format_reports(self._definition.outcome_set, row.reports) or None
        if row.suggested is not None:
            point = format_point_fields(self._definition, row.suggested, row.suggested_candidate)
            fields["suggested"] = {name: point.get(name) for name in ("params", "candidate")}
        return [None if fields[name] is None else _format_field(name, fields[name]) for name in names]


def _list_numbers(vector: Array | None, length: int) -> list[Any]:
    numbers = [] if vector is None else vector.tolist()
    cells = [number if 1e-4 <= abs(number) < 1e16 else _format_extreme_number(number) for number in numbers]
    return cells + [None] * (length - len(numbers))


def _format_extreme_number(number: float) -> float | None:
    return None if math.isnan(number) else _PositionalNumber(number)


def _format_field(name: str, value: Any) -> object:
    if name in JSON_FIELDS:  # also a string in `data`, or the text "17" would be read back as a number
        return escape_text(json.dumps(value, ensure_ascii=False))
    if isinstance(value, datetime):
        return format_time(value)
    return escape_note(value) if name == "note" else _format_scalar(value)


def _format_scalar(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return _PositionalNumber(value)
    return escape_text(value) if isinstance(value, str) else value
