import pytest
from playwright.sync_api import expect

from benchmarks.browser import launch_browser
from tests.dashboard.proxy import run_proxy

VIEWPORTS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"},
}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with launch_browser() as running:
        yield running


@pytest.fixture
def device():
    """The viewport's name. A test overrides it with `parametrize`."""
    return "desktop"


@pytest.fixture
def page(browser, device):
    """A page that fails the test on a script error, a policy violation, an alert or a request to another host."""
    faults = []
    with browser.new_context(**VIEWPORTS[device]) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert not faults


@pytest.fixture
def proxy(server):
    with run_proxy(server.url) as running:
        yield running


@pytest.fixture
def client(server):
    """Studies are prepared through the server that the browser uses, so that they share its caches."""
    return server.client
