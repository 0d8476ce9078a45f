"""Removes what tests created on a shared plane, by force. The audit log says what that was."""

import contextlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from orchestrator.sandbox.client import group_path
from orchestrator.sandbox.errors import ApiError
from tests.support import wait_for
from tests.support.sandbox.controller import terminating

_HOLD_LABEL = "unwind.dev/held"


class Sweeper:
    def __init__(self, plane):
        self.plane = plane
        self._api = plane.client("installer")
        self._mark = plane.audit.mark()
        self._of_module = []
        self._holds = {}

    def before_test(self):
        """What appeared between tests came from a wider fixture, and lasts until the module ends."""
        self._of_module += self._creations()

    def after_test(self):
        self._sweep(self._creations())

    def after_module(self):
        creations, self._of_module = self._of_module + self._creations(), []
        self._sweep(creations)

    def _creations(self):
        since, self._mark = self._mark, self.plane.audit.mark()
        writes = self.plane.audit.writes(since)
        self._holds |= {(write.api_version, write.resource, write.name): write for write in filter(_is_hold, writes)}
        return [
            write
            for write in writes
            if (write.status == 201 or (write.status is None and write.verb == "create"))
            and not write.subresource
            and write.user != "installer"
        ]

    def _sweep(self, creations):
        self.plane.start_api()
        groups = defaultdict(list)
        for write in creations:
            groups[write.api_version, write.resource, write.namespace].append(write)
        namespaces = {write.name for write in creations if write.resource == "namespaces" and write.name}
        # Controllers make these two, and they can linger.
        for namespace in namespaces:
            groups["v1", "pods", namespace] = groups["v1", "persistentvolumeclaims", namespace] = None

        def swept():
            # Deleting a policy or webhook takes a moment to have effect, so refusals are met with another pass.
            for key in sorted(groups, key=_turn):
                if self._remove(self._leftovers(*key, groups[key])):
                    del groups[key]
                elif _turn(key) < 2:
                    break
            return not groups

        try:
            wait_for(swept)
        except TimeoutError:
            raise AssertionError(f"cannot clean up {self.plane.name}: {list(groups)} remain") from None
        self._lift_holds()

    def _lift_holds(self):
        """A Namespace or CRD may outlast the guard that held it. The next test's daemon would write to release it."""
        while self._holds:
            _, write = self._holds.popitem()
            marks = {part: dict.fromkeys(write.body["metadata"].get(part, ())) for part in ("labels", "annotations")}
            path = f"{group_path(write.api_version)}/{write.resource}/{write.name}"
            with contextlib.suppress(ApiError):
                self._api.request("PATCH", path, {"metadata": marks}, "application/merge-patch+json")

    def _leftovers(self, api_version, resource, namespace, creations):
        try:
            kinds = [each["kind"] for each in self._api.types(api_version) if each["name"] == resource]
            objects = [obj for kind in kinds for obj in self._api.list(api_version, kind, namespace)]
        except ApiError as error:
            if error.status != 404:
                raise
            return []
        if creations is None:
            return objects
        names = {write.name for write in creations}
        began = min(write.received for write in creations).replace(microsecond=0)

        def is_ours(metadata):
            # The log does not have the names that the server generates.
            generated = "generateName" in metadata and datetime.fromisoformat(metadata["creationTimestamp"]) >= began
            return metadata["name"] in names or (None in names and generated)

        return [obj for obj in objects if is_ours(obj["metadata"])]

    def _remove(self, objects):
        with ThreadPoolExecutor(8) as pool:
            return all(list(pool.map(self._remove_one, objects)))

    def _remove_one(self, obj):
        is_crd = obj["kind"] == "CustomResourceDefinition"
        with contextlib.suppress(ApiError):
            if not (is_crd and terminating(obj)):
                self._api.delete(obj, grace=0)
            # A CRD's finalizer erases its objects; without it they would come back with the next CRD of that name.
            if obj["metadata"].get("finalizers") and not is_crd:
                self._api.patch(obj, {"metadata": {"finalizers": None}})
            # An emptied Namespace takes over 5 s to go and harms nobody meanwhile.
            return obj["kind"] == "Namespace" or not self._api.find(obj)
        return False


def _is_hold(write):
    if write.verb != "patch" or write.resource not in ("namespaces", "customresourcedefinitions"):
        return False
    labels = write.body.get("metadata", {}).get("labels") if isinstance(write.body, dict) else None
    return bool(labels and labels.get(_HOLD_LABEL))


def _turn(key):
    """Whatever can refuse or stall a request goes first, and containers last."""
    api_version, resource, _ = key
    if api_version.startswith(("admissionregistration.k8s.io/", "apiregistration.k8s.io/")):
        return 0
    return {"pods": 3, "persistentvolumeclaims": 4, "namespaces": 5, "customresourcedefinitions": 5}.get(resource, 2)
