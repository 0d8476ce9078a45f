"""Part of the graph as plain data, for diagrams."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, Relation
from orchestrator.core.model.plan import Barrier, Plan
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE

_RELATIONS = {
    Relation.NEEDS: "needs",
    Relation.PART_OF: "part of",
    Relation.STORED_IN: "stored in",
    Relation.RESTORES: "puts back",
    Relation.WRITES: "writes",
}


class Node(Struct, frozen=True, gc=False):
    id: Id
    ref: str
    cluster: str
    namespace: str
    type: str
    name: str
    action: str  # what the plan does with it; empty outside the scope
    terminating: bool


class Arrow(Struct, frozen=True, gc=False):
    source: Id
    target: Id
    relation: str
    reason: str


class Drawing(Struct):
    nodes: list[Node]
    edges: list[Arrow]


def draw_plan(graph: Graph, plan: Plan) -> Drawing:
    """The scope, and the outsiders that it waits for."""
    records = {id: step.record for id, step in plan.steps.items()}
    records |= {wait.record.id: wait.record for step in plan.steps.values() for wait in step.after}
    arrows = {arrow: None for arrow, _ in arrows_from(graph, records.values()) if arrow.target in records}
    for id, step in plan.steps.items():
        for container in graph.containers(step.record):
            if container.id in plan.steps and (container.type.key == NAMESPACE or step.removes):
                arrows[Arrow(container.id, id, "contains", "")] = None
    arrows |= dict.fromkeys(_barrier_arrows(plan))
    nodes = [_node(graph.records.get(id, record), plan) for id, record in records.items()]
    return Drawing(nodes, list(arrows))


def draw_all(graph: Graph, namespace: str = "") -> Drawing:
    """Draws every object that has an edge, or those of one namespace with what they point at."""
    chosen = [r for r in graph.records.values() if namespace in ("", r.namespace)]
    arrows = dict(arrows_from(graph, chosen))
    records = {record.id: record for ends in arrows.values() for record in ends}
    return Drawing(sorted((_node(record, None) for record in records.values()), key=lambda n: n.ref), list(arrows))


def arrows_from(graph: Graph, records: Iterable[Record]) -> Iterator[tuple[Arrow, tuple[Record, Record]]]:
    for record in records:
        for edge in graph.edges(record):
            if edge.source.id == record.id:
                arrow = Arrow(record.id, edge.target.id, _RELATIONS[edge.link.relation], edge.link.reason)
                yield arrow, (record, edge.target)


def _barrier_arrows(plan: Plan) -> Iterator[Arrow]:
    """An arrow for each pair would be too many. So each object on one side is joined to the first on the other."""
    leaders: dict[Barrier, Id] = {}
    for id, step in plan.steps.items():
        for barrier in step.barriers:
            for wait in barrier.waits if leaders.setdefault(barrier, id) == id else barrier.waits[:1]:
                yield Arrow(wait.record.id, id, "goes before", wait.reason)


def _node(record: Record, plan: Plan | None) -> Node:
    step = plan.steps.get(record.id) if plan else None
    place = (record.cluster, record.namespace, str(record.type), record.name)
    return Node(record.id, record.ref, *place, step.action.value if step else "", record.terminating)
