"""A plan, the guard and a drain give the same verdict, and give it before any write."""

from orchestrator.sandbox.crds import crd
from tests.cluster.daemon.guard.helpers import wait_denied
from tests.support import manifests as m
from tests.support.cluster import install_crds, wait_gone
from tests.support.daemon import API_VERSION
from tests.support.sandbox.controller import clears_finalizer

KEEP = {"helm.sh/resource-policy": "keep"}
DRAIN = ("--drain", "edge", "--cluster", "edge=edge", "-o", "json")


def blockers(result):
    return {(blocker["ref"].rpartition("/")[2], blocker["reason"]) for blocker in result.json()["blockers"]}


def test_a_typo_on_a_namespace_holds_its_claims_at_every_door(hub, ns, daemon, unwind):
    hub.api.patch(m.namespace(ns), {"metadata": {"annotations": {"unwind.dev/policy": "Protected"}}})
    claim = hub.api.create(m.pvc("data", ns))
    rule = {"match": {"types": ["namespaces"], "names": ["default"]}, "policy": "Protect"}
    hub.api.create(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))
    daemon(guard="Enforce")
    wait_denied(hub, claim)
    refused = unwind("plan", "-n", ns, "pvc/data", "--delete-data", "-o", "json", expect=3)
    assert blockers(refused) == {("data", "InvalidPolicy")}

    hub.api.patch(m.namespace("default"), {"metadata": {"annotations": {"unwind.dev/policy": "Delete"}}})
    try:
        drain = unwind("plan", "--drain", "hub", "--delete-data", "-o", "json", expect=3)
    finally:
        hub.api.patch(m.namespace("default"), {"metadata": {"annotations": {"unwind.dev/policy": None}}})
    assert blockers(drain) >= {(ns, "InvalidPolicy"), ("data", "InvalidPolicy"), ("default", "Protected")}


def test_a_drain_names_every_loss_first_and_then_calls_the_cluster_safe(hub, edge, edge_ns, controller, writes, unwind):
    empty = [crd("kept.example.com", kind) for kind in ("First", "Second", "Third")]
    for definition in empty:
        definition["metadata"]["annotations"] = KEEP
    install_crds(edge, *empty)
    notes = edge.api.create(m.configmap("notes", edge_ns, annotations=KEEP))
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    disk = edge.api.create(m.manifest("v1", "PersistentVolume", edge_ns, spec=spec))
    finalizer = "service.kubernetes.io/load-balancer-cleanup"
    service = edge.api.create(m.service("was-balanced", edge_ns, finalizers=[finalizer]))
    controller(edge, "v1", "Service", clears_finalizer(edge.client("operator"), finalizer, 0.1), edge_ns)

    expected = {("notes", "CannotKeep"), (edge_ns, "DataWithoutConsent")}
    assert blockers(unwind("plan", *DRAIN, expect=3)) == expected
    assert blockers(unwind("delete", *DRAIN, "--yes", expect=3)) == expected
    assert writes() == []

    accepted = ("--destroy", "pv", "--ignore-dependent", f"edge:{edge_ns}/configmap/notes")
    assert unwind("delete", *DRAIN, *accepted, "--yes").json()["risks"] == {"edge": []}
    wait_gone(edge, disk, service, timeout=0)
    assert edge.api.find(notes)
