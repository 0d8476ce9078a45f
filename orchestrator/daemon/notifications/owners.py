"""Finds the `unwind.dev/owner` to name in a notification."""

from contextlib import suppress

from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.targets import matches
from orchestrator.core.model.links import identify
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, NAMESPACE, InputError
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.teardown_spec import read_teardown_spec, resolve_some
from orchestrator.kube.client import Object
from orchestrator.packs.contacts import OwnerContact


def owner_of(graph: Graph, record: Record | None) -> str:
    """Returns the object's owner, or else its Namespace's."""
    if record is None:
        return ""
    if contact := record.fact(OwnerContact):
        return contact.name
    return owner_of(graph, graph.find(record.cluster, NAMESPACE, "", record.namespace))


def owner_of_teardown(clusters: ClusterSet, teardown: Object) -> str:
    """Returns the Teardown's own owner, or else the first that one of its targets has."""
    graph = clusters.graph
    metadata = teardown["metadata"]
    candidates = [graph.records.get(identify(HUB, metadata["uid"]))]
    with suppress(InputError):
        wanted = (target.wanted for target in read_teardown_spec(teardown["spec"]).targets)
        for target in resolve_some(clusters, wanted, metadata.get("namespace", "")):
            candidates += matches(graph, target)
            candidates.append(graph.find(target.cluster, NAMESPACE, "", target.home))
    return next(filter(None, (owner_of(graph, record) for record in candidates)), "")
