"""What is missing around an object or behind a webhook, for explanations. Unknown is never reported as missing."""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.core.explain.causes import Cause, Why
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.links import Link, Relation, Strength, of_type
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import API_SERVICE, CRD, HUB, NAMESPACE, Ref, Type
from orchestrator.packs.kubernetes.kinds import CONFIG_MAP, DEPLOYMENT, POD, SECRET, SERVICE, SERVICE_ACCOUNT
from orchestrator.packs.kubernetes.services import Selects, workloads_behind
from orchestrator.packs.kubernetes.webhooks import Backend, hooks_on
from orchestrator.packs.kubernetes.workloads import OPTIONAL

_MISSING = {SECRET: Why.MISSING_CREDENTIALS, SERVICE_ACCOUNT: Why.LOST_RIGHTS, CONFIG_MAP: Why.MISSING_DEPENDENCY}
_FOLLOWED = 20


def missing_needs(graph: Graph, record: Record) -> Iterator[Cause]:
    """What an object names and does not exist, and the same for what it needs deeply, such as a provider's settings."""
    chain = {record.id: record}
    for holder in (queue := [record]):
        # A reference whose type may or may not have namespaces is two links, of which one finds nothing.
        references: dict[tuple[object, ...], list[Link]] = defaultdict(list)
        for link in holder.links:
            named = link.relation is Relation.NEEDS and not link.reverse and link.to[0] == "name"
            if named and link.strength not in (Strength.HINT, Strength.ORDER) and not link.reason.endswith(OPTIONAL):
                references[link.kind, link.word, link.to[1], link.to[3], link.reason].append(link)
        for links in references.values():
            link = links[0]
            if (type := _type_of(graph, link)) is None:
                continue
            cluster, name = link.to[1], link.to[3]
            namespace = max(each.to[2] for each in links) if type.namespaced else ""
            if found := graph.find(cluster, type.key, namespace, name):
                if link.deep and found.id not in chain and len(chain) < _FOLLOWED:
                    queue.append(chain.setdefault(found.id, found))
            elif graph.clusters[cluster].can_see(type.key, namespace) and _matters(holder, link, type):
                ref = str(Ref(str(type), name, namespace, "" if cluster == HUB else cluster))
                message = f"{ref} does not exist, and {holder.ref} needs it ({link.reason})"
                yield Cause(ref, _MISSING.get(type.key, Why.MISSING_DEPENDENCY), message, _restore(graph, ref, link))


def dead_webhooks(graph: Graph, record: Record, operation: str) -> Iterator[Cause]:
    for configuration, hook in hooks_on(graph, record):
        asked = any(operation in item.operations and item.covers(record.type) for item in hook.interests)
        if asked and hook.backend.fail_closed and (fault := backend_fault(graph, record.cluster, hook.backend)):
            message = f"webhook {hook.backend.name} must admit each {operation} of {record.ref}, but {fault}"
            remedy = f"restore its backend or, if that is gone for good: {kubectl('delete', configuration)}"
            yield Cause(configuration.ref, Why.DEAD_WEBHOOK, message, remedy)


def dead_apis(graph: Graph, container: Record) -> Iterator[Cause]:
    """Kubernetes cannot empty a Namespace or a CRD while it cannot list what might be inside."""
    cluster, whole = container.cluster, container.type.key == NAMESPACE
    for service in graph.tagged(of_type(cluster, API_SERVICE)) if whole else ():
        if service.health and (backend := service.fact(Backend)):
            fault = backend_fault(graph, cluster, backend)
            message = f"{service.ref} is {service.health}, which keeps every Namespace from going"
            remedy = f"restore its backend or, if that is gone for good: {kubectl('delete', service)}"
            yield Cause(service.ref, Why.DEAD_API, f"{message}: {fault}" if fault else message, remedy)
    for gap in graph.clusters[cluster].gaps:
        if gap.type and not gap.forbidden and (gap.type.namespaced if whole else gap.type.resource == container.name):
            crd = graph.find(cluster, CRD, "", gap.type.resource)
            if crd and (backend := crd.fact(Backend)):
                fault = backend_fault(graph, cluster, backend) or gap.message
                message = f"{gap.type.resource} cannot be listed without their conversion webhook: {fault}"
                yield Cause(crd.ref, Why.DEAD_WEBHOOK, message, "restore the webhook's backend")


def backend_fault(graph: Graph, cluster: str, backend: Backend) -> str:
    """Why a backend cannot answer. Empty if it can, or if that cannot be told, as for a URL."""
    view = graph.clusters[cluster]
    if not backend.service or not view.can_see(SERVICE, backend.namespace):
        return ""
    service = graph.find(cluster, SERVICE, backend.namespace, backend.service)
    if service is None:
        return f"its Service {backend.namespace}/{backend.service} does not exist"
    if workloads := workloads_behind(graph, service):
        return f"{workloads[0].ref} is down: {workloads[0].health}" if all(each.health for each in workloads) else ""
    if service.fact(Selects):
        visible = all(view.can_see(kind, backend.namespace) for kind in (POD, DEPLOYMENT))
        return f"no workload is behind {service.ref}" if visible else ""
    return ""


def _type_of(graph: Graph, link: Link) -> Type | None:
    if (view := graph.clusters.get(link.to[1])) is None:
        return None
    if link.kind:
        return view.catalog.types.get(link.kind)
    types = view.catalog.candidates(link.word) if link.word else ()
    return types[0] if len(types) == 1 else None


def _matters(holder: Record, link: Link, type: Type) -> bool:
    if link.guessed:
        # It may be something that the object has yet to make, so its absence matters only to a finalizer at work.
        return holder.terminating
    if Trait.WORKLOAD in holder.traits:
        # A Pod that is running has read its configuration already.
        return type.key == SERVICE_ACCOUNT or (bool(holder.health) and type.key in _MISSING)
    return type.key == SECRET or link.strength >= Strength.VITAL


def _restore(graph: Graph, ref: str, link: Link) -> str:
    namespace = graph.find(link.to[1], NAMESPACE, "", link.to[2])
    if namespace and namespace.terminating:
        return f"{namespace.ref} is terminating and takes no new objects: name a copy in another namespace instead"
    return f"create {ref} again"
