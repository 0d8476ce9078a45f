"""Services, and the workloads behind them."""

import re
from collections.abc import Iterator

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Strength, Tag
from orchestrator.core.model.records import Edge, External, Record
from orchestrator.core.model.references import GroupKind
from orchestrator.packs.kubernetes.joins import Join, inferred
from orchestrator.packs.kubernetes.workloads import Runs, pod_label_tag
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_SELECTS = inferred("its selector matches the Pods", Strength.USES)
# The finalizers of the cloud controller manager, and of AWS's and Google's own controllers.
_BALANCER_FINALIZER = re.compile(r"load-?balancer|^service\.(k8s\.aws|eks\.amazonaws\.com)/|^gke\.networking\.io/")


class Selects(Struct, frozen=True):
    labels: frozenset[tuple[str, str]]


def workloads_behind(graph: Graph, service: Record) -> list[Record]:
    if (selects := service.fact(Selects)) is None:
        return []
    fewest = min((graph.tagged(pod_label_tag(service.cluster, service.namespace, x)) for x in selects.labels), key=len)
    return [workload for workload in fewest if (runs := workload.fact(Runs)) and selects.labels <= runs.pod_labels]


class Backends(Join):
    facts = (Selects, Runs)

    def may_join(self, graph: Graph, cluster: str, kind: GroupKind) -> bool:
        return False

    def outgoing(self, graph: Graph, record: Record) -> Iterator[Edge]:
        for workload in workloads_behind(graph, record) if record.facts else ():
            yield Edge(record, workload, _SELECTS)

    def incoming(self, graph: Graph, record: Record) -> Iterator[Edge]:
        if not record.facts or (runs := record.fact(Runs)) is None:
            return
        for label in sorted(runs.pod_labels):
            for service in graph.tagged(_selector_tag(record, label)):
                if (selects := service.fact(Selects)) and selects.labels <= runs.pod_labels:
                    yield Edge(service, record, _SELECTS)


def _selector_tag(record: Record, label: tuple[str, str]) -> Tag:
    return ("selects", record.cluster, record.namespace, *label)


def address_tag(cluster: str, ip: str) -> Tag:
    """Offered by the Service that has this cluster IP."""
    return ("cluster-ip", cluster, ip)


def _read(draft: Draft) -> None:
    draft.tags += (address_tag(draft.record.cluster, ip) for ip in draft.texts("spec.clusterIPs[*]") if ip != "None")
    # A Service whose type was changed has its load balancer until the controller takes its finalizer off.
    if draft.text("spec.type") == "LoadBalancer" or any(map(_BALANCER_FINALIZER.search, draft.record.finalizers)):
        address = draft.text("status.loadBalancer.ingress[*].hostname") or draft.text(
            "status.loadBalancer.ingress[*].ip"
        )
        draft.record.external = External("load balancer", address)
    for selector in draft.maps("spec.selector"):
        draft.facts.append(Selects(frozenset(selector.items())))
        # Any one label finds the Service again. A name is the least likely to be shared with many others.
        label = max(selector.items(), key=lambda item: (item[0].endswith(("name", "app")), item))
        draft.tags.append(_selector_tag(draft.record, label))


ADAPTERS = (Adapter(_read, Types(groups=("",), kinds=("Service",)), body=True),)
