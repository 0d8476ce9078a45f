"""Sketches and their layouts, kept only while someone is looking."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from orchestrator.core.course import Course
from orchestrator.core.plan import Blocker, Plan
from orchestrator.core.references import InputError
from orchestrator.daemon.api.folding import Folded, fold
from orchestrator.daemon.api.layout import Placed, place
from orchestrator.daemon.api.shapes import Refusal, Subject
from orchestrator.daemon.api.sketch import Sketch, sketch_graph, sketch_plan
from orchestrator.daemon.controllers.ledger import Ledger, shelf_of
from orchestrator.daemon.controllers.teardown_status import is_finished
from orchestrator.daemon.replica import Replica
from orchestrator.engine.orders import make_request, read_order
from orchestrator.kube.client import Object

_KEPT_FOR = 120.0
_KEPT_AT_MOST = 16
_GRAPH_FRESH_FOR = 2.0
# However fast the graph changes, sketching takes one part in this many of the time.
_REST = 5
_SETTLE_WITHIN = 5.0

_T = TypeVar("_T")


class Easel:
    """One subject. `plan` is None for a part of the graph, and for a Teardown that has not begun or has ended."""

    def __init__(self) -> None:
        self.sketch = Sketch()
        self.plan: Plan | None = None
        self.blockers: list[Blocker] = []
        self.lock = asyncio.Lock()
        self.seen_at = self.fresh_until = 0.0
        # Where another process runs the Teardown: a course that is never worked on, and what it was made from.
        self.preview: tuple[object, Course] | None = None
        self.made: dict[str, tuple[object, object]] = {}

    @property
    def blocked(self) -> set[str]:
        return {blocker.ref for blocker in self.blockers}


class Studio:
    def __init__(self, replica: Replica) -> None:
        self._replica, self._fleet = replica, replica.fleet
        self._easels: dict[tuple[str, ...], Easel] = {}
        self._thread = asyncio.Lock()

    async def tidy(self) -> None:
        while True:
            await asyncio.sleep(_KEPT_FOR / 4)
            for key in [key for key, easel in self._easels.items() if time.monotonic() - easel.seen_at > _KEPT_FOR]:
                self._end_preview(self._easels.pop(key))

    def teardown(self, name: str) -> Object:
        if name not in self._replica.teardowns.objects:
            raise Refusal(404, f"no Teardown is called {name!r}")
        return self._replica.teardowns.objects[name]

    async def settle(self) -> None:
        try:
            async with asyncio.timeout(_SETTLE_WITHIN):
                await self._fleet.settle()
        except TimeoutError:
            raise Refusal(503, "clusters are still being read") from None

    async def easel(self, subject: Subject) -> Easel:
        """Raises Refusal, InputError or KubeError."""
        if subject.teardown and (subject.cluster or subject.namespace):
            raise InputError("give a teardown, or a cluster and namespace, but not both")
        if subject.cluster and subject.cluster not in self._fleet.clusters:
            raise Refusal(404, f"no cluster is called {subject.cluster!r}")
        teardown = self.teardown(subject.teardown) if subject.teardown else None
        key = (teardown["metadata"]["uid"],) if teardown else (subject.cluster, subject.namespace)
        easel = self._easels[key] = self._easels.pop(key, Easel())
        easel.seen_at = time.monotonic()
        if len(self._easels) > _KEPT_AT_MOST:
            self._end_preview(self._easels.pop(next(iter(self._easels))))
        async with easel.lock:
            began = time.monotonic()
            try:
                if teardown:
                    await self._follow(easel, teardown)
                elif began >= easel.fresh_until:
                    easel.sketch = await sketch_graph(self._fleet.graph, subject.cluster, subject.namespace)
                    easel.fresh_until = began + max(_GRAPH_FRESH_FOR, _REST * (time.monotonic() - began))
            finally:
                if self._easels.get(key) is not easel:
                    self._end_preview(easel)
        return easel

    async def folded(self, easel: Easel, sketch: Sketch, focus: str) -> Folded:
        return await self.once(easel, f"folded {bool(focus)}", (sketch, focus), partial(fold, sketch, focus))

    async def placed(self, easel: Easel, folded: Folded) -> Placed:
        return await self.once(easel, "placed", folded.outline, partial(place, folded.outline))

    async def once(self, easel: Easel, what: str, source: object, make: Callable[[], _T]) -> _T:
        """`make()`, remembered until its source changes. One thread at a time competes with the event loop."""
        async with self._thread:
            if what not in easel.made or easel.made[what][0] != source:
                easel.made[what] = (source, await asyncio.to_thread(make))
            return easel.made[what][1]  # type: ignore[return-value]

    async def _follow(self, easel: Easel, teardown: Object) -> None:
        run = self._replica.runs.get(teardown["metadata"]["name"])
        if run or is_finished(teardown):
            self._end_preview(easel)
        course = None if is_finished(teardown) else run.course if run else await self._preview(easel, teardown)
        if course is None:
            easel.plan, easel.blockers = None, []
            return
        if course.outdated:
            if time.monotonic() < easel.fresh_until:
                return
            # Planning pins targets, so it must not happen on a graph that is still being read.
            await self.settle()
        began = time.monotonic()
        plan, easel.blockers = course.plan, course.blockers
        if plan is not easel.plan and (easel.plan is None or began >= easel.fresh_until):
            easel.sketch = await sketch_plan(self._fleet.graph, plan, course.history.gone, easel.sketch)
            easel.plan, easel.fresh_until = plan, began + _REST * (time.monotonic() - began)

    async def _preview(self, easel: Easel, teardown: Object) -> Course | None:
        """Plans from this process's own copy of the ledger, which is never saved."""
        status = teardown.get("status") or {}
        source = (teardown["metadata"]["generation"], status.get("phase"), status.get("digest"))
        if easel.preview is None or easel.preview[0] != source:
            if (ledger := await shelf_of(self._replica, teardown).load(Ledger)) is None:
                return None
            order, name = read_order(teardown["spec"]), teardown["metadata"]["name"]
            request = make_request(self._fleet, order, ledger.targets, teardown=name)
            self._end_preview(easel)
            easel.preview, easel.fresh_until = (source, Course(self._fleet.graph, request, ledger.memory)), 0.0
            self._fleet.graph.observers.append(easel.preview[1].observe)
        return easel.preview[1]

    def _end_preview(self, easel: Easel) -> None:
        if easel.preview:
            self._fleet.graph.observers.remove(easel.preview[1].observe)
            easel.preview = None
