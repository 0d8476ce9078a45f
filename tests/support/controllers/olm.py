"""The Operator Lifecycle Manager's olm operator, which installs a ClusterServiceVersion and cleans up after it."""

import contextlib
import errno
import socket
from typing import ClassVar

from orchestrator.sandbox.cloud import RETRY_SECONDS
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.controllers.base import Installation
from tests.support.sandbox.controller import Controller, add_finalizer, remove_finalizer, terminating

CSV = ("operators.coreos.com/v1alpha1", "ClusterServiceVersion")
OPERATOR_GROUP = ("operators.coreos.com/v1", "OperatorGroup")

_FINALIZER = "operators.coreos.com/csv-cleanup"
_METRICS_PORT = 8080
_CLEANED_UP = (
    (f"{m.RBAC}/v1", "ClusterRoleBinding"),
    (f"{m.RBAC}/v1", "ClusterRole"),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
)


class Olm(Installation):
    PROGRAMS = ("olm",)
    RULES: ClassVar = {"*": ["*"]}
    VERBS = ("deletecollection", "escalate", "bind")
    KINDS = (CSV, OPERATOR_GROUP)

    def install(self, name, namespace):
        """Install an operator as an InstallPlan does. Return its CSV, then its ClusterRole and that role's binding."""
        api = self.plane.api
        api.apply(m.manifest(*OPERATOR_GROUP, name, namespace, spec={"targetNamespaces": [namespace]}))
        role = m.role(f"{namespace}-{name}", groups=[""], resources=["nodes"], verbs=["get"])
        deployment = m.deployment(name, namespace, pod_spec={"serviceAccountName": name})
        strategy = {
            "deployments": [{"name": name, "spec": deployment["spec"]}],
            "clusterPermissions": [{"serviceAccountName": name, "rules": role["rules"]}],
        }
        spec = {
            "displayName": name,
            "installModes": [{"type": "OwnNamespace", "supported": True}],
            "install": {"strategy": "deployment", "spec": strategy},
        }
        csv = api.apply(m.manifest(*CSV, f"{name}.v1", namespace, spec=spec))
        account = m.service_account(name, namespace, owner=csv, labels={"olm.managed": "true"})
        api.apply(account, "catalog")
        role["metadata"]["labels"] = _owner_labels(csv) | {"olm.managed": "true"}
        rights = [role, m.binding(role, account, labels=role["metadata"]["labels"])]
        rights = [api.apply(each, "catalog") for each in rights]
        return self.installed(csv), *rights

    def installed(self, csv):
        api = self.plane.api
        wait_for(lambda: api.get(csv).get("status", {}).get("phase") == "Succeeded", "the operator to be installed")
        return api.get(csv)

    def _start_program(self, pod):
        # It would serve metrics on every interface, and no flag says otherwise. With the port taken, it only logs that.
        pod.resources.enter_context(_holding(_METRICS_PORT))
        pod.start("olm", f"--namespace={self.namespace}")
        pod.wait_for(lambda: "address already in use" in pod.log("olm"), "olm to give up its metrics port")

    def _stand_ins(self, api):
        yield Controller(api, *CSV, lambda csv: _clean_up(api, csv) if terminating(csv) else _install(api, csv))


def _holding(port):
    def try_to_listen():
        try:
            return socket.create_server(("127.0.0.1", port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
        return None

    return contextlib.closing(wait_for(try_to_listen, f"port {port} to be free"))


def _owner_labels(csv):
    metadata = csv["metadata"]
    return {"olm.owner": metadata["name"], "olm.owner.kind": csv["kind"], "olm.owner.namespace": metadata["namespace"]}


def _install(api, csv):
    """Its Deployments do not have it as their controller, yet come back for as long as it lives."""
    add_finalizer(api, csv, _FINALIZER, "olm")
    if not (csv := api.find(csv)) or terminating(csv):
        return None
    for each in csv["spec"]["install"]["spec"]["deployments"]:
        fields = {"owner": csv, "labels": _owner_labels(csv), "spec": each["spec"]}
        deployment = m.manifest("apps/v1", "Deployment", each["name"], csv["metadata"]["namespace"], **fields)
        if not api.find(deployment):
            api.apply(deployment, "olm")
    if "status" not in csv:
        api.patch(csv, {"status": {"phase": "Succeeded"}}, "status", "olm")
    return RETRY_SECONDS


def _clean_up(api, csv):
    selector = ",".join(f"{key}={value}" for key, value in _owner_labels(csv).items())
    remaining = [obj for type in _CLEANED_UP for obj in api.list(*type, labels=selector)]
    for obj in remaining:
        api.delete(obj)
    return RETRY_SECONDS if remaining else remove_finalizer(api, csv, _FINALIZER, "olm")
