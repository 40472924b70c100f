"""The interactive reference at /docs. Its addresses are relative, so it works offline and under a path prefix."""

from importlib.resources import files
from typing import Any

from fastapi import FastAPI, HTTPException, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, JSONResponse

_ASSETS = ("swagger-ui-bundle.js", "swagger-ui.css", "favicon-32x32.png")
# With its default `validatorUrl`, Swagger UI sends the schema's address to a public validator.
_SWAGGER_PARAMETERS = {"tryItOutEnabled": True, "validatorUrl": None}


def add_reference(app: FastAPI) -> None:
    """Add /docs and its files to `app`, and the bearer scheme to its OpenAPI schema."""
    generate_schema = app.openapi

    def add_bearer_scheme() -> dict[str, Any]:
        """The middleware checks tokens, so no route declares the scheme."""
        schema = generate_schema()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}, {}]}

    app.openapi = add_bearer_scheme  # type: ignore[method-assign]  # as FastAPI documents it

    @app.get("/docs", include_in_schema=False)
    async def get_reference_page() -> Response:
        script, stylesheet, icon = (f"swagger/{name}" for name in _ASSETS)
        return get_swagger_ui_html(
            openapi_url="swagger/openapi.json",
            title="GRAPE - API",
            swagger_js_url=script,
            swagger_css_url=stylesheet,
            swagger_favicon_url=icon,
            swagger_ui_parameters=_SWAGGER_PARAMETERS,
        )

    @app.get("/swagger/{name}", include_in_schema=False)
    async def get_reference_file(name: str) -> Response:
        if name == "openapi.json":
            return JSONResponse(app.openapi() | {"servers": [{"url": ".."}]})
        if name not in _ASSETS:
            raise HTTPException(404)
        return FileResponse(str(files("fastapi_swagger.resources") / name))
