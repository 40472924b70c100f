"""Serves valid asks and tells without FastAPI's routing and dependency injection."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import from_json
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.application import asking, turn
from service.application.context import Context
from service.errors import ServiceError
from service.fields import KeyedRequest
from service.http import problems
from service.http.middleware import get_header
from service.schemas.asks import AskRequest
from service.schemas.trials import TellRequest


class _Route(NamedTuple):
    path: str
    request_type: type[KeyedRequest]
    use_case: Callable[[Context, Any], Awaitable[BaseModel]]


_ROUTES = {
    route.path: route
    for route in (_Route("/ask", AskRequest, asking.ask_trials), _Route("/tell", TellRequest, turn.tell_and_ask))
}


class TurnShortcutMiddleware:
    """Any other request goes to `app`, whose routes give the same responses and describe invalid input."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (route := _match_route(scope)) is None:
            return await self._app(scope, receive, send)
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        if (request := _parse_request(scope, messages, route)) is None:
            return await self._app(scope, _replay_messages(messages, receive), send)
        scope["route"] = route
        try:
            reply = await route.use_case(scope["state"]["context"], request)
            response = Response(reply.model_dump_json(), media_type="application/json")
        except ServiceError as error:
            response = problems.create_error_response(error)
        except Exception:
            await problems.create_internal_error_response()(scope, receive, send)
            raise
        return await response(scope, receive, send)


def _match_route(scope: Scope) -> _Route | None:
    is_json_post = scope.get("method") == "POST" and get_header(scope, b"content-type").startswith("application/json")
    return _ROUTES.get(scope["path"]) if is_json_post and get_header(scope, b"content-length") else None


def _parse_request(scope: Scope, messages: list[Message], route: _Route) -> KeyedRequest | None:
    """Return None if the request is invalid."""
    if messages[-1]["type"] == "http.request":
        with suppress(ValueError):
            fields = from_json(b"".join(message.get("body", b"") for message in messages))
            key = get_header(scope, b"idempotency-key")
            if isinstance(fields, dict) and (not key or fields.setdefault("key", key) == key):
                return route.request_type.model_validate(fields)
    return None


def _replay_messages(messages: list[Message], receive: Receive) -> Receive:
    async def receive_again() -> Message:
        return messages.pop(0) if messages else await receive()

    return receive_again
