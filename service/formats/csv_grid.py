"""CSV files as grids of cells."""

import codecs
import csv
import io
from collections import deque
from collections.abc import Callable, Generator
from functools import partial
from itertools import islice
from typing import IO, Annotated

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter
lazy from bs4 import UnicodeDammit

from grape_core.space import Array
from service.errors import InvalidInputError
from service.fields import MAX_BODY_BYTES
from service.formats.grid import Grid, Record, TableFile

SEPARATORS = ",;\t|"

_ENCODING_ERROR = "body: cannot be decoded as text: save it in UTF-8; or declare its charset in Content-Type"
_NUMBER_ROWS = TypeAdapter[list[list[float]]](
    Annotated[list[list[float]], Field(fail_fast=True)], config=ConfigDict(strict=True, allow_inf_nan=False)
)

csv.field_size_limit(MAX_BODY_BYTES)


def list_csv_grids(file: TableFile) -> list[Grid]:
    """Return the grid of `file` under each of `SEPARATORS`."""
    open_text = _create_text_opener(file)
    return [
        Grid(partial(_iterate_records, open_text, each), each, read_numbers=partial(_read_numbers, open_text, each))
        for each in SEPARATORS
    ]


def _create_text_opener(file: TableFile) -> Callable[[], IO[str]]:
    declared_encodings = [file.charset] if file.charset else []
    try:
        "".encode(*declared_encodings)
    except LookupError, ValueError:
        raise InvalidInputError(f"Content-Type: unknown charset {file.charset!r}; save the table in UTF-8") from None
    if file.path.stat().st_size > MAX_BODY_BYTES:  # too large to decode in memory
        return partial(file.path.open, encoding=file.charset or "utf-8-sig", newline="")
    encodings = [*declared_encodings, "utf-8", "windows-1252"]
    decoded = UnicodeDammit(file.path.read_bytes() or b"\n", user_encodings=encodings)
    encoding = codecs.lookup(decoded.original_encoding or "ascii").name
    is_expected = encoding.startswith("utf") or encoding in {codecs.lookup(each).name for each in encodings}
    if decoded.contains_replacement_characters or not is_expected:  # any other encoding would be a guess
        raise InvalidInputError(_ENCODING_ERROR)
    content = (decoded.unicode_markup or "").encode(errors="replace")
    return lambda: io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _iterate_records(open_text: Callable[[], IO[str]], separator: str, is_strict: bool) -> Generator[Record]:
    row_number = 0
    try:
        with open_text() as text:
            reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=is_strict)
            for row_number, cells in enumerate(reader, 1):
                yield row_number, cells
    except csv.Error as error:
        raise InvalidInputError(f"row {row_number + 1}: {error}: look for an unmatched quotation mark") from None
    except UnicodeError:
        raise InvalidInputError(_ENCODING_ERROR) from None


def _read_numbers(open_text: Callable[[], IO[str]], separator: str, header_row: int) -> Array | None:
    """Parse the rows as JSON arrays, which creates no string for each cell and is several times as fast."""
    if separator == ";":  # there, a point may group thousands
        return None
    try:
        with open_text() as text:
            deque(islice(csv.reader(text, delimiter=separator, skipinitialspace=True), header_row), 0)
            body = text.read().rstrip()
        if any(character in body for character in {",", "[", "]", '"'} - {separator}):
            return None
        return np.array(_NUMBER_ROWS.validate_json("[[" + body.replace(separator, ",").replace("\n", "],[") + "]]"))
    except ValueError:  # a cell is not a JSON number, or the rows differ in length
        return None
