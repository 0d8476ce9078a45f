"""What is missing around a workload or behind a webhook, for explanations. Unknown is never reported as missing."""

from typing import NamedTuple

from orchestrator.core.graph import Graph
from orchestrator.core.links import Relation, Strength
from orchestrator.core.records import Record
from orchestrator.core.references import Ref
from orchestrator.packs.kubernetes.kinds import CLAIM, CLUSTER_ROLE, CONFIG_MAP, ROLE, SECRET, SERVICE, SERVICE_ACCOUNT
from orchestrator.packs.kubernetes.services import Selects, workloads_behind
from orchestrator.packs.kubernetes.webhooks import Backend
from orchestrator.packs.kubernetes.workloads import OPTIONAL

# Links to other types may be one of two guesses at a namespace, so finding nothing there says nothing.
_CERTAIN = frozenset({SECRET, CONFIG_MAP, SERVICE_ACCOUNT, SERVICE, CLAIM, ROLE, CLUSTER_ROLE})


class Missing(NamedTuple):
    ref: Ref
    reason: str  # how the object uses it


def missing_needs(graph: Graph, record: Record) -> list[Missing]:
    """The Secrets, ServiceAccounts and the like that an object names and that do not exist."""
    found: dict[Ref, Missing] = {}
    for link in record.links:
        if link.relation is not Relation.NEEDS or link.reverse or link.kind is None or link.kind not in _CERTAIN:
            continue
        if link.to[0] != "name" or link.strength is Strength.HINT or link.reason.endswith(OPTIONAL):
            continue
        cluster, namespace, name = link.to[1], link.to[2], link.to[3]
        view = graph.clusters.get(cluster)
        if view and view.can_see(link.kind, namespace) and not graph.find(cluster, link.kind, namespace, name):
            ref = Ref(link.kind[1].lower(), name, namespace, "" if cluster == record.cluster else cluster)
            found.setdefault(ref, Missing(ref, link.reason))
    return list(found.values())


def backend_fault(graph: Graph, cluster: str, backend: Backend) -> str:
    """Why a backend cannot answer. Empty if it can, or if that cannot be told, as for a URL."""
    view = graph.clusters[cluster]
    if not backend.service or not view.can_see(SERVICE, backend.namespace):
        return ""
    service = graph.find(cluster, SERVICE, backend.namespace, backend.service)
    if service is None:
        return f"its Service {backend.namespace}/{backend.service} does not exist"
    workloads = workloads_behind(graph, service)
    if workloads:
        return f"{workloads[0].ref}: {workloads[0].health}" if all(each.health for each in workloads) else ""
    visible = all(view.can_see(kind, backend.namespace) for kind in (("", "Pod"), ("apps", "Deployment")))
    return f"no workload is behind {service.ref}" if visible and service.fact(Selects) else ""
