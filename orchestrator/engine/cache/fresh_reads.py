"""Asks the server again just before a DELETE, since a watch can fall silent without failing.

Every DELETE needs views within the staleness bound. One that takes data also needs its present policies.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable
from functools import partial

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id, Relation
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.resources import POLICIES, kind_of
from orchestrator.engine.tasks import together


class FreshReads:
    """The reads of one run. Steps that ask together share a read, but never one that began before they asked."""

    def __init__(self, clusters: ClusterSet) -> None:
        self._clusters = clusters
        self._plan: Plan | None = None
        self._data: dict[Id, list[Record]] = {}
        self._locks: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._began: dict[Hashable, float] = {}

    @property
    def is_due(self) -> bool:
        """Whether some view is too old for a DELETE to rest on."""
        return any(cluster.is_stale for cluster in self._clusters.by_name.values())

    def data_taken(self, plan: Plan, id: Id) -> list[Record]:
        """Returns the data that one step deletes."""
        if plan is not self._plan:
            self._plan = plan
            self._data = _data_taken(plan)
        return self._data.get(id, [])

    async def before_delete(self, plan: Plan, id: Id, touched: set[str] | None = None) -> None:
        """Bring the graph up to date for deleting this object. Raises KubeError."""
        data = self.data_taken(plan, id)
        if self.is_due:
            await together(cluster.refresh() for cluster in self._clusters.by_name.values())
        if data:
            await self.read_policies(data)
        await self._clusters.settle(touched)

    async def read_policies(self, data: list[Record]) -> None:
        """Reads the DeletionPolicies again, and each object whose policy may cover this data. Raises KubeError."""
        clusters = self._clusters
        asked = time.monotonic()
        if informer := clusters.hub.informer(kind_of(POLICIES)):
            await self._share(POLICIES, asked, partial(clusters.hub.relist, informer))
        read: set[Id] = set()
        # A read can reveal a further owner.
        while unread := [record for record in _policy_sources(clusters.graph, data) if record.id not in read]:
            read.update(record.id for record in unread)
            await together(self._share(record.id, asked, partial(self._read, record)) for record in unread)

    async def _share(self, key: Hashable, asked: float, read: Callable[[], Awaitable[None]]) -> None:
        """Runs `read`, unless a read for the same key began after `asked` and succeeded."""
        async with self._locks[key]:
            if self._began.get(key, 0.0) <= asked:
                began = time.monotonic()
                await read()
                self._began[key] = began

    async def _read(self, record: Record) -> None:
        """Reads the object from the server again, if its cluster can be reached."""
        # The plan itself holds whatever depends on a cluster that is out of reach.
        if (cluster := self._clusters.by_name.get(record.cluster)) and cluster.view.contact is Contact.READY:
            await cluster.read(record)


def _data_taken(plan: Plan) -> dict[Id, list[Record]]:
    """Maps each step to the data that it deletes: itself, by cascade, or as the contents of a container."""
    taken: dict[Id, list[Record]] = defaultdict(list)
    for step in plan.steps.values():
        if step.destroys or step.record.is_data:
            for id in plan.takers(step.record.id):
                taken[id].append(step.record)
    return taken


def _policy_sources(graph: Graph, data: Iterable[Record]) -> list[Record]:
    """Returns every object whose policy may cover the data: itself, its volumes, its owners, and their Namespaces."""
    found = {record.id: graph.records[record.id] for record in data if record.id in graph.records}
    pending = list(found.values())
    while pending:
        record = pending.pop()
        edges = (edge for edge in graph.edges(record) if edge.link.relation is Relation.PART_OF)
        sources = [
            *(edge.target for edge in edges if edge.source.id == record.id),
            *(graph.tagged(record.stored_in) if record.stored_in else ()),
            graph.find(record.cluster, NAMESPACE, "", record.namespace),
        ]
        pending += [found.setdefault(each.id, each) for each in sources if each and each.id not in found]
    return list(found.values())
