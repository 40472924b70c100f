"""What the routes share: the context, idempotency keys, and bodies that pass through a file."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from starlette.background import BackgroundTask

from service.application.context import Context
from service.errors import InvalidInputError, UnavailableError, WrongContentTypeError, prefix_errors
from service.fields import MAX_INTEGER, MAX_PAGE, KeyedRequest, Label
from service.schemas.status import Problem

JSON, CSV, NPY, ZIP = "application/json", "text/csv", "application/x-npy", "application/zip"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_PROBLEM_RESPONSE = {
    "description": "Error",
    "content": {"application/problem+json": {"schema": Problem.model_json_schema()}},
}
_EQUIVALENT_TYPES = {
    "application/octet-stream": (NPY, ZIP),
    "text/tab-separated-values": (CSV,),
    "application/vnd.ms-excel": (CSV,),
}


def create_router(tag: str) -> APIRouter:
    """Return a router whose routes /docs lists under `tag`, with the schema of their errors."""
    return APIRouter(tags=[tag], responses={"4XX": _PROBLEM_RESPONSE, "503": _PROBLEM_RESPONSE})


def get_context(request: Request) -> Context:
    """Return the context that the authentication middleware created for `request`."""
    context: Context = request.state.context
    return context


HeaderKey = Annotated[Label | None, Header(alias="Idempotency-Key")]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Cursor = Annotated[int, Query(ge=0, le=MAX_INTEGER, description="The last page's `next`.")]


def select_key(body_key: str | None, header_key: str | None) -> str | None:
    """Return the request's idempotency key. Raise `InvalidInputError` if the body and the header disagree."""
    if body_key and header_key and body_key != header_key:
        raise InvalidInputError("key: it differs from the Idempotency-Key header; send only one of them")
    return body_key or header_key


def merge_header_key[Body: KeyedRequest](body: Body, key: str | None) -> Body:
    """Return `body` with the Idempotency-Key header `key` as its key."""
    return body if key is None else body.model_copy(update={"key": select_key(body.key, key)})


def describe_request_body(json_example: object, *media_types: str) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that reads its own body, as `media_types` or as JSON like the example."""
    content = {media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in media_types}
    json_content = {JSON: {"schema": {"type": "object"}, "example": json_example}} if json_example else {}
    return {"requestBody": {"required": True, "content": json_content | content}}


@dataclass(frozen=True)
class Upload:
    """A request's body in a file. `digest` is the hash of the request's path and body."""

    path: Path
    media_type: str
    digest: str
    charset: str | None  # as declared in Content-Type

    def parse_json[Body: BaseModel](self, model: type[Body]) -> Body:
        """Return the body as `model`."""
        with prefix_errors():
            return model.model_validate_json(self.path.read_bytes())


@asynccontextmanager
async def receive_upload(request: Request, *media_types: str) -> AsyncIterator[Upload]:
    """Yield the body, which must have one of `media_types`, in a file that is deleted afterwards."""
    header = Message()
    header["content-type"] = request.headers.get("content-type", "")
    declared_types = _EQUIVALENT_TYPES.get(header.get_content_type(), [header.get_content_type()])
    if (media_type := next((each for each in media_types if each in declared_types), None)) is None:
        raise WrongContentTypeError(f"Content-Type: this route takes {' or '.join(media_types)}; add that header")
    try:
        with TemporaryDirectory() as directory:
            path, digest = Path(directory, "body"), hashlib.sha256(request.url.path.encode())
            with path.open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
                    digest.update(chunk)
                    await asyncio.sleep(0)  # a fast upload must not keep other requests waiting
            yield Upload(path, media_type, digest.hexdigest(), header.get_content_charset())
    except OSError as error:
        raise UnavailableError(f"the server cannot store the upload ({error.strerror}); send it again") from None


async def stream_download(write: Callable[[IO[bytes]], Awaitable[None]], filename: str, media_type: str) -> Response:
    """Return what `write` puts in a temporary file, so that a slow client holds no transaction open."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(TemporaryFile())
            await write(file)
            size = file.tell()
            file.seek(0)
            close_file = BackgroundTask(stack.pop_all().close)
    except OSError as error:
        raise UnavailableError(f"the server cannot write the export ({error.strerror}); request it again") from None
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(filename)}", "Content-Length": str(size)}
    return StreamingResponse(iter(lambda: file.read(2**20), b""), 200, headers, media_type, close_file)
