"""The stored form of `SearchState`: a JSON header, and its arrays end to end in one float64 vector.

The tables below fix the stored keys, so renaming an attribute or reordering the kernel's hyperparameters does not
change what is stored. Format 2 is written; formats 1 and 2 are read.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from grape_core.config import DEFAULT_CONFIG
from grape_core.models.kernel import SCALAR_COUNT, SCALAR_NAMES
from grape_core.options import SearchOptions
from grape_core.search.state import SearchState, create_state_at

FORMAT_VERSION = 2


class StateFormatError(ValueError):
    """A stored search state cannot be read."""


def _parse_count(value: object) -> int:
    if type(value) is not int or value < 0:
        raise ValueError(f"expected a non-negative integer, got {value!r}")
    return value


def _parse_number(value: object) -> float:
    if not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError(f"expected a finite non-negative number, got {value!r}")
    return value


def _parse_positive_number(value: object) -> float:
    if not (number := _parse_number(value)):
        raise ValueError("expected a positive number, got 0")
    return number


def _parse_counts(value: Mapping[str, object]) -> dict[str, int]:
    return {name: _parse_count(count) for name, count in value.items()}


class _Field(NamedTuple):
    """An attribute and its stored keys. A field that format 1 lacks starts at its initial value."""

    attribute: str
    key: str
    format_1_key: str | None
    parse: Callable[[Any], Any] = _parse_count


_OPTION_FIELDS = (
    _Field("seed", "seed", "seed"),
    _Field("explore", "explore", "explore", bool),
    _Field("objective_count", "objective_count", "objectives"),
    _Field("limit_count", "limit_count", "limits"),
    _Field("allow_repeats", "allow_repeats", "repeats", bool),
    _Field("drift", "drift", "drift", bool),
    _Field("target_columns", "target_columns", None, tuple),
    _Field("safe_columns", "safe_columns", None, tuple),
)
_SCALAR_FIELDS = (
    _Field("ask_count", "ask_count", "asks"),
    _Field("initial_points_left", "initial_points_left", "openings_left"),
    _Field("probe_radius", "probe_radius", "reach", _parse_positive_number),
    _Field("probe_count", "probe_count", "probes"),
    _Field("prefetched_count", "prefetched_count", "spares"),
    _Field("step_count", "step_count", "steps"),
    _Field("last_step_result_count", "last_step_result_count", "stepped_at"),
    _Field("next_noise_check", "next_noise_check", "noise_check_at"),
    _Field("step_scale", "step_scale", "nerve", _parse_number),
    _Field("penalty_weight", "penalty_weight", "strictness", _parse_number),
    _Field("noise_fraction", "noise_fraction", "roughness", _parse_number),
    _Field("stagnation_rate", "stagnation_rate", "stall", _parse_number),
    _Field("explore_credit", "explore_credit", "explore_credit", _parse_number),
    _Field("fit_result_counts", "fit_result_counts", "fitted_at", _parse_counts),
)
_ARRAY_FIELDS = (
    _Field("center", "center", "centre"),
    _Field("last_step", "last_step", "last_step"),
    _Field("thetas", "thetas", "thetas"),
    _Field("warp_strengths", "warp_strengths", "bends"),
    _Field("signal_sds", "signal_sds", "signals"),
    _Field("feasibility_theta", "feasibility_theta", "safety_theta"),
    _Field("global_hyperparameters", "global_hyperparameters", None),
)
# The arrays that hold the local kernel's theta, and the order in which both formats store its scalars.
_THETA_ATTRIBUTES = ("thetas", "feasibility_theta")
_STORED_SCALAR_ORDER = (
    "length_scale",
    "short_length_scale",
    "short_variance",
    "linear_variance",
    "quadratic_variance",
    "radial_variance",
    "noise_variance",
    "distance_noise_variance",
)


def encode_state(state: SearchState) -> tuple[str, Tensor]:
    """Return the JSON header of `state`, and its arrays as one vector."""
    arrays = {
        field.key: _reorder_scalars(field, getattr(state, field.attribute), SCALAR_NAMES, _STORED_SCALAR_ORDER)
        for field in _ARRAY_FIELDS
    }
    header = {
        "format": FORMAT_VERSION,
        "options": {field.key: getattr(state.options, field.attribute) for field in _OPTION_FIELDS},
        "shapes": {key: array.shape for key, array in arrays.items()},
        **{field.key: getattr(state, field.attribute) for field in _SCALAR_FIELDS},
    }
    return json.dumps(header), torch.cat([array.flatten() for array in arrays.values()])


def decode_state(text: str, numbers: Tensor) -> SearchState:
    """Read the header `text` and the vector `numbers` that `encode_state` of this or an earlier release returned.

    Raises:
        StateFormatError: if the format is unknown, or a field is missing or invalid.
    """
    try:
        return _decode_header(json.loads(text), numbers)
    except KeyError as error:
        raise StateFormatError(f"search state: the field {error} is missing") from error
    except (ValueError, TypeError, AttributeError, IndexError, RuntimeError) as error:
        raise StateFormatError(f"search state: {error}") from error


def _decode_header(header: dict[str, Any], numbers: Tensor) -> SearchState:
    if (version := header["format"]) not in (1, FORMAT_VERSION):
        raise ValueError(f"expected format 1 to {FORMAT_VERSION}, got {version!r}")
    options = SearchOptions(**_parse_fields(_OPTION_FIELDS, header["options"], version))
    arrays = _parse_arrays(header["shapes"], numbers, version)
    if options.column_count != len(arrays["thetas"]):
        raise ValueError(f"expected models of {options.column_count} outcome columns, got {len(arrays['thetas'])}")
    initial = create_state_at(arrays["center"], options, DEFAULT_CONFIG)
    for attribute, array in arrays.items():
        # The global models' shape depends on the space. Their fit starts anew if it differs.
        if (expected := getattr(initial, attribute).shape).numel() and array.shape != expected:
            raise ValueError(f"{attribute}: expected shape {tuple(expected)}, got {tuple(array.shape)}")
    return replace(initial, **arrays, **_parse_fields(_SCALAR_FIELDS, header, version))


def _list_stored_keys(fields: tuple[_Field, ...], version: int) -> list[tuple[_Field, str]]:
    return [(field, key) for field in fields if (key := field.format_1_key if version == 1 else field.key)]


def _parse_fields(fields: tuple[_Field, ...], stored: dict[str, Any], version: int) -> dict[str, Any]:
    values = {}
    for field, key in _list_stored_keys(fields, version):
        if version == 1 and key not in stored:  # format 1 lets a field take its default
            continue
        try:
            values[field.attribute] = field.parse(stored[key])
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from error
    return values


def _parse_arrays(shapes: dict[str, list[int]], numbers: Tensor, version: int) -> dict[str, Any]:
    sizes = [math.prod(shape) for shape in shapes.values()]
    if sum(sizes) != len(numbers) or not numbers.isfinite().all():
        raise ValueError(f"expected {sum(sizes)} finite numbers, got {int(numbers.isfinite().sum())} of {len(numbers)}")
    parts = dict(zip(shapes, numbers.clone().split(sizes), strict=True))
    return {
        field.attribute: _reorder_scalars(field, parts[key].view(shapes[key]), _STORED_SCALAR_ORDER, SCALAR_NAMES)
        for field, key in _list_stored_keys(_ARRAY_FIELDS, version)
    }


def _reorder_scalars(field: _Field, array: Tensor, source: tuple[str, ...], target: tuple[str, ...]) -> Tensor:
    if field.attribute not in _THETA_ATTRIBUTES or source == target:
        return array
    return torch.cat([array[..., [source.index(name) for name in target]], array[..., SCALAR_COUNT:]], -1)
