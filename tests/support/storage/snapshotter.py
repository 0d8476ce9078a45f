"""Stand-ins for the two halves of external-snapshotter: the snapshot controller and the driver's sidecar."""

import shutil
import time

from orchestrator.sandbox.cloud import RETRY_SECONDS
from orchestrator.sandbox.volumes import SNAPSHOT_API
from tests.support import manifests as m
from tests.support.sandbox.controller import add_finalizer, remove_finalizer, terminating

_PREFIX = "snapshot.storage.kubernetes.io"
CLAIM_FINALIZER = f"{_PREFIX}/pvc-as-source-protection"
SOURCE_FINALIZER = f"{_PREFIX}/volumesnapshot-as-source-protection"
BOUND_FINALIZER = f"{_PREFIX}/volumesnapshot-bound-protection"
CONTENT_FINALIZER = f"{_PREFIX}/volumesnapshotcontent-bound-protection"
_BEING_CREATED = f"{_PREFIX}/volumesnapshot-being-created"
_BEING_DELETED = f"{_PREFIX}/volumesnapshot-being-deleted"
_CONTROLLER = "snapshot-controller"
_SIDECAR = "csi-snapshotter"


class _Unusable(Exception):
    """A snapshot cannot be taken or bound as things stand; the message goes into its status."""


class SnapshotController:
    """Binds each VolumeSnapshot to a content, and holds its claim until it is ready."""

    def __init__(self, api):
        self._api = api

    def reconcile(self, snapshot):
        content = self._api.find(_content_of(snapshot))
        if terminating(snapshot):
            return self._delete(snapshot, content)
        is_bound = content and _is_bound(content, snapshot)
        wanted = [SOURCE_FINALIZER]
        if is_bound and content["spec"]["deletionPolicy"] == "Delete":
            wanted.append(BOUND_FINALIZER)
        if missing := [each for each in wanted if each not in snapshot["metadata"].get("finalizers", ())]:
            return add_finalizer(self._api, snapshot, missing[0], _CONTROLLER)
        if _is_ready(snapshot):
            return self._release_claim(snapshot)
        try:
            if is_bound:
                self._copy_status(content, snapshot)
            elif _claim_of(snapshot):
                self._create_content(snapshot)
            else:
                self._bind(content, snapshot)
        except _Unusable as error:
            _report(self._api, snapshot, {"readyToUse": False, "error": {"message": str(error)}}, _CONTROLLER)
        return RETRY_SECONDS

    def _create_content(self, snapshot):
        claim = self._api.find(_claim_of(snapshot))
        if not claim or claim["status"]["phase"] != "Bound":
            raise _Unusable("the claim is missing or not bound")
        if terminating(claim) and CLAIM_FINALIZER not in claim["metadata"]["finalizers"]:
            raise _Unusable("the claim is being deleted")
        volume = self._api.get(m.named("v1", "PersistentVolume", claim["spec"]["volumeName"]))
        if "csi" not in volume["spec"]:
            raise _Unusable("the volume has no CSI driver")
        class_ = self._class_for(snapshot, volume["spec"]["csi"]["driver"])
        add_finalizer(self._api, claim, CLAIM_FINALIZER, _CONTROLLER)
        reference = {key: snapshot["metadata"][key] for key in ("name", "namespace", "uid")}
        spec = {
            "deletionPolicy": class_["deletionPolicy"],
            "driver": class_["driver"],
            "source": {"volumeHandle": volume["spec"]["csi"]["volumeHandle"]},
            "sourceVolumeMode": volume["spec"]["volumeMode"],
            "volumeSnapshotClassName": class_["metadata"]["name"],
            "volumeSnapshotRef": {"apiVersion": SNAPSHOT_API, "kind": "VolumeSnapshot", **reference},
        }
        content = _content_of(snapshot) | {"spec": spec}
        content["metadata"]["finalizers"] = [CONTENT_FINALIZER]
        self._api.apply(content, _CONTROLLER)

    def _class_for(self, snapshot, driver):
        classes = self._api.list(SNAPSHOT_API, "VolumeSnapshotClass")
        if name := snapshot["spec"].get("volumeSnapshotClassName"):
            classes = [each for each in classes if each["metadata"]["name"] == name]
        else:
            defaults = [each for each in classes if _annotations(each).get(f"{_PREFIX}/is-default-class") == "true"]
            classes = [each for each in defaults if each["driver"] == driver]
        if len(classes) != 1:
            raise _Unusable(f"{len(classes)} snapshot classes fit")
        return classes[0]

    def _bind(self, content, snapshot):
        if not content or "snapshotHandle" not in content["spec"]["source"]:
            raise _Unusable("the content is missing, or is not pre-provisioned")
        reference, metadata = content["spec"]["volumeSnapshotRef"], snapshot["metadata"]
        if reference.get("uid") or any(reference[key] != metadata[key] for key in ("name", "namespace")):
            raise _Unusable("the content is bound to another snapshot")
        add_finalizer(self._api, content, CONTENT_FINALIZER, _CONTROLLER)
        self._api.patch(content, {"spec": {"volumeSnapshotRef": {"uid": metadata["uid"]}}}, "", _CONTROLLER)

    def _copy_status(self, content, snapshot):
        source = content.get("status", {})
        status = {
            "boundVolumeSnapshotContentName": content["metadata"]["name"],
            "readyToUse": source.get("readyToUse", False),
            "restoreSize": "1Gi" if "restoreSize" in source else None,
            "error": source.get("error"),
        }
        _report(self._api, snapshot, status, _CONTROLLER)

    def _delete(self, snapshot, content):
        finalizers = snapshot["metadata"].get("finalizers", [])
        released = {SOURCE_FINALIZER, BOUND_FINALIZER}
        if released.isdisjoint(finalizers):
            return None
        if content and _is_bound(content, snapshot):
            if self._is_being_restored(snapshot):
                return RETRY_SECONDS
            _annotate(self._api, content, _BEING_DELETED, "yes", _CONTROLLER)
            if content["spec"]["deletionPolicy"] == "Delete":
                self._api.delete(content)
                released.remove(BOUND_FINALIZER)
        # The claim is let go even if this snapshot has not been cut yet.
        self._release_claim(snapshot)
        if not released.isdisjoint(finalizers):
            self._api.set_finalizers(snapshot, [each for each in finalizers if each not in released], _CONTROLLER)
        return RETRY_SECONDS

    def _is_being_restored(self, snapshot):
        metadata = snapshot["metadata"]
        return any(
            claim["status"]["phase"] == "Pending"
            and claim["spec"].get("dataSource", {}).get("name") == metadata["name"]
            for claim in self._api.list("v1", "PersistentVolumeClaim", metadata["namespace"])
        )

    def _release_claim(self, snapshot):
        address = _claim_of(snapshot)
        if not address or not (claim := self._api.find(address)):
            return
        for other in self._api.list(SNAPSHOT_API, "VolumeSnapshot", snapshot["metadata"]["namespace"]):
            is_another = other["metadata"]["uid"] != snapshot["metadata"]["uid"]
            if is_another and _claim_of(other) == address and not _is_ready(other):
                return
        remove_finalizer(self._api, claim, CLAIM_FINALIZER, _CONTROLLER)


class Sidecar:
    """Cuts and erases the snapshots of one driver. A cut takes `seconds()`, and reads the volume at its end."""

    def __init__(self, api, disks, driver, seconds):
        self._api = api
        self._disks = disks
        self._driver = driver
        self._seconds = seconds
        self._began = {}

    def reconcile(self, content):
        if content["spec"]["driver"] != self._driver:
            return None
        if _should_delete(content):
            handle = content.get("status", {}).get("snapshotHandle")
            if handle and content["spec"]["deletionPolicy"] == "Delete":
                self._disks.snapshot(handle).unlink(missing_ok=True)
            return remove_finalizer(self._api, content, CONTENT_FINALIZER, _SIDECAR)
        if "status" in content:
            return _annotate(self._api, content, _BEING_CREATED, None, _SIDECAR)
        if handle := content["spec"]["source"].get("snapshotHandle"):
            return self._finish(content, handle)
        return self._cut(content)

    def _cut(self, content):
        _annotate(self._api, content, _BEING_CREATED, "yes", _SIDECAR)
        uid = content["metadata"]["uid"]
        if time.monotonic() < self._began.setdefault(uid, time.monotonic()) + self._seconds():
            return RETRY_SECONDS
        handle = f"snapshot-{uid}"
        folder = self._disks.volume(content["spec"]["source"]["volumeHandle"])
        if folder.exists():
            archive = shutil.make_archive(self._disks.snapshot(handle), "gztar", folder)
            shutil.move(archive, self._disks.snapshot(handle))
        return self._finish(content, handle)

    def _finish(self, content, handle):
        status = {"readyToUse": False, "error": {"message": "the driver has no such volume or snapshot"}}
        if self._disks.snapshot(handle).exists():
            status = {"readyToUse": True, "snapshotHandle": handle, "restoreSize": 2**30}
        _report(self._api, content, status, _SIDECAR)


def _should_delete(content):
    if not terminating(content):
        return False
    if "snapshotHandle" in content["spec"]["source"] and not content["spec"]["volumeSnapshotRef"].get("uid"):
        return True
    return _BEING_DELETED in _annotations(content) and _BEING_CREATED not in _annotations(content)


def _content_of(snapshot):
    name = snapshot["spec"]["source"].get("volumeSnapshotContentName", f"snapcontent-{snapshot['metadata']['uid']}")
    return m.named(SNAPSHOT_API, "VolumeSnapshotContent", name)


def _claim_of(snapshot):
    name = snapshot["spec"]["source"].get("persistentVolumeClaimName")
    return name and m.named("v1", "PersistentVolumeClaim", name, snapshot["metadata"]["namespace"])


def _is_bound(content, snapshot):
    return content["spec"]["volumeSnapshotRef"].get("uid") == snapshot["metadata"]["uid"]


def _is_ready(snapshot):
    return snapshot.get("status", {}).get("readyToUse", False)


def _annotations(obj):
    return obj["metadata"].get("annotations", {})


def _annotate(api, obj, key, value, field_manager):
    if _annotations(obj).get(key) != value:
        api.patch(obj, {"metadata": {"annotations": {key: value}}}, "", field_manager)


def _report(api, obj, status, field_manager):
    if any(obj.get("status", {}).get(key) != value for key, value in status.items()):
        api.patch(obj, {"status": status}, "status", field_manager)
