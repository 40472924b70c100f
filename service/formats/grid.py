"""An uploaded table file, and the grid of text cells that each file format provides."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

from grape_core.space import Array
from service.errors import InvalidInputError, prefix_errors

type Record = tuple[int, list[str]]  # a row's 1-based number in the file, and its cells


@dataclass(frozen=True)
class TableFile:
    """A CSV or XLSX file.

    Attributes:
        path: The file. Its directory must be writable.
        charset: The declared encoding of a CSV file.
        sheet: The name of the worksheet to read. If None, exactly one worksheet must hold a usable table.
    """

    path: Path
    charset: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Grid:
    """One way to read a file as rows of cells: a worksheet, or a CSV file under one separator.

    Attributes:
        iterate_records: Yields the records from the start. If its argument is true, malformed quoting is an error.
        separator: None for a worksheet.
        sheet: None for a CSV file.
        read_numbers: Takes a row number, and returns all cells below it as a matrix if they are plain numbers.
    """

    iterate_records: Callable[[bool], Generator[Record]]
    separator: str | None = None
    sheet: str | None = None
    read_numbers: Callable[[int], Array | None] = lambda _: None


def parse_cells[T](
    parse_cell: Callable[[str], T], cells: Sequence[str], title: str, row_numbers: Sequence[int]
) -> list[T]:
    """Return `parse_cell` of each of a column's `cells`. An error names `title` and the cell's row number."""
    values: list[T] = []
    try:
        with prefix_errors():
            values.extend(map(parse_cell, cells))
    except InvalidInputError as error:
        raise InvalidInputError(f"row {row_numbers[len(values)]}, column {title!r}: {error}") from None
    return values
