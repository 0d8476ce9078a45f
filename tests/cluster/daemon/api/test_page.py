"""The web page, in headless Chromium. UNWIND_SCREENSHOTS names a folder to keep pictures of it in."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.cluster.daemon.api.reader import grant_token
from tests.support import manifests as m
from tests.support.cluster import create_namespace
from tests.support.daemon import register, teardown, wait_phase

CHROMIUM = shutil.which("chromium")
SCREENSHOTS = os.environ.get("UNWIND_SCREENSHOTS")
MARKUP = "<img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    """Fails the test on a script error, a breach of the page's policy, a dialog, or a request that leaves loopback."""
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page, faults = browser.new_page(viewport={"width": 1440, "height": 860}), []
        page.requested = []
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
        assert faults == []
        assert all(url.startswith("http://127.0.0.1:") for url in page.requested)


def photograph(page, name):
    if SCREENSHOTS:
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(SCREENSHOTS) / f"{name}-{scheme}.png", animations="disabled")


def box(page, name):
    return page.locator(".box").filter(has=page.locator(".name").get_by_text(name, exact=True))


def test_it_follows_a_teardown_across_two_clusters(hub, edge, daemon, cloud_operator, page):
    ns = create_namespace(hub, "shop" if SCREENSHOTS else None)
    create_namespace(edge, ns)
    on_hub, on_edge = cloud_operator(hub), cloud_operator(edge)
    token, _ = grant_token(hub, ns)

    def annotated(**values):
        return {"annotations": {f"unwind.dev/{key.replace('_', '-')}": value for key, value in values.items()}}

    hub.api.create(m.secret("cloud-credentials", ns))
    server = on_hub.provision(m.cloud_object("Server", "pg", ns, **annotated(depends_on="secret/cloud-credentials")))
    part = {"ownerReferences": [m.owner_reference(server)]}
    for database, app in (("orders", "checkout"), ("catalog", "storefront")):
        on_hub.provision(m.cloud_object("Database", database, ns, "pg", **part, **annotated(data="true")))
        on_edge.provision(m.cloud_object("App", app, ns, database, **annotated(depends_on=f"hub:database/{database}")))
    on_hub.provision(m.cloud_object("Record", "www", ns, "storefront", **annotated(depends_on="edge:app/storefront")))
    hub.api.create(m.configmap("backups", ns, owner=server, **annotated(policy="Retain")))
    hold = "example.com/drain-orders"
    draining = edge.api.get(m.cloud_object("App", "checkout", ns))
    edge.api.patch(draining, {"metadata": {"finalizers": [*draining["metadata"]["finalizers"], hold]}})
    role = hub.api.create(m.role(MARKUP, labels={"markup": "true"}))
    sheet = hub.api.create(m.configmap("prices", ns))
    hub.api.create_all(m.configmap(f"row-{n}", ns, owner=sheet) for n in range(120))

    running = daemon()
    register(hub, running.namespace, edge.context("unwind"))

    page.goto(running.url)
    page.get_by_label("Token").fill(hub.tokens["alice"])
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("alice may not list")
    photograph(page, "sign-in")

    page.goto(f"{running.url}/#token={token}")
    expect(page.locator("#canvas")).to_contain_text("No Teardowns yet")
    assert token not in page.url
    page.get_by_role("link", name="Clusters").click()
    expect(page.get_by_role("row").filter(has_text="edge")).to_contain_text("Ready")
    photograph(page, "clusters")

    targets = (f"{ns}/server/pg", f"{ns}/secret/cloud-credentials")
    request = hub.api.create(teardown(*targets, name="retire-shop", dependents="Delete"))
    many = hub.api.create(teardown(f"{ns}/cm/prices", name="old-prices", approval="Manual"))
    wait_phase(hub, request, "Blocked")
    page.get_by_role("link", name="Teardowns").click()
    page.locator(".card", has_text="retire-shop").click()
    expect(box(page, "orders")).to_have_attribute("data-state", "Blocked")
    expect(page.locator("#details")).to_contain_text("spec.destroy: [database.cloud.example.com]")
    expect(page.locator(".lane text")).to_have_text(["hub", "edge"])
    expect(page.locator(".label text").get_by_text("unwind.dev/depends-on").first).to_be_visible()
    photograph(page, "blocked")

    hub.api.patch(request, {"spec": {"deleteData": True}})
    for name, state in {"catalog": "Gone", "checkout": "Terminating", "orders": "Waiting", "backups": "Kept"}.items():
        expect(box(page, name)).to_have_attribute("data-state", state)
    box(page, "pg").click()
    expect(page.locator("#details")).to_contain_text(hold)
    expect(page.locator("#heading")).to_contain_text(hold)
    expect(page.locator("#heading")).to_contain_text("3 of 7 gone")
    photograph(page, "running")

    edge.api.patch(draining, {"metadata": {"finalizers": None}})
    expect(page.locator("#heading .badge")).to_have_text("Completed")
    expect(page.locator("#legend")).to_contain_text("7 gone")
    page.get_by_role("link", name="Remnants", exact=True).click()
    expect(page.get_by_role("row").filter(has_text=f"{ns}/configmap/backups")).to_contain_text("Kept")
    photograph(page, "remnants")

    # Many objects fold into one box, and any of them can be found and taken out of it.
    wait_phase(hub, many, "AwaitingApproval")
    page.goto(f"{running.url}/#teardown=old-prices")
    page.reload()
    box(page, "120 configmaps").click()
    page.get_by_label("Find an object").fill("row-117")
    page.locator(".member", has_text="row-117").click()
    expect(page.locator(".box .name")).to_have_text(["row-117", "119 configmaps", "prices"])
    photograph(page, "group")

    hub.api.patch(role, {"metadata": {"annotations": {"unwind.dev/depends-on": f"{ns}/cm/prices"}}})
    page.get_by_role("link", name="Graph").click()
    page.get_by_label("Find an object").fill("onerror")
    page.locator(".member", has_text=MARKUP).click()
    expect(page.locator("#details h2")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    photograph(page, "graph")

    running.process.stop()
    expect(page.get_by_role("status")).to_contain_text("Not live")
    page.get_by_role("button", name="Sign out").click()
    assert "prices" not in page.content()
    assert not [url for url in page.requested if token in url.partition("#")[0]]
