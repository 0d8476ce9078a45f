"""Outside an ordered Namespace, the guard holds what was asked for in Unwind's own terms, and nothing else."""

from tests.cluster.daemon.guard.helpers import ORDERED, denial, is_held, wait_denied, wait_free
from tests.support import manifests as m
from tests.support.cluster import create_namespace, wait_gone


def test_data_is_held_while_a_plain_delete_would_break_its_policy(hub, ns, daemon, kubectl, unwind, order):
    owner = order.create(hub, m.configmap("owner", ns))
    retained = order.create(hub, m.pvc("retained", ns, annotations={"unwind.dev/policy": "Retain"}, owner=owner))
    orphaned = hub.api.apply(m.pvc("orphaned", ns, {"volumeName": ns}, annotations={"unwind.dev/policy": "Orphan"}))
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disk.example.com", "volumeHandle": ns},
        "claimRef": {key: orphaned["metadata"][key] for key in ("namespace", "name", "uid")},
        "persistentVolumeReclaimPolicy": "Delete",
    }
    volume = hub.api.apply(m.manifest("v1", "PersistentVolume", ns, spec=spec))
    hub.api.apply(m.pvc("helms", ns, annotations={"helm.sh/resource-policy": "keep"}))
    daemon(guard="Enforce")
    wait_denied(hub, retained, owner, orphaned, m.namespace(ns))

    for door in ("pvc/retained", "cm/owner"):
        refusal = kubectl("delete", "-n", ns, door, expect=1).stderr
        assert "is data that must survive (Retain by annotation unwind.dev/policy)" in refusal
    kubectl("delete", "-n", ns, "pvc/helms", "--wait=false")

    hub.api.patch(volume, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    wait_free(hub, orphaned, volume)
    kubectl("delete", "-n", ns, "pvc/orphaned", f"pv/{ns}", "--wait=false")

    # The command that the denial gives.
    unwind("delete", f"{ns}/configmap/owner", "--yes")
    wait_gone(hub, owner)
    order.assert_untouched(retained)


def test_a_namespace_that_never_asked_is_deleted_as_before(hub, ns, daemon, kubectl):
    def pair(namespace):
        need = {"config.kubernetes.io/depends-on": f"/namespaces/{namespace}/ConfigMap/db"}
        hub.api.apply(m.configmap("app", namespace, annotations=need))
        return hub.api.apply(m.configmap("db", namespace))

    plain, own = create_namespace(hub), create_namespace(hub)
    hub.api.patch(m.namespace(ns), {"metadata": {"labels": ORDERED}})
    unasked, asked = pair(plain), pair(ns)
    # The namespace controller goes by name and stops at the first denial, so it would never reach the dependent.
    needed = hub.api.apply(m.configmap("a-db", own))
    hub.api.apply(m.configmap("b-app", own, depends_on="cm/a-db"))
    daemon(guard="Enforce")
    wait_denied(hub, asked, needed)

    assert not is_held(hub, unasked)
    assert not denial(hub, unasked)
    kubectl("delete", "namespace", plain, own, "--wait=false")
    wait_gone(hub, m.namespace(plain), m.namespace(own), timeout=40)
