"""Finds what a run must keep: retained objects, with their containers, dependencies and controlled children."""

from collections.abc import Iterator, Set

from orchestrator.core.graph.edge_cache import REAL_NEEDS, EdgeCache
from orchestrator.core.graph.storage import stores_of
from orchestrator.core.model.links import Id
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.records import Record
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.scope import Kept, Scope
from orchestrator.core.planner.volume_keys import VolumeKeys


def find_kept(edges: EdgeCache, policies: Policies, reach: Scope, promised: Set[Id]) -> dict[Id, Kept]:
    """Returns what is kept, and why. `reach` is the scope before anything is kept because of another object."""
    kept: dict[Id, Kept] = {}
    # The flag says whether to keep its children too. It is false for a dependency outside the scope.
    pending: list[tuple[Record, bool]] = []
    whole: set[Id] = set()

    def keep(record: Record, why: Kept, family: bool = False) -> None:
        known = kept.get(record.id)
        if known is None or (known.as_container and not why.as_container):
            kept[record.id] = why
        family = family or record.id in reach.members or record.cluster in reach.hosts
        if known is None or (family and record.id not in whole):
            pending.append((record, family))
        if family:
            whole.add(record.id)

    def spread() -> None:
        while pending:
            for other, why, family in _kept_with(edges, *pending.pop()):
                keep(other, why, family)

    candidates = [member.record for member in reach.members.values()] + [record for record, _ in reach.hosted_rest()]
    for record in _outside_controllers(edges, reach):
        if policies.policy(record) is Policy.RETAIN:
            keep(record, Kept(str(policies.ruling(record))), family=True)
    for record in candidates:
        if policies.policy(record) is Policy.RETAIN:
            keep(record, Kept(str(policies.ruling(record)), own=True))
        elif (member := reach.members.get(record.id)) and member.spared:
            keep(record, Kept("kept when its owner was deleted"))
        elif record.secret_policy is not Policy.DELETE:
            for edge in edges.of(record).writers:
                writer = edge.source
                going = writer.id in reach.members or policies.policy(writer) is Policy.RETAIN
                if reason := _keeps_secret(policies, writer, record, going):
                    keep(record, Kept(reason, own=True))
    spread()
    for secret, why in VolumeKeys(edges, policies, reach, kept).to_keep():
        keep(secret, why)
    spread()
    # This comes last, so that the plan shows the original reason if that still applies.
    for record in candidates:
        if record.id in promised:
            keep(record, Kept("kept in the accepted plan"))
    spread()
    return kept


def _outside_controllers(edges: EdgeCache, reach: Scope) -> Iterator[Record]:
    """Yields the controllers outside the scope. A retained one keeps its children even from there."""
    seen = set(reach.members)
    for member in reach.members.values():
        record = member.record
        while (owner := edges.controller(record)) and owner.id not in seen:
            seen.add(owner.id)
            yield (record := owner)


def _keeps_secret(policies: Policies, writer: Record, secret: Record, going: bool) -> str:
    if Policy.RETAIN in (writer.secret_policy, secret.secret_policy):
        return f"connection Secret of {writer.ref}, by annotation unwind.dev/connection-secret-policy"
    if going and writer.secret_policy is not Policy.DELETE:
        if policies.policy(writer) is Policy.RETAIN:
            return f"connection Secret of {writer.ref}, which is kept"
        if policies.fate(writer).survives or _orphans_a_part(policies, writer):
            return f"connection Secret of {writer.ref}, which is orphaned"
    return ""


def _orphans_a_part(policies: Policies, writer: Record) -> bool:
    """Whether it has Orphan but no external resource, so that the policy can only be meant for its parts."""
    return writer.external is None and policies.policy(writer) is Policy.ORPHAN


def _kept_with(edges: EdgeCache, record: Record, family: bool) -> Iterator[tuple[Record, Kept, bool]]:
    neighbours = edges.of(record)
    for container in edges.graph.containers(record):
        # A cluster that must stay up is left whole; a Namespace or a CRD is emptied of the rest.
        emptied = container.id not in edges.hosted
        yield container, Kept(f"contains {record.ref}, which is kept", as_container=emptied), False
    for edge in neighbours.dependencies:
        if edge.link.strength in REAL_NEEDS:
            yield edge.target, Kept(f"needed by {record.ref}, which is kept ({edge.link.reason})"), False
    for edge in stores_of(edges, record):
        yield edge.target, Kept(f"stores the data of {record.ref}, which is kept"), False
    if family:
        for edge in neighbours.parts:
            if edge.link.controlled:
                yield edge.source, Kept(f"controlled by {record.ref}, which is kept"), True
        for edge in neighbours.secrets:
            if Policy.DELETE not in (record.secret_policy, edge.target.secret_policy):
                yield edge.target, Kept(f"connection Secret of {record.ref}, which is kept"), False
