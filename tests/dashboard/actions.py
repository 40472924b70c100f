"""What a user does in the browser, and the checks that every page must pass."""

import os
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

AXE_PATH = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
MARKUP = "<img src=x onerror=alert(1)>"
REACTION = [
    {"name": "heat", "low": 20, "high": 100},
    {"name": "solvent", "type": "choice", "values": ["THF", "1,4-dioxane"]},
]

on_both_devices = pytest.mark.parametrize("device", ["desktop", "phone"])
on_phone = pytest.mark.parametrize("device", ["phone"])


def open_study(page, server, study, tab="run"):
    page.goto(f"{server.url}/#{urlencode({'study': study.name, 'tab': tab})}")
    expect(page.get_by_role("heading", level=1)).to_have_text(study.name)


def get_button(root, name):
    return root.get_by_role("button", name=name, exact=True)


def get_field(root, label):
    return root.get_by_label(label, exact=True).filter(visible=True)


def get_card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def get_trial_card(page, number):
    return page.get_by_role("article", name=re.compile(rf"^Trial {number}\b"))


def fill_fields(root, values):
    """Fill in the text fields and selects of `root`, by label."""
    for label, value in values.items():
        field = get_field(root, label)
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.fill(value)


def upload_text(root, text, name="results.csv"):
    get_field(root, "File").set_input_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def check_page(page, name):
    """Assert that the page passes axe, fits the viewport, renders no user markup and mentions no part of the API.

    If `SCREENSHOT_DIRECTORY` is set, also save a screenshot there.
    """
    expect(page.locator("form [aria-disabled]")).to_have_count(0)
    width = page.viewport_size["width"]
    if directory := os.environ.get("SCREENSHOT_DIRECTORY"):
        page.screenshot(path=Path(directory, f"{name}-{width}.png"), full_page=not page.get_by_role("dialog").count())
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_PATH.read_text())
    violations = page.evaluate("axe.run({resultTypes: ['violations'], preload: false}).then(run => run.violations)")
    assert not violations, [(each["id"], each["nodes"][0]["html"]) for each in violations]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("main img, dialog img").count() == 0
    assert not re.findall(r"JSON|POST|/studies|Authorization|undefined|null|NaN|\[object", page.inner_text("body"))
