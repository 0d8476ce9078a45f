"""TeardownRequests at work: their life, their limits, and the mirror of a deferred delete."""

import pytest

from orchestrator.daemon.tenants.queue import AT_ONCE
from tests.cluster.daemon.api.reader import Reader, grant_token
from tests.cluster.daemon.guard.helpers import ORDERED, teardown_of, wait_deferring, wait_free, webhook_settings
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace, wait_gone
from tests.support.daemon import API_VERSION, teardown, wait_phase


@pytest.mark.parametrize("confined", [False, True])
def test_a_request_runs_as_its_account_and_is_tidied_away(hub, ns, tenant, daemon, daemon_ns, order, confined):
    db = order.create(hub, m.configmap("db", ns))
    app = order.create(hub, m.configmap("app", ns, depends_on="cm/db"))
    disk = order.create(hub, m.pvc("disk", ns))
    kept = order.create(hub, m.secret("kept", ns, owner=app))
    running, since = daemon(confined_to=[ns] if confined else ()), hub.audit.mark()
    options = {"dependents": "Delete", "deleteData": True, "retain": ["secrets"], "approval": "Manual"}
    request = tenant.request("cm/db", "pvc/disk", **options)
    name = request["metadata"]["name"]
    status = wait_phase(hub, request, "AwaitingApproval")
    assert (status["destroys"], status["keeps"]) == ([f"{ns}/persistentvolumeclaim/disk"], [f"{ns}/secret/kept"])

    reader = Reader(running.url, grant_token(hub, daemon_ns)[0])
    assert f"{ns}/{name}" in [each["name"] for each in reader.get("teardowns")["items"]]
    assert reader.get(f"teardowns/{ns}%2F{name}/plan")["digest"] == status["digest"]

    tenant.alice.patch(request, {"spec": {"approvedDigest": status["digest"]}})
    wait_phase(hub, request, "Completed")
    order.assert_order(app, db)
    order.assert_untouched(kept)
    assert hub.api.find(disk) is None
    made = [
        w for w in hub.audit.writes(since) if w.namespace == ns and w.resource not in ("teardownrequests", "events")
    ]
    assert {"delete", "patch", "create"} == {write.verb for write in made}
    assert {write.impersonated for write in made} == {tenant.user("ci")}
    wait_for(lambda: "Completed" in tenant.events(), "the Event")

    checkpoint = m.configmap(f"teardownrequest-{request['metadata']['uid']}", daemon_ns)
    waiting = hub.api.create(teardown(f"{ns}/secret/kept", suspend=True, ttlSecondsAfterFinished=0))
    lasting = hub.api.create(teardown(f"{ns}/cm/" + "kube-root-ca.crt", retain=["cm"], ttlSecondsAfterFinished=600))
    wait_phase(hub, lasting, "Completed")
    assert hub.api.find(checkpoint)
    tenant.alice.patch(request, {"spec": {"ttlSecondsAfterFinished": 1}})
    wait_gone(hub, request, checkpoint)
    assert hub.api.find(waiting) and hub.api.find(lasting)
    hub.api.patch(waiting, {"spec": {"suspend": False}})
    wait_gone(hub, kept, waiting)
    assert hub.api.list("v1", "Secret", ns, labels="unwind.dev/backup-part=manifests")


def test_one_namespace_holds_up_and_alters_no_other(hub, ns, tenant, daemon, order):
    other = create_namespace(hub)
    theirs = order.create(hub, m.configmap("theirs", other))
    ours = order.create(hub, m.configmap("ours", ns, depends_on=f"{other}/cm/theirs"))
    local = order.create(hub, m.configmap("local", ns))
    daemon()
    idle = [tenant.request("cm/ours", "cm/local", retain=["cm"], approval="Manual") for _ in range(AT_ONCE)]
    for request in idle:
        wait_phase(hub, request, "AwaitingApproval")
    queued = tenant.request("cm/ours", approval="Manual")
    assert "queued" in wait_phase(hub, queued, "Planning")["message"]

    within = hub.api.create(teardown(f"{ns}/cm/local"))
    assert "is kept" in wait_phase(hub, within, "Completed")["message"]
    wait_phase(hub, hub.api.create(teardown(f"{ns}/cm/ours", f"{other}/cm/theirs")), "Completed")
    order.assert_order(ours, theirs)
    order.assert_untouched(local)
    tenant.alice.delete(idle[0])
    wait_phase(hub, queued, "Failed")


def test_a_tenant_sees_and_cancels_a_deferred_delete(hub, ns, tenant, daemon, kubectl, kubeconfig, order):
    hub.api.patch(m.namespace(ns), {"metadata": {"labels": ORDERED}})
    other, alice = create_namespace(hub), kubeconfig(hub, user="alice")
    done, cancelled, offline = (order.create(hub, m.configmap(name, ns)) for name in ("done", "cancelled", "offline"))
    needs = " ".join(f"{ns}/cm/{name}" for name in ("done", "cancelled", "offline"))
    app = hub.api.apply(m.configmap("hidden-app", other, depends_on=needs))
    running = daemon(**(settings := webhook_settings()), leaseSeconds=2)
    wait_deferring(hub, ns)

    def defer(obj):
        said = kubectl("delete", "-n", ns, "cm", obj["metadata"]["name"], kubeconfig=alice, expect=1).stderr
        assert f"kubectl delete -n {ns} teardownrequest/{obj['metadata']['uid']}" in said
        mirror = m.named(API_VERSION, "TeardownRequest", obj["metadata"]["uid"], ns)
        wait_for(lambda: tenant.alice.find(mirror), "its mirror")
        wait_phase(hub, mirror, "Running")
        return mirror, teardown_of(hub, obj)

    (shown, queued), second, third = map(defer, (done, cancelled, offline))
    assert hub.api.get(queued)["spec"]["ttlSecondsAfterFinished"] > 0
    tenant.alice.delete(second[0])
    wait_gone(hub, second[1])
    [cause] = wait_for(lambda: tenant.alice.get(shown)["status"].get("waiting"), "what it waits for")
    assert (cause["ref"], cause["reason"]) == ("", "WaitsFor")
    assert other not in str(tenant.alice.get(shown)) + tenant.events()

    running.process.kill()
    tenant.alice.delete(third[0])
    hub.api.delete(app)
    daemon(**settings)
    wait_phase(hub, shown, "Completed")
    wait_gone(hub, done, third[1])
    wait_free(hub, cancelled, offline)
    order.assert_untouched(cancelled, offline)
