"""A stand-in scheduler and kubelet: it binds Pods, reports them running, and takes time to stop them.

No container runs and no Pod gets an address, so a Service has no endpoints until a test gives it some.
"""

import contextlib
import time

from orchestrator.sandbox.client import named
from orchestrator.sandbox.cloud import RETRY_SECONDS
from tests.support.sandbox.controller import Controller, terminating

NAME = "stand-in"
# On a Pod: the seconds that its containers take to exit after SIGTERM.
STOP_SECONDS = "node.example.com/stop-seconds"

_LABELS = {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux"}
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Node(contextlib.ExitStack):
    """`stop_seconds` applies to Pods without the annotation. Pods in `ignored_namespaces` are left alone."""

    def __init__(self, api, workers=1):
        super().__init__()
        self.stop_seconds = 0.3
        self.ignored_namespaces = set()
        self._api = api
        self._workers = workers
        self._deadlines = {}

    def __enter__(self):
        node = self._api.create(named("v1", "Node", NAME))
        # Admission taints a new Node as not ready, which would keep DaemonSets off it.
        self._api.patch(node, {"metadata": {"labels": _LABELS}, "spec": {"taints": None}})
        self._api.patch(node, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}, "status")
        self.enter_context(Controller(self._api, "v1", "Pod", self._reconcile, workers=self._workers))
        return self

    def _reconcile(self, pod):
        if pod["metadata"]["namespace"] in self.ignored_namespaces:
            return None
        node_name = pod["spec"].get("nodeName")
        if not node_name:
            return self._schedule(pod)
        if node_name != NAME:
            return None
        if terminating(pod):
            return self._stop(pod)
        if pod["status"]["phase"] == "Pending":
            self._report(pod, "Running")
        return None

    def _schedule(self, pod):
        metadata, spec = pod["metadata"], pod["spec"]
        fits = spec.get("nodeSelector", {}).items() <= _LABELS.items() and not spec.get("schedulingGates")
        if not fits or terminating(pod) or pod["status"]["phase"] != "Pending":
            return None
        mountable = [self._prepare_claim(claim) for claim in _claims(pod)]
        if not all(mountable):
            return RETRY_SECONDS
        binding = {"metadata": {"name": metadata["name"], "uid": metadata["uid"]}, "target": {"name": NAME}}
        self._api.request("POST", f"{self._api.path(pod)}/binding", binding)
        return None

    def _prepare_claim(self, address):
        """Return whether a Pod can mount the claim. If its class waits for a consumer, ask for a volume."""
        claim = self._api.find(address)
        if not claim or terminating(claim):
            return False
        class_name = claim["spec"].get("storageClassName")
        # Unlike a real scheduler, this takes a claim with no class as bound, so that a test needs no volume for it.
        if not class_name or claim["status"]["phase"] == "Bound":
            return True
        storage_class = self._api.find(named("storage.k8s.io/v1", "StorageClass", class_name))
        waits = storage_class and storage_class["volumeBindingMode"] == "WaitForFirstConsumer"
        if waits and _SELECTED_NODE not in claim["metadata"].get("annotations", {}):
            self._api.patch(claim, {"metadata": {"annotations": {_SELECTED_NODE: NAME}}})
        return False

    def _stop(self, pod):
        """As a kubelet does: wait for the containers, give the Pod a final phase, then delete it with no grace."""
        metadata = pod["metadata"]
        grace = metadata["deletionGracePeriodSeconds"]
        if pod["status"]["phase"] in ("Pending", "Running"):
            needed = float(metadata.get("annotations", {}).get(STOP_SECONDS, self.stop_seconds))
            deadline = self._deadlines.setdefault(metadata["uid"], time.monotonic() + min(needed, grace))
            if (remaining := deadline - time.monotonic()) > 0:
                return remaining
            self._report(pod, "Succeeded" if needed <= grace else "Failed")
        elif grace:
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            self._api.request("DELETE", self._api.path(pod), options)
        return None

    def _report(self, pod, phase):
        ready = str(phase == "Running")
        conditions = [{"type": name, "status": ready} for name in ("ContainersReady", "Ready")]
        # The resourceVersion keeps this from overwriting a phase that a test has just set.
        metadata = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        self._api.patch(pod, {"metadata": metadata, "status": {"phase": phase, "conditions": conditions}}, "status")


def _claims(pod):
    for volume in pod["spec"].get("volumes", ()):
        if source := volume.get("persistentVolumeClaim"):
            yield named("v1", "PersistentVolumeClaim", source["claimName"], pod["metadata"]["namespace"])
