"""Retained volumes and snapshots come back with their bytes, and the exit code is 4 wherever they do not."""

import shlex

from orchestrator.sandbox.volumes import SNAPSHOT_API
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import wait_gone
from tests.support.daemon import API_VERSION, install_unwind

ORPHAN = ("--orphan", "pvc", "--orphan", "volumesnapshot", "--yes")


def test_a_claim_and_a_snapshot_come_back_twice_and_are_then_erased_as_before(hub, ns, any_storage, unwind):
    install_unwind(hub)
    api = hub.api
    storage = any_storage(hub, snapshots=True)
    claim = storage.claim("data", ns, b"monday")
    volume = storage.volume(claim)
    snapshot = storage.snapshot("backup", claim)
    handle = storage.content(snapshot)["status"]["snapshotHandle"]
    storage.write(volume, b"tuesday")

    # The second time, the content is one that a restore made.
    for _ in range(2):
        unwind("delete", "-n", ns, "pvc/data", "volumesnapshot/backup", *ORPHAN)
        unwind("restore", "last", "--yes")

        assert storage.read(storage.volume(claim)) == b"tuesday"
        assert api.get(volume)["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        content = storage.content(snapshot)
        assert (content["status"]["snapshotHandle"], content["spec"]["deletionPolicy"]) == (handle, "Delete")
        assert not [key for key in content["metadata"].get("annotations", ()) if "being" in key or "unwind" in key]
        wait_for(lambda: len(api.list(SNAPSHOT_API, "VolumeSnapshotContent")) == 1, "the old content to go")
        assert (storage.stored_snapshots(), api.list(API_VERSION, "Remnant")) == ({handle: b"monday"}, [])
    unwind("restore", "last", "--yes")

    api.delete(snapshot)
    api.delete(claim)
    wait_for(lambda: storage.read(volume) is None and not storage.stored_snapshots(), "the driver to erase both")


def test_an_export_binds_both_in_the_same_cluster_and_takes_no_new_snapshot(hub, ns, any_storage, unwind, kubectl):
    install_unwind(hub)
    storage = any_storage(hub, snapshots=True)
    claim = storage.claim("data", ns, b"monday")
    snapshot = storage.snapshot("backup", claim)
    handle = storage.content(snapshot)["status"]["snapshotHandle"]
    storage.write(storage.volume(claim), b"tuesday")
    unwind("delete", "-n", ns, "pvc/data", "volumesnapshot/backup", *ORPHAN)
    wait_for(lambda: hub.api.list("v1", "PersistentVolume")[0]["status"]["phase"] == "Released", "a Released volume")

    exported = unwind("remnants", "export").stdout
    kubectl("apply", "-f", "-", stdin=exported)

    volume = storage.volume(claim)
    assert storage.read(volume) == b"tuesday"
    assert storage.content(snapshot)["status"]["snapshotHandle"] == handle
    assert storage.stored_snapshots() == {handle: b"monday"}
    kubectl("apply", "-f", "-", stdin=exported, expect=None)
    assert hub.api.get(volume)["spec"]["claimRef"]["uid"] == volume["spec"]["claimRef"]["uid"]


def test_data_that_is_not_bound_again_is_not_called_back(hub, ns, storage, unwind):
    install_unwind(hub)
    api = hub.api
    storage = storage(hub, snapshots=True)
    replaced, robbed = (storage.claim(name, ns, b"rows") for name in ("replaced", "robbed"))
    volumes = [storage.volume(claim) for claim in (replaced, robbed)]
    snapshot = storage.snapshot("backup", replaced)
    content = storage.content(snapshot)
    unwind("delete", "-n", ns, "pvc/replaced", "pvc/robbed", "volumesnapshot/backup", *ORPHAN)
    storage.claim("replaced", ns)
    api.patch(volumes[1], {"spec": {"claimRef": {"name": "someone-else", "uid": None}}})
    api.delete(content)
    wait_gone(hub, content)

    shown = unwind("restore", "last", "--yes", "--timeout", "1s", expect=4).prose

    assert "another PersistentVolumeClaim has its name" in shown
    assert f"{ns}/persistentvolumeclaim/robbed: it is not bound to PersistentVolume" in shown
    assert not api.find(snapshot)
    assert len(api.list(API_VERSION, "Remnant")) == 3
    assert [api.get(each)["spec"]["persistentVolumeReclaimPolicy"] for each in volumes] == ["Retain", "Retain"]

    api.delete(replaced)
    wait_gone(hub, replaced)
    unwind("restore", "last", "--yes", "--timeout", "3s", expect=4)
    assert storage.read(storage.volume(replaced)) == b"rows"


def test_a_namespace_admin_s_claim_never_gets_someone_else_s_volume(hub, ns, unwind, kubeconfig, kubectl):
    api = hub.api
    role = m.role("admin", ns)
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "persistentVolumeReclaimPolicy": "Retain",
        "storageClassName": ns,
        "hostPath": {"path": "/unused"},
    }
    own, other = (m.manifest("v1", "PersistentVolume", f"{ns}-{name}", spec=spec) for name in ("own", "other"))
    api.create_all([role, m.binding(role, "alice"), own, other])
    claim = api.create(m.pvc("data", ns, {"storageClassName": ns, "volumeName": f"{ns}-own"}))
    wait_for(lambda: api.get(claim)["status"]["phase"] == "Bound", "the claim to be bound")
    alice = kubeconfig(user="alice")

    unwind("delete", f"{ns}/pvc/data", "--delete-data", "--yes", kubeconfig=alice)
    result = unwind("restore", "last", "--yes", "--timeout", "1s", "-o", "json", kubeconfig=alice, expect=4).json()

    assert api.get(claim)["spec"]["volumeName"] == f"{ns}-own"
    assert "claimRef" not in api.get(other)["spec"]
    (failure,) = result["failed"]
    kubectl(*shlex.split(failure["message"].partition(": kubectl ")[2]))
    wait_for(lambda: api.get(own)["status"]["phase"] in ("Available", "Bound"), "the volume to be freed")
    assert api.get(own)["spec"]["claimRef"]["name"] == "data"
