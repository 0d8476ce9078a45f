"""The stand-in driver does what the real one does. Unwind plays no part."""

from orchestrator.sandbox.volumes import ERASE_FINALIZER, SNAPSHOT_API
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import wait_gone
from tests.support.storage.snapshotter import CLAIM_FINALIZER
from tests.support.volumes import mounting


def finalizers(plane, obj):
    return plane.api.get(obj)["metadata"].get("finalizers", [])


def test_the_reclaim_policy_decides_and_only_a_running_driver_erases(hub, ns, any_storage):
    storage = any_storage(hub)
    late = hub.api.create(
        m.pvc("late", ns, {"storageClassName": storage.storage_class(binding="WaitForFirstConsumer")})
    )
    erased, kept, stranded = claims = [storage.claim(name, ns, b"rows") for name in ("erased", "kept", "stranded")]
    volumes = {claim["metadata"]["name"]: storage.volume(claim) for claim in claims}
    assert hub.api.get(late)["status"]["phase"] == "Pending"
    hub.api.create(m.pod("consumer", ns, mounting(late)))
    storage.volume(late)

    assert ERASE_FINALIZER in finalizers(hub, volumes["kept"])
    hub.api.patch(volumes["kept"], {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
    wait_for(lambda: ERASE_FINALIZER not in finalizers(hub, volumes["kept"]), "the finalizer to follow the policy")
    hub.api.delete(kept)
    hub.api.delete(erased)
    wait_gone(hub, volumes["erased"])

    hub.api.delete(storage.deployment)
    wait_for(lambda: not hub.api.list("v1", "Pod", storage.namespace), "the driver to stop")
    hub.api.delete(stranded)
    wait_for(lambda: hub.api.get(volumes["stranded"])["status"]["phase"] == "Released", "the volume to be released")
    assert [storage.read(volume) for volume in volumes.values()] == [None, b"rows", b"rows"]


def test_a_snapshot_holds_its_claim_only_while_it_exists_and_comes_back_by_its_handle(hub, ns, any_storage):
    storage = any_storage(hub, snapshots=True)
    patient, hasty = (storage.claim(name, ns, name.encode()) for name in ("patient", "hasty"))
    lost_volume = storage.volume(hasty)
    with storage.slow_snapshots():
        kept, lost = storage.snapshot("kept", patient, "Retain"), storage.snapshot("lost", hasty, "Retain")
        for obj in (patient, hasty, lost):
            hub.api.delete(obj)
        wait_gone(hub, lost, hasty, lost_volume)
        assert CLAIM_FINALIZER in finalizers(hub, patient)
    content = storage.content(kept)
    handle = content["status"]["snapshotHandle"]
    hub.api.delete(kept)
    wait_gone(hub, patient, kept)
    assert storage.stored_snapshots() == {handle: b"patient"}

    def snapshot_of(name, content_name):
        spec = {"source": {"volumeSnapshotContentName": content_name}}
        return hub.api.apply(m.manifest(SNAPSHOT_API, "VolumeSnapshot", name, ns, spec=spec))

    rebound = snapshot_of("kept", content["metadata"]["name"])
    wait_for(lambda: hub.api.get(rebound).get("status", {}).get("error"), "the old content to be refused")
    spec = {
        "deletionPolicy": "Delete",
        "driver": storage.driver,
        "source": {"snapshotHandle": handle},
        "volumeSnapshotRef": {"name": "again", "namespace": ns},
    }
    hub.api.apply(m.manifest(SNAPSHOT_API, "VolumeSnapshotContent", ns, spec=spec))
    again = snapshot_of("again", ns)
    assert storage.read(storage.volume(storage.claim("copy", ns, snapshot=again))) == b"patient"

    hub.api.delete(again)
    wait_gone(hub, again)
    assert storage.stored_snapshots() == {}
