"""A study's parameters with their constraints and rules, and the points that users send and receive."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from grape_core.space import Array, Box, Mask
from service.domain.constraints import Constraint
from service.domain.encoder import ParameterEncoder
from service.domain.feasibility import FeasibilityCheck, report_work_limit
from service.domain.parameter import Parameter
from service.domain.rules import DiscreteRules
from service.errors import InvalidInputError, prefix_errors
from service.fields import MAX_CONSTRAINT_WEIGHTS, MAX_DIMENSIONS, MAX_VECTOR_NUMBERS, Combination, is_unset

type Point = Mapping[str, object] | Sequence[object]

SPREADSHEET_PRECISION = 1e-14  # relative; spreadsheets keep 15 significant digits
# How far a told point may miss a constraint, as a fraction of the range of its weighted sum. No rounded or measured
# setting meets an equality exactly: three thirds of a mixture are recorded as 0.333.
INEQUALITY_TOLERANCE = 1e-9
EQUALITY_TOLERANCE = 1e-3


def _check_size(parameters: Sequence[Parameter], constraint_count: int) -> None:
    size = sum(
        parameter.size or (1 if parameter.ordered or parameter.vectors else len(parameter.values or [0]))
        for parameter in parameters
    )
    if size > MAX_DIMENSIONS:
        raise InvalidInputError(
            f"parameters: {size} values in all, counting each of an unordered choice, but the limit is {MAX_DIMENSIONS}"
        )
    if size * constraint_count > MAX_CONSTRAINT_WEIGHTS:
        raise InvalidInputError(
            f"constraints: with {size} values, the limit is {MAX_CONSTRAINT_WEIGHTS // size} of them"
        )
    number_count = sum(len(vector) for parameter in parameters for vector in parameter.vectors or [])
    if number_count > MAX_VECTOR_NUMBERS:
        raise InvalidInputError(f"parameters: {number_count} numbers in vectors, but the limit is {MAX_VECTOR_NUMBERS}")


class ParameterSpace:
    """`x` holds every parameter, flattened in the order of declaration, with NaN for an inactive one."""

    def __init__(
        self, parameters: Sequence[Parameter], constraints: Sequence[Constraint], forbidden: Sequence[Combination]
    ) -> None:
        _check_size(parameters, len(constraints))
        self.parameters, self.constraints = parameters, constraints
        self.labels = [label for parameter in parameters for label in parameter.labels]
        block_names = [parameter.name for parameter in parameters if parameter.size]
        for name, use_count in Counter(self.labels + block_names).most_common(1):
            if use_count > 1:
                raise InvalidInputError(f"parameters: '{name}' is declared {use_count} times; give each its own name")
        self.entry_parameters = [parameter for parameter in parameters for _ in parameter.labels]
        self.entry_ranges = {label: range(i, i + 1) for i, label in enumerate(self.labels)}
        for parameter in parameters:
            first = self.entry_ranges[parameter.labels[0]].start
            self.entry_ranges[parameter.name] = range(first, first + (parameter.size or 1))
        self.low, self.high = np.array([each.bounds for each in self.entry_parameters], float).reshape(-1, 2).T
        self.top = np.array([parameter.highest_entry for parameter in self.entry_parameters], float)
        self.max_moves = np.array([parameter.max_move or np.inf for parameter in self.entry_parameters])
        self.has_max_move = bool(np.isfinite(self.max_moves).any())
        self._is_numeric = np.array([parameter.values is None for parameter in self.entry_parameters], bool)
        self._integer_entries = np.flatnonzero([parameter.type != "float" for parameter in self.entry_parameters])
        self.rules = DiscreteRules(self.entry_parameters, self.entry_ranges, forbidden)
        self._weights = np.zeros((len(constraints), len(self.labels)))
        for index, constraint in enumerate(constraints):
            with prefix_errors(f"constraints[{index}]"):
                self._weights[index] = constraint.build_weight_row(self.entry_ranges, self.entry_parameters)
        self._constraint_bounds = np.reshape([constraint.bounds for constraint in constraints], (-1, 2))

    @cached_property
    def encoder(self) -> ParameterEncoder:
        """Converts between `x` and the core's coordinates."""
        return ParameterEncoder(self.entry_parameters, self.rules, self._weights, self._constraint_bounds)

    @cached_property
    def feasibility(self) -> FeasibilityCheck:
        """Names the restrictions that conflict."""
        names = [f"constraints[{index}] ({constraint})" for index, constraint in enumerate(self.constraints)]
        return FeasibilityCheck(self.encoder, self.rules, names, self._weights)

    def format_point(self, x: Array) -> dict[str, Any]:
        """Return `params` and `x` of a reply. An inactive parameter is absent from `params` and None in `x`."""
        entries: list[Any] = x.tolist()
        if self.rules.conditions:
            entries = [None if math.isnan(entry) else entry for entry in entries]
        for i in self._integer_entries:
            entries[i] = None if entries[i] is None else int(entries[i])
        params = {}
        for parameter in self.parameters:
            first = self.entry_ranges[parameter.name].start
            if (entry := entries[first]) is not None:
                scalar = parameter.values[entry] if parameter.values else entry
                params[parameter.name] = entries[first : first + parameter.size] if parameter.size else scalar
        return {"params": params, "x": entries}

    def parse_entries(self, field: str, point: Point) -> Array:
        """Return `point`, given by name or like `x`, with NaN for what it leaves out. `field` names it in errors."""
        if not isinstance(point, Mapping) and len(point) != len(self.labels):
            raise InvalidInputError(f"{field}: has {len(point)} values, but the study has {len(self.labels)}")
        try:
            return np.array(self._parse_named_values(point) if isinstance(point, Mapping) else point, float)
        except InvalidInputError as error:
            raise InvalidInputError(f"{field}: {error}") from None

    def _parse_named_values(self, point: Mapping[str, object]) -> list[float]:
        x = [np.nan] * len(self.labels)
        for name, value in point.items():
            if (entries := self.entry_ranges.get(name)) is None:
                raise InvalidInputError(f"the study has no parameter '{name}'; check the spelling")
            parameter, values = self.entry_parameters[entries.start], value if isinstance(value, list) else [value]
            if parameter.when and is_unset(value):
                continue
            if len(values) != len(entries):
                raise InvalidInputError(f"'{name}' takes {len(entries)} value(s), not {len(values)}")
            for i, item in zip(entries, values, strict=True):
                x[i] = parameter.parse_value(item, self.labels[i])
        return x

    def parse_point(self, field: str, point: Point, known: Array | None = None, *, outside: bool = False) -> Array:
        """Return the complete `x` of a point that was evaluated. Values of inactive parameters are dropped.

        Args:
            field: names the point in errors.
            point: by name, or like `x`.
            known: supplies what `point` leaves out, and may lie outside today's bounds.
            outside: whether numbers may lie outside the bounds.
        """
        x = self._undo_rounding(self.parse_entries(field, point), known)
        if known is not None:
            x = np.where(np.isnan(x), known, x)
        x = np.where(np.isnan(x) & (self.low == self.high), self.low, x)
        is_exempt = np.zeros(len(x), bool) if known is None else x == known
        if outside:
            is_exempt |= np.isfinite(x) & self._is_numeric
        if self.rules.conditions:
            is_active = self.rules.find_active_entries(x)
            x, is_exempt = np.where(is_active, x, np.nan), is_exempt | ~is_active
        self._check_bounds(field, x, is_exempt)
        return x

    def _undo_rounding(self, x: Array, known: Array | None) -> Array:
        """Restore a bound or an entry of `known` that differs from `x` only by a spreadsheet's rounding."""
        for exact in [x.clip(self.low, self.high)] + ([] if known is None else [known]):
            if (x != exact).any():
                is_close = np.abs(x / 2 - exact / 2) <= SPREADSHEET_PRECISION / 2 * np.abs(exact)
                is_close[self._integer_entries] = False
                x = np.where(is_close, exact, x)
        return x

    def _check_bounds(self, field: str, x: Array, is_exempt: Mask) -> None:
        for i in np.flatnonzero(~((self.low <= x) & (x <= self.high) | is_exempt)):
            cause = "is missing" if np.isnan(x[i]) else f"is {x[i]}, outside its bounds"
            raise InvalidInputError(
                f"{field}: '{self.labels[i]}' {cause}; give a value from {self.low[i]} to {self.high[i]}"
            )
        for i in self._integer_entries[x[self._integer_entries] % 1 > 0]:
            raise InvalidInputError(f"{field}: '{self.labels[i]}' is {x[i]}, but it must be a whole number")

    def contains_points(self, x: Array) -> Mask:
        """Return which rows of `x` (n, entries) meet the bounds and constraints, and are not forbidden or retired."""
        is_inside = ~((x < self.low) | (x > self.high)).any(1) & ~self.rules.find_forbidden_points(x)
        if self.constraints:
            (low, high), sizes = self._constraint_bounds.T, np.abs(self._weights)
            tolerance = np.where(low == high, EQUALITY_TOLERANCE, INEQUALITY_TOLERANCE) * (
                sizes @ (self.high - self.low)
            )
            tolerance += SPREADSHEET_PRECISION * (sizes @ np.maximum(np.abs(self.low), np.abs(self.high)))
            totals = np.nan_to_num(x.clip(self.low, self.high)) @ self._weights.T
            is_inside &= ((totals >= low - tolerance) & (totals <= high + tolerance)).all(1)
        return np.asarray(is_inside)

    def fix_parameters(self, field: str, point: Point) -> tuple[Array, Box]:
        """Return the partial `point` like `x`, with NaN for the free entries, and the space in which it is held.

        Raises:
            InvalidInputError: no feasible point has these values. `field` names them in the message.
        """
        x, box = self.parse_entries(field, point), self.encoder.search_space
        if not point:
            return x, box
        self._find_feasible_point(field, x)
        return x, box.fix_axes(self.encoder.encode_entries(x))

    def _find_feasible_point(self, field: str, x: Array) -> Array:
        """Return the coordinates of a feasible point near the midpoint that has the entries of the partial `x`."""
        self._check_bounds(field, x, np.isnan(x))
        values, box = self.encoder.encode_entries(x), self.encoder.whole_space
        with report_work_limit("give a feasible point as start, or loosen the constraints"):
            point = None if box is None else box.fix_axes(values).find_nearest_point(box.midpoint)
        if point is None:
            conflict = self.feasibility.find_conflict(lambda part: part.fix_axes(values))
            field = field or ("constraints" if conflict.description.startswith("constraints") else "forbidden")
            raise InvalidInputError(f"{field}: no point satisfies {conflict.description}; loosen or remove one")
        return point

    def decode_points(self, points: Array, exact: Array) -> Array:
        """Return `x` (n, entries) of `points` (n, d). The entries of `exact` that are not NaN are taken as they are."""
        return self.rules.clear_inactive_entries(np.where(np.isnan(exact), self.encoder.decode_entries(points), exact))

    def validate_start(self, x: Array) -> None:
        """Raise `InvalidInputError` unless a feasible point has the entries that the partial point `x` gives."""
        self._complete_point("start", x)

    def _complete_point(self, field: str, x: Array) -> Array:
        x = self.rules.select_parent_values(x)
        point = self._find_feasible_point(field, x)
        for i in np.flatnonzero(~np.isnan(x)):
            if not self.entry_parameters[i].has_level(x[i]):
                raise InvalidInputError(f"{field}: '{self.labels[i]}' is {x[i]}, not low plus a multiple of its step")
        return np.asarray(self.decode_points(point[None], x)[0])

    def is_valid_start(self, x: Array) -> bool:
        """Return whether `validate_start` accepts `x`."""
        with suppress(InvalidInputError):
            self.validate_start(x)
            return True
        return False

    def complete_start(self, x: Array) -> Array:
        """Return the partial point `x` with the other entries at the middle of their range, or the nearest feasible.

        If an edit has made `x` itself infeasible, it is ignored.

        Raises:
            InvalidInputError: the space has no point.
        """
        if not np.isnan(x).all():
            with suppress(InvalidInputError):
                return self._complete_point("start", x)
        return self._complete_point("", np.full(len(x), np.nan))
