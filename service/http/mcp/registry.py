"""What a tool is, and how its arguments, its reply and its errors are converted."""

import inspect
import json
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_type_hints

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from service.application.context import Context
from service.errors import prefix_errors
from service.fields import StrictModel, StudyName

type Reply = dict[str, Any]
type Handler = Callable[[Context, Any], Awaitable[Reply]]
type Effect = Literal["reads", "adds", "overwrites"]

_ESTIMATE_DIGITS = 6


class StudyArguments(StrictModel):
    """The argument that an HTTP route has in its path."""

    study: StudyName


class _CompactSchemaGenerator(GenerateJsonSchema):
    """Leaves out the titles, which repeat the names, since the schemas take up a model's context."""

    def field_title_should_be_set(self, _schema: Any) -> bool:
        return False


@dataclass(frozen=True)
class Tool:
    """A handler, whose name, docstring and second parameter's type are the tool's name, description and arguments.

    Attributes:
        route: The HTTP route that does the same, such as "POST /ask".
        effect: What the tool does to stored data.
    """

    handler: Handler
    route: str
    effect: Effect

    @property
    def name(self) -> str:
        """The name by which a client calls the tool."""
        return self.handler.__name__

    @property
    def description(self) -> str:
        """The instructions for a model."""
        return inspect.getdoc(self.handler) or ""

    @property
    def _arguments_type(self) -> type[BaseModel]:
        arguments_type: type[BaseModel] = get_type_hints(self.handler)["arguments"]
        return arguments_type

    def create_input_schema(self) -> dict[str, Any]:
        """Return the JSON schema of the arguments."""
        schema = self._arguments_type.model_json_schema(schema_generator=_CompactSchemaGenerator)
        return {name: value for name, value in schema.items() if name not in {"title", "description", "examples"}}

    async def call(self, context: Context, arguments: Mapping[str, object]) -> str:
        """Return the reply as compact JSON without null fields. Raise a `ServiceError` for invalid `arguments`."""
        fields = self._arguments_type.model_fields
        # Models send null for what they mean to leave out, also where null is not a value of the field.
        given = {
            name: value
            for name, value in arguments.items()
            if not (value is None and name in fields and fields[name].default is not None)
        }
        with prefix_errors():
            parsed = self._arguments_type.model_validate(given)
        return json.dumps(drop_nulls(await self.handler(context, parsed)), ensure_ascii=False, separators=(",", ":"))


def rewrite_routes(detail: str, tools: Iterable[Tool]) -> str:
    """Return the error message `detail` with each HTTP route replaced by its tool, and each query by an argument."""
    for tool in sorted(tools, key=lambda tool: -len(tool.route)):
        method, path = tool.route.split()
        pattern = path.replace("{name}", "[^/;,]+").replace("{trial}", r"\w+")
        prefix = f"{method} " if path.startswith("/studies") else f"(?:{method} |(?<![^ ]))"
        detail = re.sub(rf"{prefix}{pattern}(?![\w/])", f"the tool {tool.name}", detail)
    return re.sub(r"\?(?=\w+=)", "the argument ", detail.replace("/docs", "the tool's input schema"))


def drop_nulls(fields: Mapping[str, Any]) -> Reply:
    """Return `fields` without those that are None."""
    return {name: value for name, value in fields.items() if value is not None}


def select_fields(model: BaseModel, names: Iterable[str]) -> Reply:
    """Return those of the fields `names` that `model` has and that are not None, in JSON's types."""
    return model.model_dump(mode="json", include=set(names), exclude_none=True)


def round_estimates(value: Any) -> Any:
    """Return the JSON `value` with its floats rounded. What the user measured or must set stays exact."""
    if isinstance(value, dict):
        exact_fields = {"params", "data", "value", "values"}
        return {name: each if name in exact_fields else round_estimates(each) for name, each in value.items()}
    if isinstance(value, list):
        return [*map(round_estimates, value)]
    return float(f"{value:.{_ESTIMATE_DIGITS}g}") if isinstance(value, float) else value
