"""Orders a controlling owner before its children. All other parts go before their owner.

An owner's deletion cascades, so the owner must wait for whatever its children wait for. That cannot work if a child
waits for a sibling. The owner is then detached from its children, but only if the cascade would break a stated order,
or strand a finalizer or data. A detached owner's finalizer has no say in what becomes of them.
"""

from collections.abc import Iterator

from orchestrator.core.graph.edge_cache import REAL_NEEDS
from orchestrator.core.model.links import Id, Strength, Tie
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import is_built_in
from orchestrator.core.model.walk import walk
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.cycles import LIFTED, Arc, Order, add_arc, break_cycles, peel
from orchestrator.core.planner.stages import StageEnds


class Cascade:
    def __init__(self, builder: PlanBuilder) -> None:
        self._builder = builder
        self.parents: dict[Id, list[Edge]] = {}
        self.children: dict[Id, list[Edge]] = {}
        self.detached: set[Id] = set()
        self._ancestors: dict[Id, set[Id]] = {}
        self._needers: dict[Id, set[tuple[Id, Strength]]] = {}
        for step in builder.removing.values():
            if not (owners := builder.edges.of(step.record).owners):
                continue
            ties = [edge for edge in owners if edge.target.id in builder.removing and self._owner_first(edge)]
            if ties and not self._declares_need_for(step.record, ties):
                # The controlling ownerReference comes first: it is the one that a stamp must name.
                self.parents[step.record.id] = sorted(ties, key=_precedence)
                for edge in ties:
                    self.children.setdefault(edge.target.id, []).append(edge)

    def ancestors(self, id: Id) -> set[Id]:
        if id not in self._ancestors:
            self._ancestors[id] = set(walk([id], lambda part: (e.target.id for e in self.parents.get(part, ())))) - {id}
        return self._ancestors[id]

    def descendants(self, id: Id) -> list[Id]:
        return list(walk([id], lambda owner: (edge.source.id for edge in self.children.get(owner, ()))))[1:]

    def bottom_up(self) -> list[Id]:
        """Returns the owners, each after the owners among its children. A cycle blocks the plan, so is left out."""
        owners = self.children
        return peel({id: [edge.source.id for edge in owners[id] if edge.source.id in owners] for id in owners})[::-1]

    def takes(self, edge: Edge) -> bool:
        """Whether the owner, deleted as planned, takes this part by itself."""
        if edge.link.tie is Tie.NONE or self._builder.scope.spares(edge):
            return False
        return edge.target.id not in self.detached or not self._can_detach(edge)

    def spare(self, ties: list[Edge]) -> Record | None:
        """Detach a part's owners so that none takes it. Returns an owner that will take it regardless."""
        spares = self._builder.scope.spares
        pending = list(ties)
        while pending:
            edge = pending.pop()
            if edge.target.id not in self.detached and self._can_detach(edge) and not spares(edge):
                self.detached.add(edge.target.id)
                # Detaching is done by Unwind's own DELETE, so the owner must not be collected either.
                pending += self.parents.get(edge.target.id, ())
        return next((edge.target for edge in ties if not (self._can_detach(edge) or spares(edge))), None)

    def lift_waits(self, order: Order, ends: StageEnds) -> None:
        """Makes owners wait for whatever their children wait for, since deleting an owner takes its children."""
        lifted: dict[tuple[Id, Id], list[tuple[Edge, Arc]]] = {}
        # Children with the same owners pass up the same waits for a stage, so only the first does it.
        handed_up = set()
        for child, ties in self.parents.items():
            for first, arc in list(order[child].items()):
                if first not in ends:
                    self._lift(order, first, child, arc, lifted)
                elif (key := (first, *((edge.target.id, edge.link.tie) for edge in ties))) not in handed_up:
                    handed_up.add(key)
                    for awaited, staged in ends.awaited(first).items():
                        self._lift(order, awaited, child, staged, lifted)
        if lifted:
            for first, owner, _ in break_cycles(order)[0]:
                for edge, arc in lifted[first, owner]:
                    self._drop_wait(edge, first, arc)

    def _drop_wait(self, edge: Edge, first: Id, arc: Arc) -> None:
        """Handles a child's wait that would close a cycle if its owner took it over."""
        if arc.urgent:
            self._spare_or_report(edge, first, arc)
        elif arc.strength != Strength.DECLARED:
            self._report_broken_order(first, edge.source, edge.target, arc)

    def _lift(
        self, order: Order, first: Id, child: Id, arc: Arc, lifted: dict[tuple[Id, Id], list[tuple[Edge, Arc]]]
    ) -> None:
        """Passes one child's wait for `first` up to each of its owners, and notes the new waits in `lifted`."""
        records = self._builder.graph.records
        if first in self.ancestors(child) and not self._needs(records[first], records[child]):
            return
        reason = f"{arc.reason}, for its part {records[child].ref}"
        pending = [child]
        seen = {child}
        while pending:
            for edge in self.parents.get(pending.pop(), ()):
                owner = edge.target.id
                if owner == first:
                    # The collector waits for an owner to be gone; the owner's own finalizer does not.
                    if arc.urgent and edge.link.tie is Tie.FINALIZER and edge.target.detach:
                        self.spare([edge])
                    continue
                if owner in self.ancestors(first):
                    # An inferred order inside one cascade is its controller's business.
                    if arc.urgent:
                        self._spare_or_report(edge, first, arc)
                    continue
                if first not in self.ancestors(owner):
                    lifted.setdefault((first, owner), []).append((edge, arc))
                    add_arc(order, first, owner, Arc(LIFTED, reason, settle=arc.settle))
                if owner not in seen:
                    seen.add(owner)
                    pending.append(owner)

    def _spare_or_report(self, edge: Edge, first: Id, arc: Arc) -> None:
        """Detaches a child whose wait its owner cannot take over, or says that this is not possible."""
        if owner := self.spare([edge]):
            self._report_broken_order(first, edge.source, owner, arc)

    def _report_broken_order(self, first: Id, child: Record, owner: Record, arc: Arc) -> None:
        """Says that an owner takes its child without waiting for `first`. That blocks if the order was declared."""
        if arc.quiet:
            return
        earlier = self._builder.graph.records[first]
        text = f"{earlier.ref} should be gone before {child.ref} ({arc.reason}), but {owner.ref} deletes it regardless"
        if arc.strength == Strength.DECLARED and not owner.terminating:
            self._builder.block(child, Reason.CANNOT_DETACH, text, f"delete {earlier.ref} first")
        elif Trait.SELF_ORDERING in owner.traits:
            self._builder.note(f"{owner.ref} deletes its parts in its own order", "own order")
        else:
            self._builder.note(text, "owner disregards the order")

    def _can_detach(self, edge: Edge) -> bool:
        """Whether the owner can be deleted in a way that leaves this part in place."""
        owner = edge.target
        if edge.link.tie is Tie.FINALIZER:
            return owner.detach is not None
        return not (edge.link.controlled and Trait.SELF_ORDERING in owner.traits)

    def _owner_first(self, edge: Edge) -> bool:
        """Whether the owner must be deleted before this part."""
        part = edge.source
        owner = edge.target
        if edge.link.controlled:
            return True
        # An owner that is inferred to need its part, such as its own credentials, cannot go second.
        if self._needs(owner, part, declared=False):
            return True
        operated = edge.link.tie is Tie.COLLECTOR and not is_built_in(owner.type)
        return (operated and self._builder.history.has_come_back(part)) or self._is_held_by_child(part, owner)

    def _is_held_by_child(self, part: Record, owner: Record) -> bool:
        """Whether Kubernetes keeps the part until something goes that outlasts its owner, such as the owner's Pod."""
        edges = self._builder.edges
        holders = [edge.source for edge in edges.of(part).dependents if edge.link.enforced]
        if not holders:
            return False
        above = {each.id for each in edges.with_owners(owner)}
        controlling = (edge for holder in holders for edge in self._controlling_edges(holder))
        # A controller of the owner itself goes before both, and so says nothing of the holder's place.
        return any(edge.target.id in above and edge.source.id not in above for edge in controlling)

    def _controlling_edges(self, record: Record) -> Iterator[Edge]:
        edges = self._builder.edges
        return (edge for each in edges.with_owners(record) for edge in edges.of(each).owners if edge.link.controlled)

    def _needs(self, source: Record, target: Record, declared: bool = True) -> bool:
        """Whether `source` really needs `target`. Without `declared`, a declared need does not count."""
        if target.id not in self._needers:
            dependents = self._builder.edges.of(target).dependents
            self._needers[target.id] = {(edge.source.id, edge.link.strength) for edge in dependents}
        strengths = REAL_NEEDS if declared else REAL_NEEDS - {Strength.DECLARED}
        return any((source.id, strength) in self._needers[target.id] for strength in strengths)

    def _declares_need_for(self, child: Record, ties: list[Edge]) -> bool:
        """Whether the child itself declares that it depends on one of its owners."""
        needs = self._builder.edges.of(child).dependencies
        # A need in its stamp is its owner's declaration, not its own.
        own = (edge for edge in needs if edge.link.word and edge.link in child.links)
        declared = {edge.target.id for edge in own if edge.link.strength is Strength.DECLARED}
        if not declared:
            return False
        owners = [edge.target for edge in ties] + self._builder.edges.controllers(child)
        return any(owner.id in declared for owner in owners)


def _precedence(edge: Edge) -> tuple[bool, bool]:
    return (edge.link.tie is not Tie.COLLECTOR, edge.link.maker is not None)
