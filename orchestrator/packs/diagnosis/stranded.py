"""Finds the objects that outlasted what they served: a Helm release, a Namespace, a snapshot or a StatefulSet.

Each finding comes with a command that deletes, so an object is reported only when its reason to exist is seen to be
gone, nothing else owns it, and nobody has asked to keep it.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.core.explain.causes import Cause, Why
from orchestrator.core.graph.edge_cache import REAL_NEEDS, EdgeCache
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import unwind
from orchestrator.core.model.links import Id, Relation, identify, in_namespace, of_type
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, NAMESPACE, NAMESPACE_NAME
from orchestrator.core.model.request import Request
from orchestrator.core.model.walk import walk
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.verdict import verdict
from orchestrator.packs.ecosystem.helm import history_tag, installed_by
from orchestrator.packs.kubernetes.kinds import CLAIM, CONFIG_MAP, POD, SECRET, STATEFUL_SET
from orchestrator.packs.kubernetes.rbac import Binds
from orchestrator.packs.kubernetes.snapshots import BoundTo
from orchestrator.packs.remnants import REMNANT, remnant_suffix

_POLICY = ("unwind.dev", "DeletionPolicy")
# The field managers under which the StatefulSet controller creates claims.
_CONTROL_PLANES = ("kube-controller-manager", "k3s")


class _Leak(NamedTuple):
    """A cause that several objects share. Its `advice` leads up to the command that deletes them."""

    cluster: str
    reason: Why
    message: str
    advice: str
    flags: tuple[str, ...] = ()


def stranded(graph: Graph, records: list[Record]) -> Iterator[tuple[Cause, list[Record]]]:
    # A policy or a Remnant that cannot be read might explain any of them.
    if not all(graph.clusters[HUB].can_see(kind, "") for kind in (_POLICY, REMNANT)):
        return
    suspects = [(record, leak) for record in records if record.tags and (leak := _leak_of(graph, record))]
    explained = _explained(graph, [record for record, _ in suspects])
    leaks: dict[_Leak, list[Record]] = defaultdict(list)
    for record, leak in suspects:
        if record.id not in explained:
            leaks[leak].append(record)
    for leak, held in leaks.items():
        refs = sorted(record.ref for record in held)
        remedy = f"{leak.advice}: {unwind('delete', *refs, *leak.flags)}"
        yield Cause(refs[0], leak.reason, leak.message, remedy, culprit=leak.message), held


def _leak_of(graph: Graph, record: Record) -> _Leak | None:
    if record.terminating:
        return None
    if release := installed_by(record):
        return _of_release(graph, record, *release)
    if binds := record.fact(Binds):
        return _of_binding(graph, record, binds)
    if bound := record.fact(BoundTo):
        return _of_snapshot(graph, record, bound)
    return _of_claim(graph, record) if record.type.key == CLAIM else None


def _is_gone(graph: Graph, cluster: str, namespace: str) -> bool:
    """A Namespace that was removed by force does not count while its contents are there: its Pods may still run."""
    is_there = graph.find(cluster, NAMESPACE, "", namespace) or graph.tagged(in_namespace(cluster, namespace))
    return graph.clusters[cluster].can_see(NAMESPACE, "") and not is_there


def _of_release(graph: Graph, record: Record, namespace: str, name: str) -> _Leak | None:
    cluster = record.cluster
    if graph.tagged(history_tag(cluster, namespace, name)) or not NAMESPACE_NAME.fullmatch(namespace):
        return None
    # Flux may store the record in another namespace than the one that the marks name.
    if "helm.toolkit.fluxcd.io/name" in record.labels and not _is_gone(graph, cluster, namespace):
        return None
    if _is_gone(graph, cluster, namespace):
        message = f"Helm release {name} left objects behind when its Namespace {namespace} was deleted"
        return _Leak(cluster, Why.STRANDED_RELEASE, message, "delete them, or no other release can take their names")
    if all(graph.clusters[cluster].can_see(kind, namespace) for kind in (SECRET, CONFIG_MAP)):
        message = f"Helm release {name} has objects, but no record in namespace {namespace}"
        advice = "unless Helm stores its records in an SQL database, delete them"
        return _Leak(cluster, Why.STRANDED_RELEASE, message, advice)
    return None


def _of_binding(graph: Graph, record: Record, binds: Binds) -> _Leak | None:
    namespaces = sorted({account.namespace for account in binds.accounts})
    if binds.others or not all(each and _is_gone(graph, record.cluster, each) for each in namespaces):
        return None
    message = f"roles are still bound to ServiceAccounts of a Namespace that is gone: {', '.join(namespaces)}"
    advice = "whoever gets that Namespace next would have these rights, so delete the bindings"
    return _Leak(record.cluster, Why.STRANDED_BINDING, message, advice)


def _of_snapshot(graph: Graph, record: Record, bound: BoundTo) -> _Leak | None:
    cluster = record.cluster
    retained = record.external is not None and record.external.survives
    is_gone = identify(cluster, bound.uid) not in graph.records
    # Velero deletes a backup's snapshot on purpose, and restores from the content.
    if not (retained and is_gone) or "velero.io/backup-name" in record.labels:
        return None
    if not graph.clusters[cluster].can_see(bound.kind, bound.namespace):
        return None
    message = f"snapshots in namespace {bound.namespace} are gone, and their contents have the deletion policy Retain"
    advice = "to remove the contents and keep a record of the stored snapshots, which stay"
    return _Leak(cluster, Why.STRANDED_SNAPSHOT, message, advice)


def _of_claim(graph: Graph, record: Record) -> _Leak | None:
    series, _, ordinal = record.name.rpartition("-")
    view = graph.clusters[record.cluster]
    if not ordinal.isdecimal() or record.manager not in _CONTROL_PLANES:
        return None
    if not all(view.can_see(kind, record.namespace) for kind in (STATEFUL_SET, POD)):
        return None
    users = (edge for edge in graph.edges(record) if edge.target.id == record.id)
    if any(edge.link.relation is Relation.NEEDS and edge.link.strength in REAL_NEEDS for edge in users):
        return None
    message = f"the StatefulSet that made the claims {series}-* in namespace {record.namespace} no longer exists"
    advice = "a StatefulSet of the same name would use their data again; to destroy it"
    return _Leak(record.cluster, Why.STRANDED_CLAIM, message, advice, ("--destroy", "pvc"))


def _explained(graph: Graph, suspects: list[Record]) -> set[Id]:
    """Returns the suspects that have an owner or a manager, those that are kept on purpose, and what these need."""
    if not suspects:
        return set()
    edges = EdgeCache(graph, Request(()))
    policies = Policies(edges, {})
    remnants = {remnant.name.rpartition("-")[2] for remnant in graph.tagged(of_type(HUB, REMNANT))}

    def is_kept(record: Record) -> bool:
        # The Remnant of an orphaned snapshot stands for its content too.
        uids = (record.uid, bound.uid) if (bound := record.fact(BoundTo)) else (record.uid,)
        is_recorded = not remnants.isdisjoint(map(remnant_suffix, uids))
        return is_recorded or record.stamp is not None or verdict(policies, record).by_policy

    def needed_by(record: Record) -> Iterator[Record]:
        return (edge.target for edge in edges.of(record).dependencies if edge.link.strength in REAL_NEEDS)

    owned = {each.id for each in suspects if edges.of(each).owners or edges.of(each).managers}
    owned.update(each.id for each in suspects if edges.has_unseen_owner(each))
    return owned | {record.id for record in walk(list(filter(is_kept, suspects)), needed_by)}
