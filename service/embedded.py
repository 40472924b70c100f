"""The HTTP API inside the caller's process, as an httpx transport: no server, port or child process."""

import asyncio
import logging
import math
import threading
import time
import weakref
from collections.abc import AsyncIterator, Iterable
from contextlib import closing, suppress

import httpx
import sqlalchemy as sa
from starlette.types import Receive, Scope, Send

from service.application import leases
from service.application.access import Caller
from service.application.admission import Admission
from service.application.context import Context
from service.application.service import Service
from service.errors import ServiceError
from service.http.app import create_api
from service.http.middleware import BodyLimitMiddleware
from service.http.shortcut import TurnShortcutMiddleware
from service.storage import maintenance
from service.storage.database import Database, parse_url
from service.workers.thread import ThreadWorker

# An ask never falls back for lack of time: the caller would have to wait for the worker thread all the same.
_DEADLINE_SECONDS = 1e9

log = logging.getLogger(__name__)


def create_transport(database_url: str) -> httpx.BaseTransport:
    """Return a thread-safe transport that serves the API on `database_url`, which is created or migrated.

    Whoever can open the database has the scope `admin`, so no token is needed. Raises `StartupError` if the URL is
    invalid or the database cannot be opened.
    """
    url = parse_url(database_url)
    with maintenance.open_migrated(url):
        return _EmbeddedTransport(url)


class _EmbeddedApp:
    """Gives each request its context. Leases expire on demand, so that an idle client does no work."""

    def __init__(self, service: Service) -> None:
        self._service, self._app = service, BodyLimitMiddleware(TurnShortcutMiddleware(create_api()))
        self._last_expiry_time = -math.inf

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if time.monotonic() - self._last_expiry_time > leases.POLL_SECONDS:
            self._last_expiry_time = time.monotonic()
            with suppress(ServiceError):  # the request itself reports an unavailable database
                await leases.expire_leases(self._service)
        scope["state"] = {"service": self._service, "context": Context(self._service, Caller())}
        try:
            await self._app(scope, receive, send)
        except Exception:  # the application has sent a 500
            log.exception("%s %s failed", scope["method"], scope["path"])


class _AsyncBody(httpx.AsyncByteStream):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = chunks

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._chunks:
            yield chunk


class _EmbeddedTransport(httpx.BaseTransport):
    """Runs the application on an event loop in a thread of its own, since the caller's thread may have a loop."""

    def __init__(self, url: sa.URL) -> None:
        database, worker = Database(url), ThreadWorker(url)
        service = Service(database, worker, worker, Admission(1, _DEADLINE_SECONDS))
        self._transport = httpx.ASGITransport(_EmbeddedApp(service))
        self._loop = asyncio.new_event_loop()
        arguments = (self._loop, database, worker)
        self._thread = threading.Thread(target=_run_loop, args=arguments, name="grape-loop", daemon=True)
        self._thread.start()
        self._finalize = weakref.finalize(self, _stop_loop, self._loop, self._thread)  # also runs at exit

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not self._finalize.alive:
            raise RuntimeError("the client is closed")
        if not isinstance(request.stream, httpx.AsyncByteStream):
            request = httpx.Request(
                request.method, request.url, headers=request.headers, stream=_AsyncBody(request.stream)
            )
        future = asyncio.run_coroutine_threadsafe(self._send_request(request), self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after a KeyboardInterrupt, an ask must not go on to create a trial

    async def _send_request(self, request: httpx.Request) -> httpx.Response:
        response = await self._transport.handle_async_request(request)
        body = httpx.ByteStream(await response.aread())
        return httpx.Response(response.status_code, headers=response.headers, stream=body)

    def close(self) -> None:
        self._finalize()


def _run_loop(loop: asyncio.AbstractEventLoop, database: Database, worker: ThreadWorker) -> None:
    with asyncio.Runner(loop_factory=lambda: loop), closing(database), closing(worker):
        loop.run_forever()


def _stop_loop(loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    loop.call_soon_threadsafe(loop.stop)
    if not threading.current_thread().name.startswith("grape-"):  # the collector may call this in any thread
        thread.join()
