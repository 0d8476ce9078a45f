"""A stand-in cloud in which the order of deletion matters, and the operator that manages it.

A Record points at an App, which uses a Database, which lives on a Server. Destroying something that is still
in use is refused and leaves it broken, and nothing can be destroyed once what it uses is broken or gone.
So one deletion out of order leaves both sides stuck for good.
"""

import contextlib
import threading
import time
from functools import partial
from typing import NamedTuple

from orchestrator.sandbox import crds
from orchestrator.sandbox.client import FAILURES, Client, Object, named
from orchestrator.sandbox.waiting import wait_for

GROUP = "cloud.example.com"
API_VERSION = f"{GROUP}/v1"
FINALIZER = f"{GROUP}/cleanup"
FIELD_MANAGER = "cloud-operator"
RETRY_SECONDS = 0.2
# The kind that each kind uses. Its spec names one in a field such as `server`, as NAME or NAMESPACE/NAME.
USES = {"Server": None, "Database": "Server", "App": "Database", "Record": "App"}
CRDS = [crds.crd(GROUP, kind) for kind in USES]


def cloud_object(kind: str, name: str, namespace: str, uses: str | None = None, **metadata: object) -> Object:
    """Build a manifest. Further keywords, such as `annotations`, go into its metadata."""
    obj = named(API_VERSION, kind, name, namespace)
    obj["metadata"].update(metadata)
    used_kind = USES[kind]
    return {**obj, "spec": {used_kind.lower(): uses} if used_kind and uses else {}}


class Resource(NamedTuple):
    """Something in the cloud. Clusters play no part, so an App in one can use a Database in another."""

    kind: str
    namespace: str
    name: str

    @classmethod
    def behind(cls, obj: Object) -> "Resource":
        return cls(obj["kind"], obj["metadata"]["namespace"], obj["metadata"]["name"])

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class Cloud:
    """`resources` maps what exists to what it uses; `destroyed` and `refusals` are in order of occurrence."""

    def __init__(self) -> None:
        self.resources: dict[Resource, Resource | None] = {}
        self.destroyed: list[Resource] = []
        self.refusals: list[str] = []
        self._broken: set[Resource] = set()
        self._lock = threading.RLock()

    def create(self, resource: Resource, uses: Resource | None) -> None:
        with self._lock:
            self.resources[resource] = uses

    def begin_destroying(self, resource: Resource) -> str | None:
        """Return why `resource` cannot be destroyed now, or None. Trying while it is in use breaks it."""
        with self._lock:
            used = self.resources.get(resource)
            if users := sorted(user for user, uses in self.resources.items() if uses == resource):
                self._broken.add(resource)
                refusal = f"{resource} is still used by {', '.join(map(str, users))}"
            elif used and (used in self._broken or used not in self.resources):
                refusal = f"{resource} cannot be destroyed: {used} no longer answers"
            else:
                return None
            if refusal not in self.refusals:
                self.refusals.append(refusal)
            return refusal

    def destroy(self, resource: Resource) -> str | None:
        """Destroy `resource`, or say why not."""
        with self._lock:
            refusal = self.begin_destroying(resource)
            if not refusal and resource in self.resources:
                del self.resources[resource]
                self._broken.discard(resource)
                self.destroyed.append(resource)
            return refusal


class CloudOperator:
    """The operator of one cluster, where CRDS must be installed. Each clean-up takes `delay` seconds."""

    def __init__(self, api: Client, cloud: Cloud, delay: float) -> None:
        self.cloud = cloud
        self.delay = delay
        self._api = api
        self._deadlines: dict[str, float] = {}

    def run(self, stop: threading.Event) -> None:
        """Reconcile every object, again and again, until `stop` is set. The next pass repeats what failed."""
        while not stop.wait(RETRY_SECONDS):
            with contextlib.suppress(*FAILURES):
                for kind in USES:
                    for obj in self._api.list(API_VERSION, kind):
                        with contextlib.suppress(*FAILURES):
                            self.reconcile(obj)

    def provision(self, manifest: Object) -> Object:
        """Apply a manifest, and return the object once it has its finalizer and its resource in the cloud."""
        self._api.apply(manifest)
        return wait_for(partial(self._if_ready, manifest), f"{Resource.behind(manifest)} to be ready")

    def _if_ready(self, manifest: Object) -> Object | None:
        obj = self._api.get(manifest)
        return obj if obj.get("status", {}).get("phase") == "Ready" else None

    def reconcile(self, obj: Object) -> float | None:
        """Take one step for an object. Return the seconds after which it needs another, if it does."""
        finalizers = obj["metadata"].get("finalizers", [])
        if "deletionTimestamp" in obj["metadata"]:
            return self._clean_up(obj) if FINALIZER in finalizers else None
        if FINALIZER not in finalizers:
            self._api.set_finalizers(obj, [*finalizers, FINALIZER], FIELD_MANAGER)
        self.cloud.create(Resource.behind(obj), _used_by(obj))
        self._report(obj, "Ready", "")
        return None

    def _clean_up(self, obj: Object) -> float | None:
        resource = Resource.behind(obj)
        now = time.monotonic()
        remaining = self._deadlines.setdefault(obj["metadata"]["uid"], now + self.delay) - now
        if refusal := (self.cloud.begin_destroying if remaining > 0 else self.cloud.destroy)(resource):
            self._report(obj, "Stuck", refusal)
            return RETRY_SECONDS
        if remaining > 0:
            return remaining
        others = [each for each in obj["metadata"]["finalizers"] if each != FINALIZER]
        self._api.set_finalizers(obj, others, FIELD_MANAGER)
        return None

    def _report(self, obj: Object, phase: str, message: str) -> None:
        ready = {"type": "Ready", "status": str(phase == "Ready"), "reason": phase, "message": message}
        status = {"phase": phase, "conditions": [ready]}
        if obj.get("status") != status:
            self._api.patch(obj, {"status": status}, "status", FIELD_MANAGER)


def _used_by(obj: Object) -> Resource | None:
    kind = USES[obj["kind"]]
    if not kind or not (reference := obj.get("spec", {}).get(kind.lower())):
        return None
    namespace, _, name = reference.rpartition("/")
    return Resource(kind, namespace or obj["metadata"]["namespace"], name)
