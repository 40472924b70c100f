"""The manual's snippets, and the examples."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from service.errors import ServiceError
from tests.support.api import parse_response

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPET = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
STRICT_CURL = 'set -eo pipefail; curl() { command curl --fail-with-body --noproxy "*" -w "\\n" "$@"; }\n'


@pytest.fixture
def run_command(server, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run_in_new_directory(*command):
        environment = os.environ | {"GRAPE_URL": server.url, "PATH": path}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run_in_new_directory


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SNIPPET.search(page.read_text())], ids=lambda page: page.name
)
def test_the_snippets_of_a_page_run_in_order(page, server, run_command):
    text = page.read_text().replace("localhost:8000", server.url.removeprefix("http://"))
    shell, python = (
        "".join(code for language, code in SNIPPET.findall(text) if language == each) for each in ("sh", "python")
    )
    server.client.delete("/studies/beam")
    output = run_command("bash", "-c", STRICT_CURL + shell) + run_command(sys.executable, "-c", python)
    server.client.delete("/studies/beam")
    if page.name == "README.md":
        _, asked, told, recommended = map(json.loads, output.splitlines()[:4])
        assert (recommended["params"], recommended["mean"]) == (asked["trials"][0]["params"], told["value"])


def test_the_reference_has_every_route_and_error_code(client):
    reference = (ROOT / "docs/api.md").read_text()
    expected = [
        *parse_response(client.get("/openapi.json"))["paths"],
        *(error.code for error in ServiceError.__subclasses__()),
    ]
    assert [each for each in expected if f"{each}`" not in reference] == []


def list_anchors(page):
    """As GitHub derives them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_every_link_has_a_target():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page, path)
            assert not anchor or anchor in list_anchors(target), (page, anchor)


def test_the_policy_example_learns(run_command):
    assert (
        float(run_command(sys.executable, ROOT / "examples/train_policy.py", "--budget=45").split()[4].rstrip(";")) > 1
    )


def test_the_mirror_example_aligns_its_instrument(run_command):
    assert float(run_command(sys.executable, ROOT / "examples/align_mirrors.py").split()[0]) > 9.5


def test_the_demo_runs_a_study_and_keeps_serving():
    command = [sys.executable, "-m", "examples.demo", "--pause=0", "--budget=5"]
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, **interruptible) as demo:
        try:
            url = demo.stdout.readline().split()[-1].partition("#")[0]
            assert demo.stdout.readline().startswith("Done")
            assert parse_response(httpx.get(f"{url}studies/tumours", trust_env=False))["counts"]["complete"] == 5
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
