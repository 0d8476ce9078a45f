"""Reads whole objects, with one list for all those of a type in a namespace."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from orchestrator.core.model.links import in_namespace, of_type
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE, Type
from orchestrator.engine.backup.format import Identity
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.tasks import together
from orchestrator.kube.client import Object
from orchestrator.kube.errors import ApiError, KubeError, Unreachable

# One request costs about as much as this many more objects in a list.
_REQUEST_COST = 20

# Takes an object's body, or None if the caller may not read it.
Sink = Callable[[Record, Object | None], None]


async def read_bodies(clusters: ClusterSet, records: Iterable[Record], sink: Sink) -> dict[str, KubeError]:
    """Passes each object that still exists to `sink`. Returns the error for each id that could not be read."""
    groups: dict[tuple[str, Type, str], list[Record]] = defaultdict(list)
    for record in records:
        groups[record.cluster, record.type, record.namespace].append(record)
    errors: dict[str, KubeError] = {}

    async def read(name: str, type: Type, namespace: str) -> None:
        """Reads the wanted objects of one type in one namespace, with one list or a GET each, whichever is cheaper."""
        group = groups[name, type, namespace]
        graph = clusters.graph
        places = (of_type(name, type.key), *([in_namespace(name, namespace)] if namespace else ()))
        listed = min(len(graph.tagged(place)) for place in places) < len(group) * _REQUEST_COST
        try:
            if (cluster := clusters.by_name.get(name)) is None:
                raise Unreachable(f"cluster {name} is no longer registered")
            if not (listed and len(group) > 1 and await _list(cluster, group, sink)):
                await together(_get(cluster, record, sink) for record in group)
        except KubeError as error:
            errors.update((record.id, error) for record in group)

    await together(read(*key) for key in groups)
    return errors


def identity_of(clusters: ClusterSet, name: str) -> Identity:
    graph = clusters.graph
    system = graph.find(name, NAMESPACE, "", "kube-system")
    host = graph.host(name)
    return Identity(name, clusters.by_name[name].server, system.uid if system else "", host.ref if host else "")


async def _list(cluster: Cluster, records: list[Record], sink: Sink) -> bool:
    """Returns False if the caller may not list."""
    api = cluster.informer_for(records[0]).api
    wanted = {record.uid: record for record in records}
    type = {"apiVersion": api.api_version, "kind": api.kind}
    try:
        async for page in cluster.client.list(api, records[0].namespace, full=True):
            for obj in page.items:
                if record := wanted.get(obj["metadata"].get("uid")):
                    sink(record, type | obj)
    except ApiError as error:
        if error.status != 403:
            raise
        return False
    return True


async def _get(cluster: Cluster, record: Record, sink: Sink) -> None:
    """Reads one object into the sink, which gets None if the caller may not read it."""
    try:
        obj = await cluster.client.get(cluster.informer_for(record).api, record.namespace, record.name)
    except ApiError as error:
        if error.status != 403:
            raise
        sink(record, None)
    else:
        if obj and obj["metadata"].get("uid") == record.uid:
            sink(record, obj)
