"""Runs a program under a Deployment's ServiceAccount for as long as the Deployment's Pod runs."""

import contextlib

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.sandbox.informer import Informer


def controller_manifests(name, namespace, rules, further_verbs=()):
    """A controller's account, ClusterRole, binding and Deployment. `rules` maps API groups to resources."""
    account = m.service_account(name, namespace)
    role = m.role(f"{namespace}-{name}")
    verbs = ["get", "list", "watch", "create", "update", "patch", "delete", *further_verbs]
    role["rules"] = [{"apiGroups": [group], "resources": names, "verbs": verbs} for group, names in rules.items()]
    deployment = m.deployment(name, namespace, pod_spec={"serviceAccountName": name})
    return [account, role, m.binding(role, account), deployment]


class Workload(contextlib.ExitStack):
    """Enters the context manager `program(token)` when a Pod starts to run, and exits it when that Pod has stopped.

    The token is bound to the Pod, as the one that a kubelet mounts is.
    """

    def __init__(self, plane, deployment, program):
        super().__init__()
        self._api = plane.client("kubelet")
        self._deployment = deployment
        self._program = program
        self._running = {}
        self._crash = None

    def __enter__(self):
        metadata = self._deployment["metadata"]
        with contextlib.ExitStack() as starting:
            starting.callback(self._stop_all)
            starting.callback(Informer(self._api, "v1", "Pod", metadata["namespace"], self._observe).close)
            wait_for(lambda: self._running or self._crash, f"{metadata['name']} to run")
            if self._crash:
                raise self._crash
            self.push(starting.pop_all())
        return self

    @property
    def is_running(self):
        return bool(self._running)

    def _observe(self, change):
        pod = change.obj
        uid = pod["metadata"]["uid"]
        if not self._deployment["spec"]["selector"]["matchLabels"].items() <= pod["metadata"].get("labels", {}).items():
            return
        try:
            if change.gone or pod["status"]["phase"] != "Running":
                self._running.pop(uid, contextlib.ExitStack()).close()
            elif uid not in self._running:
                process = contextlib.ExitStack()
                process.enter_context(self._program(self._token(pod)))
                self._running[uid] = process
        except Exception as error:
            self._crash = error

    def _token(self, pod):
        account = m.service_account(pod["spec"]["serviceAccountName"], pod["metadata"]["namespace"])
        bound = {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"]}
        reply = self._api.request("POST", f"{self._api.path(account)}/token", {"spec": {"boundObjectRef": bound}})
        return reply["status"]["token"]

    def _stop_all(self):
        while self._running:
            self._running.popitem()[1].close()
        if self._crash:
            raise self._crash
