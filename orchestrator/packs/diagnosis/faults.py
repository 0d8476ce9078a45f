"""Finds missing dependencies and dead webhooks or APIs. What Unwind cannot see is never reported as missing."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.core.explain.causes import Cause, Why
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl, kubectl_in, unwind
from orchestrator.core.model.links import Link, Relation, Strength, of_type
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import API_SERVICE, CRD, HUB, NAMESPACE, Ref, Type
from orchestrator.packs.kubernetes.kinds import (
    ADMISSION,
    CONFIG_MAP,
    CSI_DRIVER,
    DEPLOYMENT,
    POD,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
)
from orchestrator.packs.kubernetes.services import Selects, workloads_behind
from orchestrator.packs.kubernetes.webhooks import Backend, hooks_on

_MISSING = {SECRET: Why.MISSING_CREDENTIALS, SERVICE_ACCOUNT: Why.LOST_RIGHTS, CONFIG_MAP: Why.MISSING_DEPENDENCY}
_FOLLOWED = 20


def missing_needs(graph: Graph, record: Record) -> Iterator[Cause]:
    """Yields each missing object that `record` needs, following deep needs such as a provider's settings."""
    chain = {record.id: record}
    for holder in (queue := [record]):
        # A reference whose type may or may not have namespaces is two links, of which one finds nothing.
        references: dict[tuple[object, ...], list[Link]] = defaultdict(list)
        for link in holder.links:
            named = link.relation is Relation.NEEDS and not link.reverse and link.to[0] == "name"
            if named and link.strength not in (Strength.HINT, Strength.ORDER) and not link.optional:
                references[link.kind, link.word, link.to[1], link.to[3], link.reason].append(link)
        for links in references.values():
            link = links[0]
            if (type := _type_of(graph, link)) is None:
                continue
            cluster = link.to[1]
            name = link.to[3]
            namespace = max(each.to[2] for each in links) if type.namespaced else ""
            if found := graph.find(cluster, type.key, namespace, name):
                if link.deep and found.id not in chain and len(chain) < _FOLLOWED:
                    queue.append(chain.setdefault(found.id, found))
            elif graph.clusters[cluster].can_see(type.key, namespace) and _matters(holder, link, type):
                ref = str(Ref(str(type), name, namespace, "" if cluster == HUB else cluster))
                message = f"{ref} does not exist, and {holder.ref} needs it ({link.reason})"
                remedy = _remedy_for_missing(graph, record, Ref(str(type), name, namespace, cluster), type)
                culprit = missing_driver(name) if type.key == CSI_DRIVER else ""
                reason = _MISSING.get(type.key, Why.MISSING_DEPENDENCY)
                yield Cause(ref, reason, message, remedy, culprit=culprit, abandons=_must_be_abandoned(record))


def missing_driver(name: str) -> str:
    """Returns the culprit that a missing storage driver, its sidecars and its CSIDriver object share."""
    return f"gone driver {name}"


def bring_back(workload: Record) -> str:
    if workload.scaled_to_zero:
        return f"bring it back: {kubectl('scale', workload, '--replicas=1')}"
    return f"bring it back, starting from why it fails: {kubectl('describe', workload)}"


def dead_webhooks(graph: Graph, record: Record, operation: str) -> Iterator[Cause]:
    for configuration, hook in hooks_on(graph, record):
        asked = any(operation in item.operations and item.covers(record.type) for item in hook.interests)
        if asked and hook.backend.fail_closed:
            yield from _dead_webhook(graph, configuration, hook.backend, f"each {operation} of {record.ref}")


def dead_apis(graph: Graph, container: Record) -> Iterator[Cause]:
    """Yields the dead APIs that keep Kubernetes from listing, and so from emptying, a Namespace or a CRD."""
    cluster = container.cluster
    whole = container.type.key == NAMESPACE
    if whole:
        yield from _dead_api_services(graph, cluster)
    for gap in graph.clusters[cluster].gaps:
        if gap.type and not gap.forbidden and (gap.type.namespaced if whole else gap.type.resource == container.name):
            yield from _dead_conversion(graph, graph.find(cluster, CRD, "", gap.type.resource), gap.message)


def dead_backends(graph: Graph, cluster: str) -> Iterator[Cause]:
    """Yield every APIService, conversion webhook and fail-closed webhook that cannot answer."""
    yield from _dead_api_services(graph, cluster)
    failures = {str(gap): gap.message for gap in graph.clusters[cluster].gaps if not gap.forbidden}
    for crd in graph.tagged(of_type(cluster, CRD)):
        yield from _dead_conversion(graph, crd, failures.get(crd.name, ""))
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        for configuration in graph.tagged(of_type(cluster, (ADMISSION, kind))):
            for backend in configuration.facts:
                if isinstance(backend, Backend) and backend.fail_closed:
                    yield from _dead_webhook(graph, configuration, backend, "each request that its rules match")


def _dead_webhook(graph: Graph, configuration: Record, backend: Backend, requests: str) -> Iterator[Cause]:
    if outage := _outage(graph, configuration.cluster, backend):
        message = f"webhook {backend.name} must admit {requests}, but {outage.why}"
        yield outage.cause(configuration.ref, Why.DEAD_WEBHOOK, message, kubectl("delete", configuration))


def _dead_conversion(graph: Graph, crd: Record | None, failure: str) -> Iterator[Cause]:
    backend = crd.fact(Backend) if crd else None
    if crd and backend and (outage := _outage(graph, crd.cluster, backend) or _Outage(failure)).why:
        message = f"{crd.name} cannot be read in every version without their conversion webhook: {outage.why}"
        removal = kubectl("patch", crd, "--type=merge", "-p", '{"spec":{"conversion":null}}')
        yield outage.cause(crd.ref, Why.DEAD_WEBHOOK, message, removal, " and they are only to be deleted")


def _dead_api_services(graph: Graph, cluster: str) -> Iterator[Cause]:
    for service in graph.tagged(of_type(cluster, API_SERVICE)):
        if service.health and (backend := service.fact(Backend)):
            outage = _outage(graph, cluster, backend) or _Outage("its backend does not answer")
            message = f"{service.ref} is {service.health}, which keeps every Namespace from going: {outage.why}"
            yield outage.cause(service.ref, Why.DEAD_API, message, kubectl("delete", service))
    view = graph.clusters[cluster]
    # Discovery shows a dead API even to someone who may not list APIServices.
    for gap in (gap for gap in view.gaps if gap.type is None and not view.can_see(API_SERVICE, "")):
        ref = str(Ref("apiservice", f"{gap.version}.{gap.group}", cluster="" if cluster == HUB else cluster))
        message = f"{ref} is not available, which keeps every Namespace from going"
        yield Cause(ref, Why.DEAD_API, message, "ask an administrator to restore its backend, or to delete it")


class _Outage(NamedTuple):
    why: str
    workload: Record | None = None  # the backend, where it exists and is down

    def cause(self, ref: str, reason: Why, message: str, removal: str, condition: str = "") -> Cause:
        """Builds the cause. A workload that is down is reported once, though it may also clear finalizers."""
        if self.workload is None:
            return Cause(
                ref, reason, message, f"restore its backend or, if that is gone for good{condition}: {removal}"
            )
        remedy = f"if its backend is gone for good{condition}, run {removal}; otherwise {bring_back(self.workload)}"
        return Cause(ref, reason, message, remedy, culprit=f"{Why.CONTROLLER_NOT_READY} {self.workload.ref}")


def _outage(graph: Graph, cluster: str, backend: Backend) -> _Outage | None:
    """Say why a backend cannot answer. None if it can, or if that cannot be told, as for a URL."""
    view = graph.clusters[cluster]
    if not backend.service or not view.can_see(SERVICE, backend.namespace):
        return None
    service = graph.find(cluster, SERVICE, backend.namespace, backend.service)
    if service is None:
        return _Outage(f"its Service {backend.namespace}/{backend.service} does not exist")
    if workloads := workloads_behind(graph, service):
        first = workloads[0]
        return _Outage(f"{first.ref} is down: {first.health}", first) if all(w.health for w in workloads) else None
    visible = all(view.can_see(kind, backend.namespace) for kind in (POD, DEPLOYMENT))
    return _Outage(f"no workload is behind {service.ref}") if visible and service.fact(Selects) is not None else None


def _type_of(graph: Graph, link: Link) -> Type | None:
    if (view := graph.clusters.get(link.to[1])) is None:
        return None
    if link.kind:
        return view.catalog.types.get(link.kind)
    types = view.catalog.candidates(link.word) if link.word else ()
    return types[0] if len(types) == 1 else None


def _matters(holder: Record, link: Link, type: Type) -> bool:
    if link.guessed:
        # The object may not have created it yet, so its absence matters only once the finalizer is running.
        return holder.terminating
    if Trait.WORKLOAD in holder.traits:
        # A Pod that is running has read its configuration already.
        return type.key == SERVICE_ACCOUNT or (bool(holder.health) and type.key in _MISSING)
    return type.key == SECRET or link.strength >= Strength.VITAL


def _remedy_for_missing(graph: Graph, record: Record, missing: Ref, type: Type) -> str:
    """Says how to bring back what `record` needs and, if it is terminating, how to finish without that."""
    namespace = graph.find(missing.cluster, NAMESPACE, "", missing.namespace)
    can_create = not (namespace and namespace.terminating)
    if not can_create:
        restore = f"namespace {missing.namespace} is terminating, so it cannot be created again"
    elif type.key == SERVICE_ACCOUNT:
        create = kubectl_in(missing.cluster, "-n", missing.namespace, "create", "serviceaccount", missing.name)
        restore = f"create it again with {create}"
    elif type.key == CSI_DRIVER:
        restore = "install that storage driver again"
    else:
        restore = "create it again from its manifest"
    if not record.terminating:
        return restore
    otherwise = "or, to finish" if can_create else "to finish"
    if _must_be_abandoned(record):
        return f"{restore}; {otherwise} without its clean-up: {unwind('abandon', record.ref, '--force')}"
    assert record.detach is not None
    patch = kubectl("patch", record, "--type=merge", "-p", json.dumps(record.detach.patch, separators=(",", ":")))
    return f"{restore}; {otherwise} and leave behind what it manages: {patch}"


def _must_be_abandoned(record: Record) -> bool:
    """Whether the object is terminating, and has no setting that lets it finish without its clean-up."""
    return record.terminating and not (record.detach and record.detach.patch)
