"""Finds everything that is stuck, will stick or was left behind, and groups it by root cause."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator

from msgspec.structs import replace

from orchestrator.core.explain.causes import Cause
from orchestrator.core.explain.explainer import Explainer
from orchestrator.core.explain.findings import OBJECTS_LISTED, FindingStage, Group, Report, make_finding
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl, unwind
from orchestrator.core.model.coverage import ClusterView, Contact, name_types
from orchestrator.core.model.links import Id, Relation, Strength, in_cluster, in_namespace
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, NAMESPACE, describe_cluster
from orchestrator.packs.diagnosis.controllers import can_find_controllers
from orchestrator.packs.diagnosis.faults import dead_backends
from orchestrator.packs.diagnosis.holds import Diagnosis
from orchestrator.packs.diagnosis.leftovers import leftovers, overdue_trash
from orchestrator.packs.diagnosis.stranded import stranded
from orchestrator.packs.kubernetes.finalizers import duties_of


def examine(
    graph: Graph,
    stuck_before: float,
    namespace: str = "",
    forbidden: Container[str] = (),
    listed: int | None = OBJECTS_LISTED,
) -> Report:
    """An object is stuck if it began to terminate before `stuck_before`. With a namespace, only that is examined.

    The caller has no right to read the `forbidden` clusters, so they are skipped and not reported.
    """
    views = [view for name, view in sorted(graph.clusters.items()) if not (graph.has_ended(name) or name in forbidden)]
    readable = [view.name for view in views if view.contact is Contact.READY]
    records = [record for cluster in readable for record in records_in(graph, cluster, namespace)]
    diagnosis = Diagnosis(graph, running=False)
    overdue = [record for record in records if record.deleted_at is not None and record.deleted_at <= stuck_before]
    groups = group_stuck(graph, diagnosis, overdue)

    def add(stage: FindingStage, cluster: str, cause: Cause, held: Iterable[Record] = ()) -> None:
        group = groups.setdefault((cluster, cause.key), Group(stage, cluster, cause))
        group.finalizers.add(cause.finalizer)
        first = next(iter(group.records.values()), None)
        has_begun = group.stage is not FindingStage.LEFT_BEHIND and first is not None and first.terminating
        for record in held:
            if record.terminating or not has_begun:
                group.records[record.id] = group.direct[record.id] = record
            else:
                group.at_risk.add(record.id)

    for view in views:
        for cause, held in _cluster_faults(graph, view, namespace):
            add(FindingStage.WILL_STICK, view.name, cause, held)
    # What is terminating comes first, so that the healthy objects under the same cause only count as at risk.
    for cause, held in sorted(_unattended(diagnosis, records), key=lambda each: not each[1][0].terminating):
        add(FindingStage.WILL_STICK, held[0].cluster, cause, held)
    overdue_volumes = () if namespace else overdue_trash(graph, stuck_before)
    for cause, held in (*leftovers(graph, records), *stranded(graph, records), *overdue_volumes):
        add(FindingStage.LEFT_BEHIND, held[0].cluster, cause, held)

    findings = [make_finding(_for_whole_group(group, namespace), listed) for group in groups.values()]
    findings.sort(key=lambda each: (list(FindingStage).index(each.stage), -each.count, each.cluster, each.ref))
    return Report(tuple(findings), tuple(note for name in readable for note in _unchecked(graph, name, namespace)))


def records_in(graph: Graph, cluster: str, namespace: str) -> Iterable[Record]:
    """Return a Namespace and its contents or, given none, the whole cluster."""
    if not namespace:
        return graph.tagged(in_cluster(cluster))
    itself = graph.find(cluster, NAMESPACE, "", namespace)
    return (*filter(None, [itself]), *graph.tagged(in_namespace(cluster, namespace)))


def group_stuck(graph: Graph, diagnosis: Diagnosis, stuck: list[Record]) -> dict[tuple[str, str], Group]:
    """Put each object under every fault that holds it or, if no fault does, under what it is waiting for."""
    explainer, wanted = Explainer(graph, diagnosis, None, ()), {record.id for record in stuck}
    groups: dict[tuple[str, str], Group] = {}
    for record, cause in explainer.trace(stuck):
        for root in cause.roots:
            root = replace(root, leaks=cause.leaks, remedy=root.remedy or f"look at it: {kubectl('describe', record)}")
            group = groups.setdefault((record.cluster, root.key), Group(FindingStage.STUCK, record.cluster, root))
            group.cause = min(group.cause, root, key=lambda each: (each.rank, each.ref))
            group.finalizers.add(root.finalizer)
            group.direct[record.id] = record
    for faulty in (True, False):
        explained: set[Id] = set()
        for group in groups.values():
            if group.cause.is_fault == faulty and wanted:
                group.records = {r.id: r for r in explainer.held_by(group.direct.values()) if r.id in wanted}
                explained.update(group.records)
        wanted -= explained
    # These wait only for each other.
    for record in (record for record in stuck if record.id in wanted):
        message, remedy = f"{record.ref} waits for objects that wait for each other", unwind("why", record.ref)
        cycle = Cause(record.ref, Reason.CYCLE, message, f"see which: {remedy}", culprit="cycle")
        group = groups.setdefault((record.cluster, cycle.key), Group(FindingStage.STUCK, record.cluster, cycle))
        group.records[record.id] = group.direct[record.id] = record
    return {key: group for key, group in groups.items() if group.records}


def _unattended(diagnosis: Diagnosis, records: list[Record]) -> Iterator[tuple[Cause, list[Record]]]:
    """Yield what keeps a controller from clearing its finalizers. Objects that share a verdict are examined once."""
    alike: dict[Hashable, list[Record]] = defaultdict(list)
    for record in records:
        if record.facts and duties_of(record):
            alike[diagnosis.controllers.likeness(record), record.terminating].append(record)
    for held in alike.values():
        for duty in duties_of(held[0]):
            for trouble in diagnosis.controllers.examine(held[0], duty).trouble:
                yield from ((root, held) for root in trouble.roots)


def for_all_alike(cause: Cause, namespace: str = "") -> Cause:
    """Widens a remedy that ends by abandoning one object to all that are stuck for the same reason."""
    if not cause.abandons:
        return cause
    return replace(cause, remedy=f"{cause.remedy} --alike{f' -n {namespace}' if namespace else ''}")


def for_all_finalizers(cause: Cause, finalizers: Iterable[str]) -> Cause:
    """Names the other finalizers that the same missing controller would have cleared."""
    others = sorted(set(finalizers) - {"", cause.finalizer})
    if not others:
        return cause
    return replace(cause, message=f"{cause.message}. Nothing is left to clear {' or '.join(others)} either")


def _for_whole_group(group: Group, namespace: str) -> Group:
    """Makes the message and the remedy of a group's first cause cover all that the group holds."""
    group.cause = for_all_finalizers(group.cause, group.finalizers)
    if sum(record.terminating and bool(duties_of(record)) for record in group.direct.values()) > 1:
        group.cause = for_all_alike(group.cause, namespace)
    return group


def _cluster_faults(graph: Graph, view: ClusterView, namespace: str) -> list[tuple[Cause, list[Record]]]:
    if view.contact is Contact.READY:
        return [(cause, []) for cause in dead_backends(graph, view.name)]
    return [(_unreachable(view), list(_held_by(graph, view.name, namespace)))]


def _held_by(graph: Graph, cluster: str, namespace: str) -> Iterator[Record]:
    """Yields the objects elsewhere that a cluster which cannot be read was last known to need."""
    for record in graph.tagged(in_cluster(cluster)) if cluster != HUB else ():
        for edge in graph.edges(record):
            is_need = edge.link.relation is Relation.NEEDS and edge.link.strength >= Strength.VITAL
            if is_need and edge.target.cluster != cluster and namespace in ("", edge.target.namespace):
                yield edge.target


def _unreachable(view: ClusterView) -> Cause:
    message = (
        f"{describe_cluster(view.name)} cannot be read, so nothing in it was checked: {view.error or 'no contact'}"
    )
    forget = unwind("delete", f"remotecluster/{view.name}")
    remedy = "restore the connection to it" + (f" or, if it is gone for good: {forget}" if view.credentials else "")
    return Cause(f"{view.name}:", Reason.UNREACHABLE, message, remedy)


def _unchecked(graph: Graph, cluster: str, namespace: str) -> Iterator[str]:
    gaps = [gap for gap in graph.clusters[cluster].gaps if namespace not in gap.readable]
    for where in sorted({gap.readable for gap in gaps if gap.forbidden}, key=sorted):
        names = [str(gap) for gap in gaps if gap.forbidden and gap.readable == where]
        outside = f" outside {', '.join(sorted(where))}" if where else ""
        yield f"{describe_cluster(cluster)}: you may not list {name_types(names)}{outside}"
    yield from (f"{describe_cluster(cluster)}: cannot list {gap}: {gap.message}" for gap in gaps if not gap.forbidden)
    if not can_find_controllers(graph, cluster):
        yield f"{describe_cluster(cluster)}: finding a finalizer's controller takes rights to list workloads and roles"
