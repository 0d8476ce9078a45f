"""The life of a Teardown."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.sandbox.errors import ApiError
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import admission_reply, delete_webhook, https_backend
from tests.support.cluster import wait_gone
from tests.support.daemon import API_VERSION, condition, teardown, wait_phase

HOLD = "example.com/hold"
DATA = {"unwind.dev/data": "true"}


def release(plane, obj):
    plane.api.patch(obj, {"metadata": {"finalizers": None}})


def test_the_schema_refuses_what_cannot_be_meant(hub, daemon_ns):
    for target in ({"ref": "web"}, {"type": "cm"}, {"type": "cm", "selector": {}}, {"ref": "cm/a", "namespace": "b"}):
        with pytest.raises(ApiError, match="422"):
            hub.api.create(teardown(target))
    request = hub.api.create(teardown("a/cm/b"))
    with pytest.raises(ApiError, match="immutable"):
        hub.api.patch(request, {"spec": {"targets": [{"ref": "a/cm/c"}]}})


def test_approval_suspension_expiry_and_failure(hub, ns, daemon, order, writes):
    daemon()
    mistyped = hub.api.create(teardown(f"{ns}/confgmap/one"))
    one = order.create(hub, m.configmap("one", ns, annotations=DATA, labels={"app": "x"}))
    selected = {"namespace": ns, "type": "cm", "selector": {"matchLabels": {"app": "x"}}}
    request = hub.api.create(teardown(selected, approval="Manual", deleteData=True, approvedDigest="stale"))
    soon = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    expiring = hub.api.create(teardown(f"{ns}/cm/one", expiresAt=soon))

    status = wait_phase(hub, request, "AwaitingApproval")
    assert status["destroys"] == [f"{ns}/configmap/one"]
    assert "holds data" in wait_phase(hub, expiring, "Expired")["message"]
    later = order.create(hub, m.configmap("later", ns, labels={"app": "x"}))
    hub.api.patch(request, {"spec": {"approvedDigest": status["digest"], "suspend": True}})
    wait_phase(hub, request, "Blocked")
    assert condition(hub, request, "Blocked")["reason"] == "Suspended"
    hub.api.patch(expiring, {"spec": {"expiresAt": None, "deleteData": True}})
    assert "serves no type 'confgmap'" in wait_phase(hub, mistyped, "Failed")["message"]
    assert writes.deletes() == []

    hub.api.patch(request, {"spec": {"suspend": False}})
    wait_phase(hub, request, "Completed")
    order.wait_gone(one)
    order.assert_untouched(later)
    assert hub.api.get(expiring)["status"]["phase"] == "Expired"


def test_a_status_describes_the_generation_that_it_names(hub, ns, daemon, daemon_ns, writes):
    hub.api.create(m.configmap("one", ns))
    request = teardown(f"{ns}/cm/one", approval="Manual")

    def suspend(_, review):
        """The first pass saves its checkpoint after it has read the spec, and before it reports."""
        hub.api.patch(request, {"spec": {"suspend": True}})
        return admission_reply(review)

    hub.api.create(request)
    with https_backend(hub, suspend) as port:
        hook = delete_webhook(hub, ns, "configmaps", port=port)
        hook["webhooks"][0]["rules"][0]["operations"] = ["CREATE", "UPDATE"]
        hook["webhooks"][0]["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": daemon_ns}}
        wait_for(lambda: hub.api.find(m.configmap("kube-root-ca.crt", daemon_ns)), "the Namespace's own ConfigMap")
        hub.api.create(hook)
        daemon()
        wait_phase(hub, request, "Blocked")
    statuses = [write.body[-1]["value"] for write in writes(resource="teardowns") if write.subresource and write.body]
    assert "AwaitingApproval" not in [each["phase"] for each in statuses if each["observedGeneration"] == 2]


def test_a_killed_daemon_goes_on_with_the_same_targets_and_consent(hub, ns, daemon, order):
    first = daemon(leaseSeconds=2)
    db = order.create(hub, m.configmap("db", ns, annotations=DATA))
    again = order.create(hub, m.configmap("again", ns))
    app = order.create(hub, m.configmap("app", ns, depends_on="cm/db cm/again", finalizers=[HOLD]))
    request = hub.api.create(teardown(*(f"{ns}/cm/{name}" for name in ("app", "db", "again")), deleteData=True))
    order.wait_started(app)
    stalled = wait_for(lambda: hub.api.get(request).get("status", {}).get("waiting"), "the stall to be explained")
    assert HOLD in stalled[0]["message"]

    first.process.kill()
    hub.api.delete(again)
    recreated = order.create(hub, m.configmap("again", ns))
    newer = order.create(hub, m.configmap("newer", ns, owner=db, annotations=DATA))
    release(hub, app)
    daemon()

    status = wait_phase(hub, request, "Blocked")
    assert [blocker["reason"] for blocker in status["blockers"]] == ["NewData"]
    order.assert_untouched(newer, db)
    hub.api.patch(request, {"spec": {"approvedDigest": status["digest"]}})
    wait_phase(hub, request, "Completed")
    order.assert_order([app, newer], db)
    order.assert_untouched(recreated)


def test_cancelling_takes_back_what_was_changed(hub, ns, daemon, order):
    step = {"patch": {"data": {"mode": "draining"}}, "until": [{"path": "data.drained", "equals": "yes"}]}
    rule = {"match": {"types": ["cm"], "namespaces": [ns]}, "prepare": [step]}
    policy = hub.api.create(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))
    queue = order.create(hub, m.configmap("queue", ns, data={"mode": "serving"}))
    first = daemon()
    request = hub.api.create(teardown(f"{ns}/cm/queue"))

    def mode_is(mode):
        wait_for(lambda: hub.api.get(queue)["data"]["mode"] == mode, f"mode {mode}")

    mode_is("draining")
    first.process.stop()
    hub.api.patch(request, {"spec": {"suspend": True}})
    daemon()
    mode_is("serving")
    hub.api.patch(request, {"spec": {"suspend": False}})
    mode_is("draining")
    hub.api.delete(request)
    wait_gone(hub, request)

    order.assert_untouched(queue)
    assert hub.api.get(queue)["data"] == {"mode": "serving"}
    assert "annotations" not in hub.api.get(queue)["metadata"]
    assert condition(hub, policy, "Valid")["status"] == "True"


def test_where_teardowns_overlap_the_safest_wins_and_consent_is_not_shared(hub, ns, daemon, order):
    owner = order.create(hub, m.configmap("owner", ns))
    key = order.create(hub, m.secret("key", ns, owner=owner))
    data = order.create(hub, m.configmap("data", ns, annotations=DATA))
    hub.api.create(teardown(f"{ns}/cm/owner", f"far:{ns}/cm/other", retain=["secrets"]))
    hub.api.create(teardown(f"{ns}/cm/data", deleteData=True, suspend=True))
    careless, unconsenting = (hub.api.create(teardown(f"{ns}/cm/{name}")) for name in ("owner", "data"))
    daemon()

    assert "overlapping teardown" in wait_phase(hub, careless, "Completed")["keeps"][0]
    assert wait_phase(hub, unconsenting, "Blocked")["blockers"][0]["reason"] == "DataWithoutConsent"
    order.wait_gone(owner)
    order.assert_untouched(key, data)
    (remnant,) = hub.api.list(API_VERSION, "Remnant")
    hub.api.delete(key)
    wait_for(lambda: hub.api.get(remnant).get("status") == {"state": "Gone"}, "the Remnant to say so")


def test_submit_carries_every_flag_and_status_stays_small(hub, ns, daemon, unwind):
    daemon()
    owner = hub.api.create(m.configmap("owner", ns))
    hub.api.create_all(m.configmap(f"data-{n}", ns, owner=owner, annotations=DATA) for n in range(150))
    hub.api.create(m.configmap("user", ns, depends_on="cm/owner"))
    flags = ["--delete-data", "--lift-protection", "--retain", "secrets", "--orphan", "pvc", "--timeout", "1h"]
    flags += ["--ignore-dependent", "cm/user", "--ignore-cluster", "far", "--with-dependents", "--backup-secrets"]

    assert (
        "--packs"
        in unwind("delete", "-n", ns, "cm/owner", "--submit", "--yes", "--packs", "config/packs", expect=2).stderr
    )
    name = unwind("delete", "-n", ns, "cm/owner", *flags, "--submit", "--yes", "-o", "json").json()["teardown"]

    request = m.manifest(API_VERSION, "Teardown", name)
    status, spec = wait_phase(hub, request, "Completed"), hub.api.get(request)["spec"]
    assert datetime.fromisoformat(spec.pop("expiresAt")) > datetime.now(UTC) + timedelta(minutes=50)
    assert spec.pop("approvedDigest")
    assert spec == {
        "targets": [{"ref": f"{ns}/configmap/owner", "uid": owner["metadata"]["uid"]}],
        "dependents": "Delete",
        "deleteData": True,
        "liftProtection": True,
        "retain": ["secrets"],
        "orphan": ["pvc"],
        "ignoreClusters": ["far"],
        "ignoreDependents": [f"{ns}/configmap/user"],
        "backup": "WithSecrets",
        "approval": "Manual",
    }
    assert status["gone"] == 151
    assert len(json.dumps(status)) < 3000
    assert hub.api.find(m.configmap("user", ns))
