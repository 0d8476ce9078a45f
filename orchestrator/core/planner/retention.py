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
    retention = _Retention(edges, reach)
    candidates = [member.record for member in reach.members.values()] + [
        record for record, _ in reach.deleted_with_host()
    ]
    for record in _outside_controllers(edges, reach):
        if policies.policy(record) is Policy.RETAIN:
            retention.keep(record, Kept(str(policies.ruling(record))), family=True)
    for record in candidates:
        if why := _own_reason(edges, policies, reach, record):
            retention.keep(record, why)
    retention.spread()
    for secret, why in VolumeKeys(edges, policies, reach, retention.kept).secrets_to_keep():
        retention.keep(secret, why)
    retention.spread()
    # This comes last, so that the plan shows the original reason if that still applies.
    for record in candidates:
        if record.id in promised:
            retention.keep(record, Kept("kept in the accepted plan"))
    retention.spread()
    return retention.kept


class _Retention:
    """Collects kept objects, and spreads from each to what it cannot do without."""

    def __init__(self, edges: EdgeCache, reach: Scope) -> None:
        self.kept: dict[Id, Kept] = {}
        self._edges = edges
        self._reach = reach
        self._pending: list[tuple[Record, bool]] = []
        self._with_family: set[Id] = set()

    def keep(self, record: Record, why: Kept, family: bool = False) -> None:
        """Keeps an object. Its children are kept too if it is in the scope, or with `family`."""
        known = self.kept.get(record.id)
        if known is None or (known.as_container and not why.as_container):
            self.kept[record.id] = why
        family = family or record.id in self._reach.members or record.cluster in self._reach.hosts
        if known is None or (family and record.id not in self._with_family):
            self._pending.append((record, family))
        if family:
            self._with_family.add(record.id)

    def spread(self) -> None:
        """Keeps whatever must stay with the objects kept so far, until there is nothing more."""
        while self._pending:
            for other, why, family in _kept_with(self._edges, *self._pending.pop()):
                self.keep(other, why, family)


def _own_reason(edges: EdgeCache, policies: Policies, reach: Scope, record: Record) -> Kept | None:
    """Returns why an object is kept whatever else is: by its policy, by an earlier run, or as a connection Secret."""
    if policies.policy(record) is Policy.RETAIN:
        return Kept(str(policies.ruling(record)), own=True)
    if (member := reach.members.get(record.id)) and member.spared:
        return Kept(member.spared)
    for edge in edges.of(record).writers if record.secret_policy is not Policy.DELETE else ():
        writer = edge.source
        going = writer.id in reach.members or policies.policy(writer) is Policy.RETAIN
        if reason := _keeps_secret(policies, writer, record, going):
            return Kept(reason, own=True)
    return None


def _outside_controllers(edges: EdgeCache, reach: Scope) -> Iterator[Record]:
    """Yields the controllers outside the scope. A retained one keeps its children even from there."""
    seen = set(reach.members)
    for member in reach.members.values():
        record = member.record
        while (owner := edges.controller(record)) and owner.id not in seen:
            seen.add(owner.id)
            yield (record := owner)


def _keeps_secret(policies: Policies, writer: Record, secret: Record, going: bool) -> str:
    """Returns why the connection Secret that `writer` wrote must be kept, or "" if it need not be."""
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
    """Yields what must stay with a kept object, why, and whether that one's own children and Secrets stay too."""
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
