"""Finds any object that the daemon knows, and lists all of its edges, whether or not a diagram draws them."""

from functools import partial
from typing import Annotated

from msgspec import Meta

from orchestrator.core.explain.drawing import arrows_from
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.records import Record
from orchestrator.daemon.api.diagram.cache import DiagramCache
from orchestrator.daemon.api.diagram.snapshot import Snapshot
from orchestrator.daemon.api.listings import matching, page_of
from orchestrator.daemon.api.shapes import Node, NodeState, Page, Paging, Refusal, SearchQuery, Shape, Subject
from orchestrator.engine.executor.planner import on_snapshot


class ObjectsQuery(SearchQuery, frozen=True):
    cluster: str = ""
    namespace: str = ""
    state: NodeState | None = None


class ObjectQuery(Paging, frozen=True):
    id: Annotated[str, Meta(description="A node's id.")] = ""
    teardown: Annotated[str, Meta(description="Give its action and state in this Teardown.")] = ""


class Neighbour(Shape, frozen=True):
    """The other end of an edge. With `incoming`, it is the edge's source."""

    id: str
    ref: str
    relation: str
    reason: str
    incoming: bool


class ObjectDetail(Shape, frozen=True):
    node: Node
    edges: Page[Neighbour]


class Objects:
    def __init__(self, graph: Graph, diagrams: DiagramCache) -> None:
        self._graph = graph
        self._diagrams = diagrams

    async def objects(self, query: ObjectsQuery) -> Page[Node]:
        """Every known object, by reference."""
        return await on_snapshot(self._graph, partial(_search, query))

    async def object(self, query: ObjectQuery) -> ObjectDetail:
        """One object, with its edges in both directions."""
        graph = self._graph
        node = None
        if query.teardown:
            diagram = await self._diagrams.diagram(Subject(teardown=query.teardown))
            if query.id in diagram.snapshot.records:
                node = diagram.snapshot.node(graph, query.id, diagram.blocked)
        if record := graph.records.get(query.id):
            return ObjectDetail(node or _node(graph, record), await on_snapshot(graph, partial(_edges, record, query)))
        if node is None:
            raise Refusal(404, "no known object has this id: it is gone, or its cluster cannot be read")
        return ObjectDetail(node, Page([], 0, ""))


def _search(query: ObjectsQuery, graph: Graph) -> Page[Node]:
    records = {
        record.ref: record
        for record in graph.records.values()
        if query.cluster in ("", record.cluster) and query.namespace in ("", record.namespace)
    }
    if query.state:
        snapshot = Snapshot({record.id: record for record in records.values()})
        records = {ref: each for ref, each in records.items() if snapshot.state(graph, each.id, ()) is query.state}
    return page_of(matching(records, query.search), query, lambda ref: _node(graph, records[ref]))


def _node(graph: Graph, record: Record) -> Node:
    return Snapshot({record.id: record}).node(graph, record.id, ())


def _edges(record: Record, paging: Paging, graph: Graph) -> Page[Neighbour]:
    sources = {edge.source.id: edge.source for edge in graph.edges(record)}
    found = {}
    for arrow, (source, target) in arrows_from(graph, sources.values()):
        if record.id in (source.id, target.id):
            incoming = source.id != record.id
            other = source if incoming else target
            key = f"{incoming:d} {other.ref} {arrow.relation} {arrow.reason}"
            found[key] = Neighbour(other.id, other.ref, arrow.relation, arrow.reason, incoming)
    return page_of(found, paging, found.__getitem__)
