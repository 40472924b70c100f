"""Tokens, and how the page is served."""

import subprocess

import pytest
from playwright.sync_api import expect

from benchmarks.server import GRAPE, run_server
from tests.dashboard.actions import check_page, get_button, get_field, open_study
from tests.support.api import StudyClient

OUTCOMES = [{"name": "yield", "direction": "maximize"}, {"name": "purity", "min": 90}]


@pytest.fixture(scope="module")
def protected(tmp_path_factory):
    """A server with tokens on, its study "shared", and a token of each lesser scope for that study."""
    directory = tmp_path_factory.mktemp("tokens")
    with run_server(directory) as server:
        StudyClient.create(server.client, "secret")
        study = StudyClient.create(server.client, "shared", outcomes=OUTCOMES)
        study.tell(x=[0, 0, 0], values={"yield": 61})
        tokens = {
            scope: subprocess.check_output(
                [GRAPE, "token", "create", scope, f"--scope={scope}", "--study=shared"], cwd=directory, text=True
            )
            for scope in ("read", "run")
        }
        yield server, study, tokens


def sign_in(page, token):
    get_field(page, "Token").fill(token)
    page.keyboard.press("Enter")


def test_a_reader_sees_no_control_that_writes(page, protected):
    server, study, tokens = protected
    page.goto(server.url)
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or has been revoked")
    check_page(page, "sign-in")
    sign_in(page, tokens["read"])
    expect(page.get_by_role("main").get_by_role("link")).to_have_text(["shared"])
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    check_page(page, "list")
    open_study(page, server, study, "setup")
    expect(page.get_by_role("main").get_by_role("link")).to_have_text(["Set up", "Decide", "Trials"])
    expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Download the whole study"])
    page.get_by_role("link", name="Trials").click()
    get_button(page, "Open trial 0").click()
    expect(page.get_by_role("dialog")).to_contain_text("61")
    expect(page.get_by_role("dialog").locator("form")).to_have_count(0)
    for fragment in ("study=secret", "edit=shared"):
        page.goto(f"{server.url}/#{fragment}")
        page.reload()
        expect(page.get_by_role("heading", level=1)).to_have_text("No access")
    check_page(page, "forbidden")
    get_button(page, "Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_a_runner_adds_a_late_outcome_but_cannot_correct(page, protected):
    server, study, tokens = protected
    page.goto(f"{server.url}/#study=shared&tab=trials")
    sign_in(page, tokens["run"])
    get_button(page, "Open trial 0").click()
    expect(get_field(page, "yield")).not_to_be_editable()
    get_field(page, "purity").fill("97")
    get_button(page, "Save changes").click()
    expect(page.get_by_role("row", name="Open trial 0")).to_contain_text("6197")
    page.get_by_role("link", name="Run").click()
    get_button(page, "Get next trial").click()
    get_button(page, "Not run").click()
    get_button(page, "Undo").click()
    expect(get_button(page, "Save result")).to_be_visible()
    open_study(page, server, study, "setup")
    expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Import results", "Download the whole study"])


def test_the_page_has_a_strict_policy_and_its_files_are_revalidated(client):
    policy = client.get("/").headers["content-security-policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy
    module = client.get("/static/lib/api.js")
    assert module.headers["content-type"].startswith("text/javascript")
    assert client.get("/static/lib/api.js", headers={"If-None-Match": module.headers["etag"]}).status_code == 304
    assert client.get("/static/types.d.ts").status_code == 404
