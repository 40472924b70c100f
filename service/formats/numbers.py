"""Numbers as spreadsheets write them: with a decimal point or comma and with digit grouping."""

import math
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from grape_core.space import Array
from service.errors import InvalidInputError
from service.formats.grid import parse_cells
from service.formats.text import normalize_name, quote_cell

# Not NFKC, which would read 10² as 102.
_TO_ASCII = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "}
    | {chr(ord(character) + 0xFEE0): character for character in "0123456789+-.,eE"}  # their full-width forms
)
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is either 1234 or 1.234
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{grouping} '\u2019]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, grouping in (".,", ",.")
}
_NON_NUMERIC_CHARACTERS = {mark: re.compile(rf"[^\d{mark}eE+-]") for mark in ".,"}
_PLAIN_NUMBERS = TypeAdapter[list[float]](Annotated[list[float], Field(fail_fast=True)])  # much faster than `float`


class NumericCell(str):
    """The text of a workbook cell that holds a number. Its decimal mark is a point in any locale."""

    __slots__ = ()


def _normalize_number(cell: str) -> str:
    return cell.strip() if cell.isascii() else cell.translate(_TO_ASCII).strip()


def _list_possible_marks(cell: str) -> list[str]:
    text = _normalize_number(cell)
    return [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(text)]


def is_numeric(cell: str) -> bool:
    """Return whether `cell` is a number under either decimal mark."""
    return bool(_list_possible_marks(cell))


def detect_decimal_marks(cells: Sequence[str]) -> set[str]:
    """Return the decimal marks that some cell of `cells` uses unambiguously."""
    text, marks = "".join(cells), set[str]()
    unsettled = {character for character in ".," if character in text}
    for cell in cells:
        if not unsettled:
            break
        is_informative = not (unsettled.isdisjoint(cell) or isinstance(cell, NumericCell))
        if is_informative and len(possible_marks := _list_possible_marks(cell)) == 1:
            marks.update(possible_marks)
            unsettled -= marks
    return marks


@dataclass(frozen=True)
class NumberParser:
    """Parses the numbers of one column.

    Attributes:
        decimal_mark: Resolves an ambiguous cell such as `1,234`. None if the table gives no evidence.
        default_mark: Without evidence, this mark is decimal, and an ambiguous cell with the other one is an error.
    """

    decimal_mark: str | None
    default_mark: str

    @classmethod
    def from_marks(cls, column_marks: set[str], table_marks: set[str], separator: str | None) -> Self:
        """Return the parser for a column, given the `detect_decimal_marks` of the column and of its table."""
        marks = column_marks or table_marks
        return cls(next(iter(marks)) if len(marks) == 1 else None, "," if separator == ";" else ".")

    def parse_cell(self, cell: str) -> float:
        """Return the finite number in `cell`, or raise `InvalidInputError`."""
        text, marks = _normalize_number(cell), _list_possible_marks(cell)
        if not marks:
            raise InvalidInputError(f"{quote_cell(text)} is not a number" if text else "is empty")
        mark = marks[0]  # the point, wherever the cell allows it
        if _AMBIGUOUS_NUMBER.fullmatch(text) and not isinstance(cell, NumericCell):
            if self.decimal_mark is None and self.default_mark not in text:
                raise InvalidInputError(f"'{text}' may have decimals or thousands: append a 0, or remove the mark")
            mark = self.decimal_mark or self.default_mark
        if not math.isfinite(number := float(_NON_NUMERIC_CHARACTERS[mark].sub("", text).replace(",", "."))):
            raise InvalidInputError(f"{quote_cell(text)} is too large for a double")
        return number

    def parse_column(
        self, cells: Sequence[str], title: str, row_numbers: Sequence[int], missing_words: Container[str] = ()
    ) -> Array:
        """Return the numbers of `cells`, with NaN where the normalized cell is in `missing_words`.

        An error names the column's `title` and the cell's entry of `row_numbers`.
        """
        if (numbers := self._parse_plain_cells(cells)) is not None:
            return numbers

        def parse_optional_cell(cell: str) -> float:
            return math.nan if normalize_name(cell) in missing_words else self.parse_cell(cell)

        return np.array(parse_cells(parse_optional_cell, cells, title, row_numbers), float)

    def _parse_plain_cells(self, cells: Sequence[str]) -> Array | None:
        """Return the numbers of `cells` at once, or None if some cell needs `parse_cell`."""
        text = "\n".join(cells)
        if (self.decimal_mark or self.default_mark) == ",":
            if "." in text or text.count("\n") >= len(cells):
                return None
            cells = text.replace(",", ".").split("\n")
        if "_" in text:  # the validator accepts it between digits
            return None
        try:
            numbers = np.array(_PLAIN_NUMBERS.validate_python(cells))
        except ValidationError:
            return None
        return numbers if np.isfinite(numbers).all() else None
