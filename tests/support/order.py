"""The judge of order. It believes only the API servers' own watch events.

Within a cluster, resourceVersions are revisions of one etcd, so they order events exactly.

Clusters share no counter, and the arrival times of two watch streams prove nothing. So after seeing B start, the
watcher asks every other cluster for its present revision. If A went at a later revision than that, A was certainly
still there after B had started. A slow thread only makes that reading later: it can hide a violation shorter than
its own delay, but can never invent one. Give A a finalizer that takes a moment, and a violation cannot hide.
"""

import bisect
import contextlib
import threading
import time
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from orchestrator.sandbox.client import FAILURES
from tests.support import wait_for
from tests.support.sandbox.controller import terminating
from tests.support.sandbox.informer import Informer


@dataclass(frozen=True)
class Moment:
    """When something happened. The revisions differ only if the watch had a gap, as after a restart."""

    earliest: int
    latest: int
    seen: float  # time.monotonic() on arrival


@dataclass
class Life:
    """One object, by UID. It starts when it gets a deletionTimestamp or vanishes."""

    plane: object
    obj: dict
    started: Moment | None = None
    gone: Moment | None = None

    def __str__(self):
        return f"{self.plane.name}:{_address(self.obj)}"


def _address(obj):
    metadata = obj["metadata"]
    return "/".join(filter(None, (metadata.get("namespace"), obj["kind"], metadata["name"])))


class _Clock:
    """Reads one cluster's revision whenever poked, on a thread of its own so that no watch falls behind."""

    def __init__(self, plane):
        self._api = plane.api
        self._readings = []
        self._poked = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name=f"clock of {plane.name}", daemon=True)
        self._thread.start()

    def poke(self):
        self._poked.set()

    def revision_after(self, moment):
        self.poke()
        wait_for(lambda: self._readings and self._readings[-1][0] >= moment, "a reading of the revision")
        return self._readings[bisect.bisect_left(self._readings, (moment,))][1]

    def close(self):
        self._closed = True
        self.poke()
        self._thread.join()

    def _run(self):
        while not self._closed and self._poked.wait():
            self._poked.clear()
            try:
                self._readings.append((time.monotonic(), self._api.revision()))
            except FAILURES:
                time.sleep(0.05)
                self.poke()


class OrderWatcher(contextlib.ExitStack):
    """Track objects before deleting them, then ask. Name an object by what `create` returned or by its manifest."""

    def __init__(self):
        super().__init__()
        self._lives = {}
        self._followed = set()
        self._clocks = {}

    def watch(self, plane, api_version, kind, namespace=None):
        """Record every object of a type, present and future."""
        if plane not in self._clocks:
            self._clocks[plane] = self.enter_context(contextlib.closing(_Clock(plane)))
        if (key := (plane, api_version, kind, namespace)) not in self._followed:
            self._followed.add(key)
            self.callback(Informer(plane.api, api_version, kind, namespace, partial(self._record, plane)).close)

    def track(self, plane, *objects):
        """Record these objects, and others of their types in their namespaces."""
        for obj in objects:
            self.watch(plane, obj["apiVersion"], obj["kind"], obj["metadata"].get("namespace"))

    def create(self, plane, manifest):
        """Create an object, track it and return it."""
        obj = plane.api.apply(manifest)
        self.track(plane, obj)
        return obj

    def lives(self, kind=None):
        """Everything recorded so far. A re-created object appears once for each UID."""
        return [life for life in list(self._lives.values()) if kind in (None, life.obj["kind"])]

    def life(self, obj):
        if isinstance(obj, Life):
            return obj
        if uid := obj["metadata"].get("uid"):
            return wait_for(lambda: self._lives.get(uid), f"an event about {_address(obj)}: is it tracked?", timeout=20)
        found = wait_for(
            lambda: [life for life in self.lives(obj["kind"]) if _address(life.obj) == _address(obj)],
            f"an event about {_address(obj)}: is it tracked?",
            timeout=20,
        )
        assert len(found) == 1, f"{len(found)} objects were named {_address(obj)}; pass one with its UID"
        return found[0]

    def wait_started(self, obj, timeout=60):
        life = self.life(obj)
        return wait_for(lambda: life.started, f"{life} to start", timeout=timeout)

    def wait_gone(self, obj, timeout=60):
        life = self.life(obj)
        return wait_for(lambda: life.gone, f"{life} to go", timeout=timeout)

    def assert_order(self, *steps, timeout=30):
        """Each step was gone before the next started, and all are gone. A step is an object or a list of them."""
        groups = [[self.life(obj) for obj in (step if isinstance(step, list | tuple) else [step])] for step in steps]
        assert all(groups), "a step names no object"
        for group in groups:
            for life in group:
                self.wait_gone(life, timeout)
        for firsts, thens in pairwise(groups):
            for first in firsts:
                for then in thens:
                    assert not self.overlapped(first, then), f"{then} started before {first} was gone"

    def overlapped(self, first, then):
        """Whether `then` certainly started while `first` still existed. Waits for `then` to start."""
        first, then = self.life(first), self.life(then)
        started = self.wait_started(then)
        if not first.gone and self._present(first):
            return True
        gone = self.wait_gone(first)
        if first.plane is then.plane:
            return gone.earliest > started.latest
        return gone.earliest > self._clocks[first.plane].revision_after(started.seen)

    def assert_untouched(self, *objects):
        """Each exists now, under its first UID, and is not terminating."""
        for life in map(self.life, objects):
            now = self._present(life)
            assert now, f"{life} is gone"
            assert not terminating(now), f"{life} is terminating"

    @staticmethod
    def _present(life):
        now = life.plane.api.find(life.obj)
        return now if now and now["metadata"]["uid"] == life.obj["metadata"]["uid"] else None

    def _record(self, plane, change):
        life = self._lives.setdefault(change.obj["metadata"]["uid"], Life(plane, change.obj))
        life.obj = change.obj
        moment = Moment(change.earliest, change.latest, time.monotonic())
        if not life.started and (change.gone or terminating(change.obj)):
            life.started = moment
            for other, clock in list(self._clocks.items()):
                if other is not plane:
                    clock.poke()
        if change.gone:
            life.gone = moment
