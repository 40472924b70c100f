"""Size limits, shared field types and the base class of every request model."""

import json
import math
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from service.errors import InvalidInputError

MAX_BODY_BYTES = 32 * 2**20
MAX_UPLOAD_BYTES = 2 * 2**30  # candidates as CSV or .npy, and a whole study; these go to disk as they arrive
MAX_DIMENSIONS = 4096
MAX_CHOICES = 10_000
MAX_VECTOR_NUMBERS = 2_000_000  # in the `vectors` of all choices of a study
MAX_FORBIDDEN = 1000
MAX_SOURCES = 16
MAX_STEPS = 10_000
MAX_CONSTRAINTS = 100
MAX_CONSTRAINT_WEIGHTS = 50_000  # constraints times values
MAX_OUTCOMES = 16
MAX_OBJECTIVES = 4
MAX_CANDIDATES = 500_000
MAX_POOL_NUMBERS = 200_000_000
MAX_COUNT = 1000
MAX_PAGE = 1000
MAX_ROWS = 200_000
MAX_CORRECTIONS = 100
MAX_DATA_BYTES = 2**16
MAX_NESTING = 32
MAX_INTEGER = 2**63 - 1

Status = Literal["pending", "complete", "failed", "abandoned", "pruned"]
Stage = Literal["start", "refine", "step", "explore"]

_CONTAINER_TYPES = (dict, list)  # a union would be built anew for each value of a large import


def is_number(value: object) -> bool:
    """Return whether `value` is a finite float or an int that fits a double. A bool is not a number."""
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 1e308)


def is_unset(value: object) -> bool:
    """Return whether `value` is null or `[]`, which MATLAB sends for an unset field."""
    return value is None or value == []


def wrap_in_list(value: object) -> object:
    """Return a lone `value` as a list of one: MATLAB encodes a one-element array without brackets."""
    return value if value is None or isinstance(value, list) else [value]


def _convert_whole_float(value: object) -> object:
    """Lab software keeps every number as a double and may write 41 as 41.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _convert_integer_to_text(value: object) -> object:
    return str(integer) if type(integer := _convert_whole_float(value)) is int else value


def _check_nesting(data: object) -> object:
    level = [data]
    for _ in range(MAX_NESTING + 1):
        containers = (item for item in level if isinstance(item, _CONTAINER_TYPES))
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
        if not level:
            return data
    raise InvalidInputError(f"is nested more than {MAX_NESTING} deep; flatten it")


def validate_data(data: object) -> object:
    """Return `data` if it is JSON within `MAX_NESTING` and `MAX_DATA_BYTES`; raise `InvalidInputError` otherwise."""
    _check_nesting(data)
    try:
        size = len(json.dumps(data, allow_nan=False, ensure_ascii=False).encode())
    except ValueError:
        raise InvalidInputError("holds NaN, an infinity or broken Unicode, which JSON cannot carry") from None
    if size > MAX_DATA_BYTES:
        raise InvalidInputError(f"has {size} bytes, but the limit is {MAX_DATA_BYTES}; store a reference instead")
    return data


def _declare_json_types(*types: str) -> WithJsonSchema:
    """Schema of a field with several forms. It is validated where it is read, which can name the parameter."""
    return WithJsonSchema({"anyOf": [{"type": name} for name in types]})


_DATA_VALIDATOR = AfterValidator(validate_data)

Integer = Annotated[int, Field(ge=0, le=MAX_INTEGER), BeforeValidator(_convert_whole_float)]
Count = Annotated[int, Field(ge=1, le=MAX_COUNT), BeforeValidator(_convert_whole_float)]
Seconds = Annotated[float, Field(gt=0, le=1e9)]
Vector = Annotated[list[float], Field(max_length=MAX_DIMENSIONS, fail_fast=True)]
Coordinates = Annotated[list[float | None], Field(max_length=MAX_DIMENSIONS, fail_fast=True)]  # null: inactive
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]
CandidateId = Annotated[Label, BeforeValidator(_convert_integer_to_text)]
StudyName = Annotated[
    str,
    Field(max_length=200, pattern=r"^\w[\w .-]*$"),
    # Letters of any script count. Readers of a schema take \w for ASCII, and disagree about \p{L}.
    WithJsonSchema({"type": "string", "minLength": 1, "maxLength": 200}),
]
Note = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")]
Data = Annotated[Any, _DATA_VALIDATOR]
Choice = Annotated[Data, _declare_json_types("string", "number", "boolean")]
Choices = Annotated[list[Choice], Field(min_length=1, max_length=MAX_CHOICES), BeforeValidator(wrap_in_list)]
Combination = Annotated[dict[Label, Choices], Field(min_length=1, max_length=MAX_DIMENSIONS)]
Params = Annotated[
    dict[Label, Annotated[Any, _declare_json_types("number", "string", "boolean", "array", "null")]],
    Field(max_length=MAX_DIMENSIONS),
    AfterValidator(_check_nesting),
]
Start = Annotated[Any, AfterValidator(_check_nesting), _declare_json_types("object", "array", "string", "null")]
Weight = Annotated[Any, _declare_json_types("number", "array")]
Sem = Annotated[Any, AfterValidator(_check_nesting), _declare_json_types("number", "object", "null")]


def _is_list_type(annotation: Any) -> bool:
    origin = get_origin(annotation)
    if origin is Annotated or origin is Union:
        return _is_list_type(get_args(annotation)[0])
    return origin is list


@cache
def _classify_fields(model: type[StrictModel]) -> tuple[frozenset[str], frozenset[str]]:
    """Return the names of the list fields of `model`, and of the fields where `[]` means "absent"."""
    fields = model.model_fields.items()
    optional = {name for name, field in fields if not field.is_required() and _DATA_VALIDATOR not in field.metadata}
    lists = frozenset(name for name, field in fields if _is_list_type(field.annotation))
    return lists, frozenset(optional - model.literal_empty_list_fields)


class StrictModel(BaseModel):
    """Refuses a misspelt field, a number in quotes and a NaN. Reads MATLAB's JSON forms."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)

    literal_empty_list_fields: ClassVar[frozenset[str]] = frozenset()  # where `[]` does not mean "absent"

    @model_validator(mode="before")
    @classmethod
    def _normalize_matlab_json(cls, data: Any) -> Any:
        """Drop `[]` for an optional field, and read a scalar or one object for a list as a list of one."""
        if not isinstance(data, dict):
            return data
        lists, optional = _classify_fields(cls)
        return {
            name: wrap_in_list(value) if name in lists else value
            for name, value in data.items()
            if not (type(value) is list and not value and name in optional)
        }


class KeyedRequest(StrictModel):
    """A request that an idempotency key makes safe to retry."""

    key: Label | None = Field(None, description="Makes the request safe to send again, as `Idempotency-Key` does.")
