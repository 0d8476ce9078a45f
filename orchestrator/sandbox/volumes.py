"""A stand-in CSI driver with its provisioner. A volume is a folder, and a snapshot an archive of one.

It provisions, erases and uses its finalizer when Kubernetes' external-provisioner would.
"""

import contextlib
import shutil
import tarfile
import threading
from pathlib import Path

from orchestrator.sandbox.client import FAILURES, Client, Object, named
from orchestrator.sandbox.cloud import RETRY_SECONDS

DRIVER = "disk.csi.example.com"
ERASE_FINALIZER = "external-provisioner.volume.kubernetes.io/finalizer"
FIELD_MANAGER = "csi-provisioner"
SNAPSHOT_API = "snapshot.storage.k8s.io/v1"

_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


def storage_class(name: str, driver: str = DRIVER, reclaim: str = "Delete", binding: str = "Immediate") -> Object:
    fields = {"provisioner": driver, "reclaimPolicy": reclaim, "volumeBindingMode": binding}
    return named("storage.k8s.io/v1", "StorageClass", name) | fields


class Disks:
    """The storage behind a driver, by handle."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def volume(self, handle: str) -> Path:
        return self._folder / handle

    def snapshot(self, handle: str) -> Path:
        return self._folder / f"{handle}.snap"


class Provisioner:
    """Makes a volume for each claim of a class that names `driver`, and erases a released one that says Delete."""

    def __init__(self, api: Client, disks: Disks, driver: str = DRIVER) -> None:
        self._api = api
        self._disks = disks
        self._driver = driver

    def run(self, stop: threading.Event) -> None:
        """Reconcile every claim and volume until `stop` is set. The next pass repeats what failed."""
        reconcilers = {"PersistentVolumeClaim": self.reconcile_claim, "PersistentVolume": self.reconcile_volume}
        while not stop.wait(RETRY_SECONDS):
            for kind, reconcile in reconcilers.items():
                with contextlib.suppress(*FAILURES):
                    for obj in self._api.list("v1", kind):
                        with contextlib.suppress(*FAILURES):
                            reconcile({"apiVersion": "v1", "kind": kind, **obj})

    def reconcile_claim(self, claim: Object) -> float | None:
        """Provision a volume if the claim needs one. Return the seconds after which to look again, if any."""
        annotations = claim["metadata"].get("annotations", {})
        is_ours = annotations.get("volume.kubernetes.io/storage-provisioner") == self._driver
        if not is_ours or claim["spec"].get("volumeName"):
            return None
        class_ = self._api.get(storage_class(claim["spec"]["storageClassName"]))
        if class_["volumeBindingMode"] != "Immediate" and "volume.kubernetes.io/selected-node" not in annotations:
            return None
        volume = self._volume_for(claim, class_)
        if self._api.find(volume):
            return None
        folder = self._disks.volume(volume["spec"]["csi"]["volumeHandle"])
        if "dataSource" not in claim["spec"]:
            folder.mkdir(exist_ok=True)
        elif handle := self._snapshot_handle(claim):
            with tarfile.open(self._disks.snapshot(handle)) as archive:
                archive.extractall(folder, filter="tar")
        else:
            return RETRY_SECONDS
        self._api.request("POST", f"/api/v1/persistentvolumes?fieldManager={FIELD_MANAGER}", volume)
        return None

    def reconcile_volume(self, volume: Object) -> None:
        """Keep the finalizer in step with the reclaim policy, and erase the volume once it is released."""
        metadata = volume["metadata"]
        if metadata.get("annotations", {}).get(_PROVISIONED_BY) != self._driver:
            return
        finalizers = metadata.get("finalizers", [])
        is_terminating = "deletionTimestamp" in metadata
        phase = volume["status"]["phase"]
        if volume["spec"]["persistentVolumeReclaimPolicy"] != "Delete":
            self._release(volume)
        elif phase == "Bound" and not is_terminating and ERASE_FINALIZER not in finalizers:
            self._api.set_finalizers(volume, [*finalizers, ERASE_FINALIZER], FIELD_MANAGER)
        elif phase == "Released" and (ERASE_FINALIZER in finalizers or not is_terminating):
            shutil.rmtree(self._disks.volume(volume["spec"]["csi"]["volumeHandle"]), ignore_errors=True)
            self._release(self._api.request("DELETE", self._api.path(volume)))

    def _release(self, volume: Object) -> None:
        finalizers = volume["metadata"].get("finalizers", [])
        if ERASE_FINALIZER in finalizers:
            self._api.set_finalizers(volume, [each for each in finalizers if each != ERASE_FINALIZER], FIELD_MANAGER)

    def _volume_for(self, claim: Object, class_: Object) -> Object:
        metadata = claim["metadata"]
        volume = named("v1", "PersistentVolume", f"pvc-{metadata['uid']}")
        volume["metadata"]["annotations"] = {_PROVISIONED_BY: self._driver}
        if class_["reclaimPolicy"] == "Delete":
            volume["metadata"]["finalizers"] = [ERASE_FINALIZER]
        reference = {key: metadata[key] for key in ("name", "namespace", "uid", "resourceVersion")}
        volume["spec"] = {
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **reference},
            "csi": {"driver": self._driver, "volumeHandle": f"disk-{metadata['uid']}"},
            "persistentVolumeReclaimPolicy": class_["reclaimPolicy"],
            "storageClassName": class_["metadata"]["name"],
        }
        return volume

    def _snapshot_handle(self, claim: Object) -> str | None:
        """Return the handle of the snapshot that the claim starts from, once that snapshot can be used."""
        name = claim["spec"]["dataSource"]["name"]
        snapshot = self._api.get(named(SNAPSHOT_API, "VolumeSnapshot", name, claim["metadata"]["namespace"]))
        status = snapshot.get("status", {})
        if "deletionTimestamp" in snapshot["metadata"] or not status.get("readyToUse"):
            return None
        content = self._api.get(named(SNAPSHOT_API, "VolumeSnapshotContent", status["boundVolumeSnapshotContentName"]))
        is_bound = content["spec"]["volumeSnapshotRef"].get("uid") == snapshot["metadata"]["uid"]
        return content["status"]["snapshotHandle"] if is_bound and content["spec"]["driver"] == self._driver else None
