"""Compares clusters before a delete and after its undo. Nothing here asks the product what to ignore."""

import copy

from tests.support import wait_for

_SERVER_SET = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "finalizers")
_CONTROLLERS_NOTES = ("deployment.kubernetes.io/", "deprecated.daemonset.", "pv.kubernetes.io/b")


def comparable(plane, obj):
    """The live object without what a server sets, with whether each owner's UID is that of a live object."""
    if (live := copy.deepcopy(plane.api.find(obj))) is None:
        return None
    metadata = live["metadata"]
    for owner in metadata.get("ownerReferences", ()):
        found = plane.api.find({**owner, "metadata": {"name": owner["name"], "namespace": metadata.get("namespace")}})
        owner["uid"] = found is not None and found["metadata"]["uid"] == owner["uid"]
    metadata.get("ownerReferences", []).sort(key=lambda owner: owner["name"])
    notes = metadata.get("annotations", {}).items()
    metadata["annotations"] = {key: text for key, text in notes if not key.startswith(_CONTROLLERS_NOTES)}
    live["metadata"] = {key: value for key, value in metadata.items() if key not in _SERVER_SET}
    for key in ("uid", "resourceVersion", "apiVersion", "kind"):
        live.get("spec", {}).get("claimRef", {}).pop(key, None)
    return {key: value for key, value in live.items() if key != "status"}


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
            wait_for(lambda: self._read() == self._before, timeout=5)
        except TimeoutError:
            for now, before in zip(self._read(), self._before, strict=True):
                assert now == before

    def _read(self):
        return [comparable(plane, obj) for plane, obj in self._pairs]
