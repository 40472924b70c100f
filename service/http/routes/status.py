"""The server's health and metrics, and the caller's scope."""

import prometheus_client
from fastapi import Request, Response

from service import telemetry
from service.application import health
from service.http.routes.common import create_router, get_context
from service.schemas.status import CallerAccess, Health

router = create_router("the server")


@router.get("/health")
async def get_health(request: Request) -> Health:
    """200 if an ask can be served and a result can be stored."""
    await health.check_health(request.state.service)
    return Health()


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def get_metrics(request: Request) -> Response:
    """This replica's metrics, for Prometheus."""
    get_context(request).authorize("read")
    body = prometheus_client.generate_latest(telemetry.REGISTRY)
    return Response(body, media_type=prometheus_client.CONTENT_TYPE_LATEST)


@router.get("/caller")
async def get_caller(request: Request) -> CallerAccess:
    """What your token may do."""
    caller = get_context(request).caller
    return CallerAccess(scope=caller.scope, studies=caller.studies)
