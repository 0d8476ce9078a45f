"""kapp-controller, whose Apps deploy and delete with kapp, as the App's own ServiceAccount."""

import json
import sys
import time
from pathlib import Path
from typing import ClassVar

from orchestrator.sandbox.cloud import RETRY_SECONDS
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.controllers.base import Installation, definition
from tests.support.sandbox.controller import Controller, add_finalizer, remove_finalizer, terminating

APP = ("kappctrl.k14s.io/v1alpha1", "App")

_FINALIZER = "finalizers.kapp-ctrl.k14s.io/delete"
_LABEL = "kapp.k14s.io/app"
_CHANGE_OF = "kapp.k14s.io/app-change-app-label"
_FILE = "objects.json"
# Where this file exists, as in the project's image, the sidecar overwrites the system's bundle beside it.
_ORIGINAL_CA_BUNDLE = Path("/etc/pki/tls/certs/ca-bundle.crt.orig")
# Fetching and templating play no part in a delete, so these only pass an App's inline file on.
_TOOLS = {
    "vendir": f"""import pathlib, sys, yaml
[directory] = yaml.safe_load(sys.stdin)["directories"]
pathlib.Path(directory["path"]).mkdir()
pathlib.Path(directory["path"], "{_FILE}").write_text(directory["contents"][0]["inline"]["paths"]["{_FILE}"])""",
    "ytt": f"""import pathlib, sys
print(pathlib.Path(sys.argv[-1], "{_FILE}").read_text())""",
}


class KappController(Installation):
    PROGRAMS = ("kapp-controller", "kapp")
    RULES: ClassVar = {
        "": ["secrets", "configmaps", "namespaces", "serviceaccounts", "serviceaccounts/token"],
        "kappctrl.k14s.io": ["apps", "apps/status"],
        "packaging.carvel.dev": ["packageinstalls", "packagerepositories"],
        "data.packaging.carvel.dev": ["packages"],
    }
    KINDS = (APP,)

    def deploy(self, name, account, *objects):
        """Create an App of these objects, and return it once they are deployed."""
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        spec = {
            "serviceAccountName": account["metadata"]["name"],
            "fetch": [{"inline": {"paths": {_FILE: text}}}],
            "template": [{"ytt": {}}],
            "deploy": [{"kapp": {"rawOptions": ["--wait=false"]}}],
        }
        return self.deployed(self.plane.api.apply(m.manifest(*APP, name, account["metadata"]["namespace"], spec=spec)))

    def deployed(self, app):
        def if_deployed():
            live = self.plane.api.get(app)
            status = live.get("status", {})
            assert "usefulErrorMessage" not in status, status["usefulErrorMessage"]
            return status.get("friendlyDescription") == "Reconcile succeeded" and live

        return wait_for(if_deployed, "the App to be deployed")

    def _real_crds(self):
        # Its own API server, which serves Packages, cannot be kept to loopback. It stays off, and a CRD stands in.
        return [*super()._real_crds(), definition("data.packaging.carvel.dev/v1alpha1", "Package")]

    def _start_program(self, pod):
        assert not _ORIGINAL_CA_BUNDLE.exists(), "kapp-controller would overwrite this machine's CA bundle"
        for name, source in _TOOLS.items():
            pod.add_script(name, f"#!{sys.executable}\n{source}\n")
        socket = pod.folder / "sidecar.sock"
        variables = {
            "KAPPCTRL_SIDECAREXEC_SOCK": socket,
            "KAPPCTRL_SYSTEM_NAMESPACE": self.namespace,
            "KAPPCTRL_KUBERNETES_CA_DATA": self.plane.authority.certificate,
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self.plane.port),
        }
        pod.start("kapp-controller", "--sidecarexec", **variables)
        pod.wait_for(socket.exists, "the sidecar's socket")
        pod.start("kapp-controller", "--start-api-server=false", "--metrics-bind-address=0", **variables)

    def _stand_ins(self, api):
        yield Controller(api, *APP, _Apps(self.plane, api).reconcile)


class _Apps:
    """kapp keeps an App's label in the ConfigMap NAME.app, and records each deployment in a further ConfigMap."""

    def __init__(self, plane, api):
        self._plane = plane
        self._api = api

    def reconcile(self, app):
        if not terminating(app):
            add_finalizer(self._api, app, _FINALIZER, "kapp-controller")
            return None if "status" in app else self._deploy(app)
        if _FINALIZER not in app["metadata"].get("finalizers", ()):
            return None
        is_noop = app["spec"].get("noopDelete") or self._goes_with_its_namespaces(app)
        if not is_noop and not self._delete(app):
            return RETRY_SECONDS
        return remove_finalizer(self._api, app, _FINALIZER, "kapp-controller")

    def _goes_with_its_namespaces(self, app):
        """Whether the App and all that it deployed are in Namespaces that are going. It then deletes nothing."""
        names = {obj["metadata"].get("namespace") for obj in (app, *_objects_of(app))}
        if None in names:
            return False
        namespaces = filter(None, (self._api.find(m.namespace(name)) for name in names))
        return all(map(terminating, namespaces))

    def _deploy(self, app):
        api, record = self._client_of(app), _record_of(app)
        if not (stored := api.find(record)):
            record["metadata"]["labels"] = {"kapp.k14s.io/is-app": ""}
            spec = {"labelKey": _LABEL, "labelValue": str(time.time_ns())}
            stored = api.apply(record | {"data": {"spec": json.dumps(spec)}}, "kapp")
        value = _label_in(stored)
        for obj in _objects_of(app):
            metadata = obj["metadata"]
            place = (metadata.get("namespace", ""), obj["apiVersion"].rpartition("/")[0], obj["kind"], metadata["name"])
            metadata.setdefault("labels", {})[_LABEL] = value
            identity = f"v1;{'/'.join(place)};{obj['apiVersion']}"
            metadata.setdefault("annotations", {})["kapp.k14s.io/identity"] = identity
            api.apply(obj, "kapp")
        name = m.unique(f"{record['metadata']['name']}-change")
        labels = {"kapp.k14s.io/is-app-change": "", _CHANGE_OF: value}
        api.apply(m.configmap(name, app["metadata"]["namespace"], labels=labels), "kapp")
        deployment = {"kapp": {"associatedResources": {"label": f"{_LABEL}={value}"}}}
        status = {"friendlyDescription": "Reconcile succeeded", "deploy": deployment}
        self._api.patch(app, {"status": status}, "status", "kapp-controller")

    def _delete(self, app):
        """Return whether all is gone. Without its record, kapp takes the application for deleted."""
        api = self._client_of(app)
        if not (record := api.find(_record_of(app))):
            return True
        value = _label_in(record)
        found = filter(None, map(api.find, _objects_of(app)))
        remaining = [obj for obj in found if obj["metadata"].get("labels", {}).get(_LABEL) == value]
        for obj in remaining:
            api.delete(obj)
        if not remaining:
            for obj in (*api.list("v1", "ConfigMap", app["metadata"]["namespace"], f"{_CHANGE_OF}={value}"), record):
                api.delete(obj)
        return not remaining

    def _client_of(self, app):
        account = m.service_account(app["spec"]["serviceAccountName"], app["metadata"]["namespace"])
        reply = self._api.request("POST", f"{self._api.path(account)}/token", {"spec": {}})
        return self._plane.client(token=reply["status"]["token"])


def _record_of(app):
    return m.configmap(f"{app['metadata']['name']}.app", app["metadata"]["namespace"])


def _label_in(record):
    return json.loads(record["data"]["spec"])["labelValue"]


def _objects_of(app):
    return json.loads(app["spec"]["fetch"][0]["inline"]["paths"][_FILE])["items"]
