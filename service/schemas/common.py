"""Parts that several request and response models share."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, WithJsonSchema

from grape_core.space import Array
from service.domain.definition import Definition

Time = Annotated[
    AwareDatetime, Field(strict=False, gt=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))
]
# Not validated, so that integers stay integers and a long list costs nothing. Null marks an inactive parameter.
Numbers = Annotated[Any, WithJsonSchema({"type": "array", "items": {"anyOf": [{"type": "number"}, {"type": "null"}]}})]


class Point(BaseModel):
    """A point of the search space, in the user's units."""

    params: dict[str, Any] | None = None
    x: Numbers | None = None
    candidate: str | None = Field(None, description="In a pool, this replaces params and x.")


def create_example_config(**body: Any) -> ConfigDict:
    """Return the model configuration that shows `body` as the example in the OpenAPI document."""
    return ConfigDict(json_schema_extra={"examples": [body]})


def format_time(time: datetime) -> str:
    """Return a time in UTC as the API writes it."""
    return time.isoformat().replace("+00:00", "Z")


def format_point_fields(definition: Definition, x: Array, candidate: str | None) -> dict[str, Any]:
    """Return the fields of the `Point` of a stored trial."""
    return {"candidate": candidate} if definition.pool else definition.space.format_point(x)
