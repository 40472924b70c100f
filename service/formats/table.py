"""Locates the header and the data rows of a CSV or XLSX file."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice

from service.errors import InvalidInputError
from service.formats.csv_grid import list_csv_grids
from service.formats.grid import Grid, Record, TableFile
from service.formats.text import normalize_name, quote_cell
from service.formats.xlsx_grid import open_xlsx_grids

MAX_HEADER_ROW = 50

# Scores each of a grid's first non-empty rows as the header. A score starts with whether that table would be usable.
type HeaderScorer = Callable[[list[list[str]]], list[tuple[bool, *tuple[int, ...]]]]

_CODE_FENCE = "```"  # ends a table that was copied from a chat
_ZIP_SIGNATURE, _OLE_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SUMMARY_LABEL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|summa|suma|soma|somma|somme|som|gesamt|gesamtergebnis|celkem|razem"
    r"|average|avg|mean|median|std ?dev|standard deviation|mittelwert|durchschnitt|moyenne|media|média|promedio"
    r"|gemiddelde|medel|průměr|średnia|итого|сумма|среднее|合计|合計|总计|平均|平均值|합계|평균)( ?\(.*\))?[.:]?"
)


@dataclass(frozen=True)
class Table:
    """A grid, its header's stripped titles, and the header's 1-based row number."""

    grid: Grid
    header: list[str]
    header_row: int

    def iterate_rows(self) -> Generator[Record]:
        """Yield the records below the header, padded to its width. Empty rows and repeated headers are skipped."""
        width = len(self.header)
        with closing(self.grid.iterate_records(True)) as records:
            for row_number, cells in islice(records, self.header_row, None):
                if len(cells) > width and any(map(str.strip, cells[width:])):
                    raise self._create_overflow_error(row_number, len(cells))
                if any(map(str.strip, cells)) and cells not in (self.header, [_CODE_FENCE]):
                    yield row_number, cells if len(cells) == width else cells[:width] + [""] * (width - len(cells))

    def _create_overflow_error(self, row_number: int, cell_count: int) -> InvalidInputError:
        separator = self.grid.separator
        advice = f"quote any cell that contains {separator!r}" if separator else "give each column a title"
        return InvalidInputError(
            f"row {row_number}: has {cell_count} cells, but the header has {len(self.header)}: {advice}"
        )


@contextmanager
def open_table(file: TableFile, score_headers: HeaderScorer) -> Iterator[Table]:
    """Yield the table of `file` whose header scores highest, under any separator or on any worksheet."""
    with _open_grids(file) as grids:
        scored_tables = [scored for grid in grids if (scored := _find_header(grid, score_headers))]
        if not scored_tables:
            raise InvalidInputError("body: the table is empty: it needs a header row")
        usable_sheets = [table.grid.sheet for (is_usable, *_), table in scored_tables if is_usable and table.grid.sheet]
        if len(usable_sheets) > 1:
            raise InvalidInputError(
                f"body: the worksheets {usable_sheets[:20]} each hold such a table: name the one to read; "
                "select it with ?sheet="
            )
        yield max(scored_tables, key=lambda scored: scored[0])[1]


def _open_grids(file: TableFile) -> AbstractContextManager[list[Grid]]:
    # Browsers and scripts often declare the wrong one of the spreadsheet media types, so the signature decides.
    with file.path.open("rb") as stream:
        signature = stream.read(4)
    if signature == _OLE_SIGNATURE:
        raise InvalidInputError("body: an .xls or password-protected workbook cannot be read: save it as .xlsx or CSV")
    return open_xlsx_grids(file) if signature == _ZIP_SIGNATURE else nullcontext(list_csv_grids(file))


def _find_header(grid: Grid, score_headers: HeaderScorer) -> tuple[tuple[int, ...], Table] | None:
    with closing(grid.iterate_records(False)) as records:
        tables = [
            Table(grid, [cell.strip() for cell in cells], row_number)
            for row_number, cells in islice(records, MAX_HEADER_ROW + 1)
            if any(map(str.strip, cells))
        ]
    scores = score_headers([table.header for table in tables])
    return max(zip(scores, tables, strict=True), key=lambda scored: scored[0], default=None)


def reject_summary_rows(row_numbers: Sequence[int], labels: Sequence[str], *, is_first_column: bool) -> None:
    """Raise `InvalidInputError` if a column's `labels` mark the last rows as a total or an average of the others.

    That is a known word in the last row or, in any language, words that follow the row numbers of the first column.
    """
    start = len(labels)
    while start and labels[start - 1].strip() and not any(map(str.isdigit, labels[start - 1])):
        start -= 1
    if is_first_column and 0 < start < len(labels) and all(label.strip(" .#").isdigit() for label in labels[:start]):
        index = start
    elif labels and _SUMMARY_LABEL.fullmatch(normalize_name(labels[-1])):
        index = -1
    else:
        return
    raise InvalidInputError(
        f"row {row_numbers[index]}: {quote_cell(labels[index])} looks like a summary of the other rows: "
        "remove that row, or label it like the others"
    )
