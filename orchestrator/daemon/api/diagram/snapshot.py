"""The objects and edges of one Teardown, or of a part of the graph. What has gone stays in it, so nothing jumps.

Invariant: a Snapshot is never changed once made, so a thread may read it. States are read from the live graph.
"""

from collections.abc import Collection, Iterator

from msgspec import Struct

from orchestrator.core.explain.drawing import arrows_from
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Action, Plan, Step
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE
from orchestrator.daemon.api.shapes import Edge, Node, NodeState, Refusal
from orchestrator.engine.cache.scan import scan
from orchestrator.engine.tasks import paced

CONTAINS = "contains"
WAITS_FOR = "waits for"
MOST_OBJECTS = 30_000


class Snapshot(Struct, frozen=True, eq=False):
    records: dict[Id, Record] = {}
    steps: dict[Id, Step] = {}
    edges: dict[Id, list[Edge]] = {}  # by their source; `contains` by what is contained

    def state(self, graph: Graph, id: Id, blocked: Collection[str]) -> NodeState:
        record = graph.records.get(id)
        step = self.steps.get(id)
        cluster = self.records[id].cluster
        if cluster not in graph.clusters:
            return NodeState.UNKNOWN
        if graph.clusters[cluster].contact is not Contact.READY and record:
            return NodeState.GONE if graph.has_ended(cluster) else NodeState.UNKNOWN
        if record is None:
            return NodeState.GONE
        if record.terminating:
            return NodeState.TERMINATING
        if blocked and record.ref in blocked:
            return NodeState.BLOCKED
        return NodeState.PRESENT if not step else NodeState.KEPT if step.action is Action.KEEP else NodeState.WAITING

    def node(self, graph: Graph, id: Id, blocked: Collection[str]) -> Node:
        record = self.records[id]
        step = self.steps.get(id)
        place = (record.cluster, record.namespace, record.type.kind, record.name)
        destroys = data.what if step and (data := step.data_at_risk) else None
        planned = (step.action, step.reason, destroys, step.trashes) if step else (None, None, None, False)
        return Node(id, record.ref, *place, self.state(graph, id, blocked), *planned)


async def snapshot_graph(graph: Graph, cluster: str, namespace: str) -> Snapshot:
    """Takes every object that has an edge, or those of one cluster or namespace with what they point at."""
    snapshot = Snapshot()
    async for record in scan(graph):
        if cluster in ("", record.cluster) and namespace in ("", record.namespace):
            for arrow, ends in dict(arrows_from(graph, [graph.records[record.id]])).items():
                snapshot.records.update((end.id, end) for end in ends)
                edge = Edge(arrow.source, arrow.target, arrow.relation, arrow.reason, False)
                snapshot.edges.setdefault(record.id, []).append(edge)
            if len(snapshot.records) > MOST_OBJECTS:
                raise Refusal(422, f"more than {MOST_OBJECTS:,} objects have edges; name a cluster or a namespace")
    return snapshot


async def snapshot_plan(graph: Graph, plan: Plan, gone: dict[Id, Step], earlier: Snapshot) -> Snapshot:
    """Takes the plan's objects, those outside it that it waits for, and those that have already gone."""
    snapshot = Snapshot(steps=gone | plan.steps)
    async for id, step in paced(snapshot.steps.items()):
        snapshot.records[id] = step.record
        snapshot.records.update((wait.record.id, wait.record) for wait in step.after)
    snapshot.records.update((id, graph.records[id]) for id in plan.contested if id in graph.records)
    async for id, record in paced(earlier.records.items()):
        if id not in graph.records:
            snapshot.records[id] = record
            if id in earlier.steps:
                snapshot.steps[id] = earlier.steps[id]

    joined: set[tuple[Id, Id]] = set()
    async for id in paced(snapshot.records):
        past = (e for e in earlier.edges.get(id, ()) if e.source not in graph.records or e.target not in graph.records)
        edges = dict.fromkeys((*past, *_relations(graph, snapshot, id)))
        snapshot.edges[id] = [
            edge for edge in edges if edge.source in snapshot.records and edge.target in snapshot.records
        ]
        joined.update((e.target, e.source) if e.target_first else (e.source, e.target) for e in snapshot.edges[id])
    async for id, step in paced(snapshot.steps.items()):
        waits = (edge for edge in _waits(step) if edge.target in snapshot.records)
        snapshot.edges[id] += [edge for edge in waits if (edge.target, id) not in joined]
    return snapshot


def _relations(graph: Graph, snapshot: Snapshot, id: Id) -> Iterator[Edge]:
    if (record := graph.records.get(id)) is None:
        return
    step = snapshot.steps.get(id)
    earlier = {wait.record.id for wait in step.after} if step else set()
    for arrow, _ in arrows_from(graph, [record]):
        yield Edge(id, arrow.target, arrow.relation, arrow.reason, arrow.target in earlier)
    for container in graph.containers(record):
        if step and container.id in snapshot.steps and (container.type.key == NAMESPACE or step.removes):
            yield Edge(container.id, id, CONTAINS, "", step.removes)


def _waits(step: Step) -> Iterator[Edge]:
    """Yields the waits that no relation shows. A barrier would join everything, so only its first wait is drawn."""
    for wait in step.after:
        yield Edge(step.record.id, wait.record.id, WAITS_FOR, wait.reason, True)
    for first, *rest in (barrier.waits[:2] for barrier in step.barriers if barrier.waits):
        reason = f"{first.reason} (one of several)" if rest else first.reason
        yield Edge(step.record.id, first.record.id, WAITS_FOR, reason, True)
