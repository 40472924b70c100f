"""The declaration of one parameter."""

import math
import reprlib
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from service.errors import InvalidInputError
from service.fields import (
    MAX_CHOICES,
    MAX_DIMENSIONS,
    Choices,
    Combination,
    Integer,
    Label,
    StrictModel,
    Vector,
    is_number,
    wrap_in_list,
)

_MAX_EXACT_INTEGER = 2**53  # beyond it a double skips whole numbers

type ChoiceKey = tuple[bool, object]


def get_choice_key(value: object) -> ChoiceKey:
    """Return a hashable key under which 1 and 1.0 are one value, but true is another."""
    return isinstance(value, bool), value


def is_choice_value(value: object) -> bool:
    """Return whether `value` is a string, a boolean or a finite number."""
    return isinstance(value, str | bool) or is_number(value)


def declare_optional(description: str | None = None, **constraints: Any) -> Any:
    """Return a field that defaults to None, and is then left out of replies and of the stored definition."""
    return Field(None, description=description, exclude_if=lambda value: value is None, **constraints)


def _format_as_cell(value: object) -> str:
    """Return what is left of `value` in a spreadsheet, which trims text and keeps 15 digits of a number."""
    text = str(value).strip()
    with suppress(ValueError):
        if "_" not in text and math.isfinite(number := float(text)):
            return f"{number + 0.0:.15g}"
    return text.lower() if text.lower() in {"true", "false"} else text


class Parameter(StrictModel):
    """A float, an int or a choice. In `x` a choice appears as the index of its value."""

    name: Label
    type: Literal["float", "int", "choice"] = "float"
    low: float | None = declare_optional()
    high: float | None = declare_optional()
    log: bool = Field(default=False, description="Search evenly in the logarithm.")
    step: float | None = declare_optional("Values are low plus a multiple of this.", gt=0)
    max_move: float | None = declare_optional("The largest change from the rig's position in one ask.", gt=0)
    size: Integer | None = declare_optional("Makes a block of this many values.", ge=1, le=MAX_DIMENSIONS)
    values: Choices | None = declare_optional()
    ordered: bool = Field(default=False, description="Neighbours among the `values` behave alike.")
    when: Combination | None = declare_optional("Active only if each named earlier parameter has a listed value.")
    vectors: list[Annotated[Vector, BeforeValidator(wrap_in_list)]] | None = declare_optional(
        "An embedding or descriptors for each of the `values`.", max_length=MAX_CHOICES, fail_fast=True
    )
    retired: Choices | None = declare_optional("Those of the `values` that are no longer asked for.")
    order: Choices | None = declare_optional("The `values` of an ordered choice by rank, if an edit inserted one.")

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if self.type == "choice":
            error = self._find_choice_error() or self._find_subset_error() or self._find_vectors_error()
        else:
            error = self._find_range_error() or self._find_step_error()
        if error:
            raise InvalidInputError(f"'{self.name}' {error}")
        return self

    def _find_choice_error(self) -> str | None:
        if self.values is None:
            return "is a choice, so it needs values"
        if self.log or (self.low, self.high, self.step, self.max_move, self.size) != (None,) * 5:
            return "is a choice, so it takes no low, high, log, step, max_move or size"
        if not all(map(is_choice_value, self.values)):
            return "has a value that is not a string, a number, true or false"
        return "lists a value twice; remove one" if len(self._indices) < len(self.values) else None

    def _find_subset_error(self) -> str | None:
        if len(self.retired_indices) == len(self._indices):
            return "has only retired values; keep at least one"
        if self.order and not (self.ordered and sorted(self.ranked_indices) == [*self._indices.values()]):
            return "has order, so it must be ordered, and order must list each of its values once"
        return None

    def _find_vectors_error(self) -> str | None:
        if self.vectors is None:
            return None
        if self.ordered:
            return "has both vectors and ordered; keep one"
        if len(self.vectors) != len(self._indices):
            return f"has {len(self._indices)} values but {len(self.vectors)} vectors; give one vector for each value"
        lengths = sorted(set(map(len, self.vectors)))
        if len(lengths) > 1 or not lengths[0]:
            return f"has vectors of the lengths {reprlib.repr(lengths)}; expected one length of at least 1"
        return None

    def _find_range_error(self) -> str | None:
        if choice_fields := [key for key in ("values", "ordered", "vectors", "retired", "order") if getattr(self, key)]:
            return f'has {" and ".join(choice_fields)}, which only a choice takes; add "type": "choice"'
        if self.low is None or self.high is None:
            return "needs both low and high"
        if self.low > self.high:
            return f"has low {self.low} above high {self.high}; swap them"
        if self.log and self.low <= 0:
            return f"has log set, so low must be above 0, not {self.low}"
        return "has a range that overflows a double; narrow it" if math.isinf(self.high - self.low) else None

    def _find_step_error(self) -> str | None:
        (low, high), step = self.bounds, self.spacing
        if self.type == "int" and not all(end % 1 == 0 and abs(end) <= _MAX_EXACT_INTEGER for end in (low, high, step)):
            return "is an int, so low, high and step must be whole numbers of at most 2^53"
        if not step or low == high:
            return None
        if max(abs(low), abs(high), high - low) / step > _MAX_EXACT_INTEGER:
            return f"has step {step}, too fine for a double in this range; leave it out"
        if not self.step_count:
            return f"has step {step}, wider than its range from {low} to {high}"
        if (self.max_move or step) < step:
            return f"has max_move {self.max_move} below its step, so it could never move"
        return None

    def validate_cell_forms(self, first_index: int = 0) -> None:
        """Raise `InvalidInputError` if a table could not identify one of the `values` from `first_index` on."""
        cells: dict[str, object] = {"": "an empty cell"}
        for index, value in enumerate(self.values or []):
            cell = _format_as_cell(value)
            if cell in cells and index >= first_index:
                raise InvalidInputError(
                    f"'{self.name}' has the value {reprlib.repr(value)}, which a table cannot tell from "
                    f"{cells[cell]}; rename it"
                )
            cells.setdefault(cell, reprlib.repr(value))

    @property
    def labels(self) -> list[str]:
        """The names of its entries in `x`."""
        return [self.name] if self.size is None else [f"{self.name}[{i}]" for i in range(self.size)]

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The range of its entries in `x`."""
        return (0, len(self.values) - 1) if self.values else (self.low or 0, self.high or 0)

    @property
    def spacing(self) -> float:
        """The distance between levels in `x`; 0 if it is continuous."""
        return self.step or float(self.type != "float")

    @cached_property
    def _decimal_grid(self) -> tuple[Decimal, Decimal]:
        return Decimal(repr(self.bounds[0])), Decimal(repr(self.spacing))

    @cached_property
    def step_count(self) -> int:
        """The number of steps from the lowest level to the highest; 0 if it is continuous or constant."""
        low, step = self._decimal_grid
        return int((Decimal(repr(self.bounds[1])) - low) / step + Decimal("1e-9")) if step else 0

    def compute_level(self, step_count: int) -> float:
        """Return `low` plus `step_count` steps, in decimal arithmetic, so that three steps of 0.1 are 0.3."""
        low, step = self._decimal_grid
        return min(float(low + step_count * step), self.bounds[1])

    @property
    def highest_entry(self) -> float:
        """The largest value that is asked for: `high`, or the last level below it."""
        return self.compute_level(self.step_count) if self.spacing else self.bounds[1]

    def list_levels(self, entries: Collection[float]) -> list[int]:
        """Return the levels, counted from the lowest, of those `entries` of `x` that this int or choice can take."""
        if self.order:
            return [rank for rank, index in enumerate(self.ranked_indices) if index in entries]
        low, high = self.bounds
        return [
            round((entry - low) / self.spacing) for entry in entries if low <= entry <= high and self.has_level(entry)
        ]

    def has_level(self, entry: float) -> bool:
        """Return whether `entry` is `low` plus a multiple of the step, ignoring the bounds."""
        return not self.spacing or abs(((entry - self.bounds[0]) / self.spacing + 0.5) % 1 - 0.5) <= 1e-6

    @cached_property
    def _indices(self) -> dict[ChoiceKey, int]:
        return {get_choice_key(value): index for index, value in enumerate(self.values or [])}

    @cached_property
    def retired_indices(self) -> frozenset[int]:
        """The indices in `values` of the retired values."""
        return frozenset(int(self.parse_value(value, self.name)) for value in self.retired or [])

    @cached_property
    def ranked_indices(self) -> list[int]:
        """The indices in `values`, sorted by rank."""
        return [int(self.parse_value(value, self.name)) for value in self.order or self.values or []]

    def parse_value(self, value: object, label: str) -> float:
        """Return `value` as it appears in `x`. `label` names it in errors. Bounds are not checked."""
        if self.values is None:
            if not is_number(value):
                raise InvalidInputError(f"'{label}' must be a finite number, not {reprlib.repr(value)}")
            return float(value)  # type: ignore[arg-type]
        if isinstance(value, list | dict) or get_choice_key(value) not in self._indices:
            raise InvalidInputError(f"'{label}' has no value {reprlib.repr(value)}; it has {reprlib.repr(self.values)}")
        return self._indices[get_choice_key(value)]
