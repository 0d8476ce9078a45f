"""Reads the specs on which the guard's holds depend: those under a policy, or in an ordered Namespace."""

import asyncio

from orchestrator.core.model.links import Id
from orchestrator.core.model.policy_types import Level
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import NAMESPACE
from orchestrator.daemon.guard.hold_rules import ORDERED_LABEL
from orchestrator.daemon.reconciler import reconcile_forever
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.cache.scan import scan
from orchestrator.engine.tasks import listening

_PAUSE = 0.05


async def read_guarded_specs(clusters: ClusterSet) -> None:
    graph = clusters.graph
    due = asyncio.Event()
    pending: set[Id] = set()

    def observe(_: Record | None, new: Record | None) -> None:
        """Queues each object whose spec is unread, if it or its container has opted in to the guard."""
        if new is None:
            return
        inside = graph.contents(new) if new.type.key == NAMESPACE and _has_opted_in(new) else ()
        for record in (new, *inside):
            if Trait.UNREAD in record.traits and any(map(_has_opted_in, (record, *graph.containers(record)))):
                pending.add(record.id)
                due.set()

    async def reconcile() -> bool:
        await clusters.settle()
        wanted = [graph.records[id] for id in pending if id in graph.records]
        pending.clear()
        await clusters.read_specs(wanted)
        failed = {record.id for record in clusters.unread(wanted)}
        pending.update(failed)
        return not failed

    with listening(graph.observers, observe):
        async for record in scan(graph):
            observe(None, record)
        await reconcile_forever(reconcile, due, _PAUSE)


def _has_opted_in(record: Record) -> bool:
    return ORDERED_LABEL in record.labels or any(r.level < Level.BUILT_IN and not r.marker for r in record.rulings)
