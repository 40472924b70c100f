"""The middleware that precedes every route: telemetry, then authentication, then the limit on a body's size."""

import re
import secrets
import time
from http import HTTPMethod

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send
lazy import structlog

from service import telemetry
from service.application.access import authenticate_caller
from service.application.context import Context
from service.errors import ForeignRequestError, ServiceError, UnauthorizedError
from service.fields import MAX_BODY_BYTES, MAX_UPLOAD_BYTES
from service.http import problems
lazy from service.settings import is_loopback

_REQUEST_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_PUBLIC_PATH = re.compile(r"/(|health|docs|openapi\.json|(swagger|static)/.*)")  # these hold no data
_UPLOAD_PATH = re.compile(r"/restore|/studies/[^/]+/candidates")
_LOOPBACK_HOST = re.compile(r"(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d*)?")
_PROXY_HEADERS = {b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip"}
_HTTP_METHODS = frozenset(map(str, HTTPMethod))


def get_header(scope: Scope, name: bytes) -> str:
    """Return the first header of this lower-case `name`, or the empty string."""
    for header_name, value in scope["headers"]:
        if header_name == name:
            return str(value, "latin-1")
    return ""


class TelemetryMiddleware:
    """Gives each request an id, a line in `log` and an observation in the metrics."""

    def __init__(self, app: ASGIApp, log: structlog.typing.FilteringBoundLogger) -> None:
        self._app, self._log = app, log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start_time, status, given_id = time.perf_counter(), 500, get_header(scope, b"x-request-id")
        request_id = given_id if _REQUEST_ID.fullmatch(given_id) else secrets.token_hex(8)
        structlog.contextvars.bind_contextvars(request_id=request_id)

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message = {**message, "headers": [*message.get("headers", []), *headers]}
            await send(message)

        try:
            return await self._app(scope, receive, send_with_headers)
        finally:
            self._record_request(scope, status, time.perf_counter() - start_time)

    def _record_request(self, scope: Scope, status: int, seconds: float) -> None:
        """Record the route's pattern. The path or the query could hold a secret that was pasted by mistake."""
        method = scope["method"] if scope["method"] in _HTTP_METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        telemetry.REQUEST_SECONDS.labels(method, route, status).observe(seconds)
        self._log.info("request", method=method, route=route, status=status, ms=round(1000 * seconds, 1))


class AuthenticationMiddleware:
    """Puts the caller's `Context` in the request's state, or refuses the request before its body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                await _authenticate_request(scope)
            except ServiceError as error:
                return await problems.create_error_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)


async def _authenticate_request(scope: Scope) -> None:
    service, is_public = scope["state"]["service"], _PUBLIC_PATH.fullmatch(scope["path"])
    foreign_cause = _find_foreign_cause(scope)
    if is_public and not foreign_cause:
        return
    try:
        caller = await authenticate_caller(service.database, get_header(scope, b"authorization"))
    except UnauthorizedError:
        if is_public:
            return
        raise
    if foreign_cause and not caller.has_token:
        raise ForeignRequestError(f"{foreign_cause}; to serve other machines and sites, run `grape token create`")
    scope["state"]["context"] = Context(service, caller)


def _find_foreign_cause(scope: Scope) -> str | None:
    """Return why a request may come from another machine or from a web page, which a server without tokens refuses."""
    host, origin = get_header(scope, b"host").lower() or "localhost", get_header(scope, b"origin")
    if not _LOOPBACK_HOST.fullmatch(host):  # a web page can rebind its own name to this machine
        return f"Host: '{host}' is not this machine"
    if origin and origin.lower().partition("://")[2] != host:
        return f"Origin: pages from {origin} may not call this server"
    for name, _ in scope["headers"]:
        if name in _PROXY_HEADERS:
            return f"{name.decode().title()}: this request came through a proxy"
    if scope["http_version"] == "1.0":  # by default nginx adds no header, and rewrites Host to the upstream's address
        return "HTTP/1.0: this request probably came through a proxy"
    if scope["client"] and scope["client"][0] != "127.0.0.1" and not is_loopback(scope["client"][0]):
        return f"{scope['client'][0]} is not this machine"
    return None


class BodyLimitMiddleware:
    """Limits a body to `MAX_BODY_BYTES`, or to `MAX_UPLOAD_BYTES` if its route streams it to disk."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_upload = _UPLOAD_PATH.fullmatch(scope["path"]) and "json" not in get_header(scope, b"content-type").lower()
        scope["state"]["body_limit"] = limit = MAX_UPLOAD_BYTES if is_upload else MAX_BODY_BYTES
        if not (length := get_header(scope, b"content-length")):
            return await RequestBodyLimitMiddleware(self._app, limit)(scope, receive, send)
        if int(length) > limit:  # Starlette's middleware would answer this in plain text
            return await problems.create_error_response(problems.create_size_error(limit))(scope, receive, send)
        return await self._app(scope, receive, send)  # the HTTP parser reads no more than Content-Length
