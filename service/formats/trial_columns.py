"""The columns of a study's table of trials, and how a file's header is matched to them."""

import difflib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from service.domain.definition import Definition
from service.errors import InvalidInputError
from service.formats.text import normalize_name, unescape_text

JSON_FIELDS = ("data", "suggested", "history", "reports")

_LEADING_FIELDS = ("trial", "status", "stage")
_TRAILING_FIELDS = ("note", "data", "excluded", "fallback", "asked_at", "told_at", "expires_at", "suggested", "history")
_MAX_TITLE_LENGTH = 500  # a name of 200 characters, with prefixes and padding
_MIN_TITLE_SIMILARITY = 0.75  # of a misspelt title to the expected one, as `difflib` measures it


@dataclass(frozen=True)
class Column:
    """A column of the table.

    Attributes:
        title: Its title in an export.
        kind: `params` for an entry of the point, `values` or `sem` for an outcome, `field` for any other field.
        name: The label of the entry, or the name of the outcome or field.
        index: The index of the entry or of the outcome.
    """

    title: str
    kind: Literal["params", "values", "sem", "field"]
    name: str
    index: int = 0


def list_columns(definition: Definition) -> list[Column]:
    """Return the columns of an export, in order. A title that is in use already is prefixed with its kind."""
    outcome_set = definition.outcome_set
    outcomes = [Column(name, "values", name, index) for index, name in enumerate(outcome_set.names)]
    outcomes += [
        Column(f"{name} sem" if outcome_set.is_named else "sem", "sem", name, index)
        for index, name in enumerate(outcome_set.names)
    ]
    entries = [Column(label, "params", label, index) for index, label in enumerate(definition.space.labels)]
    leading_names = (*_LEADING_FIELDS, *(["candidate"] if definition.pool else []))
    trailing_names = (*_TRAILING_FIELDS, *(["reports"] if definition.max_steps else []), "expired", "revision")
    leading, trailing = ([Column(name, "field", name) for name in names] for names in (leading_names, trailing_names))
    used_names: set[str] = set()
    titles: dict[Column, str] = {}
    # The user's names have priority, so that their own tables need no renaming. Only "value" is always the result.
    for group in (outcomes, entries, leading + trailing):
        for column in group:
            title = column.title
            while normalize_name(title) in used_names:
                title = f"{'trial' if column.kind == 'field' else column.kind}.{title}"
            titles[column] = title
        used_names |= {normalize_name(titles[column]) for column in group}
    return [replace(column, title=titles[column]) for column in (*leading, *entries, *outcomes, *trailing)]


class HeaderMatcher:
    """Matches titles to columns: exactly, or else by normalized name, or else by the title that Optuna writes."""

    def __init__(self, definition: Definition) -> None:
        self._definition, self.columns = definition, list_columns(definition)
        self._by_title = {column.title: column for column in self.columns}
        self._by_name: dict[str, list[Column]] = defaultdict(list)
        self._by_alias: dict[str, Column] = {}
        for column in self.columns:
            self._by_name[normalize_name(column.title)].append(column)
            self._by_alias |= {normalize_name(alias): column for alias in self._list_aliases(column)}

    def _list_aliases(self, column: Column) -> list[str]:
        aliases = [f"{column.kind}{separator}{column.name}" for separator in "_."]
        objectives = self._definition.outcome_set.objective_names
        if column.kind == "values" and column.name in objectives:
            position = objectives.index(column.name)
            aliases += [f"values_{position}"] + (["value"] if position == 0 else [])
        return aliases if column.kind in {"params", "values"} else []

    def _find_columns(self, title: str) -> list[Column]:
        title = unescape_text(title)
        return [self._by_title[title]] if title in self._by_title else self._by_name.get(normalize_name(title), [])

    def score_headers(self, rows: list[list[str]]) -> list[tuple[bool, *tuple[int, ...]]]:
        """Score each row by the number of columns that it names. A usable header has a result and a point or trial."""
        scores: list[tuple[bool, *tuple[int, ...]]] = []
        for cells in rows:
            names = {normalize_name(unescape_text(cell)) for cell in cells if len(cell) <= _MAX_TITLE_LENGTH}
            columns = {column for name in names for column in self._by_name.get(name, [])}
            columns |= {self._by_alias[name] for name in names if name in self._by_alias}
            kinds = {column.name if column.kind == "field" else column.kind for column in columns}
            scores.append(("values" in kinds and bool(kinds & {"params", "trial", "candidate"}), len(columns)))
        return scores

    def match_header(self, header: Sequence[str]) -> dict[Column, int]:
        """Return the index in `header` of each column that it has."""
        indices: dict[Column, int] = {}
        for index, title in enumerate(header):
            match self._find_columns(title):
                case [column] if column not in indices:
                    indices[column] = index
                case [_, *_]:
                    raise InvalidInputError(f"column {title!r}: it occurs twice, or matches two names")
        matched_indices = set(indices.values())
        for index, title in enumerate(header):
            if index not in matched_indices and (alias := self._by_alias.get(normalize_name(title))):
                indices.setdefault(alias, index)
        return indices

    def validate_columns(self, header: Sequence[str], indices: dict[Column, int]) -> None:
        """Raise `InvalidInputError` if a required column is absent, or an optional one seems to be misspelt."""
        fields = {column.name for column in indices if column.kind == "field"}
        absent = [column for column in self.columns if column not in indices]
        required = [] if "trial" in fields else [column for column in absent if self._is_needed_for_point(column)]
        if not any(column.kind == "values" for column in indices):
            required += [column for column in absent if column.kind == "values"]
        if required:
            raise InvalidInputError(
                f"the header lacks the column(s) {[column.title for column in required[:10]]}: "
                f"it has {[title[:40] for title in header[:10]]}"
            )
        matched_indices = set(indices.values())
        unmatched = {normalize_name(title): title for i, title in enumerate(header) if i not in matched_indices}
        for column in (column for column in absent if column.kind in {"params", "values"}):
            if similar := _find_similar_name(normalize_name(column.title), [*unmatched][:100]):
                raise InvalidInputError(
                    f"column {unmatched[similar]!r}: the study has no such name, and the header lacks "
                    f"{column.title!r}: rename the column, or add an empty column {column.title!r}"
                )

    def _is_needed_for_point(self, column: Column) -> bool:
        if column.kind != "params":
            return (column.kind, column.name) == ("field", "candidate")
        parameter = self._definition.space.entry_parameters[column.index]
        return not parameter.when and parameter.bounds[0] < parameter.bounds[1]


def _find_similar_name(name: str, others: list[str]) -> str | None:
    """Return the one of `others` that is `name` with a typo, or with a suffix such as a unit."""
    suffixed = [other for other in others if other.startswith(name) and not other[len(name) :][:1].isalnum()]
    return next(iter(suffixed or difflib.get_close_matches(name, others, 1, _MIN_TITLE_SIMILARITY)), None)
