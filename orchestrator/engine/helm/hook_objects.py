"""Judges the object that has a hook's name: whether it is the hook's, and whether it has finished."""

import asyncio
import dataclasses
from enum import Enum, auto

from msgspec.structs import replace

from orchestrator.core.model.fields import first
from orchestrator.core.model.links import Id, identify
from orchestrator.core.model.references import CRD
from orchestrator.core.model.release import Hook
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.helm.record import BEFORE_CREATION, StoredHook
from orchestrator.kube.client import Object
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import KubeError
from orchestrator.packs.ecosystem.helm import owning_release
from orchestrator.packs.kubernetes.kinds import POD

# On each object that Unwind creates for a hook: the UID of the release's latest revision, then the phase.
CREATED_ANNOTATION = "helm.unwind.dev/hook"
# Helm counts a hook of any other kind as done once it exists.
AWAITED = (("batch", "Job"), POD)


class Namesake(Enum):
    """What to do about an object that already has a hook's name."""

    REUSE = auto()
    RETRY = auto()  # Unwind created it for this release, and it has failed or belongs to the other phase
    REPLACE = auto()  # the hook's deletion policy says so
    REFUSE = auto()


def api_of(cluster: Cluster, hook: Hook, stored: StoredHook) -> ApiType:
    """Return the hook's type, in the version that its manifest is written for. Raises KubeError."""
    version = stored.body["apiVersion"].rpartition("/")[2]
    if not (version.isalnum() and (informer := cluster.informer(hook.type.key, hook.namespace))):
        raise KubeError(f"the cluster does not serve its type, {hook.type}")
    return dataclasses.replace(informer.api, version=version)


async def observe(cluster: Cluster, hook: Hook, obj: Object) -> Id:
    """Make sure that the graph has a hook's object, which its watch may not have delivered yet, and return its id."""
    record = replace(hook.record, id=identify(cluster.name, obj["metadata"]["uid"]))
    await cluster.read(record)
    return record.id


def created_for(obj: Object) -> tuple[str, str]:
    """Return the revision's UID and the phase for which Unwind created an object. Both are empty if it did not."""
    uid, _, phase = (obj["metadata"].get("annotations") or {}).get(CREATED_ANNOTATION, "").partition(" ")
    return uid, phase


def judge_namesake(obj: Object, hook: Hook, stored: StoredHook, release: tuple[str, str], revision: str) -> Namesake:
    """`release` is a namespace and a name, and `revision` the UID of its latest record."""
    annotations = obj["metadata"].get("annotations") or {}
    (uid, phase) = created_for(obj)
    # Helm never deletes a hook's CRD, which would take its instances along.
    if hook.type.key == CRD:
        return Namesake.REUSE
    if uid == revision:
        usable = phase == hook.phase and not (failure_of(obj) or "deletionTimestamp" in obj["metadata"])
        return Namesake.REUSE if usable else Namesake.RETRY
    owner = owning_release(annotations)
    if not (owner == release if owner else "helm.sh/hook" in annotations):
        return Namesake.REFUSE
    if BEFORE_CREATION in stored.policies:
        return Namesake.REPLACE
    # A Job that finished at some earlier time has not done this hook's work.
    return Namesake.REFUSE if hook.type.key in AWAITED else Namesake.REUSE


def has_succeeded(obj: Object) -> bool:
    complete = first(obj, "status.conditions[type=Complete].status") == "True"
    return bool(complete or first(obj, "status.phase") == "Succeeded")


def failure_of(obj: Object) -> str:
    if first(obj, "status.conditions[type=Failed].status") == "True":
        return first(obj, "status.conditions[type=Failed].reason") or "the Job failed"
    return "the Pod failed" if first(obj, "status.phase") == "Failed" else ""


class Completion:
    """A `kube.watch.Sink` for the objects of one name. It keeps a Job's last state, as a TTL may delete it at once."""

    def __init__(self, name: str) -> None:
        self.started = asyncio.Event()
        self._name = name
        self._changed = asyncio.Event()
        self._outcomes: dict[str, str] = {}  # by UID: empty for success, or else why it failed
        self._present: set[str] = set()
        self._before: set[str] = set()

    async def failure(self, uid: str) -> str:
        """Wait until the object has finished. Return why it failed, or nothing."""
        while uid not in self._outcomes:
            self._changed.clear()
            await self._changed.wait()
        return self._outcomes[uid]

    def listing(self, routine: bool) -> None:
        self._before = self._before | self._present
        self._present = set()

    def page(self, items: list[Object]) -> None:
        for obj in items:
            self.changed(obj)

    def listed(self, version: str) -> None:
        for uid in self._before - self._present:
            self._ended(uid)
        self.started.set()

    def changed(self, obj: Object) -> None:
        if obj["metadata"]["name"] == self._name:
            self._present.add(uid := obj["metadata"]["uid"])
            if has_succeeded(obj) or failure_of(obj):
                self._ended(uid, failure_of(obj))

    def deleted(self, obj: Object) -> None:
        self.changed(obj)
        if obj["metadata"]["name"] == self._name:
            self._ended(obj["metadata"]["uid"])

    def failed(self, error: KubeError) -> None:
        if not error.transient:
            raise error

    def alive(self) -> None:
        """Does nothing: a silent watch only prolongs the wait."""

    resumed = restarted = alive

    def _ended(self, uid: str, failure: str = "it was deleted before it finished") -> None:
        self._outcomes.setdefault(uid, failure)
        self._changed.set()
