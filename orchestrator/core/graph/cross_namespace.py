"""Checks cross-namespace references: edges that an object in one namespace states about an object outside it.

Whoever may write in a namespace can state any edge there, and Unwind may have rights that they lack. So:

- An object can tie itself to an outsider, as its dependent or its part. That brings only itself into a scope.
- Any other reference adds objects only if the other end carries the referrer's mark, or one of them is a target.
- Waiving an object lifts all that it says across the boundary.
"""

from collections.abc import Container, Iterator
from functools import cached_property

from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.targets import matches
from orchestrator.core.model.links import Id, Relation
from orchestrator.core.model.records import Edge, Record
from orchestrator.core.model.request import Request, Target


def is_beside(one: Record, other: Record) -> bool:
    """Whether two objects are in the same namespace, or both cluster-scoped in the same cluster."""
    return one.namespace == other.namespace and one.cluster == other.cluster


def reaches_out(record: Record, other: Record) -> bool:
    """Whether `record` is in a namespace and `other` is outside it."""
    return bool(record.namespace) and not is_beside(record, other)


def is_one_sided(edge: Edge) -> bool:
    """Whether the edge's target alone says that its source, outside its namespace, needs it or is part of it."""
    link = edge.link
    target = edge.target
    if not reaches_out(target, edge.source):
        return False
    if link.source_confirms is not None:
        return not link.source_confirms
    # A workload in any namespace can offer a tag that names none, such as "runs this storage driver".
    return link.reverse or (link.to in target.tags and target.namespace not in link.to)


def _hooks(graph: Graph, request: Request) -> Iterator[Record]:
    """Yields the hook objects of the targeted releases. They outlast their release, so they must not block it."""
    for target in request.targets:
        for kind, name in target.release.hook_names if target.release else ():
            if record := graph.find(target.cluster, kind, target.namespace, name):
                yield record


class CrossNamespaceReferences:
    """Judges cross-namespace references for one request."""

    def __init__(self, graph: Graph, request: Request) -> None:
        self._graph = graph
        self._request = request
        self.waived = self._find(request.ignore_dependents) | {record.id for record in _hooks(graph, request)}

    def is_unconfirmed(self, edge: Edge) -> bool:
        """Whether an edge is one-sided, and the user's choice of targets does not confirm it."""
        # The guard has no targets and no scope to widen. It must see all that a finalizer would delete.
        if not (self._request.targets and is_one_sided(edge)):
            return False
        if edge.target.id in self.waived:
            return True
        ends = (edge.target, edge.source, *self._graph.containers(edge.source))
        return not any(end.id in self._targets for end in ends)

    def is_waived(self, edge: Edge) -> bool:
        """Whether to ignore an edge because the user waived the object in another namespace that states it."""
        if edge.link.relation is Relation.WRITES:
            return edge.source.id in self.waived and reaches_out(edge.source, edge.target)
        return edge.link.relation is Relation.NEEDS and edge.target.id in self.waived and is_one_sided(edge)

    @cached_property
    def _targets(self) -> Container[Id]:
        return self._find(self._request.targets)

    def _find(self, targets: tuple[Target, ...]) -> set[Id]:
        return {record.id for target in targets for record in matches(self._graph, target)}
