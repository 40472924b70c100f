"""A real browser, for the benchmarks and the tests."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright


@contextmanager
def launch_browser() -> Iterator[Browser]:
    """Start headless Chromium: the executable that `CHROMIUM` names, or else the one on the path."""
    with sync_playwright() as playwright:
        executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-background-networking"])
