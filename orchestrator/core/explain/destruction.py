"""Says whether a cluster is safe to destroy."""

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.request import Request
from orchestrator.core.planner.drain_risks import find_risks
from orchestrator.core.planner.policy import Policies


def risks_of_destroying(graph: Graph, cluster: str, request: Request) -> list[str]:
    """Says what destroying the cluster now would leak or lose. It is safe only if there is nothing to say."""
    view = graph.clusters[cluster]
    if view.contact is not Contact.READY:
        return [f"cluster {cluster} cannot be read: {view.error}"]
    edges = EdgeCache(graph, request)
    unlisted = [f"{gap} cannot be listed: {gap.message}" for gap in view.gaps]
    return [*unlisted, *map(str, find_risks(edges, Policies(edges, {}), cluster))]
