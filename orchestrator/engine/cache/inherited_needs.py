"""Passes a deleted owner's declared needs on to the children that outlast it.

A Deployment is gone the moment that it is deleted, while its Pods may use what it needed until they have stopped.
"""

from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, Link, Relation, Strength, Tie
from orchestrator.core.model.records import Record
from orchestrator.packs.kubernetes.kinds import POD
from orchestrator.packs.metadata import controller


class InheritedNeeds:
    """Keeps each child's inherited needs across the watch events that replace its record."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._needs: dict[Id, tuple[Link, ...]] = {}

    def complete(self, record: Record) -> Record:
        """Adds what an object has inherited to its record. An object that has been orphaned inherits nothing."""
        needs = self._needs.get(record.id)
        if needs is None or controller(record) is None:
            return record
        return replace(record, links=tuple(dict.fromkeys((*record.links, *needs))))

    def hand_down(self, deleted: Record) -> None:
        """Gives an object's needs to its descendants. Call it before the object leaves the graph."""
        self._needs.pop(deleted.id, None)
        if "orphan" in deleted.finalizers or not self._children(deleted):
            return
        # Each type has its own watch, so a ReplicaSet may be seen to go before its Deployment.
        owners = self._with_controllers(deleted)
        needs = [link for owner in owners for link in owner.links if _is_declared_need(link)]
        if not needs:
            return
        edges = [edge for owner in owners for edge in self._graph.edges(owner) if edge.link in needs]
        for heir in self._heirs(deleted):
            # A Pod that needed its own Deployment would hold it for ever, or go first and be made again.
            controllers = {each.id for each in self._with_controllers(heir)}
            upward = [edge.link for edge in edges if edge.target.id in controllers]
            self._needs[heir.id] = (*self._needs.get(heir.id, ()), *(link for link in needs if link not in upward))
            self._graph.put(self.complete(heir))

    def _heirs(self, owner: Record) -> list[Record]:
        """Returns the owner's descendants that inherit its declared needs."""
        family = {owner.id: owner}
        pending = [owner]
        while pending:
            children = [child for child in self._children(pending.pop()) if child.id not in family]
            family.update((child.id, child) for child in children)
            pending += children
        del family[owner.id]
        # A descendant that is needed could end up holding itself. The guard never holds a Pod.
        if any(map(self._is_needed, family.values())):
            return [heir for heir in family.values() if heir.type.key == POD and not self._is_needed(heir)]
        return list(family.values())

    def _children(self, owner: Record) -> list[Record]:
        """Returns the objects that the garbage collector deletes once their controller, `owner`, is gone."""
        return [
            child
            for child in self._graph.wanting(owner.id)
            if [(link.to, link.controlled) for link in child.links if link.tie is Tie.COLLECTOR] == [(owner.id, True)]
        ]

    def _with_controllers(self, record: Record) -> list[Record]:
        chain = [record]
        for member in chain:
            if link := controller(member):
                chain += [owner for owner in self._graph.tagged(link.to) if owner not in chain]
        return chain

    def _is_needed(self, record: Record) -> bool:
        return any(edge.target is record and _is_declared_need(edge.link) for edge in self._graph.edges(record))


def _is_declared_need(link: Link) -> bool:
    return link.relation is Relation.NEEDS and link.strength is Strength.DECLARED and not link.reverse
