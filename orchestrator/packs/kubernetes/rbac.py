"""Roles and bindings: who may update what. Only updates matter, since that is how a finalizer is cleared."""

from collections.abc import Iterator
from sys import intern
from typing import Any, NamedTuple

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Link, Relation, Strength, Tag, of_type
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.selectors import Selector, selector_from_object
from orchestrator.packs.kubernetes.kinds import CLUSTER_ROLE, RBAC, ROLE
from orchestrator.packs.kubernetes.workloads import account_tag
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_UPDATE = frozenset({"update", "patch", "*"})
_WATCH = frozenset({"watch", "list", "*"})
_CREATE = frozenset({"create", "*"})


class Grant(Struct, frozen=True):
    groups: tuple[str, ...]
    resources: tuple[str, ...]
    names: tuple[str, ...]
    updates: bool
    watches: bool
    creates: bool

    def covers(self, group: str, resource: str) -> bool:
        return (group in self.groups or "*" in self.groups) and (resource in self.resources or "*" in self.resources)


class Grants(Struct, frozen=True):
    rules: tuple[Grant, ...]
    aggregates: tuple[Selector, ...] = ()


class Account(NamedTuple):
    """A ServiceAccount. With no name, all of a namespace's; with no namespace either, every one."""

    namespace: str
    name: str


class Binds(Struct, frozen=True):
    role: str
    cluster_role: bool
    accounts: tuple[Account, ...]
    others: bool = False  # it also binds a user or a group that is no ServiceAccount


def bindings_of(graph: Graph, cluster: str, account: Account) -> list[Record]:
    """The bindings that name an account, or a group that it is in."""
    subjects = dict.fromkeys((account, Account(account.namespace, ""), Account("", "")))
    return list({r.id: r for subject in subjects for r in graph.tagged(("subject", cluster, *subject))}.values())


def rules_of(graph: Graph, binding: Record) -> list[Grant]:
    """What a binding grants, with aggregation worked out even where the controller has not done it yet."""
    if (binds := binding.fact(Binds)) is None:
        return []
    kind, namespace = (CLUSTER_ROLE, "") if binds.cluster_role else (ROLE, binding.namespace)
    role = graph.find(binding.cluster, kind, namespace, binds.role)
    roles = [role] if role else []
    rules: dict[Grant, None] = {}
    for role in roles:
        if grants := role.fact(Grants):
            rules |= dict.fromkeys(grants.rules)
            for selector in grants.aggregates:
                sources = graph.tagged(of_type(binding.cluster, CLUSTER_ROLE))
                roles += [r for r in sources if selector.matches(r.labels) and not any(r is seen for seen in roles)]
    return list(rules)


def bindings_that_may_update(graph: Graph, record: Record) -> Iterator[Record]:
    cluster = record.cluster
    group = record.type.group
    places = dict.fromkeys(("", record.namespace))
    roles = {
        role.id: role
        for place in places
        for wanted in (group, "*")
        for resource in (record.type.plural, "*")
        for role in graph.tagged(_grants_tag(cluster, place, wanted, resource))
    }
    pending = [role for role in roles.values() if not role.namespace]
    for source in pending:
        for role in graph.tagged(("aggregates", cluster)):
            grants = role.fact(Grants)
            if role.id not in roles and grants and any(s.matches(source.labels) for s in grants.aggregates):
                roles[role.id] = role
                pending.append(role)
    for role in roles.values():
        for place in (role.namespace,) if role.namespace else places:
            yield from graph.tagged(("binds", cluster, place, role.type.kind, role.name))


def _grants_tag(cluster: str, namespace: str, group: str, resource: str) -> Tag:
    return ("grants", cluster, namespace, group, resource)


def _role(draft: Draft) -> None:
    record = draft.record
    rules = [grant for grant in map(_grant, draft.maps("rules[*]")) if grant.groups and grant.resources]
    selectors = tuple(map(selector_from_object, draft.maps("aggregationRule.clusterRoleSelectors[*]")))
    # Kubernetes' own admin, edit and view collect a role from nearly every operator, and need none of them.
    strength = Strength.HINT if "kubernetes.io/bootstrapping" in record.labels else Strength.USES
    for selector in selectors:
        tag = of_type(record.cluster, CLUSTER_ROLE)
        draft.links.append(Link(Relation.NEEDS, tag, "aggregates its rules", selector=selector, strength=strength))
        draft.tags.append(("aggregates", record.cluster))
    draft.tags += (
        _grants_tag(record.cluster, record.namespace, group, resource)
        for rule in rules
        if rule.updates
        for group in rule.groups
        for resource in rule.resources
        if "/" not in resource
    )
    if draft.tags:
        draft.facts.append(Grants(tuple(rules), selectors))
        draft.traits.add(Trait.PIVOTAL)


def _grant(rule: dict[str, Any]) -> Grant:
    lists = (rule.get(key) or () for key in ("apiGroups", "resources", "resourceNames"))
    groups, resources, names = (tuple(map(intern, items)) for items in lists)
    verbs = set(rule.get("verbs") or ())
    return Grant(groups, resources, names, bool(verbs & _UPDATE), bool(verbs & _WATCH), bool(verbs & _CREATE))


def _binding(draft: Draft) -> None:
    record = draft.record
    kind = draft.text("roleRef.kind")
    role = draft.text("roleRef.name")
    draft.need((RBAC, kind), role, "binds it", record.namespace if kind == "Role" else "")
    found = [_account(subject, record.namespace) for subject in draft.maps("subjects[*]")]
    accounts = tuple(dict.fromkeys(account for account in found if account is not None))
    for account in accounts:
        draft.tags.append(("subject", record.cluster, *account))
        # A binding to every account would have an edge from every Pod.
        if account.namespace:
            tag = account_tag(record.cluster, *account)
            reason = "gives its ServiceAccount rights"
            draft.links.append(Link(Relation.NEEDS, tag, reason, reverse=True, strength=Strength.USES))
    if accounts:
        draft.facts.append(Binds(role, kind == "ClusterRole", accounts, others=None in found))
        draft.tags.append(("binds", record.cluster, record.namespace, kind, role))
        draft.traits.add(Trait.PIVOTAL)


def _account(subject: dict[str, Any], home: str) -> Account | None:
    match subject.get("kind"), subject.get("name", "").split(":"):
        case "ServiceAccount", [name] if name and (subject.get("namespace") or home):
            return Account(subject.get("namespace") or home, name)
        case "User", ["system", "serviceaccount", namespace, name] if namespace and name:
            return Account(namespace, name)
        case "Group", ["system", "serviceaccounts", namespace] if namespace:
            return Account(namespace, "")
        case "Group", ["system", "serviceaccounts" | "authenticated"]:
            return Account("", "")
    return None


ADAPTERS = (
    Adapter(_role, Types(groups=(RBAC,), kinds=("Role", "ClusterRole")), body=True),
    Adapter(_binding, Types(groups=(RBAC,), kinds=("RoleBinding", "ClusterRoleBinding")), body=True),
)
