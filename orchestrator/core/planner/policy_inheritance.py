"""Finds the policies that an object inherits from its chain of controlling owners.

Cluster-scoped data, such as a cloud resource, is often made for an owner in a namespace. That Namespace's policy then
covers it, as it covers a claim inside it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.model.links import Id, Tie
from orchestrator.core.model.policy_types import Level, Policy, Ruling
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.walk import walk


class Inherited(NamedTuple):
    protect: Ruling | None = None  # the Protect that some owner has
    namespaced_owner: Record | None = None  # the owner whose Namespace's policy applies
    firm: bool = True  # whether `is_firm` holds for every edge up to that owner
    misspelt: Record | None = None  # an owner whose policy has a typo, and so may have meant Protect
    retain: Ruling | None = None  # the Retain of a controller, which keeps its children


_NONE = Inherited()


class Inheritance:
    """`stated` gives an object's policy before it inherits anything."""

    def __init__(self, edges: EdgeCache, stated: Callable[[Record], Ruling | None]) -> None:
        self._edges = edges
        self._stated = stated
        self._inherited: dict[Id, Inherited] = {}

    def inherited(self, record: Record) -> Inherited:
        """Returns what the object inherits from its chain of owners, and caches the answer for each link in it."""
        known = self._inherited
        unknown = []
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
        """Returns what a part inherits from its owner, given what that owner inherits from `above`."""
        part = edge.source
        owner = edge.target
        firm = is_firm(edge)
        inherited = self._safeguards(edge, above) if firm else _NONE
        if owner.stored_in in part.tags:
            return inherited  # a volume holds the same data as its claim, whose policy covers it
        if owner.namespace and not part.namespace:
            return inherited._replace(namespaced_owner=owner, firm=firm)
        return inherited._replace(namespaced_owner=above.namespaced_owner, firm=above.firm and firm)

    def _safeguards(self, edge: Edge, above: Inherited) -> Inherited:
        """Returns the Protect, the typo and the Retain that pass down a trusted tie."""
        owner = edge.target
        own = self._stated(owner)
        protect = above.protect
        if own and own.policy is Policy.PROTECT and own.level < Level.BUILT_IN and not (protect and own.approval):
            protect = Ruling(Policy.PROTECT, f"its owner {owner.ref}", Level.RUN, approval=own.approval)
        retain = above.retain
        if own and own.policy is Policy.RETAIN:
            retain = Ruling(Policy.RETAIN, f"its controller {owner.ref}", Level.RUN)
        has_typo = any(problem.is_policy_typo for problem in owner.problems)
        return Inherited(
            protect,
            misspelt=owner if has_typo else above.misspelt,
            retain=None if edge.link.tie is Tie.FINALIZER else retain,
        )


def is_firm(edge: Edge) -> bool:
    """Whether a tie can be trusted. One that only an owner in another namespace states, as in an inventory, cannot."""
    part = edge.source
    owner = edge.target
    link = edge.link
    if part.cluster != owner.cluster:
        return False
    if not owner.namespace or link.maker is not None:
        return True
    return owner.namespace == part.namespace if link.reverse else link in part.links
