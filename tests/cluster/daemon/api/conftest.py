import pytest
from playwright.sync_api import expect

from tests.support.browser import CHROMIUM, chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    # Playwright keeps an event loop running, so it must end before any async test begins.
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the page's policy, a dialog, or a request that leaves loopback."""
    with browser.new_context(viewport={"width": 1440, "height": 860}, ignore_https_errors=True) as context:
        faults, requested = [], []
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", faults.append)
        context.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        context.on("request", lambda request: requested.append(request.url.partition("#")[0]))
        yield context.new_page()
        assert faults == []
        assert all("://127.0.0.1:" in url and "token" not in url for url in requested)
