"""The driver and the snapshot controller as threads, which need no further programs."""

import contextlib
import math

from orchestrator.sandbox.cloud import RETRY_SECONDS
from orchestrator.sandbox.volumes import SNAPSHOT_API, Provisioner
from tests.support import manifests as m
from tests.support.sandbox.controller import Controller
from tests.support.storage.base import Storage
from tests.support.storage.snapshotter import Sidecar, SnapshotController


class StandInStorage(Storage):
    """A snapshot takes `snapshot_seconds` to be ready. Released volumes wait while `is_erasing` is false."""

    snapshot_seconds = 0.3
    is_erasing = True

    @contextlib.contextmanager
    def slow_snapshots(self):
        usual = self.snapshot_seconds
        self.snapshot_seconds = math.inf
        try:
            yield
        finally:
            self.snapshot_seconds = usual

    def _snapshot_crds(self):
        group = SNAPSHOT_API.partition("/")[0]
        definitions = [
            m.crd(group, "VolumeSnapshot", short_names=["vs"]),
            m.crd(group, "VolumeSnapshotContent", namespaced=False, short_names=["vsc"]),
            m.crd(group, "VolumeSnapshotClass", namespaced=False, plural="volumesnapshotclasses"),
        ]
        for definition in definitions:
            definition["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
        return definitions

    @contextlib.contextmanager
    def _run_driver(self, token):
        api = self.plane.client(token=token)
        provisioner = Provisioner(api, self.disks, self.driver)

        def reconcile_volume(volume):
            return provisioner.reconcile_volume(volume) if self.is_erasing else RETRY_SECONDS

        with contextlib.ExitStack() as threads:
            threads.enter_context(Controller(api, "v1", "PersistentVolumeClaim", provisioner.reconcile_claim))
            threads.enter_context(Controller(api, "v1", "PersistentVolume", reconcile_volume))
            if self.has_snapshots:
                sidecar = Sidecar(api, self.disks, self.driver, lambda: self.snapshot_seconds)
                threads.enter_context(Controller(api, SNAPSHOT_API, "VolumeSnapshotContent", sidecar.reconcile))
            yield

    def _run_snapshot_controller(self, token):
        api = self.plane.client(token=token)
        return Controller(api, SNAPSHOT_API, "VolumeSnapshot", SnapshotController(api).reconcile)
