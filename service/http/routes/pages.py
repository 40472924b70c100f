"""The dashboard's page and its static files."""

import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter(include_in_schema=False)

_DIRECTORY = Path(__file__).parents[1] / "dashboard"
# Not `mimetypes`, which on Windows may report text/plain for .js; a browser refuses such a module.
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_PATHS = {
    path.relative_to(_DIRECTORY).as_posix(): path for path in _DIRECTORY.rglob("*") if path.suffix in _MEDIA_TYPES
}
_HEADERS = {
    # Whatever a name or a note holds, the page runs only its own scripts and styles, and calls only this server.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "object-src 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # revalidate, so that an upgrade never mixes old and new modules
}


@cache
def _read_file(path: Path) -> tuple[bytes, str]:
    """Return the content of `path` and its entity tag."""
    content = path.read_bytes()
    return content, f'"{hashlib.sha256(content).hexdigest()[:32]}"'


@router.get("/static/{name:path}")
async def get_static_file(name: str, request: Request) -> Response:
    """Serve the dashboard's file `name`, or 304 if the browser has this version of it."""
    if (path := _PATHS.get(name)) is None:
        raise HTTPException(404)
    content, entity_tag = _read_file(path)
    headers = _HEADERS | {"ETag": entity_tag}
    if entity_tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[path.suffix])


@router.get("/")
async def get_dashboard(request: Request) -> Response:
    """Serve the dashboard's page."""
    return await get_static_file("index.html", request)
