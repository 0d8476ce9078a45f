"""An object with an operator's finalizer needs whoever clears it, and all that they need."""

from collections.abc import Hashable, Iterator
from functools import partial

from orchestrator.core.graph.index import Graph, Query
from orchestrator.core.model.links import Id, Link, Strength, Tag
from orchestrator.core.model.records import Edge, Record
from orchestrator.core.model.references import GroupKind
from orchestrator.packs.kubernetes.clearers import clearers
from orchestrator.packs.kubernetes.finalizers import Duty, duties_of, operated_tag
from orchestrator.packs.kubernetes.joins import Join, inferred
from orchestrator.packs.kubernetes.kinds import RBAC, SERVICE_ACCOUNT
from orchestrator.packs.kubernetes.rbac import Account, Binds, Grants, bindings_of, rules_of
from orchestrator.packs.kubernetes.workloads import Runs


class Operators(Join):
    facts = (Duty, Runs, Binds)

    def __init__(self) -> None:
        # Objects of one type, namespace and finalizer share an answer, unless some role names them.
        self._answers: dict[Hashable, tuple[dict[Id, Link], Query]] = {}
        self._named: set[str] = set()

    def observe(self, old: Record | None, new: Record | None) -> None:
        """Drops the cached answers when RBAC, a ServiceAccount or what a workload runs changes.

        It also collects the `resourceNames` that roles may update, since objects with those names are cached apart.
        """
        if new and new.type.group == RBAC and (grants := new.fact(Grants)):
            self._named.update(name for rule in grants.rules if rule.updates for name in rule.names)
        changed = new or old
        if changed is None:
            return
        grants_rights = changed.type.group == RBAC or changed.type.key == SERVICE_ACCOUNT
        if grants_rights or (old and old.fact(Runs)) != (new and new.fact(Runs)):
            self._answers = {}

    def may_join(self, graph: Graph, cluster: str, kind: GroupKind) -> bool:
        return kind == SERVICE_ACCOUNT

    def outgoing(self, graph: Graph, record: Record) -> Iterator[Edge]:
        for id, link in self._needed(graph, record).items() if record.facts else ():
            if id != record.id:
                yield Edge(record, graph.records[id], link)

    def incoming(self, graph: Graph, record: Record) -> Iterator[Edge]:
        places = {
            (binding.namespace, group): None
            for binding in self._bindings(graph, record)
            for rule in rules_of(graph, binding)
            if rule.updates
            for group in rule.groups
        }
        operated = {r.id: r for place in places for r in graph.tagged(operated_tag(record.cluster, *place))}
        for other in operated.values():
            if other.id != record.id and (link := self._needed(graph, other).get(record.id)):
                yield Edge(other, record, link)

    def _bindings(self, graph: Graph, record: Record) -> list[Record]:
        """Returns the role bindings of a ServiceAccount or of a workload's account. A binding returns itself."""
        if record.type.key == SERVICE_ACCOUNT:
            return bindings_of(graph, record.cluster, Account(record.namespace, record.name))
        if record.facts and (runs := record.fact(Runs)):
            return bindings_of(graph, record.cluster, Account(record.namespace, runs.account))
        return [record] if record.fact(Binds) else []

    def _needed(self, graph: Graph, record: Record) -> dict[Id, Link]:
        """Returns what the object needs for its finalizers to be cleared, from the cache if possible."""
        if not (duties := duties_of(record)):
            return {}
        key = (record.cluster, record.type, record.namespace, duties, record.name in self._named and record.name)
        if key not in self._answers:
            lookups: set[Tag] = set()
            needs, named = self._ask(record, graph.recording(lookups))
            self._answers[key] = needs, Query((needs, named), lookups, partial(self._ask, record))
        needs, query = self._answers[key]
        graph.note_query(key, query)
        return needs

    def _ask(self, record: Record, graph: Graph) -> tuple[dict[Id, Link], int]:
        """Returns the object's needs, and how many names roles single out: one more may split a shared answer."""
        return _needs(graph, record), len(self._named)


def _needs(graph: Graph, record: Record) -> dict[Id, Link]:
    """Returns a link to each workload, binding or account that may be needed to clear the object's finalizers."""
    needs: dict[Id, Link] = {}
    for clearer in clearers(graph, record):
        targets: list[Record | None]
        if clearer.workload:
            strength = Strength.VITAL if clearer.likely else Strength.HINT
            # No link joins a workload to a binding that is for every account.
            targets = [clearer.workload, None if clearer.account.namespace else clearer.binding]
        elif clearer.rank:
            # The operator may run outside the cluster, on this account's token.
            strength = Strength.HINT
            account = graph.find(record.cluster, SERVICE_ACCOUNT, *clearer.account)
            targets = [clearer.binding, account if clearer.account.name != "default" else None]
        else:
            continue
        for target in filter(None, targets):
            if target.id not in needs or needs[target.id].strength < strength:
                needs[target.id] = inferred(clearer.evidence, strength, deep=True)
    return needs
