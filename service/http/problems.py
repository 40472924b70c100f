"""Converts every error to an RFC 9457 problem."""

import json
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from service import errors
from service.errors import ServiceError

_MAX_DETAIL_LENGTH = 1000
_STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


def _create_problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail[:_MAX_DETAIL_LENGTH]}
    # json.dumps escapes lone surrogates, which a detail may quote and UTF-8 cannot encode.
    return Response(json.dumps(body), status, headers, media_type="application/problem+json")


def create_error_response(error: ServiceError) -> Response:
    """Return the problem that describes `error`."""
    return _create_problem(error.status, error.code, str(error), _STATUS_HEADERS.get(error.status))


def create_internal_error_response() -> Response:
    """Return the problem that stands for any unexpected exception."""
    return _create_problem(
        500, "internal_error", "a fault in the server; its log has the cause under this X-Request-Id"
    )


def create_size_error(limit: int) -> ServiceError:
    """Return the error for a body of more than `limit` bytes."""
    return errors.BodyTooLargeError(f"body: larger than the limit of {limit} bytes; send less at a time")


def _convert_validation_error(error: RequestValidationError) -> ServiceError:
    causes = error.errors()
    if causes[0]["type"] == "json_invalid":
        position, message = causes[0]["loc"][1], causes[0]["ctx"]["error"]
        return errors.InvalidJsonError(f"body: not JSON at character {position}: {message}")
    if isinstance(error.body, bytes):
        return errors.WrongContentTypeError(
            "Content-Type: the body must be JSON; add the header 'Content-Type: application/json'"
        )
    return errors.convert_pydantic_errors([cause | {"loc": cause["loc"][1:]} for cause in causes[:10]])


def add_error_handlers(app: FastAPI) -> None:
    """Make `app` answer every exception with a problem."""

    @app.exception_handler(ServiceError)
    async def handle_service_error(_request: Request, error: ServiceError) -> Response:
        return create_error_response(error)

    @app.exception_handler(RequestValidationError)
    async def handle_invalid_request(_request: Request, error: RequestValidationError) -> Response:
        return create_error_response(_convert_validation_error(error))

    @app.exception_handler(ClientDisconnect)
    async def handle_disconnect(_request: Request, _error: ClientDisconnect) -> Response:
        return create_error_response(errors.InvalidInputError("body: the upload was interrupted; send it again"))

    @app.exception_handler(HTTPException)
    async def handle_http_error(request: Request, error: HTTPException) -> Response:
        if error.status_code == HTTPStatus.CONTENT_TOO_LARGE:
            return create_error_response(create_size_error(request.state.body_limit))
        if error.status_code == HTTPStatus.BAD_REQUEST:
            detail = f"body: cannot be read as JSON in UTF-8: {error.__cause__}"
            return create_error_response(errors.InvalidJsonError(detail))
        detail = f"{request.method} {request.url.path}: {error.detail}; /docs lists the routes"
        return _create_problem(error.status_code, HTTPStatus(error.status_code).name.lower(), detail, error.headers)

    @app.exception_handler(Exception)
    async def handle_internal_error(_request: Request, _error: Exception) -> Response:
        return create_internal_error_response()
