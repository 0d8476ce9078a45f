import json
import sys

import pytest
from playwright.sync_api import expect

from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.cluster.daemon.api.reader import grant_token
from tests.support import manifests as m
from tests.support.browser import CHROMIUM, chromium
from tests.support.cluster import create_namespace
from tests.support.commands import Runner
from tests.support.daemon import Daemon, install_unwind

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


@pytest.fixture(scope="module")
def running(hub, tmp_path_factory):
    """One daemon for the whole module, with a `token` that may read it."""
    install_unwind(hub)
    folder, namespace = tmp_path_factory.mktemp("daemon"), create_namespace(hub, m.unique("unwind"))
    settings = {"namespace": namespace, "listen": "127.0.0.1:0", "guard": "Off", "stuckAfterSeconds": 1}
    (config := folder / "settings").write_text(json.dumps(settings))
    kubeconfig = write_kubeconfig(folder / "kubeconfig", {"hub": hub.context("unwind")})
    with Runner([sys.executable, "-m", "orchestrator"], lambda: kubeconfig) as unwind:
        daemon = Daemon(unwind.start("serve", "--config", config), namespace)
        daemon.token, _ = grant_token(hub, namespace)
        daemon.wait_for_log("leading")
        yield daemon
