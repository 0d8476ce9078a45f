"""Caches diagrams and their layouts while someone is looking at them."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.references import InputError
from orchestrator.core.model.request import Memory
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.daemon.api.diagram.grouping import Grouped, fold
from orchestrator.daemon.api.diagram.layout import Placed, place
from orchestrator.daemon.api.diagram.snapshot import Snapshot, snapshot_graph, snapshot_plan
from orchestrator.daemon.api.shapes import Layout, Refusal, Subject
from orchestrator.daemon.controllers.checkpoint import Checkpoint, store_of
from orchestrator.daemon.controllers.teardown_status import is_finished
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.source import request_of
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.executor.planner import Planner
from orchestrator.engine.teardown_spec import read_teardown_spec
from orchestrator.kube.client import Object

_KEPT_FOR = 120.0
_KEPT_AT_MOST = 16
_GRAPH_FRESH_FOR = 2.0
# A diagram is made again no sooner than this many times as long as it took, however fast the graph changes.
_REST = 5
_SETTLE_WITHIN = 5.0

_T = TypeVar("_T")


class Diagram:
    """A Teardown or a part of the graph. Only an unfinished Teardown that has been planned has a `plan`."""

    def __init__(self) -> None:
        self.snapshot = Snapshot()
        self.plan: Plan | None = None
        self.blockers: list[Blocker] = []
        self.memory = Memory()
        self.drawn: tuple[object, Layout] | None = None  # what the last layout was made from, and that layout
        self.lock = asyncio.Lock()
        self.seen_at = self.fresh_until = 0.0
        # Where another process runs the Teardown: what the local planner was made from, and that planner.
        self.preview: tuple[object, Planner] | None = None
        self.made: dict[str, tuple[object, object]] = {}

    @property
    def blocked(self) -> set[str]:
        return {blocker.ref for blocker in self.blockers}


class DiagramCache:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._clusters = replica.clusters
        self._diagrams: dict[tuple[str, ...], Diagram] = {}
        self._thread = asyncio.Lock()

    async def evict_unused(self) -> None:
        while True:
            await asyncio.sleep(_KEPT_FOR / 4)
            for key in [
                key for key, diagram in self._diagrams.items() if time.monotonic() - diagram.seen_at > _KEPT_FOR
            ]:
                self._end_preview(self._diagrams.pop(key))

    def teardown(self, name: str) -> Object:
        if name not in self._replica.teardowns.objects:
            raise Refusal(404, f"no Teardown is called {name!r}")
        return self._replica.teardowns.objects[name]

    async def settle(self, until: Awaitable[None] | None = None) -> None:
        try:
            async with asyncio.timeout(_SETTLE_WITHIN):
                await (until or self._clusters.settle())
        except TimeoutError:
            raise Refusal(503, "clusters are still being read") from None

    async def diagram(self, subject: Subject) -> Diagram:
        """Raises Refusal, InputError or KubeError."""
        if subject.teardown and (subject.cluster or subject.namespace):
            raise InputError("give a teardown, or a cluster and namespace, but not both")
        if subject.cluster and subject.cluster not in self._clusters.by_name:
            raise Refusal(404, f"no cluster is called {subject.cluster!r}")
        teardown = self.teardown(subject.teardown) if subject.teardown else None
        key = (teardown["metadata"]["uid"],) if teardown else (subject.cluster, subject.namespace)
        diagram = self._diagrams[key] = self._diagrams.pop(key, Diagram())
        diagram.seen_at = time.monotonic()
        if len(self._diagrams) > _KEPT_AT_MOST:
            self._end_preview(self._diagrams.pop(next(iter(self._diagrams))))
        async with diagram.lock:
            began = time.monotonic()
            try:
                if teardown:
                    await self._follow(diagram, teardown)
                elif began >= diagram.fresh_until:
                    diagram.snapshot = await snapshot_graph(self._clusters.graph, subject.cluster, subject.namespace)
                    diagram.fresh_until = began + max(_GRAPH_FRESH_FOR, _REST * (time.monotonic() - began))
            finally:
                if self._diagrams.get(key) is not diagram:
                    self._end_preview(diagram)
        return diagram

    async def folded(self, diagram: Diagram, snapshot: Snapshot, focus: str) -> Grouped:
        return await self.once(diagram, f"folded {bool(focus)}", (snapshot, focus), partial(fold, snapshot, focus))

    async def placed(self, diagram: Diagram, folded: Grouped) -> Placed:
        return await self.once(diagram, "placed", folded.outline, partial(place, folded.outline))

    async def once(self, diagram: Diagram, what: str, source: object, make: Callable[[], _T]) -> _T:
        """Returns `make()`, which is cached until its source changes. It runs in a thread, and one at a time."""
        async with self._thread:
            if what not in diagram.made or diagram.made[what][0] != source:
                diagram.made[what] = (source, await asyncio.to_thread(make))
            return diagram.made[what][1]  # type: ignore[return-value]

    async def _follow(self, diagram: Diagram, teardown: Object) -> None:
        """Brings a diagram up to date with a Teardown's plan: its run's, or a preview if it has no run."""
        run = self._replica.runs.get(key_of(teardown))
        if run or is_finished(teardown):
            self._end_preview(diagram)
        planner = None if is_finished(teardown) else run.planner if run else await self._preview(diagram, teardown)
        if planner is None:
            diagram.plan = None
            diagram.blockers = []
            return
        state = planner.state
        # A run plans at its own pace, so only its first plan is waited for.
        if not state.plan.number or (not run and state.outdated and time.monotonic() >= diagram.fresh_until):
            await self.settle(planner.catch_up())
        if not state.plan.number:
            return
        began = time.monotonic()
        plan = state.plan
        diagram.blockers = state.blockers
        diagram.memory = state.memory
        if plan is not diagram.plan and (diagram.plan is None or began >= diagram.fresh_until):
            diagram.snapshot = await snapshot_plan(self._clusters.graph, plan, state.history.gone, diagram.snapshot)
            diagram.plan = plan
            diagram.fresh_until = began + _REST * (time.monotonic() - began)

    async def _preview(self, diagram: Diagram, teardown: Object) -> Planner | None:
        """Plans from this process's own copy of the checkpoint, which is never saved."""
        status = teardown.get("status") or {}
        source = (teardown["metadata"]["generation"], status.get("phase"), status.get("digest"))
        if diagram.preview is None or diagram.preview[0] != source:
            if (checkpoint := await store_of(self._replica, teardown).load(Checkpoint)) is None:
                return None
            request = request_of(self._clusters, teardown, read_teardown_spec(teardown["spec"]), checkpoint.targets)
            self._end_preview(diagram)
            state = RunState(self._clusters.graph, request, checkpoint.memory)
            planner = Planner(state, self._clusters)
            diagram.preview = (source, planner.__enter__())
            diagram.fresh_until = 0.0
        return diagram.preview[1]

    def _end_preview(self, diagram: Diagram) -> None:
        if diagram.preview:
            diagram.preview[1].__exit__()
            diagram.preview = None
