"""csi-driver-host-path with external-provisioner and external-snapshotter, as processes.

None of them opens a port unless it is given one, and the driver's socket lies in a private folder.
"""

import contextlib
import signal

from tests.support.storage.base import Storage

_RETRY = ["--retry-interval-start=200ms", "--retry-interval-max=1s", "--kube-api-qps=100", "--kube-api-burst=200"]
_NO_GROUPS = "--feature-gates=CSIVolumeGroupSnapshot=false"


class RealStorage(Storage):
    def __init__(self, plane, programs, **options):
        super().__init__(plane, **options)
        self._programs = programs

    @contextlib.contextmanager
    def slow_snapshots(self):
        self._sidecar.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._sidecar.send_signal(signal.SIGCONT)

    def _snapshot_crds(self):
        return self._programs.crds("snapshot-controller")

    @contextlib.contextmanager
    def _run_driver(self, token):
        with self._programs.pod(self.plane, token) as pod:
            socket = pod.folder / "csi.sock"
            storage = [f"--statedir={self.folder}", "--nodeid=stand-in", "--enable-topology=false"]
            pod.start("hostpathplugin", f"--endpoint=unix://{socket}", f"--drivername={self.driver}", *storage)
            pod.wait_for(socket.exists, "the driver's socket")
            flags = [f"--csi-address={socket}", f"--kubeconfig={pod.kubeconfig}", *_RETRY]
            pod.start("csi-provisioner", *flags)
            if self.has_snapshots:
                self._sidecar = pod.start("csi-snapshotter", *flags, _NO_GROUPS)
            yield

    @contextlib.contextmanager
    def _run_snapshot_controller(self, token):
        with self._programs.pod(self.plane, token) as pod:
            pod.start("snapshot-controller", f"--kubeconfig={pod.kubeconfig}", *_RETRY, _NO_GROUPS)
            yield
