"""The server's application: the API, MCP, the dashboard and the reference, behind the middleware."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from fastapi import FastAPI
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send
from structlog.typing import FilteringBoundLogger

from service.application import leases
from service.application.admission import Admission
from service.application.service import Service
from service.http.app import create_api
from service.http.middleware import AuthenticationMiddleware, BodyLimitMiddleware, TelemetryMiddleware
from service.http.routes import pages, reference
from service.http.shortcut import TurnShortcutMiddleware
from service.settings import Settings
from service.storage.database import Database, parse_url
from service.workers.pool import WorkerPool
lazy from service.http.mcp.server import run_mcp_app

_ANALYSIS_NICENESS = 5


class _McpEndpoint:
    """Forwards to the MCP application, which exists only during the lifespan."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await scope["state"]["mcp"](scope, receive, send)


def create_server_app(settings: Settings, log: FilteringBoundLogger) -> ASGIApp:
    """Return the application of `grape serve`, which writes a line to `log` for each request."""
    url = parse_url(settings.database)

    @asynccontextmanager
    async def run_lifespan(_app: FastAPI) -> AsyncIterator[dict[str, object]]:
        with (
            closing(Database(url)) as database,
            closing(WorkerPool(url, settings.workers)) as workers,
            closing(WorkerPool(url, settings.analysis_workers, _ANALYSIS_NICENESS)) as analysis_workers,
        ):
            service = Service(database, workers, analysis_workers, Admission(settings.workers, settings.deadline))
            ready, lease_watcher = workers.start(), asyncio.create_task(leases.watch_leases(service))
            await asyncio.sleep(0)  # the workers import torch while this process imports the MCP SDK
            async with run_mcp_app() as mcp_app:
                await ready
                analysis_workers.start()
                gc.freeze()  # full collections then skip all that was imported
                yield {"service": service, "mcp": mcp_app}
            lease_watcher.cancel()

    app = create_api(run_lifespan)
    app.include_router(pages.router)
    app.router.routes.append(Route("/mcp", _McpEndpoint(), methods=["POST"]))
    reference.add_reference(app)
    return TelemetryMiddleware(AuthenticationMiddleware(BodyLimitMiddleware(TurnShortcutMiddleware(app))), log)
