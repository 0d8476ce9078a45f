"""The review on the web page, while the plan changes under its reader."""

import re

from playwright.sync_api import expect

from tests.cluster.daemon.api.views import look, visit
from tests.cluster.daemon.tenants.conftest import requests_enabled, tenant  # noqa: F401
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import teardown, wait_phase
from tests.support.volumes import volume


def new_digest(hub, request, change):
    before = hub.api.get(request)["status"]["digest"]
    change()
    wait_for(lambda: hub.api.get(request)["status"]["digest"] != before, "a new digest")
    return hub.api.get(request)["status"]["digest"]


def test_a_review_follows_what_comes_and_goes_before_approval(hub, ns, running, page):
    owner = hub.api.create(m.configmap("warehouse", ns))
    claims = {name: hub.api.create(m.pvc(name, ns, owner=owner)) for name in "abc"}
    request = hub.api.create(teardown(f"{ns}/cm/warehouse", name="changing", approval="Manual", deleteData=True))
    wait_phase(hub, request, "AwaitingApproval")
    visit(page, running, teardown="changing")
    expect(page.locator("#heading p")).to_have_text("4 objects to delete (3 with data)")

    hub.api.delete(claims["b"])
    expect(page.locator("#heading p")).to_have_text("3 objects to delete (2 with data)")
    expect(page.locator("#destroyed .total")).to_have_text("2")
    expect(page.locator("#heading")).not_to_contain_text("gone")
    wait_for(lambda: hub.api.get(request)["status"]["progress"] == "0/3", "the status to follow")

    read = new_digest(hub, request, lambda: hub.api.create(m.pvc("d", ns, owner=owner)))
    current = new_digest(hub, request, lambda: hub.api.create(m.pvc("e", ns, owner=owner)))
    rows = page.locator("#changed tbody tr")
    expect(rows).to_contain_text(["/bremoved", "/dadded", "/eadded"])
    expect(page.locator("#late")).to_have_count(0)

    hub.api.patch(request, {"spec": {"approvedDigest": read}})
    expect(page.locator("#late")).to_contain_text(f"The approval of digest {read} came too late")
    expect(rows).to_have_text([re.compile("/eadded")])
    expect(page.locator("#approval code")).to_contain_text(current)
    look(page, "late")

    hub.api.patch(request, {"spec": {"approvedDigest": current}})
    assert wait_phase(hub, request, "Completed")["gone"] == 5


def test_next_stays_in_its_list(hub, ns, running, page):
    owner = hub.api.create(m.configmap("warehouse", ns))
    hub.api.create_all(m.pvc(f"data-{n:03}", ns, owner=owner) for n in range(131))
    request = hub.api.create(teardown(f"{ns}/cm/warehouse", name="paged", approval="Manual", deleteData=True))
    wait_phase(hub, request, "AwaitingApproval")
    visit(page, running, teardown="paged")
    rows = page.locator("#destroyed tbody tr")
    for link, count, first in (("Next", 31, "data-100"), ("First", 100, "data-000")):
        page.locator("#destroyed").get_by_role("link", name=link).click()
        expect(rows).to_have_count(count)
        expect(rows.first).to_contain_text(first)
        expect(rows.first).to_be_in_viewport()


def test_a_request_says_that_it_destroys_data(hub, ns, running, page, tenant):  # noqa: F811
    hub.api.create(m.pvc("disk", ns))
    request = tenant.request("pvc/disk", approval="Manual", deleteData=True)
    name = request["metadata"]["name"]
    assert wait_phase(hub, request, "AwaitingApproval")["summary"] == "1 object to delete (1 with data)"
    visit(page, running)
    row = page.locator("#approvals .teardown", has_text=name)
    expect(row).to_contain_text(re.compile(r"Teardown Request.*\(1 with data\)"))
    row.click()
    expect(page.locator("#heading")).to_contain_text("(1 with data)")
    expect(page.locator("#approval")).to_contain_text("It destroys the data of 1 object")
    expect(page.locator("#approval code")).to_contain_text(f"kubectl patch teardownrequest {name} -n {ns}")
    look(page, "request")


def test_a_replaced_pod_is_not_progress_of_a_request(hub, ns, running, page, tenant):  # noqa: F811
    hub.api.create(m.deployment("web", ns))
    (pod,) = wait_for(lambda: hub.api.list("v1", "Pod", ns), "its Pod")
    request = tenant.request("deploy/web", approval="Manual")
    digest = wait_phase(hub, request, "AwaitingApproval")["digest"]
    visit(page, running, teardown=f"{ns}/{request['metadata']['name']}")
    expect(page.locator("#deleted")).to_contain_text(pod["metadata"]["name"])

    hub.api.delete(m.pod(pod["metadata"]["name"], ns))
    expect(page.locator("#deleted")).not_to_contain_text(pod["metadata"]["name"])
    # The total changes again if the replacement comes after the old Pod has gone.
    (replacement,) = wait_for(lambda: hub.api.list("v1", "Pod", ns), "the new Pod")
    expect(page.locator("#deleted")).to_contain_text(replacement["metadata"]["name"])
    total = page.locator("#deleted .total").inner_text()
    expect(page.locator("#heading p")).to_have_text(f"{total} objects to delete")
    status = hub.api.get(request)["status"]
    assert (status["gone"], status["digest"]) == (0, digest)


def test_a_claim_that_goes_to_the_trash_reads_so(hub, ns, running, page):
    claim = hub.api.create(m.pvc("data", ns, {"volumeName": ns, "storageClassName": ""}))
    hub.api.create(volume(ns, claim))
    request = hub.api.create(teardown(f"{ns}/pvc/data", name="trashing", approval="Manual", trash="7d"))
    wait_phase(hub, request, "AwaitingApproval")
    visit(page, running, teardown="trashing")
    expect(page.locator("#trashed")).to_contain_text("its volume stays in the trash for 7d, and is then erased")
    expect(page.locator("#approval")).to_contain_text("It moves the data of 1 claim to the trash")
    expect(page.locator("#kept")).to_contain_text("Nothing is kept")
    look(page, "trash")
    page.locator("#trashed a.ref").click()
    expect(page.locator("#action")).to_contain_text("moving its data to the trash")
    expect(page.locator(".box.selected .mark")).to_have_text("trash")
