"""The page and the CLI give the same answers: receipts, past runs, findings, lost clusters and Remnants."""

import re
import shlex
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.cluster.daemon.api.reader import Reader
from tests.cluster.daemon.api.views import look, visit
from tests.cluster.daemon.guard.helpers import ORDERED, teardown_of, wait_deferring, webhook_settings
from tests.cluster.daemon.tenants.conftest import requests_enabled, tenant  # noqa: F401
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import register, teardown, wait_phase


@pytest.fixture
def daemon(daemon, hub):
    """Starts a daemon that has a `token` for the page."""

    def start(**settings):
        running = daemon(**settings)
        running.token = hub.tokens["admin"]
        return running

    return start


def test_a_receipt_a_reused_name_and_a_remnant(hub, ns, daemon, page, storage, unwind, kubectl):
    running = daemon()
    disks = storage(hub)
    _, b, _ = (disks.claim(name, ns, b"rows") for name in "abc")
    orphan = disks.claim("orphan", ns, b"rows", annotations={"unwind.dev/policy": "Orphan"})
    volume = disks.volume(orphan)
    hub.api.create(m.configmap("kept", ns, annotations={"unwind.dev/policy": "Retain"}))
    refs = [f"{ns}/{each}" for each in ("pvc/a", "pvc/b", "pvc/c", "pvc/orphan", "cm/kept")]
    first = hub.api.create(teardown(*refs, name=ns, approval="Manual", deleteData=True))
    wait_phase(hub, first, "AwaitingApproval")
    kubectl("delete", "-n", ns, "pvc", "b")

    def approve():
        status = hub.api.get(first)["status"]
        hub.api.patch(first, {"spec": {"approvedDigest": status["digest"]}})
        return status["phase"] == "Completed"

    wait_for(approve, "the run to end")
    hub.api.delete(first)
    wait_for(lambda: not hub.api.find(first), "the Teardown to go")
    hub.api.create(m.configmap("other", ns))
    wait_phase(hub, hub.api.create(teardown(f"{ns}/cm/other", name=ns)), "Completed")

    visit(page, running, view="history", search=ns)
    expect(page.locator("#history tbody tr")).to_have_count(2)
    look(page, "history")
    page.get_by_label("Search by name").fill(f"{ns}/persistentvolumeclaim/c")
    expect(page.locator("#history tbody tr")).to_have_count(1)
    page.locator("#history").get_by_role("link").click()
    run = f"teardown/{ns}@{first['metadata']['uid']}"
    told = unwind("history", run, "-n", running.namespace, "-o", "json").json()
    assert told["summary"].startswith("Finished, with exceptions") and "data destroyed" in told["summary"]
    expect(page.locator("#receipt")).to_contain_text(told["summary"])
    claims = page.locator("#destroyed .ref", has_text="persistentvolumeclaim")
    assert sorted(claims.all_inner_texts()) == [f"{ns}/persistentvolumeclaim/{name}" for name in "ac"]
    assert b["metadata"]["uid"] not in {each["uid"] for each in told["objects"] if each["fate"] != "gone"}
    expect(page.locator("#restore code")).to_contain_text(run)
    look(page, "past-receipt")

    pending = hub.api.create(m.pvc("orphan", ns, {"storageClassName": "none"}))
    visit(page, running, view="remnants", search=volume["metadata"]["name"])
    row = page.locator("#remnants tbody tr")
    expect(row).to_contain_text(re.compile("remnant/persistentvolumeclaim-orphan-.*Not Bound.*unwind.dev/policy"))
    look(page, "remnant")
    hub.api.delete(pending)
    page.get_by_label("Filter Remnants").fill("orphaned")
    row = row.filter(has_text=f"{ns}/persistentvolumeclaim/orphan")
    expect(row.locator(".badge")).to_have_text("Orphaned")
    export, apply = (shlex.split(half)[1:] for half in row.locator("code").inner_text().split(" | "))
    kubectl(*apply, stdin=unwind(*export).stdout)
    assert disks.read(disks.volume(hub.api.get(pending))) == b"rows"
    visit(page, running, view="remnants", search=volume["metadata"]["name"])
    expect(row.locator(".badge")).to_have_text("Back")


def test_one_cause_is_one_paragraph_and_opens_to_what_abandon_takes(hub, ns, daemon, page, unwind):
    running = daemon(stuckAfterSeconds=1)
    hold = f"{ns}.example.com/hold"
    hub.api.create_all(m.configmap(f"stuck-{n:02}", ns, finalizers=[hold]) for n in range(15))
    hub.api.create_all(m.configmap(f"healthy-{n}", ns, finalizers=[hold]) for n in range(5))
    refs = [f"{ns}/configmap/stuck-{n:02}" for n in range(15)]
    request = hub.api.create(teardown(*refs, name=ns))
    visit(page, running, teardown=ns)
    expect(page.locator("#heading")).to_contain_text("15 objects wait for this")
    expect(page.locator("#waiting .command code")).to_contain_text("--alike")
    (waiting,) = hub.api.get(request)["status"]["waiting"]
    look(page, "one-cause")

    visit(page, running, all="findings")
    row = page.locator("#findings .entry", has_text=hold)
    expect(row).to_contain_text("15 objects")
    row.get_by_role("link").click()
    expect(page.locator("#held .ref")).to_have_text(refs)
    look(page, "finding")
    (found,) = unwind("doctor", "-n", ns, "--older-than=0", "-o", "json", expect=1).json()["findings"]
    assert sorted(found["objects"]) == refs

    unwind(*shlex.split(waiting["message"].rpartition(": ")[2])[1:], "--yes")
    wait_phase(hub, request, "Completed")
    visit(page, running, teardown=ns)
    expect(page.locator("#abandoned .total")).to_have_text("15")
    expect(page.locator("#deleted")).to_have_count(0)


def test_a_deferred_delete_is_found_by_its_name_and_says_who_asked(hub, ns, tenant, daemon, page, kubectl, kubeconfig):  # noqa: F811
    hub.api.patch(m.namespace(ns), {"metadata": {"labels": ORDERED}})
    db = hub.api.create(m.configmap("db", ns))
    app = hub.api.create(m.configmap("app", ns, depends_on="cm/db"))
    running = daemon(**webhook_settings())
    wait_deferring(hub, ns)
    said = kubectl("delete", "-n", ns, "cm", "db", kubeconfig=kubeconfig(hub, user="alice"), expect=1).stderr
    for handle in re.findall(r"teardown(?:request)?/[0-9a-f-]+", said):
        visit(page, running, view="teardowns", search=handle)
        row = page.locator(".teardown").filter(has_not_text="Teardown Request")
        expect(row).to_contain_text(f"{ns}/configmap/app still needs {ns}/configmap/db")
    row.click()
    queued = teardown_of(hub, db)
    hub.api.delete(app)
    wait_phase(hub, queued, "Completed")
    expect(page.locator("#receipt")).to_contain_text("Requested byalice")

    hub.api.create(m.configmap("mine", ns))
    request = tenant.request("cm/mine")
    wait_phase(hub, request, "Completed")
    visit(page, running, view="history", search=f"{ns}/configmap/mine")
    page.locator("#history").get_by_role("link", name=f"{ns}/{request['metadata']['name']}").click()
    expect(page.locator("#receipt")).to_contain_text("Finished: 1 deleted")
    expect(page.locator("#restore code")).to_contain_text(f"@{request['metadata']['uid']} -n {ns}")


def test_with_a_second_cluster_down_the_page_and_the_cli_agree(hub, ns, private_plane, daemon, page, unwind):
    edge = private_plane("edge", audit=False, node=False, controllers=False)
    edge.api.create(m.namespace(ns))
    needed, unrelated = (hub.api.create(m.configmap(name, ns)) for name in ("needed", "unrelated"))
    edge.api.create(m.configmap("app", ns, depends_on=f"hub:{ns}/cm/needed"))
    running = daemon()
    reader = Reader(running.url, hub.tokens["admin"])
    remote = register(hub, running.namespace, edge.context("unwind"))
    request = hub.api.create(teardown(f"{ns}/cm/needed", name=ns))
    wait_for(lambda: "edge:" in hub.api.get(request).get("status", {}).get("message", ""), "the dependent")
    saved = partial(hub.api.list, "v1", "ConfigMap", running.namespace)
    wait_for(lambda: remote["metadata"]["uid"] in str(saved()), "the cluster to be remembered")
    edge.stop_api()
    wait_for(lambda: "cluster edge cannot be read" in hub.api.get(request)["status"]["message"], "the outage")

    def causes(found):
        return [(each["ref"], each["reason"], causes(each)) for each in found["causes"]]

    for obj, state, text in ((needed, "Blocked", "cluster edge"), (unrelated, "Free", "Nothing holds it")):
        ref = f"{ns}/configmap/{obj['metadata']['name']}"
        told = unwind("why", ref, "-o", "json").json()
        served = reader.get("why", ref=ref)
        assert (served["state"], causes(served)) == (told["state"], causes(told))
        assert told["state"] == state
        visit(page, running, view="graph", namespace=ns, object=f"hub/{obj['metadata']['uid']}")
        expect(page.locator("#why")).to_contain_text(text)
        expect(page.locator("#why")).to_contain_text("unwind delete")
        look(page, f"inspector-{state.lower()}")

    visit(page, running, view="clusters")
    expect(page.locator("#held-by-edge .ref")).to_have_text([f"{ns}/configmap/needed"])
    expect(page.locator("#held-by-edge").get_by_role("link", name=ns, exact=True)).to_be_visible()
    look(page, "lost-cluster")
