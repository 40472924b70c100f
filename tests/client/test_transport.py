"""Retries, errors and URLs, through a real proxy that can fail."""

import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.server import find_free_port, run_server
from grape_client import Client, GrapeError, transport
from tests.client.helpers import PARAMETERS, compute_bowl, create_name, list_statuses


class FaultyProxy(BaseHTTPRequestHandler):
    """Serves the upstream under /prefix. Each request consumes one of `server.faults`."""

    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.faults.pop(0) if self.server.faults else None
        status, content_type, content = fault, "text/html", b"<html>proxy</html>"
        if fault in {None, "drop reply"}:
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            path = self.path.removeprefix("/prefix")
            reply = self.server.upstream.request(self.command, path, content=body, headers=headers)
            status, content_type, content = reply.status_code, reply.headers.get("content-type"), reply.content
        if fault != "drop reply":
            self.send_response_only(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = forward_request  # noqa: N815


@pytest.fixture
def proxy(server):
    with HTTPServer(("127.0.0.1", 0), FaultyProxy) as proxy:
        proxy.upstream, proxy.faults, proxy.url = server.client, [], f"127.0.0.1:{proxy.server_port}/prefix"
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield proxy
        proxy.shutdown()


def test_gateway_error_is_not_first_contact(proxy, monkeypatch):
    monkeypatch.setattr(transport, "FIRST_CONTACT_TIMEOUT_SECONDS", 0)
    with Client(proxy.url) as client:
        proxy.faults += [502]
        with pytest.raises(GrapeError, match="HTTP 502, which is not from a GRAPE server") as raised:
            client.studies()
        assert (raised.value.code, raised.value.status) == ("unreachable", 502)
        study = client.create_study(create_name(), parameters=PARAMETERS)
        proxy.faults += [502, 503, 504]
        assert len(study.ask()) == 1
    assert not proxy.faults


@pytest.mark.parametrize("fields", [{}, {"key": None}, {"key": "own"}])
def test_request_whose_reply_is_lost_takes_effect_once(proxy, fields):
    with Client(proxy.url) as client:
        study = client.create_study(create_name(), parameters=PARAMETERS)
        proxy.faults += ["drop reply"] * 2
        study.tell(value=1, x=[0, 0, 0], **fields)
        assert list_statuses(study) == ["complete"]


def test_login_page_is_an_error(proxy):
    proxy.faults += [200]
    with Client(proxy.url) as client, pytest.raises(GrapeError, match="HTTP 200, which is not from"):
        client.studies()


def test_refusal_has_code_and_status(grape):
    with pytest.raises(GrapeError, match="nobody") as raised:
        grape.study("nobody").ask()
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, error.code) == (404, "study_not_found")


def test_password_is_never_shown():
    address = f"127.0.0.1:{find_free_port()}"
    with Client(f"http://user:secret@{address}", patience=0) as client, pytest.raises(GrapeError) as raised:
        client.studies()
    assert str(raised.value).startswith(f"cannot reach http://{address}:")
    assert repr(client.study("oven")) == f"<Study 'oven' at http://{address}>"


def test_unknown_scheme_is_refused():
    with pytest.raises(GrapeError, match="got 'mysql'"):
        Client("mysql://localhost/studies")


def test_unusable_database_is_an_error(tmp_path):
    (tmp_path / "notes.db").write_text("These are notes, and no database." * 10)
    with pytest.raises(GrapeError, match="not a database"):
        Client(f"sqlite:///{tmp_path}/notes.db")


def test_database_url_without_the_server_distribution_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "service.embedded", None)
    with pytest.raises(GrapeError, match="needs the distribution grape-bo"):
        Client("sqlite:///studies.db")


def test_run_survives_server_restart(tmp_path):
    port = find_free_port()
    with ThreadPoolExecutor() as executor, Client(f"127.0.0.1:{port}") as client:
        with run_server(tmp_path, port=port) as first:

            def kill_server(params):
                first.process.kill()
                return compute_bowl(params)

            study = client.create_study("restarted", parameters=PARAMETERS, budget=3)
            run = executor.submit(study.optimize, kill_server)
            first.process.wait(60)
        with run_server(tmp_path, port=port):
            run.result()
            assert list_statuses(study) == ["complete"] * 3


@pytest.mark.parametrize(
    ("code", "unexpected"),
    [
        ("from grape_client import Client; Client()", {"numpy", "pandas", "plotly", "pydantic", "service"}),
        ("import grape_client.cli.parser", {"httpx", "rich"}),
    ],
)
def test_import_loads_no_heavy_module(code, unexpected):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert not unexpected & set(loaded.split())
