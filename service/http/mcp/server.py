"""The MCP server, over streamable HTTP."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp

from service.errors import ServiceError
from service.fields import MAX_BODY_BYTES
from service.http.mcp import answer_tools, study_tools, trial_tools
from service.http.mcp.registry import Tool, rewrite_routes

TOOLS = {tool.name: tool for module in (study_tools, trial_tools, answer_tools) for tool in module.TOOLS}

_INSTRUCTIONS = (
    "GRAPE finds good settings in few evaluations. Create a study, then repeat: ask for a trial, evaluate its params, "
    "tell the value. Tell only values that were measured. inspect_study gives the settings to use, and whether to stop."
)

log = logging.getLogger(__name__)


def _describe_tool(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=tool.effect == "reads", destructive_hint=tool.effect == "overwrites")
    schema = tool.create_input_schema()
    return types.Tool(name=tool.name, description=tool.description, input_schema=schema, annotations=hints)


def _create_result(text: str, *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)


async def _call_tool(call: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
    if (tool := TOOLS.get(params.name)) is None:
        return _create_result(f"not_found: there is no such tool; the tools are {', '.join(TOOLS)}", is_error=True)
    context = call.request.state.context  # type: ignore[union-attr]  # the transport is always HTTP
    try:
        return _create_result(await tool.call(context, params.arguments or {}), is_error=False)
    except ServiceError as error:
        return _create_result(f"{error.code}: {rewrite_routes(str(error), TOOLS.values())}", is_error=True)
    except Exception:
        log.exception("the tool %s failed", tool.name)
        return _create_result("internal_error: a fault in the server; its log has the cause", is_error=True)


@asynccontextmanager
async def run_mcp_app() -> AsyncIterator[ASGIApp]:
    """Yield the application that serves POST /mcp. Each request's state must hold its caller's `context`."""
    descriptions = {name: _describe_tool(tool) for name, tool in TOOLS.items()}

    async def list_tools(_call: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[*descriptions.values()])

    server = Server("GRAPE", instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=_call_tool)
    security = TransportSecuritySettings(enable_dns_rebinding_protection=False)  # the middleware has checked Host
    app = server.streamable_http_app(
        json_response=True, stateless_http=True, transport_security=security, max_request_body_size=MAX_BODY_BYTES
    )
    async with server.session_manager.run():
        yield app
