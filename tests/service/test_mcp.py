"""The MCP tools, over HTTP."""

import asyncio
import json
import uuid
from pathlib import Path

import pytest
from mcp import Client

from service.http.mcp.server import TOOLS
from tests.support.api import UNIT_CUBE, StudyClient, compute_quadratic, parse_response

# Files and the server's own state are not for a language model.
ROUTES_WITHOUT_TOOL = {"/restore", "/export", "/trials.csv", "/curves", "/summaries", "/health", "/metrics", "/caller"}


@pytest.fixture
def call_tool(server):
    """Return a tool's reply, or with `is_error` its message. `study` defaults to a name unique to the test."""
    study = uuid.uuid4().hex

    def call(tool, /, *, is_error=False, **arguments):
        arguments = {"name" if tool == "create_study" else "study": study} | arguments
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        result = parse_response(server.client.post("/mcp", json=request, headers={"Accept": "application/json"}))[
            "result"
        ]
        text = result["content"][0]["text"]
        assert result.get("isError", False) == is_error, text
        assert len(text) < 2000
        return text if is_error else json.loads(text)

    return call


def test_the_sdk_client_runs_a_study(server):
    async def run_session(name):
        async with Client(f"{server.url}/mcp") as mcp:

            async def call(tool, **arguments):
                result = await mcp.call_tool(tool, arguments)
                assert not result.is_error, result
                return json.loads(result.content[0].text)

            assert {tool.name for tool in (await mcp.list_tools()).tools} == set(TOOLS)
            await call("create_study", name=name, parameters=UNIT_CUBE, budget=25, options={"seed": 3})
            reply = await call("ask", study=name, fixed=None)
            while reply["trials"]:
                (trial,) = reply["trials"]
                result = {"trial": trial["trial"], "value": compute_quadratic(trial["params"]["x"])}
                reply = await call("tell", study=name, study_id=reply["study_id"], ask=1, **result)
            assert name in [each["study"] for each in (await call("list_studies"))["studies"]]
            assert (await call("get_study", study=name))["seed"] == 3
            return await call("inspect_study", study=name)

    report = asyncio.run(run_session(uuid.uuid4().hex))
    assert report["counts"] == {"complete": 25}
    assert report["recommendation"]["params"]["x"] == pytest.approx([0.3] * 3, abs=0.1)
    assert list(report["importance"]) == ["x[2]", "x[1]", "x[0]"]
    assert len(json.dumps(report)) < 1000


def test_every_route_has_a_tool_and_every_tool_is_documented(server):
    paths = parse_response(server.client.get("/openapi.json"))["paths"]
    routes = {
        f"{method.upper()} {path}"
        for path, methods in paths.items()
        for method in methods
        if path.removeprefix("/studies/{name}") not in ROUTES_WITHOUT_TOOL
    }
    assert routes == {tool.route for tool in TOOLS.values()}
    page = (Path(__file__).parents[2] / "docs/mcp.md").read_text()
    assert [name for name in TOOLS if f"`{name}`" not in page] == []


def test_every_field_of_a_request_takes_effect(call_tool, client):
    parameters = [{"name": name, "low": 0, "high": 1} for name in "ab"]
    constraints = [{"weights": {"a": 1, "b": 1}, "max": 0.5}]
    name = call_tool("create_study", parameters=parameters, constraints=constraints, explore=False)["study"]
    study = StudyClient(client, name)
    assert (study.get()["explore"], study.get()["constraints"][0]["max"]) == (False, 0.5)
    assert call_tool("ask", fixed={"a": 0.125})["trials"][0]["params"]["a"] == 0.125
    reply = call_tool("tell", trial=0, x=[0.25, 0.125], value=1, data={"lot": 7}, ask=1, fixed={"b": 0.25})
    assert reply["trials"][0]["params"]["b"] == 0.25
    assert (study.list_trials()[0]["x"], study.list_trials()[0]["data"]) == ([0.25, 0.125], {"lot": 7})


@pytest.mark.parametrize("tool", TOOLS)
def test_an_unknown_argument_is_an_error(call_tool, tool):
    assert "colour: no such field; the tool's input schema" in call_tool(tool, colour=1, is_error=True)


def test_errors_name_tools_and_not_routes(call_tool):
    assert "the tool list_studies lists" in call_tool("ask", is_error=True)
    call_tool("create_study", parameters=UNIT_CUBE)
    call_tool("ask")
    for value in ("nan", True):
        assert call_tool("tell", trial=0, value=value, is_error=True).startswith("invalid_input: value")
    assert "the tool ask gave" in call_tool("tell", trial=9, value=1, is_error=True)
    call_tool("tell", trial=0, value=1)
    assert "the tool correct_trial" in call_tool("tell", trial=0, value=2, is_error=True)


def test_trials_are_imported_corrected_and_read_through_the_model(call_tool):
    call_tool("create_study", parameters=[{"name": "a", "low": 0, "high": 1}], max_steps=3)
    rows = [{"params": {"a": index / 8}, "value": (index / 8 - 0.5) ** 2} for index in range(9)]
    assert (
        call_tool("import_trials", trials=rows, key="k")
        == call_tool("import_trials", trials=rows, key="k")
        == {"added": 9}
    )
    assert "the argument duplicates=" in call_tool("import_trials", trials=rows)["notices"][0]
    assert call_tool("list_trials", sort="value", limit=1)["trials"][0]["trial"] == 4
    assert call_tool("get_recommendation")["recommendation"]["params"] == {"a": 0.5}
    assert call_tool("predict", points=[{"x": [0.2]}])["predictions"][0]["mean"] == pytest.approx(0.09, abs=0.02)
    assert len(call_tool("get_effects", parameter="a")["parameters"][0]["curve"]) > 5
    assert call_tool("get_gradient")["parameters"][0]["name"] == "a"
    assert call_tool("get_progress") == {"trial": [0, 2, 4, 6, 8], "best": [0.25, 0.0625, 0, 0, 0]}
    assert call_tool("correct_trial", trial=4, excluded=True)["excluded"]
    assert len(call_tool("get_trial", trial=4)["history"]) == 1
    assert call_tool("edit_study", budget=5)["budget"] == 5
    assert "budget" not in call_tool("edit_study", budget=None)
    call_tool("ask")
    assert call_tool("report", trial=9, step=1, value=1) == {"stop": False}
    call_tool("tell", trial=9, value=1)
    assert call_tool("undo_tell", trial=9, revision=call_tool("get_trial", trial=9)["revision"])["status"] == "pending"
    call_tool("delete_study")
    assert call_tool("get_study", is_error=True).startswith("study_not_found")


def test_a_pool_is_filled_and_searched(call_tool):
    call_tool("create_study", pool={"dim": 1})
    candidates = [{"id": name, "vector": [index], "data": name.upper()} for index, name in enumerate("abc")]
    assert call_tool("add_candidates", candidates=candidates)["added"] == 3
    assert call_tool("withdraw_candidates", ids=["a", "c"]) == {"withdrawn": 2}
    first = call_tool("list_candidates", limit=2)
    assert call_tool("list_candidates", cursor=first["next"])["candidates"] == [
        {"id": "c", "data": "C", "withdrawn": True}
    ]
    assert call_tool("ask", count=2)["trials"] == [{"trial": 0, "candidate": "b", "data": "B"}]
