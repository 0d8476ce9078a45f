"""Saves each remote cluster's edges to other clusters, so that they still hold if it is down after a restart."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id, Link, Relation, named
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import HUB, InputError
from orchestrator.daemon.controllers.configmap_store import ConfigMapStore
from orchestrator.daemon.logs import warn_on
from orchestrator.daemon.reconciler import reconcile_forever
from orchestrator.daemon.replica import Replica
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.last_known import LastKnown, SavedLink, SavedObject, load_last_known
from orchestrator.engine.cache.scan import scan
from orchestrator.engine.resources import REMOTE_CLUSTERS
from orchestrator.engine.tasks import listening
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError

_PAUSE = 0.2
# After finding the edges, a pass sleeps this many times as long as that took.
_REST = 20


async def recall(replica: Replica, cluster: Cluster, remote: Object) -> None:
    """Loads a cluster's saved edges. If there are none, the cluster holds everything until it has been read."""
    with warn_on((InputError, KubeError), "cannot recall a cluster", cluster=cluster.name):
        await load_last_known(replica.client, replica.settings.namespace, cluster, remote)


async def keep_last_known(replica: Replica) -> None:
    clusters = replica.clusters
    graph = replica.clusters.graph
    changed = asyncio.Event()
    reaching: set[Id] = set()
    remembered: set[Id] = set()
    stores: dict[str, ConfigMapStore] = {}

    def observe(old: Record | None, new: Record | None) -> None:
        """Asks for a save when a change may alter the edges between clusters."""
        if (record := new or old) is None:
            changed.set()
        elif old is None or new is None or old.links != new.links or old.facts != new.facts:
            reaches = new is not None and _may_reach_out(new)
            name = named(record.cluster, record.namespace, record.name)
            wanted = old is None and any(other.cluster != record.cluster for other in graph.wanting(name))
            if reaches or wanted or record.id in reaching or record.id in remembered:
                changed.set()
            (reaching.add if reaches else reaching.discard)(record.id)

    async def reconcile() -> bool:
        """Saves each readable remote cluster's edges to other clusters. Returns whether every save succeeded."""
        nonlocal remembered, stores
        await clusters.settle()
        began = time.monotonic()
        crossings = _crossings(graph, reaching) if len(clusters.by_name) > 1 else {}
        remembered = set(crossings)
        cost = time.monotonic() - began
        earlier = stores
        stores = {}
        due = []
        for name, remote in clusters.remotes.objects.items():
            if name != HUB and name in graph.clusters and graph.clusters[name].contact is Contact.READY:
                uid = remote["metadata"]["uid"]
                stores[uid] = earlier.get(uid) or ConfigMapStore.about(replica, REMOTE_CLUSTERS, remote)
                due.append((name, stores[uid], _known(graph, name, crossings)))
        saved = [await _save(*each) for each in due]
        await asyncio.sleep(_REST * cost)
        return all(saved)

    with listening(graph.observers, observe):
        async for record in scan(graph):
            if _may_reach_out(record):
                reaching.add(record.id)
        await reconcile_forever(reconcile, changed, _PAUSE)


async def _save(cluster: str, store: ConfigMapStore, known: LastKnown) -> bool:
    with warn_on((InputError, KubeError), "cannot remember a cluster", cluster=cluster):
        await store.save(known)
        return True
    return False


def _leads_out(record: Record, link: Link) -> bool:
    return (link.to.partition("/")[0] if isinstance(link.to, str) else link.to[1]) != record.cluster


def _may_reach_out(record: Record) -> bool:
    """Whether it may have an edge to another cluster. Any operator's object may, through an inference."""
    return (
        Trait.OPERATED in record.traits or bool(record.stamp) or any(_leads_out(record, each) for each in record.links)
    )


def _crossings(graph: Graph, reaching: Iterable[Id]) -> dict[Id, set[SavedLink]]:
    """Returns the edges that cross between clusters, under the object at each end."""
    found: dict[Id, set[SavedLink]] = defaultdict(set)
    for record in map(graph.records.__getitem__, reaching):
        for link in record.links:
            # A declared need also holds an object that takes that name later.
            if link.word and link.relation is Relation.NEEDS and _leads_out(record, link):
                found[record.id].add(SavedLink(link.relation.name, link.to, link.reason, link.strength.name, link.word))
        for edge in graph.edges(record):
            link = edge.link
            if edge.source.cluster != edge.target.cluster:
                for here, there, reverse in ((edge.source, edge.target, False), (edge.target, edge.source, True)):
                    kind = (link.relation.name, there.id, link.reason, link.strength.name)
                    found[here.id].add(SavedLink(*kind, "", reverse, link.controlled, link.tie.name))
    return found


def _known(graph: Graph, cluster: str, crossings: dict[Id, set[SavedLink]]) -> LastKnown:
    records = [graph.records[id] for id in sorted(crossings) if graph.records[id].cluster == cluster]
    objects = [
        SavedObject(r.type.resource, r.namespace, r.name, r.uid, sorted(crossings[r.id], key=repr)) for r in records
    ]
    return LastKnown(sorted(graph.clusters[cluster].catalog.types.values(), key=str), objects)
