"""The web page, in headless Chromium."""

import os
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import expect

from orchestrator.sandbox.binaries import binary
from tests.cluster.daemon.api.views import SCREENSHOTS, box, look, visit
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.daemon import API_VERSION, register, teardown, wait_phase

MARKUP = "<img src=x onerror=alert(1)>"
HOLD = "example.com/drain-orders"


def annotated(**values):
    return {"annotations": {f"unwind.dev/{key.replace('_', '-')}": value for key, value in values.items()}}


def backdate(hub, request):
    """Makes it look as though nothing had gone for ten minutes."""
    earlier = (datetime.now(UTC) - timedelta(minutes=10)).strftime("%Y-%m-%dT%H:%M:%SZ")
    hub.api.patch(request, {"status": {"progressedAt": earlier}}, "status")


def test_signing_in_and_out_with_the_keyboard(hub, running, page):
    page.goto(running.url)
    page.keyboard.type(hub.tokens["alice"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("alice may not list")
    look(page, "sign-in")

    visit(page, running, view="teardowns")
    expect(page.locator("main")).to_contain_text("No Teardowns yet")
    assert running.token not in page.url
    page.get_by_role("link", name="Remnants").press("Enter")
    expect(page.locator("main")).to_contain_text("Nothing has been left behind")
    page.keyboard.press("/")
    page.keyboard.type("a&b")
    expect(page.locator("main")).to_contain_text("No Remnant matches")
    assert page.url.endswith("#view=remnants&search=a%26b")
    page.get_by_role("button", name="Sign out").press("Enter")
    expect(page.locator("main")).to_be_empty()


def test_an_approval_shows_all_data_then_what_is_new_then_the_receipt(hub, ns, running, page, kubeconfig):
    owner = hub.api.create(m.configmap("warehouse", ns))
    hub.api.create_all(m.pvc(f"data-{n:02}", ns, owner=owner) for n in range(24))
    hub.api.create(m.configmap("backups", ns, owner=owner, **annotated(policy="Retain")))
    slow = hub.api.create(m.configmap("slow", ns, owner=owner, finalizers=[HOLD]))
    request = hub.api.create(teardown(f"{ns}/cm/warehouse", name="warehouse", approval="Manual", deleteData=True))
    unseen = wait_phase(hub, request, "AwaitingApproval")["digest"]
    hub.api.create(m.pvc("data-24", ns, owner=owner))
    wait_for(lambda: hub.api.get(request)["status"]["digest"] != unseen, "a new digest")
    command, digests = page.locator("#approval code"), []

    def approve():
        digests.append(hub.api.get(request)["status"]["digest"])
        expect(command).to_contain_text(digests[-1])
        path = f"{Path(binary('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "KUBECONFIG": str(kubeconfig(hub, user="admin"))}
        subprocess.run(["sh", "-c", command.inner_text()], env=environment, check=True)
        assert hub.api.get(request)["metadata"]["annotations"]["unwind.dev/approved-by"] == f"{digests[-1]} admin"

    visit(page, running)
    page.locator("#approvals .teardown").click()
    expect(page.locator("#destroyed tbody tr")).to_have_count(25)
    expect(page.locator("#approval")).to_contain_text("the data of 25 objects")
    expect(page.locator("#kept")).to_contain_text("configmap/backups")
    expect(page.locator("#changed")).to_contain_text(re.compile(f"{unseen}.*data-24added"))
    assert page.locator(".panel").evaluate_all("all => all.map(e => e.id)")[:3] == ["destroyed", "kept", "changed"]
    look(page, "approval")
    page.get_by_label("Search this plan").fill("DATA-17")
    expect(page.locator("#destroyed .ref")).to_have_text([f"{ns}/persistentvolumeclaim/data-17"])
    expect(page.locator("#destroyed .total")).to_have_text("25")
    page.get_by_label("Search this plan").fill("")
    approve()

    expect(page.locator("#heading")).to_contain_text("25 of 27 gone")
    expect(page.locator("#deleted .total")).to_have_text("2")
    hub.api.create(m.pvc("late", ns, owner=owner))
    wait_phase(hub, request, "Blocked")
    expect(page.locator("#changed .ref")).to_have_text([f"{ns}/persistentvolumeclaim/late"])
    look(page, "grown")
    approve()
    assert len(set(digests)) == 2

    hub.api.patch(slow, {"metadata": {"finalizers": None}})
    expect(page.locator("#receipt")).to_contain_text(re.compile("ResultFinished: .*Requested by.*Approved by.*Started"))
    expect(page.locator("#destroyed .total")).to_have_text("26")
    expect(page.locator("#kept")).to_contain_text("configmap/backups")
    expect(page.locator("#restore code")).to_contain_text("unwind restore teardown/warehouse")
    look(page, "receipt")

    page.get_by_role("link", name="What it left behind").click()
    expect(page.locator("#remnants tbody tr")).to_contain_text([f"{ns}/configmap/backups"])
    expect(page.locator("#remnants time")).to_contain_text(str(datetime.now().year))
    look(page, "remnants")
    page.get_by_label("All states").select_option("Orphaned")
    expect(page.locator("#remnants")).to_contain_text("No Remnant matches")

    hub.api.delete(request)
    visit(page, running, teardown="warehouse")
    expect(page.locator("#heading")).to_contain_text("No Teardown has this name")
    expect(page.locator("#destroyed .total")).to_have_text("26")


def test_a_large_plan_has_one_total_and_drops_nothing(hub, ns, running, page):
    sheet = hub.api.create(m.configmap("prices", ns))
    hub.api.create_all(m.configmap(f"row-{n}", ns, owner=sheet) for n in range(120))
    hub.api.create_all(m.configmap(f"link-{n}", ns, depends_on=f"cm/link-{n + 1}") for n in range(30))
    hub.api.create_all(m.configmap(f"inert-{n}", ns) for n in range(7))
    hub.api.create(m.role(MARKUP, ns))
    request = hub.api.create(teardown(f"namespace/{ns}", name="large", approval="Manual"))
    status = wait_phase(hub, request, "AwaitingApproval")
    total, along = re.fullmatch(r"(\d+) objects to delete, plus (\d+) with .*", status["summary"]).groups()

    visit(page, running, teardown="large")
    expect(page.locator("#heading p")).to_have_text(status["summary"])
    expect(page.locator("#deleted .total")).to_have_text(total)
    expect(page.locator("#contained .total")).to_have_text(along)
    page.locator("#deleted").get_by_role("link", name="Next").click()
    expect(page.locator("#deleted tbody tr")).to_have_count(int(total) - 100)

    page.get_by_role("link", name="Order", exact=True).click()
    expect(page.locator("#legend")).to_have_text(re.compile(r"\D+$"))
    expect(page.locator(".box").last).not_to_be_in_viewport()
    page.get_by_role("link", name="Fit").click()
    for each in (page.locator(".box").first, page.locator(".box").last):
        expect(each).to_be_in_viewport(ratio=0.99)

    page.get_by_label("Find an object").fill("prices")
    page.locator(".member", has_text="prices").press("Enter")
    expect(page.locator("#why")).to_contain_text("waits for")
    expect(page.locator("#edges .pager")).to_contain_text("20 more, 120 in all")
    look(page, "group")
    page.locator("#edges").get_by_role("link", name="Next").click()
    expect(page.locator("#edges li")).to_have_count(20)
    page.keyboard.press("Escape")
    expect(page.locator("#details")).to_contain_text("Select an object")

    # This one has no edge, so no picture has it.
    visit(page, running, view="graph", namespace=ns, search="onerror")
    page.locator(".member", has_text=MARKUP).click()
    expect(page.locator("#details h2")).to_contain_text(MARKUP)
    expect(page.locator("#why")).to_contain_text("Nothing holds it")
    assert page.locator("img").count() == 0
    look(page, "graph")

    tabs = [page.context.new_page() for _ in range(7)]
    for tab in tabs:
        visit(tab, running, teardown="large")
    hub.api.patch(request, {"spec": {"suspend": True}})
    for tab in tabs:
        expect(tab.locator("#heading")).to_contain_text("spec.suspend is true")


def test_the_first_screen_says_what_needs_someone(hub, edge, running, cloud_operator, page):
    ns = create_namespace(hub, "shop" if SCREENSHOTS else None)
    create_namespace(edge, ns)
    on_hub, on_edge = cloud_operator(hub), cloud_operator(edge)
    register(hub, running.namespace, edge.context("unwind"))
    hub.api.create(m.secret("cloud-credentials", ns))
    server = on_hub.provision(m.cloud_object("Server", "pg", ns, **annotated(depends_on="secret/cloud-credentials")))
    part = {"ownerReferences": [m.owner_reference(server)]}
    for database, app in (("orders", "checkout"), ("catalog", "storefront")):
        on_hub.provision(m.cloud_object("Database", database, ns, "pg", **part, **annotated(data="true")))
        on_edge.provision(m.cloud_object("App", app, ns, database, **annotated(depends_on=f"hub:database/{database}")))
    on_hub.provision(m.cloud_object("Record", "www", ns, "storefront", **annotated(depends_on="edge:app/storefront")))
    hub.api.create(m.configmap("backups", ns, owner=server, **annotated(policy="Retain")))
    draining = edge.api.get(m.cloud_object("App", "checkout", ns))
    edge.api.patch(draining, {"metadata": {"finalizers": [*draining["metadata"]["finalizers"], HOLD]}})
    hub.api.create_all([m.pvc("reports", ns), m.configmap("preview-412", ns)])
    rule = {"match": {"types": ["configmaps"], "names": ["preview-*"]}, "expire": {"after": "3h"}}
    hub.api.create(m.manifest(API_VERSION, "DeletionPolicy", "previews", spec={"rules": [rule]}))

    visit(page, running, view="clusters")
    expect(page.get_by_role("row").filter(has_text="edge")).to_contain_text("Ready")
    targets = (f"{ns}/server/pg", f"{ns}/secret/cloud-credentials")
    request = hub.api.create(teardown(*targets, name="retire-shop", dependents="Delete"))
    hub.api.create(teardown(f"{ns}/pvc/reports", name="old-reports", approval="Manual", deleteData=True))
    wait_phase(hub, request, "Blocked")
    visit(page, running, teardown="retire-shop")
    expect(page.locator("#blockers")).to_contain_text("spec.destroy: [database.cloud.example.com]")
    expect(page.locator("#approval code")).to_have_count(0)
    expect(page.locator("#blockers .remedy").first).to_be_in_viewport()
    look(page, "blocked")
    page.get_by_role("link", name="Order", exact=True).click()
    expect(box(page, "orders")).to_have_attribute("data-state", "Blocked")
    expect(page.locator(".lane text")).to_have_text(["hub", "edge"])
    expect(page.locator(".label text").get_by_text("unwind.dev/depends-on").first).to_be_visible()

    hub.api.patch(request, {"spec": {"deleteData": True}})
    for name, state in {"catalog": "Gone", "checkout": "Terminating", "orders": "Waiting", "backups": "Kept"}.items():
        expect(box(page, name)).to_have_attribute("data-state", state)
    box(page, "pg").click()
    expect(page.locator("#details")).to_contain_text(HOLD)
    expect(page.locator("#heading")).to_contain_text(HOLD)
    expect(page.locator("#heading")).to_contain_text("3 of 7 gone")
    expect(page.locator("#heading .badge")).to_have_text("Running")
    look(page, "running")

    backdate(hub, request)
    page.get_by_role("link", name="Teardowns").click()
    expect(page.locator("[data-attention=Stuck]")).to_contain_text(re.compile(f"Stuck for 10 minutes.*{HOLD}"))
    look(page, "teardowns")
    page.get_by_role("link", name="Overview").click()
    shown = {"approvals": "old-reports", "stuck": "retire-shop", "findings": HOLD, "expiries": "preview-412"}
    for topic, text in shown.items():
        expect(page.locator(f"#{topic}")).to_contain_text(text)
    look(page, "overview")

    register(hub, running.namespace, "not a kubeconfig", name="lost")
    expect(page.locator("#clusters")).to_contain_text("lost")
    page.get_by_role("link", name="Clusters", exact=True).click()
    lost = page.get_by_role("row").filter(has_text="lost")
    expect(lost.locator("td")).to_contain_text(["lost", "Unre", *["unknown"] * 4])
    expect(lost.locator(".badge")).to_have_count(1)
    look(page, "clusters")
