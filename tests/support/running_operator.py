"""Runs an OperatorStack's Deployment as a kubelet would: a process that lives exactly as long as its Pod."""

import contextlib
import os
import sys
from pathlib import Path

from orchestrator.sandbox.processes import ProcessGroup
from tests.support import wait_for
from tests.support.cluster import install_crds
from tests.support.operator_stack import CREDENTIALS, PROGRAM
from tests.support.sandbox.controller import terminating
from tests.support.sandbox.informer import Informer


def install(plane, stack):
    """The CRD and the operator's objects, in a Namespace that exists."""
    install_crds(plane, stack.crd)
    for obj in stack.operator:
        plane.api.apply(obj)


def report_ready(plane, deployment):
    """Mark a Deployment's one Pod as ready, wait until the Deployment agrees, and return the Pod."""
    name, namespace = deployment["metadata"]["name"], deployment["metadata"]["namespace"]
    [pod] = wait_for(lambda: plane.api.list("v1", "Pod", namespace, f"app={name}"), f"a Pod of {name}")
    plane.api.patch(
        pod, {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}, "status"
    )
    wait_for(lambda: plane.api.get(deployment)["status"].get("readyReplicas"), f"{name} to be ready")
    return pod


def wait_stopped(plane, deployment):
    """Wait until a Deployment that was deleted, or scaled to zero, has no Pod left and will get none."""
    name, namespace = deployment["metadata"]["name"], deployment["metadata"]["namespace"]

    def is_idle(workload):
        is_current = workload["status"].get("observedGeneration") == workload["metadata"]["generation"]
        return is_current and workload["spec"]["replicas"] == 0

    def has_stopped():
        now = plane.api.find(deployment)
        if now and not is_idle(now):
            return False
        replica_sets = plane.api.list("apps/v1", "ReplicaSet", namespace, f"app={name}")
        return all(map(is_idle, replica_sets)) and not plane.api.list("v1", "Pod", namespace, f"app={name}")

    wait_for(has_stopped, f"{name} to stop")


class RunningOperator(contextlib.ExitStack):
    """Enter once the stack is installed. The process is killed when its Pod starts to go, and is not restarted."""

    def __init__(self, plane, stack, cleanup_seconds=0.5):
        super().__init__()
        self._plane = plane
        self._stack = stack
        self._cleanup_seconds = cleanup_seconds

    def __enter__(self):
        plane, stack = self._plane, self._stack
        self.pod = report_ready(plane, stack.deployment)
        with contextlib.ExitStack() as starting:
            group = starting.enter_context(ProcessGroup())
            self._cloud = group.folder / "cloud"
            self._cloud.mkdir()
            (group.folder / "ca.pem").write_text(plane.authority.certificate)
            settings = {
                "GROUP": stack.group,
                "SERVER": plane.url,
                "TOKEN": plane.service_account_token(stack.namespace, PROGRAM),
                "AUTHORITY": str(group.folder / "ca.pem"),
                "CLOUD": str(self._cloud),
                "CREDENTIALS": CREDENTIALS,
                "CLEANUP_SECONDS": str(self._cleanup_seconds),
            }
            script = Path(__file__).with_name("widget_operator.py")
            command = [sys.executable, "-m", "kopf", "run", "--standalone", "--all-namespaces", script]
            self.process = group.start("kopf", command, {**os.environ, **settings})
            self._log = group.log("kopf")
            # pytest shows this only for a test that failed.
            starting.callback(lambda: print(f"--- kopf\n{self.log[-5000:]}"))
            starting.callback(Informer(plane.api, "v1", "Pod", stack.namespace, self._observe).close)
            self.push(starting.pop_all())
        return self

    @property
    def log(self):
        return self._log.read_text()

    @property
    def resources(self):
        """The UIDs of the Widgets that have something in the cloud. One whose Widget is gone has leaked."""
        return {path.name for path in self._cloud.iterdir()}

    def adopted(self, widget):
        """Wait until a Widget has its finalizer and its cloud resource, and return it."""

        def check():
            obj = self._plane.api.get(widget)
            return obj["metadata"].get("finalizers") and obj["metadata"]["uid"] in self.resources and obj

        return wait_for(check, "kopf to take the Widget on")

    def _observe(self, change):
        if change.obj["metadata"]["uid"] == self.pod["metadata"]["uid"] and (change.gone or terminating(change.obj)):
            self.process.kill()
