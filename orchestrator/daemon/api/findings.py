"""Keeps the doctor's latest report, for the API, the page and the gauge. Every replica has its own."""

import asyncio
import time

from msgspec.structs import replace

from orchestrator.core.explain.findings import Report
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import in_cluster
from orchestrator.core.model.records import Record
from orchestrator.daemon.replica import Replica
from orchestrator.engine.executor.planner import on_snapshot
from orchestrator.engine.tasks import listening, wait_for
from orchestrator.packs.diagnosis.doctor import examine

_SHORTEST_PAUSE = 1.0
# Under churn, the pause between passes is this many times as long as one takes.
_PAUSE_FOR = 20


class Findings:
    """`report` is None until the first pass. A pass runs off the event loop, and only when its result may differ.

    Each of the report's findings lists all its objects.
    """

    def __init__(self, replica: Replica) -> None:
        self.report: Report | None = None
        self._replica = replica
        self._changed = asyncio.Event()

    async def follow(self) -> None:
        """Makes the doctor's report again whenever the graph changes or a finding falls due, with pauses between."""
        clusters = self._replica.clusters
        with listening(clusters.graph.observers, self._observe):
            while True:
                await clusters.settle()
                self._changed.clear()
                self.report, due, cost = await on_snapshot(clusters.graph, self._examine)
                await asyncio.sleep(max(_SHORTEST_PAUSE, _PAUSE_FOR * cost))
                await wait_for(self._changed, due and due - time.time())

    def _examine(self, graph: Graph) -> tuple[Report, float | None, float]:
        """Return the report, the time at which the next object counts as stuck, and the seconds of CPU spent."""
        began, patience = time.thread_time(), self._replica.settings.stuck_after_seconds
        before = time.time() - patience
        report = examine(graph, before, listed=None)
        # Iterating a snapshot's `records` would copy them.
        records = (record for name in graph.clusters for record in graph.tagged(in_cluster(name)))
        dues = (r.deleted_at + patience for r in records if r.deleted_at and r.deleted_at > before)
        return report, min(dues, default=None), time.thread_time() - began

    def _observe(self, old: Record | None, new: Record | None) -> None:
        """Asks for a new report after any change to more than an object's resourceVersion."""
        # A Lease's renewal, like most updates, changes nothing in its record but the version.
        if not (old and new and replace(new, version=old.version) == old):
            self._changed.set()
