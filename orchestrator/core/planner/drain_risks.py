"""Finds what destroying a drained cluster would leak or lose. A plan asks before the drain, and the run again after."""

from collections.abc import Container, Iterator

from msgspec import Struct

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.holders import NODE, holders_in, left_by_drain
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id, in_cluster
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import CRD
from orchestrator.core.model.request import Request
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.verdict import Verdict, VerdictStatus, how_to_unprotect, verdict
from orchestrator.core.planner.waivers import Waivers


class Risk(Struct, frozen=True):
    record: Record
    message: str
    remedy: str
    reason: Reason | None = None  # set if no further run can remove the risk, so that it refuses the drain

    def __str__(self) -> str:
        return f"{self.message}; {self.remedy}" if self.remedy else self.message


def find_risks(edges: EdgeCache, policies: Policies, cluster: str, going: Container[Id] = ()) -> Iterator[Risk]:
    """Yields the risks that remain once the objects in `going` are gone."""
    holders = {record.id for record in holders_in(edges, cluster) if record.type.key != NODE}
    left = {record.id: why for record, why in left_by_drain(edges, cluster)}
    waived = _waived(edges, policies)
    waivers = Waivers(edges, {})
    for record in edges.graph.tagged(in_cluster(cluster)):
        if record.id in going:
            continue
        judged = verdict(policies, record, built_in=False)
        if judged.forbids:
            yield _forbidden(record, judged)
        elif waived and _is_waived(edges, waivers, record, waived):
            continue
        elif judged.retains and not _is_empty_definition(edges, record, going):
            message = f"{record.ref} would go with the cluster, but is kept: {judged.ruling}"
            yield Risk(record, message, f"move it, or {_how_to_let_go(edges, waivers, record)}", Reason.CANNOT_KEEP)
        elif record.id in holders:
            yield _leak(record, left.get(record.id))


def _waived(edges: EdgeCache, policies: Policies) -> set[Id]:
    """Returns the objects that the user waived by name, and the volumes of the claims among them."""
    named = [edges.graph.records[id] for id in edges.cross_namespace.waived]
    volumes = filter(None, (policies.fate(record).holder for record in named))
    return {record.id for record in (*named, *volumes)}


def _can_waive(waivers: Waivers, record: Record) -> bool:
    """Whether a flag may let an object go with its cluster. It may not if a policy keeps the object's data."""
    return not (record.is_data and waivers.kept_by_policy(record))


def _is_waived(edges: EdgeCache, waivers: Waivers, record: Record, waived: set[Id]) -> bool:
    return any(each.id in waived for each in (record, *edges.controllers(record))) and _can_waive(waivers, record)


def _how_to_let_go(edges: EdgeCache, waivers: Waivers, record: Record) -> str:
    if _can_waive(waivers, record):
        return f"let it go with {edges.request.option('--ignore-dependent', record.ref)}"
    return waivers.how_to_give_up(record)


def _forbidden(record: Record, judged: Verdict) -> Risk:
    """Returns the risk for an object that would go with its cluster, and that is or may be protected."""
    if judged.ruling and judged.status is VerdictStatus.PROTECTED:
        message = f"{record.ref} would go with the cluster, but is protected: {judged.ruling}"
        return Risk(record, message, how_to_unprotect(record, judged.ruling), Reason.PROTECTED)
    invalid = judged.invalid[0]
    message = f"{record.ref} would go with the cluster, and may be protected: {invalid}"
    return Risk(record, message, invalid.problem.remedy, Reason.INVALID_POLICY)


def _is_empty_definition(edges: EdgeCache, record: Record, going: Container[Id]) -> bool:
    """Whether it is a CRD with no instances. A chart keeps its CRDs only for the sake of their instances."""
    return record.type.key == CRD and all(instance.id in going for instance in edges.graph.contents(record))


def _leak(record: Record, why_left: str | None) -> Risk:
    """Returns the risk for an object whose external resource would outlast its cluster."""
    what = f"the {record.external.what} {record.external.name}".strip() if record.external else "something"
    remedy = f"{why_left}, so delete it last" if why_left else "drain again to delete it"
    return Risk(record, f"{record.ref} still holds {what} outside the cluster", remedy)


def risks_of_destroying(graph: Graph, cluster: str, request: Request) -> list[str]:
    """Says what destroying the cluster now would leak or lose. It is safe only if there is nothing to say."""
    view = graph.clusters[cluster]
    if view.contact is not Contact.READY:
        return [f"cluster {cluster} cannot be read: {view.error}"]
    edges = EdgeCache(graph, request)
    unlisted = [f"{gap} cannot be listed: {gap.message}" for gap in view.gaps]
    return [*unlisted, *map(str, find_risks(edges, Policies(edges, {}), cluster))]
