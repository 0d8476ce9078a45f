"""Orders webhooks and APIServices after the objects that they serve, and before their backends."""

from collections.abc import Iterator
from sys import intern
from typing import Any

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.fields import first
from orchestrator.core.model.links import Link, Relation, Strength, Tag, of_type
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import API_SERVICE, CRD, NAMESPACE, GroupKind, Type, is_built_in
from orchestrator.core.model.selectors import Selector, selector_from_object
from orchestrator.packs.kubernetes.finalizers import operated_tag
from orchestrator.packs.kubernetes.joins import Join, inferred
from orchestrator.packs.kubernetes.kinds import ADMISSION, SERVICE
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_SERVES_API = inferred("serves its API", Strength.VITAL, deep=True)


class Backend(Struct, frozen=True):
    """A fact on a webhook configuration, CRD or APIService: where the API server sends its requests."""

    name: str  # of the webhook
    namespace: str = ""
    service: str = ""
    host: str = ""  # of a webhook called by URL. The rest of the URL may be a secret.
    fail_closed: bool = True


class Interest(Struct, frozen=True):
    """One rule of a webhook."""

    groups: tuple[str, ...]
    resources: tuple[str, ...]
    operations: frozenset[str]
    scope: str

    def covers(self, type: Type) -> bool:
        return (
            (type.group in self.groups or "*" in self.groups)
            and any(resource in self.resources for resource in (type.plural, "*", "*/*"))
            and self.scope != ("Cluster" if type.namespaced else "Namespaced")
        )

    def singles_out(self, type: Type) -> bool:
        """Whether the rule names this type, so that even objects with no finalizer go before the webhook."""
        if is_built_in(type):
            return type.plural in self.resources and "DELETE" in self.operations
        return type.plural in self.resources or type.group in self.groups


class Webhook(Struct, frozen=True):
    """A fact: one webhook that is called on UPDATE or DELETE. Its matchConditions are taken to hold."""

    backend: Backend
    interests: tuple[Interest, ...]
    namespaces: Selector
    objects: Selector

    def selects(self, graph: Graph, record: Record) -> bool:
        if not self.objects.matches(record.labels):
            return False
        if record.type.key == NAMESPACE:
            return self.namespaces.matches(record.labels)
        if not (record.namespace and self.namespaces.requirements):
            return True
        namespace = graph.find(record.cluster, NAMESPACE, "", record.namespace)
        return namespace is None or self.namespaces.matches(namespace.labels)


def hooks_on(graph: Graph, record: Record) -> list[tuple[Record, Webhook]]:
    """The webhooks that are asked when `record` is updated or deleted, each with its configuration."""
    if record.type.group == ADMISSION:
        return []
    tags = (_hooks_tag(record.cluster, group) for group in (record.type.group, "*"))
    return [
        (configuration, hook)
        for configuration in {found.id: found for tag in tags for found in graph.tagged(tag)}.values()
        for hook in configuration.facts
        if isinstance(hook, Webhook)
        and any(i.covers(record.type) for i in hook.interests)
        and hook.selects(graph, record)
    ]


class Served(Join):
    facts = (Backend,)

    def may_join(self, graph: Graph, cluster: str, kind: GroupKind) -> bool:
        tags = (_api_tag(cluster, kind[0]), _hooks_tag(cluster, kind[0]), _hooks_tag(cluster, "*"))
        return any(map(graph.is_offered, tags))

    def outgoing(self, graph: Graph, record: Record) -> Iterator[Edge]:
        for api in graph.tagged(_api_tag(record.cluster, record.type.group)):
            yield Edge(record, api, _SERVES_API)
        needed = {found.id: (found, hook) for found, hook in hooks_on(graph, record) if _waits_for(hook, record)}
        for configuration, hook in needed.values():
            yield _edge(record, configuration, hook)

    def incoming(self, graph: Graph, record: Record) -> Iterator[Edge]:
        if not record.facts or record.type.group not in (ADMISSION, API_SERVICE[0]):
            return
        types = graph.clusters[record.cluster].catalog.types.values()
        if record.type.key == API_SERVICE:
            for type in types:
                if _api_tag(record.cluster, type.group) in record.tags:
                    yield from (Edge(r, record, _SERVES_API) for r in graph.tagged(of_type(record.cluster, type.key)))
            return
        served: dict[str, Edge] = {}
        for hook in (fact for fact in record.facts if isinstance(fact, Webhook)):
            whole = [t for t in types if any(i.covers(t) and i.singles_out(t) for i in hook.interests)]
            tags = [of_type(record.cluster, type.key) for type in whole]
            tags += {operated_tag(record.cluster, "", group): 0 for item in hook.interests for group in item.groups}
            for other in (other for tag in tags for other in graph.tagged(tag)):
                if other.type.group != ADMISSION and _waits_for(hook, other) and hook.selects(graph, other):
                    served[other.id] = _edge(other, record, hook)
        yield from served.values()


def _waits_for(hook: Webhook, record: Record) -> bool:
    interests = [interest for interest in hook.interests if interest.covers(record.type)]
    if Trait.OPERATED in record.traits:
        return bool(interests)
    # The backend's own Pods, Secrets and roles must outlive the webhook, whether or not it serves them.
    if is_built_in(record.type) and hook.backend.service and record.namespace in ("", hook.backend.namespace):
        return False
    return Trait.FIXTURE not in record.traits and any(interest.singles_out(record.type) for interest in interests)


def _edge(record: Record, configuration: Record, hook: Webhook) -> Edge:
    name = hook.backend.name
    is_asked = any("DELETE" in each.operations and each.covers(record.type) for each in hook.interests)
    if is_asked and Trait.UNDELETABLE in record.traits:
        return Edge(configuration, record, inferred(f"its webhook {name} denies deleting it", Strength.VITAL))
    return Edge(record, configuration, inferred(f"webhook {name} admits changes to it", Strength.HINT, deep=True))


def _hooks_tag(cluster: str, group: str) -> Tag:
    return ("hooks", cluster, group)


def _api_tag(cluster: str, group: str) -> Tag:
    return ("api", cluster, group)


def _backend(draft: Draft, name: str, client: dict[str, Any], reason: str, fail_closed: bool = True) -> Backend:
    service = client.get("service") or {}
    host = (client.get("url") or "").partition("//")[2].partition("/")[0]
    namespace, called = (intern(service.get(key, "")) for key in ("namespace", "name"))
    backend = Backend(intern(name), namespace, called, host, fail_closed)
    draft.facts.append(backend)
    strength = Strength.VITAL if fail_closed else Strength.USES
    draft.need(SERVICE, backend.service, reason, backend.namespace, strength, deep=True)
    return backend


def _configuration(draft: Draft) -> None:
    for webhook in draft.maps("webhooks[*]"):
        name = webhook.get("name", "")
        closed = webhook.get("failurePolicy") != "Ignore"
        reason = f"the backend of {'fail-closed ' if closed else ''}webhook {name}"
        backend = _backend(draft, name, webhook.get("clientConfig") or {}, reason, closed)
        interests = tuple(item for item in map(_interest, webhook.get("rules") or ()) if item.operations)
        if interests:
            namespaces, objects = (webhook.get(key) or {} for key in ("namespaceSelector", "objectSelector"))
            draft.facts.append(
                Webhook(backend, interests, selector_from_object(namespaces), selector_from_object(objects))
            )
            draft.tags += (_hooks_tag(draft.record.cluster, group) for item in interests for group in item.groups)
            draft.traits.add(Trait.PIVOTAL)


def _interest(rule: dict[str, Any]) -> Interest:
    named = rule.get("operations") or ()
    operations = frozenset(operation for operation in ("UPDATE", "DELETE") if operation in named or "*" in named)
    groups, resources = (tuple(map(intern, rule.get(key) or ())) for key in ("apiGroups", "resources"))
    return Interest(groups, resources, operations, rule.get("scope") or "*")


def _conversion(draft: Draft) -> None:
    if draft.text("spec.conversion.strategy") != "Webhook":
        return
    for client in draft.maps("spec.conversion.webhook.clientConfig"):
        _backend(draft, "conversion", client, "the backend of its conversion webhook")
    instances = of_type(draft.record.cluster, (draft.text("spec.group"), draft.text("spec.names.kind")))
    reason = "is read through its conversion webhook"
    draft.links.append(Link(Relation.NEEDS, instances, reason, reverse=True, strength=Strength.HINT, deep=True))


def _api_service(draft: Draft) -> None:
    record = draft.record
    # Without a Service it only stands for a built-in group or a CRD.
    for service in draft.maps("spec.service"):
        _backend(draft, record.name, {"service": service}, "the backend of this API")
        draft.tags.append(_api_tag(record.cluster, record.name.partition(".")[2]))
        available = first(draft.obj, "status.conditions[type=Available]") or {}
        if available.get("status") != "True":
            record.health = f"not available ({available.get('reason') or 'not checked yet'})"


ADAPTERS = (
    Adapter(_configuration, Types(groups=(ADMISSION,), kinds=("*WebhookConfiguration",)), body=True),
    Adapter(_conversion, Types(groups=(CRD[0],), kinds=(CRD[1],)), body=True),
    Adapter(_api_service, Types(groups=(API_SERVICE[0],), kinds=(API_SERVICE[1],)), body=True),
)
