"""XLSX workbooks as grids of cells."""

import datetime
import warnings
import zipfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

lazy import openpyxl

from service.errors import InvalidInputError, ServiceError
from service.formats.grid import Grid, Record, TableFile
from service.formats.numbers import NumericCell

MAX_UNPACKED_BYTES = 256 * 2**20
MAX_WORKSHEETS = 100
MAX_CELLS = 20_000_000  # in a worksheet, counting the empty cells before each row's last one
MAX_ROW_NUMBER = 2**20  # the format's own limit

# openpyxl warns of the styles and extensions that it skips, none of which holds a cell's value.
warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")


@contextmanager
def open_xlsx_grids(file: TableFile) -> Iterator[list[Grid]]:
    """Yield the grid of each visible worksheet of `file`, or only that of `file.sheet`."""
    with file.path.open("rb") as stream:
        with _translate_errors():
            _validate_unpacked_size(stream)
            formulas, results = (
                openpyxl.load_workbook(stream, read_only=True, data_only=data_only, keep_links=False)
                for data_only in (False, True)
            )
        names = [sheet.title for sheet in formulas.worksheets if sheet.sheet_state == "visible"]
        if file.sheet is not None and file.sheet not in names:
            raise InvalidInputError(f"sheet: the workbook has no worksheet {file.sheet!r}, only {names[:20]}")
        names = names if file.sheet is None else [file.sheet]
        if len(names) > MAX_WORKSHEETS:
            raise InvalidInputError(f"body: {len(names)} worksheets exceed the limit of {MAX_WORKSHEETS}")
        yield [Grid(partial(_iterate_records, formulas[name], results[name]), sheet=name) for name in names]


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except ServiceError:
        raise
    except Exception as error:  # openpyxl lets any error of its ZIP, XML and schema layers through
        raise InvalidInputError(
            f"body: not a readable .xlsx workbook ({type(error).__name__}): save it again as .xlsx or CSV"
        ) from None


def _validate_unpacked_size(stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream) as archive:  # which never returns more than a member's declared size
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise InvalidInputError(
            f"body: the workbook unpacks to {size} bytes, over the limit of {MAX_UNPACKED_BYTES}: save it as CSV"
        )


def _iterate_records(formula_sheet: Any, result_sheet: Any, is_strict: bool) -> Generator[Record]:
    """Yield the records of a worksheet. `result_sheet` is parsed only as far as the last row with a formula."""
    for sheet in (formula_sheet, result_sheet):
        sheet.reset_dimensions()  # some programs declare wrong dimensions, which would truncate the rows
    result_rows, cell_count = enumerate(result_sheet.rows, 1), 0
    with _translate_errors():
        for row_number, row in enumerate(formula_sheet.rows, 1):
            cell_count += len(row)
            if cell_count > MAX_CELLS or row_number > MAX_ROW_NUMBER:
                raise InvalidInputError(f"row {row_number}: the worksheet exceeds the limit of {MAX_CELLS} cells")
            values = [cell.value for cell in row]
            if formula_indices := [index for index, cell in enumerate(row) if cell.data_type == "f"]:
                results = next(cells for number, cells in result_rows if number == row_number)
                for index in formula_indices:
                    values[index] = _get_formula_result(results[index], is_strict)
            yield row_number, [*map(_format_cell, values)]


def _get_formula_result(cell: Any, is_strict: bool) -> object:
    if is_strict and cell.value is None and cell.data_type == "n":
        raise InvalidInputError(
            f"row {cell.row}: the formula in {cell.coordinate} has no stored result: "
            "open the workbook in a spreadsheet program and save it again"
        )
    return cell.value


def _format_cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            return NumericCell(value)
        case datetime.datetime():
            return value.isoformat().removesuffix("T00:00:00")
        case _:
            return str(value)
