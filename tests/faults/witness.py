"""The life of each object, from the API servers' own events.

Within a cluster, revisions order events exactly. Clusters share no counter, so on seeing an object start the witness
asks the other cluster for its revision: whatever went there later was still present after that start. Delay can hide a
violation shorter than itself, and never invents one. The same holds for the gap that a restart leaves in a watch,
where only the bounds of an event are known.
"""

import asyncio
import contextlib
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.faults.api import api_version, collection
from tests.faults.oracle.stacks import seed_in

_POLL = 0.05
_HOLDS = ("unwind.dev/held", "held.unwind.dev/")


class Span(NamedTuple):
    earliest: int
    latest: int


@dataclass(eq=False)
class Life:
    """One object, by UID. It starts when it gets a deletionTimestamp or vanishes."""

    cluster: str
    obj: dict
    revisions: list = field(default_factory=list)  # of each event
    edits: list = field(default_factory=list)  # (revision, whether only the guard's marks changed)
    started: Span | None = None
    at_start: dict | None = None  # None if the watch had a gap then
    elsewhere: int | None = None  # the other cluster's revision, some time after the start
    gone: Span | None = None
    finished: Span | None = None  # when a Pod's containers had stopped for good
    switches: list = field(default_factory=list)  # (span, whether it was suspended from then on)

    @property
    def name(self):
        return self.obj["metadata"]["name"]

    def may_be_suspended(self, during):
        """Whether `spec.suspend` may have been set at that time. A run that stops early takes it back."""
        states = [False]
        for span, is_suspended in self.switches:
            if span.latest < during.earliest:
                states = [is_suspended]
            elif span.earliest <= during.latest:
                states.append(is_suspended)
        return any(states)


class Testimony:
    """What was seen of one schedule's objects. `on_event` is called with each Life that changes."""

    def __init__(self, on_event):
        self.lives = {}
        self.on_event = on_event

    def of(self, obj):
        return self.lives.get(obj["metadata"]["uid"])

    def present(self):
        return [life for life in self.lives.values() if not life.gone]


class Witness:
    def __init__(self, apis, start_task):
        self.testimonies = {}  # by seed
        self._apis, self._start_task = apis, start_task

    async def follow(self, cluster, kind, seed=None):
        """Until cancelled."""
        api, version = self._apis[cluster], api_version(kind, seed)
        path, position, present = collection(version, kind), 0, {}

        def record(obj, span, gone, exact):
            obj |= {"apiVersion": version, "kind": kind}
            uid = obj["metadata"]["uid"]
            present.pop(uid, None) if gone else present.update({uid: obj})
            self._record(cluster, obj, span, gone, exact)

        while True:
            if listed := await self._list(cluster, kind, seed):
                items, revision = listed
                for obj, latest, gone in _missed(present, items, revision):
                    record(obj, Span(position + 1, latest), gone, False)
                position = revision
                async with contextlib.aclosing(api.watch(path, position)) as events:
                    async for event in events:
                        if event["type"] == "ERROR":
                            break
                        position = _revision(event["object"])
                        if event["type"] != "BOOKMARK":
                            record(event["object"], Span(position, position), event["type"] == "DELETED", True)
            await asyncio.sleep(0.1)

    async def catch_up(self, seed, types):
        """Wait until the testimony has all that has happened so far to these (cluster, kind) pairs."""
        lives = self.testimonies[seed].lives

        def is_behind(cluster, kind, items, revision):
            mine = {uid: obj for uid, obj in items.items() if seed_in(obj["metadata"]["name"]) == seed}
            if any(uid not in lives or _revision(lives[uid].obj) < _revision(obj) for uid, obj in mine.items()):
                return True
            return any(
                (life.started and life.elsewhere is None)
                or (not life.gone and uid not in mine and life.revisions[0] <= revision)
                for uid, life in lives.items()
                if (life.cluster, life.obj["kind"]) == (cluster, kind)
            )

        for cluster, kind in types:
            while not (listed := await self._list(cluster, kind, seed)):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            await until(lambda: not is_behind(cluster, kind, *listed))  # noqa: B023

    async def _list(self, cluster, kind, seed):
        api = self._apis[cluster]
        if reply := await api.request("GET", collection(api_version(kind, seed), kind)):
            return {obj["metadata"]["uid"]: obj for obj in reply["items"]}, _revision(reply)
        definitions = collection(api_version("CustomResourceDefinition"), "CustomResourceDefinition")
        if kind == "Gadget" and not await api.request("GET", f"{definitions}/gadgets.s{seed}-x.example.com"):
            return {}, await api.revision()
        return None

    def _record(self, cluster, obj, span, gone, exact):
        metadata = obj["metadata"]
        if (testimony := self.testimonies.get(seed_in(metadata["name"]))) is None:
            return
        life = testimony.lives.setdefault(metadata["uid"], Life(cluster, obj))
        if gone or _written(obj) != _written(life.obj):
            life.edits.append((span.latest, not gone and _written(obj, _HOLDS) == _written(life.obj, _HOLDS)))
        life.obj = obj
        life.revisions.append(span.latest)
        life.switches.append((span, bool(obj.get("spec", {}).get("suspend"))))
        if gone:
            life.gone = span
        if obj["kind"] == "Pod" and obj["status"]["phase"] in ("Succeeded", "Failed"):
            life.finished = life.finished or span
        if not life.started and (gone or "deletionTimestamp" in metadata):
            life.started, life.at_start = span, obj if exact else None
            self._start_task(self._look_elsewhere(life))
        testimony.on_event(life)

    async def _look_elsewhere(self, life):
        (other,) = (api for name, api in self._apis.items() if name != life.cluster)
        life.elsewhere = await other.revision()


async def until(condition, timeout=120):
    """Counts its own pauses and not the clock, so that a stalled machine does not run the time out."""
    for _ in range(int(timeout / _POLL)):
        if condition():
            return
        await asyncio.sleep(_POLL)
    raise TimeoutError


def _missed(known, listed, revision):
    """Returns (object, the latest revision at which it can have changed, whether it went) for what a list reveals."""
    gone = [(obj, revision, True) for uid, obj in known.items() if uid not in listed]
    changed = [obj for uid, obj in listed.items() if uid not in known or _revision(known[uid]) != _revision(obj)]
    return [*gone, *((obj, _revision(obj), False) for obj in changed)]


def _written(obj, leaving_out=()):
    """An object without what Kubernetes' own controllers keep up to date."""
    metadata, skipped = obj["metadata"], ("deployment.kubernetes.io/", *leaving_out)
    return (
        [obj.get("spec"), obj.get("data"), *map(metadata.get, ("ownerReferences", "finalizers", "deletionTimestamp"))],
        [
            {key: value for key, value in metadata.get(field, {}).items() if not key.startswith(skipped)}
            for field in ("labels", "annotations")
        ],
    )


def _revision(obj):
    return int(obj["metadata"]["resourceVersion"])
