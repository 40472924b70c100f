"""Each refusal names the field and the cause, and changes nothing."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.api import UNIT_CUBE, StudyClient, assert_problem, parse_response

JSON_HEADERS = {"Content-Type": "application/json"}
DEEPLY_NESTED = json.loads("[" * 300 + "]" * 300)


def define_parameter(**fields):
    return {"parameters": [{"name": "gap", "low": 0, "high": 1} | fields]}


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        (define_parameter(log=True), ["parameters[0]", "'gap'", "above 0"]),
        (define_parameter(low=2), ["'gap'", "low 2.0 above high 1.0"]),
        (define_parameter(low=-1e308, high=1e308), ["'gap'", "overflows"]),
        (define_parameter(high="1"), ["parameters[0].high", "number"]),
        (define_parameter(size=0), ["parameters[0].size", "1"]),
        (define_parameter(hgih=1), ["parameters[0].hgih", "no such field"]),
        (define_parameter(name="a\0"), ["parameters[0].name", "control"]),
        ({"parameters": UNIT_CUBE * 2}, ["'x[0]'", "2 times"]),
        ({"parameters": [*UNIT_CUBE, {"name": "y", "size": 4094, "low": 0, "high": 1}]}, ["4097", "4096"]),
        ({"parameters": []}, ["parameters", "at least 1"]),
        ({"start": [0, 0]}, ["start", "2 values", "3"]),
        ({"start": {"x": [0, 0, 2]}}, ["start", "'x[2]'", "outside"]),
        ({"start": {"y": 0}}, ["start", "'y'"]),
        ({"start": {"x": [0, 0, "a"]}}, ["start", "'x[2]'", "number"]),
        ({"direction": "max"}, ["direction", "maximize"]),
        ({"budget": 0}, ["budget"]),
        ({"seed": 2**70}, ["seed"]),
        ({"name": "a/b"}, ["name", "letter or digit"]),
        ({"name": "\ud800"}, ["name"]),
    ],
)
def test_an_invalid_definition_is_refused(client, definition, words):
    body = json.dumps({"name": "refused", "parameters": UNIT_CUBE} | definition)
    assert_problem(client.post("/studies", content=body, headers=JSON_HEADERS), 422, "invalid_input", *words)
    assert client.get("/studies/refused").status_code == 404


@pytest.mark.parametrize(
    ("body", "words"),
    [
        *[
            ({"value": bad}, ["value", '"status": "failed"'])
            for bad in (float("nan"), float("inf"), "nan", True, None, 10**400)
        ],
        ({}, ["value", '"status": "failed"']),
        ({"value": 1, "status": "failed"}, ["value", "failed"]),
        ({"value": 1, "sem": -1}, ["sem"]),
        ({"value": 1, "x": [0, 0]}, ["x", "2 values"]),
        ({"value": 1, "x": [0, 0, float("nan")]}, ["x[2]", "finite"]),
        ({"value": 1, "x": [0, 0, -1]}, ["'x[2]'", "outside its bounds"]),
        ({"value": 1, "params": {"x": 0}}, ["'x'", "3 value"]),
        ({"value": 1, "params": {"x": [0, 0, 0]}, "x": [0, 0, 1]}, ["only one"]),
        ({"value": 1, "trial": None}, ["trial", "missing"]),
        ({"value": 1, "trial": None, "params": {}}, ["'x[0]'", "missing"]),
        ({"value": 1, "trial": 0.5}, ["trial", "integer"]),
        ({"value": 1, "key": "k", "params": {"x": DEEPLY_NESTED}}, ["params", "nested"]),
        ({"value": 1, "data": DEEPLY_NESTED}, ["data", "32"]),
        ({"value": 1, "data": [float("nan")]}, ["data", "NaN"]),
        ({"value": 1, "data": "x" * 2**16}, ["data", "65536"]),
        ({"value": 1, "ask": 1001}, ["ask", "1000"]),
        ({"value": 1, "note": "\ud800"}, ["note"]),
        ({"value": 1, "\ud800": 1}, []),
    ],
)
def test_an_invalid_tell_is_refused(create_study, client, body, words):
    study = create_study()
    before = study.ask()
    content = json.dumps({"study": study.name, "trial": 0} | body)
    assert_problem(client.post("/tell", content=content, headers=JSON_HEADERS), 422, "invalid_input", *words)
    assert study.list_trials() == before


def test_missing_resources_and_routes_are_named(create_study, client):
    assert_problem(client.post("/ask", json={"study": "nobody"}), 404, "study_not_found", "nobody")
    assert_problem(client.get("/studies/nobody/gradient"), 404, "study_not_found", "nobody")
    assert_problem(create_study().post("/tell", trial=9, value=1), 404, "trial_not_found", "9")
    assert_problem(client.get("/nothing"), 404, "not_found", "/nothing")
    assert_problem(client.get("/ask"), 405, "method_not_allowed", "GET /ask")
    assert_problem(client.get("/studies/nobody/trials?limit=1001"), 422, "invalid_input", "limit", "1000")


def test_a_body_that_is_not_json_is_refused(client):
    assert_problem(
        client.post("/ask", data={"study": "a"}), 415, "wrong_content_type", "Content-Type: application/json"
    )
    assert_problem(client.post("/ask", content="{'a'}", headers=JSON_HEADERS), 400, "invalid_json", "character 1")
    assert_problem(client.post("/ask", content=b'"\xff"', headers=JSON_HEADERS), 400, "invalid_json", "UTF-8")
    assert_problem(client.post("/ask", headers=JSON_HEADERS), 422, "invalid_input", "body", "missing")
    assert client.post("/ask", content="[" * 10**5 + "]" * 10**5, headers=JSON_HEADERS).status_code in {400, 422}


def test_a_body_over_the_size_limit_is_refused(create_study, client):
    body = json.dumps({"study": create_study().name}).encode().ljust(32 * 2**20)
    parse_response(client.post("/ask", content=body, headers=JSON_HEADERS))
    for content in (body + b" ", iter([body, b" "])):
        assert_problem(client.post("/ask", content=content, headers=JSON_HEADERS), 413, "body_too_large", "33554432")
    response = client.post("/studies/any/candidates", content=body + b" ", headers={"Content-Type": "application/JSON"})
    assert_problem(response, 413, "body_too_large", "33554432")


_JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["x", "name", "low", "high"]), inner),
    max_leaves=5,
)
_VALID_BODIES = {
    "/studies": {"name": "fuzzed", "parameters": UNIT_CUBE, "start": None, "seed": 0, "budget": None, "key": None},
    "/ask": {"study": "fuzzed", "count": 1, "key": None},
    "/tell": {"study": "fuzzed", "trial": None, "x": [0, 0, 0], "params": None, "value": 1, "sem": 0, "note": ""},
}


@pytest.fixture(scope="module")
def fuzzed_study(sqlite_client):
    return StudyClient.create(sqlite_client, "fuzzed")


@settings(max_examples=300)
@given(data=st.data(), path=st.sampled_from(list(_VALID_BODIES)), value=_JSON_VALUES)
def test_no_value_in_any_field_gets_a_500(fuzzed_study, data, path, value):
    field = data.draw(st.sampled_from(list(_VALID_BODIES[path])))
    if field == "count" and isinstance(value, int | float) and 5 < value <= 1000:
        value = 5
    response = fuzzed_study.client.post(
        path, content=json.dumps(_VALID_BODIES[path] | {field: value}), headers=JSON_HEADERS
    )
    assert response.is_success or response.headers["content-type"] == "application/problem+json"
    assert response.status_code < 500


def test_the_reference_loads_from_this_server_alone_and_its_examples_work(server):
    client = server.client
    addresses = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(addresses) == 3
    for address in addresses:
        assert address.startswith("swagger/")
        assert client.get(address).is_success
    schemas = parse_response(client.get("/openapi.json"))["components"]["schemas"]
    for path, schema in [("/studies", "CreateStudyRequest"), ("/ask", "AskRequest"), ("/tell", "TellRequest")]:
        assert client.post(path, json=schemas[schema]["examples"][0]).is_success
    client.delete("/studies/beam")


def test_the_shortcut_and_the_routes_give_the_same_responses(create_study, client):
    """A chunked body does not take the shortcut."""
    study = create_study()
    for path, fields in [
        ("/ask", {"count": 2}),
        ("/tell", {"trial": 0, "value": 1}),
        ("/tell", {"trial": 1, "value": 1, "ask": 1}),
    ]:
        body, headers = (
            json.dumps({"study": study.name} | fields).encode(),
            JSON_HEADERS | {"Idempotency-Key": str(fields)},
        )
        direct, routed = (client.post(path, content=content, headers=headers) for content in (body, iter([body])))
        assert parse_response(direct) == parse_response(routed)
    response = client.post("/ask", json={"study": study.name, "key": "a"}, headers={"Idempotency-Key": "b"})
    assert_problem(response, 422, "invalid_input", "Idempotency-Key")
