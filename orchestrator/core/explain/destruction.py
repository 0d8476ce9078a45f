"""Says whether a cluster is safe to destroy."""

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.holders import NODE, holders_in, left_by_drain
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import in_cluster
from orchestrator.core.model.policy_types import Level, Policy
from orchestrator.core.model.request import Request
from orchestrator.core.planner.policy import Policies


def risks_of_destroying(graph: Graph, cluster: str) -> list[str]:
    """Say what destroying the cluster now would leak or lose. It is safe only if there is nothing to say."""
    view, edges = graph.clusters[cluster], EdgeCache(graph, Request(()))
    if view.contact is not Contact.READY:
        return [f"cluster {cluster} cannot be read: {view.error}"]
    risks = [f"{gap} cannot be listed: {gap.message}" for gap in view.gaps]
    left = {record.id: why for record, why in left_by_drain(edges, cluster)}
    policies, holders = Policies(edges, {}), {record.id for record in holders_in(edges, cluster)}
    for record in graph.tagged(in_cluster(cluster)):
        ruling = policies.ruling(record) if record.rulings or record.id in holders else None
        if ruling and ruling.level is Level.BUILT_IN:
            ruling = next((each for each in record.rulings if each.level < Level.BUILT_IN), None)
        if ruling and ruling.policy in (Policy.PROTECT, Policy.RETAIN):
            risks.append(f"{record.ref} would go with the cluster, but is kept: {ruling}")
        elif record.id in holders and record.type.key != NODE:
            what = f"the {record.external.what} {record.external.name}".strip() if record.external else "something"
            remedy = f"{left[record.id]}, so delete it last" if record.id in left else "drain again to delete it"
            risks.append(f"{record.ref} still holds {what} outside the cluster: {remedy}")
    return risks
