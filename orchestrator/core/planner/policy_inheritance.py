"""Finds the policies that an object inherits from its chain of controlling owners.

Cluster-scoped data, such as a cloud resource, is often made for an owner in a namespace. That Namespace's policy then
covers it, as it covers a claim inside it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.model.links import Id
from orchestrator.core.model.policy_types import Level, Policy, Ruling
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.walk import walk


class Inherited(NamedTuple):
    protect: Ruling | None = None  # the Protect that some owner has
    namespaced_owner: Record | None = None  # the owner whose Namespace's policy applies
    firm: bool = True  # whether `is_firm` holds for every edge up to that owner


_NONE = Inherited()


class Inheritance:
    """`stated` gives an object's policy before it inherits anything."""

    def __init__(self, edges: EdgeCache, stated: Callable[[Record], Ruling | None]) -> None:
        self._edges, self._stated = edges, stated
        self._inherited: dict[Id, Inherited] = {}

    def inherited(self, record: Record) -> Inherited:
        known, unknown = self._inherited, []
        for edge in self.chain(record):
            if edge.source.id in known:
                break
            unknown.append(edge)
        for edge in reversed(unknown):
            known[edge.source.id] = self._hand_down(edge, known.get(edge.target.id, _NONE))
        return known.get(record.id, _NONE)

    def chain(self, record: Record) -> Iterator[Edge]:
        """Yields the edge to each controlling owner, going upwards. Ownership can be deep or circular."""
        seen = set()
        while record.id not in seen and Trait.SCRATCH not in record.traits:
            seen.add(record.id)
            ties = [edge for edge in self._edges.of(record).owners if edge.link.controlled]
            if not ties:
                return
            edge = ties[0] if len(ties) == 1 else max(ties, key=lambda tie: (is_firm(tie), tie.target.id))
            yield edge
            record = edge.target

    def owns_data(self, record: Record) -> bool:
        return any(part.is_data and part.id != record.id for part in walk([record], self._lasting_children))

    def _lasting_children(self, owner: Record) -> Iterator[Record]:
        children = (edge.source for edge in self._edges.of(owner).parts if edge.link.controlled and is_firm(edge))
        return (child for child in children if Trait.SCRATCH not in child.traits)

    def _hand_down(self, edge: Edge, above: Inherited) -> Inherited:
        part, owner, firm = edge.source, edge.target, is_firm(edge)
        protect = above.protect if firm else None
        if firm and (own := self._stated(owner)) and own.policy is Policy.PROTECT and own.level < Level.BUILT_IN:
            protect = Ruling(Policy.PROTECT, f"its owner {owner.ref}", Level.RUN, approval=own.approval)
            protect = above.protect if above.protect and own.approval else protect
        if owner.stored_in in part.tags:
            return Inherited(protect)  # a volume holds the same data as its claim, whose policy covers it
        if owner.namespace and not part.namespace:
            return Inherited(protect, owner, firm)
        return Inherited(protect, above.namespaced_owner, above.firm and firm)


def is_firm(edge: Edge) -> bool:
    """Whether a tie can be trusted. One that only an owner in another namespace states, as in an inventory, cannot."""
    part, owner, link = edge.source, edge.target, edge.link
    if part.cluster != owner.cluster:
        return False
    if not owner.namespace or link.maker is not None:
        return True
    return owner.namespace == part.namespace if link.reverse else link in part.links
