"""Keeps a controller running while it cleans up after objects that have no finalizer to wait for."""

import time
from collections.abc import Mapping

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, Tag, program_tag
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.records import Record


class Settling:
    """Knows until when each such controller must live. `times` gives the settle time of each, by its name.

    Nothing in the cluster says when an object went, and a run that was killed a moment ago may have deleted one. So
    every controller also outlives the start of the run by its settle time.
    """

    def __init__(self, graph: Graph, times: Mapping[str, float]) -> None:
        self._graph = graph
        self._until: dict[Tag, float] = {
            program_tag(cluster, controller): time.monotonic() + seconds
            for cluster in graph.clusters
            for controller, seconds in times.items()
        }

    def gone(self, record: Record) -> None:
        """Starts the settle time of each controller that cleans up after this object."""
        for link in record.links:
            if link.settle:
                self._until[link.to] = max(self._until.get(link.to, 0), time.monotonic() + link.settle)

    def left(self, plan: Plan, id: Id) -> float:
        """Returns the seconds for which a step must still wait, because it would take such a controller."""
        now = time.monotonic()
        waits = (
            until - now
            for tag, until in self._until.items()
            if until > now and any(id in plan.takers(controller.id) for controller in self._graph.tagged(tag))
        )
        return max(waits, default=0)
