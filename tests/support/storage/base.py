"""What a test does with a CSI driver, whichever one runs."""

import contextlib
import tarfile
import tempfile
from pathlib import Path

from orchestrator.sandbox.volumes import DRIVER, SNAPSHOT_API, Disks, storage_class
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace, install_crds
from tests.support.sandbox.workloads import Workload, controller_manifests

DEFAULT_SNAPSHOT_CLASS = "snapshot.storage.kubernetes.io/is-default-class"

_FILE = "contents"
_SNAPSHOT_RULES = {
    "": ["persistentvolumes", "persistentvolumeclaims", "events"],
    "snapshot.storage.k8s.io": [
        "volumesnapshots",
        "volumesnapshots/status",
        "volumesnapshotcontents",
        "volumesnapshotcontents/status",
        "volumesnapshotclasses",
    ],
}
_DRIVER_RULES = _SNAPSHOT_RULES | {"storage.k8s.io": ["storageclasses", "csinodes", "volumeattachments"]}


class Storage(contextlib.ExitStack):
    """Installs a driver in a Namespace of its own. Its programs work only while their Pods run.

    `manifests` has all that was installed but the Namespace and the CRDs. With `snapshots`, that includes the
    snapshot controller and a default VolumeSnapshotClass whose policy is Delete.
    """

    def __init__(self, plane, *, driver=DRIVER, snapshots=False):
        super().__init__()
        self.plane = plane
        self.driver = driver
        self.has_snapshots = snapshots
        self.manifests = []
        self._api = plane.api

    def __enter__(self):
        with contextlib.ExitStack() as starting:
            self.folder = Path(starting.enter_context(tempfile.TemporaryDirectory(prefix="unwind-disks-")))
            self.disks = Disks(self.folder)
            self.namespace = create_namespace(self.plane, m.unique("csi"))
            self._install(m.manifest("storage.k8s.io/v1", "CSIDriver", self.driver, spec={"attachRequired": False}))
            if self.has_snapshots:
                install_crds(self.plane, *self._snapshot_crds())
                self.snapshot_class("Delete")
                deployment = self._install_controller("snapshot-controller", _SNAPSHOT_RULES)
                starting.enter_context(Workload(self.plane, deployment, self._run_snapshot_controller))
            self.deployment = self._install_controller(f"{self.driver.partition('.')[0]}-csi-controller", _DRIVER_RULES)
            starting.enter_context(Workload(self.plane, self.deployment, self._run_driver))
            self.push(starting.pop_all())
        return self

    def storage_class(self, reclaim="Delete", binding="Immediate"):
        """Return the name of a StorageClass of this driver."""
        return self._install(
            storage_class(f"{self.namespace}-{reclaim}-{binding}".lower(), self.driver, reclaim, binding)
        )

    def snapshot_class(self, policy):
        """Return the name of a VolumeSnapshotClass of this driver."""
        annotations = {DEFAULT_SNAPSHOT_CLASS: "true"} if policy == "Delete" else {}
        name = f"{self.namespace}-{policy}".lower()
        fields = {"driver": self.driver, "deletionPolicy": policy}
        return self._install(m.manifest(SNAPSHOT_API, "VolumeSnapshotClass", name, annotations=annotations, **fields))

    def claim(self, name, namespace, contents=None, *, reclaim="Delete", snapshot=None, **options):
        """Create a claim, from a snapshot if one is given. Wait for its volume, write `contents`, and return it."""
        spec = {"storageClassName": self.storage_class(reclaim)}
        if snapshot:
            source = {"apiGroup": "snapshot.storage.k8s.io", "kind": "VolumeSnapshot"}
            spec["dataSource"] = source | {"name": snapshot["metadata"]["name"]}
        claim = self._api.create(m.pvc(name, namespace, spec, **options))
        volume = self.volume(claim)
        if contents is not None:
            self.write(volume, contents)
        return self._api.get(claim)

    def volume(self, claim):
        """Wait until a claim is bound, and return its PersistentVolume."""
        name = claim["metadata"]["name"]
        wait_for(lambda: (self._api.find(claim) or {}).get("status", {}).get("phase") == "Bound", f"{name} to be bound")
        return self._api.get(m.named("v1", "PersistentVolume", self._api.get(claim)["spec"]["volumeName"]))

    def write(self, volume, contents):
        self._file(volume).write_bytes(contents)

    def read(self, volume):
        """Return the bytes behind a PersistentVolume, which need not exist any more, or None if they were erased."""
        file = self._file(volume)
        return file.read_bytes() if file.exists() else None

    def snapshot(self, name, claim, policy="Delete", **options):
        """Create a VolumeSnapshot, and return it once it has a content. It need not be ready yet."""
        source = {"persistentVolumeClaimName": claim["metadata"]["name"]}
        spec = {"source": source, "volumeSnapshotClassName": self.snapshot_class(policy)}
        namespace = claim["metadata"]["namespace"]
        snapshot = self._api.apply(m.manifest(SNAPSHOT_API, "VolumeSnapshot", name, namespace, spec=spec, **options))
        self._status(snapshot, "boundVolumeSnapshotContentName")
        return self._api.get(snapshot)

    def content(self, snapshot):
        """Wait until a snapshot is ready, and return its VolumeSnapshotContent."""
        self._status(snapshot, "readyToUse")
        name = self._status(snapshot, "boundVolumeSnapshotContentName")
        return self._api.get(m.named(SNAPSHOT_API, "VolumeSnapshotContent", name))

    def stored_snapshots(self):
        """Return the bytes in each snapshot that the driver holds, by handle."""
        return {path.stem: _archived(path) for path in self.folder.glob("*.snap")}

    def slow_snapshots(self):
        """Return a context manager within which no snapshot is cut, and so none becomes ready."""
        raise NotImplementedError

    def _snapshot_crds(self):
        raise NotImplementedError

    def _run_driver(self, token):
        raise NotImplementedError

    def _run_snapshot_controller(self, token):
        raise NotImplementedError

    def _install(self, manifest):
        if manifest not in self.manifests:
            self.manifests.append(manifest)
            self._api.apply(manifest)
        return manifest["metadata"]["name"]

    def _install_controller(self, name, rules):
        manifests = controller_manifests(name, self.namespace, rules)
        for manifest in manifests:
            self._install(manifest)
        return manifests[-1]

    def _status(self, obj, field):
        return wait_for(
            lambda: self._api.get(obj).get("status", {}).get(field), f"{field} of {obj['metadata']['name']}"
        )

    def _file(self, volume):
        return self.disks.volume(volume["spec"]["csi"]["volumeHandle"]) / _FILE


def _archived(path):
    with tarfile.open(path) as archive:
        return archive.extractfile(f"./{_FILE}").read() if f"./{_FILE}" in archive.getnames() else b""
