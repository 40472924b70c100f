"""Tokens, proxies, and what reaches the logs."""

import json
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.server import GRAPE, run_server
from tests.support.api import UNIT_CUBE, StudyClient, assert_problem, parse_response
from tests.support.nginx import run_nginx

RUN_ROUTES = {"/ask", "/tell", "/report", "/studies/{name}/trials", "/studies/{name}/trials/{trial}/undo"}
ROUTES_OF_NO_STUDY = {("GET", path) for path in ("/studies", "/summaries", "/metrics", "/caller")}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    directory = tmp_path_factory.mktemp("secured")

    def run_grape(*arguments):
        return subprocess.run(
            [GRAPE, *arguments], cwd=directory, check=True, capture_output=True, text=True
        ).stdout.strip()

    with run_server(directory) as server:
        for name in ("own", "other"):
            parse_response(server.client.post("/studies", json={"name": name, "parameters": UNIT_CUBE}), 201)
        tokens = {scope: run_grape("token", "create", scope, f"--scope={scope}") for scope in ("read", "run", "admin")}
        tokens["own"] = run_grape("token", "create", "own", "--scope=admin", "--study=own")

        def send_request(token, method, path, **options):
            headers = {"Authorization": f"Bearer {tokens.get(token, token)}"} if token else {}
            return server.client.request(method, path, headers=headers | options.pop("headers", {}), **options)

        yield SimpleNamespace(
            send_request=send_request, run_grape=run_grape, tokens=tokens, directory=directory, url=server.url
        )


def iterate_routes(secured):
    """Yield each route with a valid request for the study "other"."""
    bodies = {
        "/ask": {"study": "other"},
        "/tell": {"study": "other", "trial": 9, "value": 1},
        "/report": {"study": "other", "trial": 9, "step": 1, "value": 1},
        "/studies": {"name": "other", "parameters": UNIT_CUBE},
        "/studies/{name}/predict": {"points": [{"x": [0, 0, 0]}]},
        "/studies/{name}/trials/{trial}/undo": {"revision": 1},
        "/studies/{name}/candidates/withdraw": {"ids": ["a"]},
    }
    paths = parse_response(secured.send_request(None, "GET", "/openapi.json"))["paths"]
    assert len(paths) > 15
    for pattern, methods in paths.items():
        path = pattern.format(name="other", trial=9) + "?name=other" * (pattern == "/restore")
        yield from (
            (method.upper(), pattern, path, bodies.get(pattern, {})) for method in methods if pattern != "/health"
        )


def test_every_route_needs_a_token_of_its_scope_and_study(secured):
    for method, pattern, path, body in iterate_routes(secured):
        for token in (None, "grape_wrong"):
            assert_problem(secured.send_request(token, method, path, json=body), 401, "unauthorized")
        is_read = method == "GET" or pattern.endswith("/predict")
        required_scope = "read" if is_read else "run" if pattern in RUN_ROUTES else "admin"
        for scope in ("read", "run"):
            refused = secured.send_request(scope, method, path, json=body).status_code == 403
            assert refused == (required_scope not in {"read", scope}), (scope, method, pattern)
        if (method, pattern) not in ROUTES_OF_NO_STUDY:
            assert_problem(secured.send_request("own", method, path, json=body), 403, "forbidden", "'other'")
    assert [study["name"] for study in parse_response(secured.send_request("own", "GET", "/studies"))["studies"]] == [
        "own"
    ]
    assert "other" not in secured.send_request("own", "GET", "/summaries").text
    assert parse_response(secured.send_request("own", "GET", "/caller")) == {"scope": "admin", "studies": ["own"]}


def test_pages_without_data_are_open_and_any_other_path_is_closed(secured):
    for path in (
        "/",
        "/health",
        "/docs",
        "/static/icon.svg",
        *re.findall(r'(?:src|href)="([^"]+)"', secured.send_request(None, "GET", "/docs").text),
    ):
        assert secured.send_request(None, "GET", path).status_code == 200
    for path in ("/mcp", "/anything", "/health/", "/docs/x"):
        assert secured.send_request(None, "POST", path).status_code == 401
    assert secured.send_request(None, "GET", "/static/%2e%2e%2fapp.py").status_code == 404
    parse_response(secured.send_request("read", "GET", "/studies", headers={"Host": "grape.lab.example"}))


def test_an_archive_cannot_bring_in_a_study_that_is_not_the_callers(secured):
    archive = secured.send_request("admin", "GET", "/studies/other/export").content
    assert (
        secured.send_request(
            "own", "POST", "/restore", content=archive, headers={"Content-Type": "application/zip"}
        ).status_code
        == 403
    )


def test_creating_and_exporting_a_study_need_read_access_to_its_sources(secured):
    token = secured.run_grape("token", "create", "derived", "--scope=admin", "--study=derived")
    definition = {"name": "derived", "parameters": UNIT_CUBE, "sources": ["other"]}
    assert_problem(secured.send_request(token, "POST", "/studies", json=definition), 403, "forbidden", "'other'")
    parse_response(secured.send_request("admin", "POST", "/studies", json=definition), 201)
    assert_problem(secured.send_request(token, "GET", "/studies/derived/export"), 403, "forbidden", "'other'")


def test_the_manuals_proxy_recipe_serves_everything_under_a_path_prefix(secured, tmp_path):
    (recipe,) = re.findall(r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/operations.md").read_text(), re.S)
    headers = {"Authorization": f"Bearer {secured.tokens['admin']}"}
    with run_nginx(tmp_path, recipe.replace("http://127.0.0.1:8000", secured.url), "/grape/") as client:
        assert_problem(client.get("studies"), 401, "unauthorized")
        client.headers.update(headers | {"Host": "lab.example"})
        study = StudyClient.create(client, "Größe 2")
        assert len(study.run_turns(sum, 2)) == 2
        parse_response(study.send("/trials", b'{"trials": []}'.ljust(2**21), "application/json"))
        for page in ("", "docs"):
            for address in re.findall(r'(?:src|href)="([^"#]+)"', client.get(page).text):
                assert client.get(client.base_url.join(address)).status_code == 200
        schema_url = client.base_url.join("swagger/openapi.json")
        assert schema_url.join(parse_response(client.get(schema_url))["servers"][0]["url"]) == client.base_url


def test_mcp_enforces_scopes(secured):
    def is_refused(token):
        request = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "ask", "arguments": {"study": "other"}},
        }
        return parse_response(
            secured.send_request(token, "POST", "/mcp", json=request, headers={"Accept": "application/json"})
        )["result"]["isError"]

    assert [is_refused(token) for token in ("read", "own", "run")] == [True, True, False]


def test_a_revoked_token_is_refused_at_once(secured):
    token = secured.run_grape("token", "create", "temporary")
    parse_response(secured.send_request(token, "GET", "/studies"))
    assert "temporary" in secured.run_grape("token", "list")
    secured.run_grape("token", "revoke", "temporary")
    assert_problem(secured.send_request(token, "GET", "/studies"), 401, "unauthorized", "revoked")


def test_logs_are_structured_and_no_secret_is_kept_anywhere(secured):
    secret = secured.tokens["admin"]
    response = secured.send_request("admin", "GET", f"/studies?token={secret}")
    secured.send_request("admin", "GET", "/health")
    lines = [json.loads(line) for line in (secured.directory / "server.log").read_text().splitlines()]
    (line,) = [each for each in lines if each.get("request_id") == response.headers["x-request-id"]]
    assert (line["route"], line["status"]) == ("/studies", 200)
    assert not [file for file in secured.directory.iterdir() if secret.encode() in file.read_bytes()]
    assert (
        'grape_request_seconds_count{method="GET",route="/studies",status="200"}'
        in secured.send_request("read", "GET", "/metrics").text
    )


def test_a_password_stays_out_of_errors(postgres):
    url = f"postgresql://grape:hunter2@127.0.0.1:{postgres.port}/missing?password=hunter2"
    failed = subprocess.run([GRAPE, "serve", f"--database={url}"], capture_output=True, text=True, check=False)
    assert "missing" in failed.stderr
    assert "hunter2" not in failed.stderr


def test_a_server_without_tokens_refuses_nginxs_default_proxying(server, tmp_path):
    with run_nginx(tmp_path, f"location / {{ proxy_pass {server.url}; }}") as client:
        assert_problem(client.get("studies"), 403, "foreign_request", "proxy", "grape token create")


@pytest.mark.parametrize(
    "header", [{"Host": "page.example:80"}, {"Origin": "http://page.example"}, {"X-Forwarded-For": "10.0.0.7"}]
)
def test_a_server_without_tokens_refuses_web_pages_and_proxies(server, header):
    assert_problem(server.client.get("/studies", headers=header), 403, "foreign_request", *header)
    parse_response(server.client.get("/caller", headers={"Host": "localhost:1", "Origin": "http://localhost:1"}))
