"""Time from opening a page of the dashboard until it is usable, with an empty browser cache."""

import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from playwright.sync_api import Browser

from benchmarks.browser import launch_browser
from benchmarks.harness.options import Options
from benchmarks.harness.service import NO_DEADLINE, define_unit_cube
from benchmarks.reporting.pages import format_table, write_page
from benchmarks.server import run_server

DIMENSION = 30
LOAD_COUNT = 5
# For each column: the tab, and an element that is visible once the tab can be used for its purpose.
TAB_SELECTORS = {
    "Run: the trial's form": ("run", ".trial-card input"),
    "Trials: the table": ("trials", "tbody tr"),
    "Decide: the progress chart": ("decide", ".plot svg"),
    "Decide: the recommendation": ("decide", ".estimates:not(.small)"),
}


def _create_study(client: httpx.Client, name: str, dimension: int, trial_count: int) -> None:
    """Create a study of a noisy quadratic, with `trial_count` results at random points."""
    client.post("/studies", json={"name": name, "parameters": define_unit_cube(dimension)}).raise_for_status()
    generator = np.random.default_rng(0)
    points = generator.random((trial_count, dimension))
    values = np.square(points - 0.3).sum(1) + generator.normal(0, 0.1, trial_count)
    rows = [{"x": x, "value": value} for x, value in zip(points.tolist(), values.tolist(), strict=True)]
    client.post(f"/studies/{name}/trials", json={"trials": rows}).raise_for_status()


def _measure_load(browser: Browser, url: str, selector: str) -> float:
    """Return the milliseconds from opening `url` in a new browser profile until `selector` is painted."""
    with browser.new_context() as context:
        page = context.new_page()
        start_time = time.perf_counter()
        page.goto(url, wait_until="commit")
        page.wait_for_function("selector => document.querySelector(selector)?.checkVisibility()", arg=selector)
        page.evaluate("new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))")
        return 1000 * (time.perf_counter() - start_time)


def _measure_tabs(browser: Browser, client: httpx.Client, trial_count: int) -> list[object]:
    """Return a row of median load times. A new result precedes each load, so that no answer comes from a cache."""
    name = f"trials-{trial_count}"
    _create_study(client, name, DIMENSION, trial_count)
    client.post("/ask", json={"study": name}).raise_for_status()
    generator = np.random.default_rng(1)
    row: list[object] = [f"{trial_count:,}"]
    for tab, selector in TAB_SELECTORS.values():
        durations = []
        for _ in range(LOAD_COUNT):
            x = generator.random(DIMENSION)
            result = {"study": name, "x": x.tolist(), "value": float(np.square(x - 0.3).sum())}
            client.post("/tell", json=result).raise_for_status()
            durations.append(_measure_load(browser, f"{client.base_url}/#study={name}&tab={tab}", selector))
            if tab == "decide":  # the fit that this load started must not slow the next one down
                client.get(f"/studies/{name}/effects").raise_for_status()
        row.append(f"{statistics.median(durations):.0f}")
    return row


def _measure_list(browser: Browser, client: httpx.Client, study_count: int) -> list[object]:
    """Add `study_count` studies of 5 results, and return a row with the list's median load time."""
    for index in range(study_count):
        _create_study(client, f"study-{index}", 3, 5)
    durations = [_measure_load(browser, str(client.base_url), "tbody tr") for _ in range(LOAD_COUNT)]
    return [f"{study_count:,}", f"{statistics.median(durations):.0f}"]


def write_report(options: Options) -> None:
    """Measure the first load of each tab and of the list, on SQLite."""
    with (
        TemporaryDirectory() as directory,
        run_server(Path(directory), NO_DEADLINE) as server,
        launch_browser() as browser,
    ):
        list_row = _measure_list(browser, server.client, options.select_size(1000, 20))
        tab_rows = [_measure_tabs(browser, server.client, count) for count in options.select_size([100, 10_000], [100])]
    write_page(
        "dashboard",
        "First load of the dashboard",
        options,
        f"Milliseconds until the element is painted; the median of {LOAD_COUNT} loads with an empty cache.",
        format_table([f"trials of {DIMENSION} parameters", *TAB_SELECTORS], tab_rows),
        format_table(["studies", "the list"], [list_row]),
    )
