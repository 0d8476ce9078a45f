"""Compares clusters before a delete and after its undo.

Nothing here asks the product what to ignore: the allowed differences are those that docs/reference/backups.md lists.
"""

import copy
import difflib
import json

from tests.support import wait_for

_SERVER_SET = ("uid", "resourceVersion", "creationTimestamp", "generation")
_CONTROLLERS_NOTES = ("deployment.kubernetes.io/", "deprecated.daemonset.", "pv.kubernetes.io/b")
_MADE_BY_CONTROLLERS = {"Event", "Endpoints", "EndpointSlice", "ControllerRevision", "ReplicaSet", "Lease"}


def comparable(plane, obj):
    """The live object without what a server sets, with whether each owner's UID is that of a live object."""
    if (live := copy.deepcopy(plane.api.find(obj))) is None:
        return None
    metadata = live["metadata"]
    metadata["managedFields"] = _managers(metadata)
    metadata["finalizers"] = sorted(metadata.get("finalizers", ()))
    for owner in metadata.get("ownerReferences", ()):
        found = plane.api.find({**owner, "metadata": {"name": owner["name"], "namespace": metadata.get("namespace")}})
        owner["uid"] = found is not None and found["metadata"]["uid"] == owner["uid"]
    metadata.get("ownerReferences", []).sort(key=lambda owner: owner["name"])
    notes = metadata.get("annotations", {}).items()
    metadata["annotations"] = {key: text for key, text in notes if not key.startswith(_CONTROLLERS_NOTES)}
    live["metadata"] = {key: value for key, value in metadata.items() if key not in _SERVER_SET}
    # Kubernetes writes these when it binds a volume again.
    for key in ("uid", "resourceVersion", "apiVersion", "kind"):
        live.get("spec", {}).get("claimRef", {}).pop(key, None)
        for fields in metadata["managedFields"].values():
            fields.get("f:spec", {}).get("f:claimRef", {}).pop(f"f:{key}", None)
    return {key: value for key, value in live.items() if key != "status"}


def _managers(metadata):
    """The fields of each manager, with each owner known by its name. Status and Kubernetes' own are left out."""
    text = json.dumps(metadata.get("managedFields", []))
    for owner in metadata.get("ownerReferences", ()):
        text = text.replace(owner["uid"], owner["name"])
    return {
        f"{entry['manager']} {entry['operation']} {entry.get('subresource', '')}": entry["fieldsV1"]
        for entry in json.loads(text)
        if entry.get("subresource") != "status" and entry["manager"] != "kube-controller-manager"
    }


def _difference(before, now):
    texts = (json.dumps(each, indent=1, sort_keys=True).splitlines() for each in (before, now))
    return "\n".join(difflib.unified_diff(*texts, before["metadata"]["name"], lineterm=""))


def everything_in(kubectl, namespace):
    """Every object of a namespace, but for those that Kubernetes' own controllers make."""
    types = kubectl("api-resources", "--namespaced", "--verbs=list,delete", "-o", "name").stdout.split()
    found = kubectl("get", ",".join(types), "-n", namespace, "-o", "json").json()["items"]
    return [
        obj
        for obj in found
        if obj["kind"] not in _MADE_BY_CONTROLLERS
        and obj["metadata"]["name"] != "kube-root-ca.crt"
        and not (obj["kind"] == "Pod" and obj["metadata"].get("ownerReferences"))
    ]


class Snapshot:
    """Some objects as they are now, given as (plane, object) pairs."""

    def __init__(self, pairs):
        self._pairs = list(pairs)
        self._before = self._read()
        assert None not in self._before

    def missing(self):
        return [obj for plane, obj in self._pairs if not plane.api.find(obj)]

    def assert_as_it_was(self):
        try:
            wait_for(lambda: self._read() == self._before, timeout=30)
        except TimeoutError:
            for now, before in zip(self._read(), self._before, strict=True):
                assert now == before, _difference(before, now)

    def _read(self):
        return [comparable(plane, obj) for plane, obj in self._pairs]
