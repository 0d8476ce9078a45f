"""Several clusters, several instances, and the ways out."""

import json

from tests.cluster.daemon.guard.helpers import (
    ADMISSION,
    BINDING,
    LABEL,
    ORDERED,
    POLICY,
    PROTECT,
    WEBHOOK,
    denial,
    is_held,
    note,
    wait_denied,
    wait_free,
    wait_held,
    webhook_settings,
)
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.daemon import condition, register


def wait_guard(hub, remote, reason):
    wait_for(lambda: condition(hub, remote, "Guarded").get("reason") == reason, f"the guard to be {reason}")
    return condition(hub, remote, "Guarded")


def test_needs_hold_across_clusters_and_free_up_by_themselves(
    hub, edge, ns, edge_ns, daemon, daemon_ns, kubectl, writes
):
    here, there = (plane.api.apply(m.secret("db", ns, labels=ORDERED)) for plane in (hub, edge))
    closed = hub.api.apply(m.secret("closed", create_namespace(hub)))
    closed_ref = f"{closed['metadata']['namespace']}/secret/closed"
    hub.api.apply(m.configmap("app", ns, depends_on=f"edge:secret/db {closed_ref}"))
    edge.api.apply(m.configmap("app", ns, depends_on=f"hub:secret/db hub:{closed_ref}"))
    remote = register(hub, daemon_ns, edge.context("unwind"))
    # A second name for the same server, through which nothing needs anything.
    register(hub, daemon_ns, edge.context("unwind"), "alias")
    running = daemon(guard="Enforce")
    wait_denied(hub, here)
    wait_denied(edge, there)
    assert wait_guard(hub, remote, "Enforcing")["status"] == "True"
    for context in ("hub", "edge"):
        refusal = kubectl("--context", context, "delete", "-n", ns, "secret/db", expect=1).stderr
        assert "Another cluster depends on it" in refusal
        assert "configmap" not in refusal
    assert not denial(hub, closed)
    assert not is_held(hub, m.namespace(closed["metadata"]["namespace"]))
    assert len(writes(edge, resource="secrets")) == 1

    # A cluster that has never been read might need anything.
    unread = register(hub, daemon_ns, "not a kubeconfig", "unread")
    wait_for(lambda: "until cluster unread has been read" in condition(hub, remote, "Guarded")["message"], "the doubt")
    kubectl("--context", "edge", "delete", "-n", ns, "cm/app")
    marker = edge.api.apply(m.secret("marker", ns, annotations=PROTECT))
    wait_held(edge, marker)
    assert is_held(hub, here)
    hub.api.delete(unread)
    wait_free(hub, here)

    kubectl("--context", "hub", "delete", "-n", ns, "cm/app")
    wait_free(edge, there)
    for context in ("hub", "edge"):
        kubectl("--context", context, "delete", "-n", ns, "secret/db")
    assert running.process.process.poll() is None


def test_instances_share_a_hub(hub, edge, ns, edge_ns, daemon, daemon_ns, writes):
    db = hub.api.apply(m.secret("db", ns, labels=ORDERED))
    near = hub.api.apply(m.configmap("app", ns, depends_on="secret/db"))
    far = edge.api.apply(m.configmap("app", ns, depends_on="hub:secret/db"))
    hub.api.patch(register(hub, daemon_ns, edge.context("unwind")), {"metadata": {"labels": {"shard": "eu"}}})
    daemon(guard="Enforce", instance="eu", clusterSelector="shard=eu")
    daemon(guard="Enforce", instance="us", clusterSelector="shard=us")
    wait_for(lambda: note(hub, db, "eu") and note(hub, db, "us"), "both holds")

    writes.reset()
    hub.api.delete(near)
    wait_for(lambda: not note(hub, db, "us"), "one hold to lift")
    wait_denied(hub, db)
    patches = [write.body["metadata"] for write in writes(verb="patch", resource="secrets")]
    assert all(patch.get("labels") != {LABEL: None} for patch in patches)
    edge.api.delete(far)
    wait_free(hub, db, m.namespace(ns))


def test_the_ways_out(hub, edge, ns, edge_ns, daemon, daemon_ns, kubectl, unwind, tmp_path):
    db, spare = (hub.api.apply(m.secret(name, ns, annotations=PROTECT)) for name in ("db", "spare"))
    there = edge.api.apply(m.secret("db", ns, annotations=PROTECT))
    remote = register(hub, daemon_ns, edge.context("unwind"))
    certificate = m.secret("unwind-webhook", daemon_ns)

    def is_unguarded():
        left = [plane.api.find(obj) for plane in (hub, edge) for obj in (POLICY, BINDING, WEBHOOK)]
        marked = [plane.api.get(obj)["metadata"] for plane in (hub, edge) for obj in (db, m.namespace(ns))]
        return not any(left) and not any("held" in json.dumps([x.get("labels"), x.get("annotations")]) for x in marked)

    running = daemon(guard="Warn")
    assert wait_guard(hub, remote, "WarnOnly")["status"] == "False"
    dry_run = ("delete", "-n", ns, "secret/spare", "--dry-run=server")
    wait_for(lambda: "is protected" in kubectl(*dry_run).stderr, "the warning")
    assert "Warning" in kubectl(*dry_run[:-1]).stderr
    assert not hub.api.find(spare)
    running.process.stop()

    running = daemon(guard="Off")
    wait_guard(hub, remote, "Off")
    wait_for(is_unguarded, "the guard to be removed")
    running.process.stop()

    running = daemon(**webhook_settings())
    wait_denied(edge, there)
    wait_for(lambda: hub.api.find(WEBHOOK), "the webhook")
    assert "is putting the guard back" in unwind("unguard", expect=1).stderr
    wait_denied(hub, db)
    wait_denied(edge, there)
    wait_for(lambda: hub.api.find(certificate), "the certificate")
    running.process.kill()
    unwind("unguard")
    assert is_unguarded()
    assert not hub.api.find(certificate)

    register(hub, daemon_ns, "not a kubeconfig", "unread")
    assert "unread: still guarded" in unwind("unguard", expect=1).stderr


def test_a_cluster_that_cannot_be_guarded_says_so_and_its_needs_outlast_it(
    hub, edge, ns, daemon, daemon_ns, private_plane
):
    flags = [
        "--disable-admission-plugins=ValidatingAdmissionPolicy",
        f"--runtime-config={ADMISSION}/validatingadmissionpolicies=false,{ADMISSION}/validatingadmissionpolicybindings=false",
    ]
    plane = private_plane(controllers=False, api_flags=flags)
    old = register(hub, daemon_ns, plane.context("unwind"), "old")
    db = hub.api.apply(m.secret("db", ns, labels=ORDERED))
    plane.api.apply(m.configmap("app", "default", depends_on=f"hub:{ns}/secret/db"))
    reader = edge.api.apply(m.role(m.unique(), verbs=["get", "list", "watch"]))
    edge.api.apply(m.binding(reader, "alice"))
    closed = register(hub, daemon_ns, edge.context("alice"))
    running = daemon(guard="Enforce")
    assert wait_guard(hub, old, "TooOld")["status"] == "False"
    status = wait_guard(hub, closed, "Forbidden")
    assert status["status"] == "False"
    assert "validatingadmissionpolicies" in status["message"]

    wait_held(hub, db)
    plane.stop_api()
    running.process.stop()
    daemon(guard="Enforce")
    wait_guard(hub, old, "Unreachable")
    wait_held(hub, hub.api.apply(m.secret("marker", ns, annotations=PROTECT)))
    assert is_held(hub, db)
