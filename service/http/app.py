"""The API's routes as one application, which both the server and in-process clients serve."""

from importlib.metadata import version

from fastapi import FastAPI
from starlette.types import Lifespan

from service.http import problems
from service.http.routes import answers, archives, loop, pools, status, studies, trials

_ROUTE_MODULES = (loop, studies, answers, archives, trials, pools, status)


def create_api(lifespan: Lifespan[FastAPI] | None = None) -> FastAPI:
    """Return the application. The state of each request must hold its `service` and its `context`."""
    app = FastAPI(
        title="GRAPE",
        summary="Create a study, then ask for points and tell their results.",
        version=version("grape-bo"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
    )
    for module in _ROUTE_MODULES:
        app.include_router(module.router)
    problems.add_error_handlers(app)
    return app
