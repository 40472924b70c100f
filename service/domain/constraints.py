"""The declaration of a linear constraint."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from grape_core.space import Array
from service.domain.parameter import Parameter
from service.errors import InvalidInputError
from service.fields import MAX_DIMENSIONS, Label, StrictModel, Weight, is_number


class Interval(StrictModel):
    """An optional lower and upper limit."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.bounds[0] > self.bounds[1]:
            raise InvalidInputError(f"min {self.min} is above max {self.max}, so nothing satisfies it")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """`min` and `max`, with infinity for an open end."""
        return -np.inf if self.min is None else self.min, np.inf if self.max is None else self.max


class Constraint(Interval):
    """Keeps a weighted sum of numeric parameters between `min` and `max`. An inactive parameter counts as 0."""

    weights: dict[Label, Weight] = Field(
        min_length=1,
        max_length=MAX_DIMENSIONS,
        description="A block takes one weight for all of its values, or a list.",
    )

    @model_validator(mode="after")
    def _check_limit_is_given(self) -> Self:
        if self.min is None and self.max is None:
            raise InvalidInputError("needs min, max or both")
        return self

    def build_weight_row(self, entry_ranges: Mapping[str, range], entry_parameters: Sequence[Parameter]) -> Array:
        """Return a weight for each entry of `x`, given the entries of each name and the parameter of each entry."""
        row = np.zeros(len(entry_parameters))
        for name, weight in self.weights.items():
            if name not in entry_ranges:
                raise InvalidInputError(f"weights: the study has no parameter '{name}'; check the spelling")
            entries, numbers = entry_ranges[name], weight if isinstance(weight, list) else [weight]
            if entry_parameters[entries[0]].type == "choice":
                raise InvalidInputError(f"weights: '{name}' is a choice, and only numbers can be weighted")
            if len(numbers) not in {1, len(entries)} or not all(map(is_number, numbers)):
                raise InvalidInputError(
                    f"weights: '{name}' takes 1 or {len(entries)} numbers, not {reprlib.repr(weight)}"
                )
            row[entries] += np.array(numbers, float)
        return row

    def __str__(self) -> str:
        terms = [f"{reprlib.repr(weight)} {name}" for name, weight in self.weights.items()]
        total = " + ".join(terms if len(terms) <= 4 else [*terms[:3], "..."])
        return " <= ".join(str(part) for part in (self.min, total, self.max) if part is not None)
