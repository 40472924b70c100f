"""Parses the cells of a table of trials, a column at a time."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from grape_core.space import Array
from service.domain.parameter import Parameter
from service.errors import InvalidInputError
from service.fields import Status, is_number
from service.formats.grid import parse_cells
from service.formats.numbers import NumberParser, NumericCell
from service.formats.rounding import MIN_SETTING_DIGITS
from service.formats.text import R_MISSING_VALUE, normalize_name, quote_cell, unescape_note, unescape_text
from service.formats.trial_columns import JSON_FIELDS

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-"})
STATUS_WORDS: dict[str, Status] = {
    **dict.fromkeys(["complete", "completed", "done"], "complete"),
    **dict.fromkeys(["failed", "fail"], "failed"),
    **dict.fromkeys(["pending", "running", "waiting"], "pending"),
    "abandoned": "abandoned",
    "pruned": "pruned",
}
# Besides English, the words that a German, French or Spanish spreadsheet writes back for true and false.
_BOOLEAN_WORDS = {
    **dict.fromkeys(["true", "yes", "1", "1.0", "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys(["false", "no", "0", "0.0", "falsch", "faux", "falso"], False),
}
_BOOLEAN_FIELDS = ("excluded", "fallback", "expired")


class ChoiceParser:
    """Finds the index of a cell among a choice's values, in constant time."""

    def __init__(self, parameter: Parameter, number_parser: NumberParser) -> None:
        self._parameter, self._number_parser = parameter, number_parser
        # Each key leads to the values that a cell with that key can mean. `parse_cell` tries them in this order.
        self._indices: dict[tuple[str, object], list[int]] = defaultdict(list)
        for index, value in enumerate(parameter.values or []):
            for key in self._list_keys(value):
                self._indices[key].append(index)

    def _list_keys(self, value: Any) -> list[tuple[str, object]]:
        if isinstance(value, bool):
            return [("name", str(value).lower()), ("boolean", value)]
        if is_number(value):
            return [("number", float(value)), ("rounded", _round_number(value))]
        keys: list[tuple[str, object]] = [("text", value), ("name", normalize_name(value))]
        with suppress(ValueError):  # a spreadsheet turns the text "007" into 7
            keys.append(("rounded", _round_number(float(value))))
        return keys

    def parse_cell(self, cell: str) -> float:
        """Return the index that `cell` names. It is NaN if `cell` is empty, or marks an inactive parameter."""
        text = unescape_text(cell)
        name, keys = normalize_name(text), list[tuple[str, object]]()
        with suppress(InvalidInputError):
            number = self._number_parser.parse_cell(cell)
            keys = [("number", number), ("rounded", _round_number(number))]
        for key in [("text", text), ("name", name), *keys, ("boolean", _BOOLEAN_WORDS.get(name))]:
            if len(indices := self._indices.get(key, [])) == 1 and cell:
                return indices[0]
            if len(indices) > 1:
                raise InvalidInputError(f"{quote_cell(text)} matches {len(indices)} values: write it exactly")
        if not name or (self._parameter.when and name in MISSING_WORDS):
            return math.nan
        raise InvalidInputError(f"{quote_cell(text)} is not one of {(self._parameter.values or [])[:20]}")


def _round_number(number: float) -> float:
    """Return the digits of `number` that every spreadsheet keeps."""
    return number if number % 1 == 0 and abs(number) < 1e15 else float(f"{number:.{MIN_SETTING_DIGITS}g}")


def parse_entry_column(
    parameter: Parameter, parser: NumberParser, cells: Sequence[str], title: str, row_numbers: Sequence[int]
) -> Array:
    """Return the entries of `x` in the column of `parameter`, with NaN for empty cells."""
    if parameter.values is None:
        return parser.parse_column(cells, title, row_numbers, MISSING_WORDS if parameter.when else {""})
    parse_cell = ChoiceParser(parameter, parser).parse_cell
    parse_text = cache(parse_cell)
    entries = parse_cells(
        lambda cell: parse_cell(cell) if isinstance(cell, NumericCell) else parse_text(cell), cells, title, row_numbers
    )
    return np.array(entries, float)


def create_field_parser(name: str, number_parser: NumberParser) -> Callable[[str], Any]:
    """Return the parser for the cells of the trial's field `name`. It returns None for an empty cell."""
    if name == "note":
        return unescape_note
    if name == "candidate":
        return lambda cell: unescape_text(cell).strip() or None

    def parse_cell(cell: str) -> object:
        text = unescape_text(cell)
        if text.strip() in {"", R_MISSING_VALUE}:
            return None
        if name in JSON_FIELDS:
            with suppress(ValueError, RecursionError):
                return json.loads(text.lower() if text in {"TRUE", "FALSE"} else text)
        if name in {"trial", "revision"}:
            return _parse_counter(number_parser, cell)
        if name == "status" or name in _BOOLEAN_FIELDS:
            return _parse_word(STATUS_WORDS if name == "status" else _BOOLEAN_WORDS, cell)
        return normalize_name(text) if name == "stage" else text.strip()

    return parse_cell


def _parse_counter(number_parser: NumberParser, cell: str) -> int:
    with suppress(InvalidInputError):
        if (number := number_parser.parse_cell(cell)).is_integer() and 0 <= number < 2**53:
            return int(number)
    raise InvalidInputError(
        f"{quote_cell(cell)} is not a whole number: if the column holds labels of your own, rename it"
    )


def _parse_word[T](words: Mapping[str, T], cell: str) -> T:
    if (word := normalize_name(cell)) not in words:
        raise InvalidInputError(
            f"{quote_cell(cell)} is not one of {[str(each).lower() for each in dict.fromkeys(words.values())]}"
        )
    return words[word]
