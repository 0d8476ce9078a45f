"""Reduces a snapshot of any size to a few dozen boxes. A group holds objects that go at about the same time."""

from collections import Counter, defaultdict
from collections.abc import Callable

import networkx as nx
from msgspec import Struct

from orchestrator.core.model.links import Id
from orchestrator.core.model.records import Record
from orchestrator.daemon.api.diagram.layout import Outline
from orchestrator.daemon.api.diagram.snapshot import CONTAINS, WAITS_FOR, Snapshot
from orchestrator.daemon.api.shapes import Edge

MOST_BOXES = 48
MOST_LINES = 100
# With more lines than this, those that a longer path implies are left out.
_ALL_LINES_UP_TO = 24
_SMALLEST_GROUP = 4
# Even a small graph is folded if one cluster has more boxes than this in a row.
_WIDEST_ROW = 12
_NEIGHBOURS_SHOWN = 4
_BANDS = 10
_ORDER_ONLY = (CONTAINS, WAITS_FOR)

_Key = Callable[[Record], tuple[object, ...]]


class Group(Struct, frozen=True):
    title: str
    subtitle: str
    members: list[Id]


class Bundle(Struct, frozen=True):
    """All the edges between two boxes, described by the commonest."""

    source: str
    target: str
    relation: str
    reason: str
    count: int


class Grouped(Struct, frozen=True):
    boxes: dict[str, Group]
    bundles: dict[tuple[str, str], Bundle]  # by the upper box and the lower
    hidden: int
    outline: Outline


def fold(snapshot: Snapshot, focus: Id = "") -> Grouped:
    """Groups the snapshot's objects into boxes, and chooses the lines to draw. `focus` gets a box of its own."""
    edges = [edge for each in snapshot.edges.values() for edge in each]
    depth = _depths(snapshot, edges)
    groups = _group(snapshot, depth)
    touching = (edge for edge in edges if focus in _ends(edge) and edge.relation not in _ORDER_ONLY)
    near = [edge.target if edge.source == focus else edge.source for edge in touching]
    # Choosing an object that has a box already changes nothing.
    apart = set() if [focus] in groups.values() else {focus, *near[:_NEIGHBOURS_SHOWN]}

    def rank(members: list[Id]) -> tuple[int, str]:
        return min(map(depth.__getitem__, members)), snapshot.records[members[0]].ref

    boxes = {}
    box_of = {}
    lanes = {}
    for key, together in sorted(groups.items(), key=lambda item: rank(item[1])):
        rest = [id for id in together if id not in apart]
        for members in filter(None, (*([id] for id in together if id in apart), rest)):
            box = members[0] if len(members) == 1 else key
            boxes[box] = _describe([snapshot.records[id] for id in members])
            box_of.update(dict.fromkeys(members, box))
            lanes[box] = snapshot.records[members[0]].cluster

    # Every line runs from an earlier box to a later one, so the layout is never given a cycle.
    position = {box: number for number, box in enumerate(boxes)}
    found: dict[tuple[str, str], Counter[tuple[str, str, str, str]]] = defaultdict(Counter)
    for edge in edges:
        source = box_of[edge.source]
        target = box_of[edge.target]
        if source != target:
            pair = (source, target) if position[source] < position[target] else (target, source)
            found[pair][source, target, edge.relation, edge.reason] += 1
    bundles = {pair: Bundle(*each.most_common(1)[0][0], each.total()) for pair, each in found.items()}
    direct: nx.DiGraph[str] = nx.transitive_reduction(nx.DiGraph(list(found)))
    telling = [pair for pair in found if direct.has_edge(*pair) or bundles[pair].relation not in _ORDER_ONLY]
    shown = telling if len(telling) <= _ALL_LINES_UP_TO else [pair for pair in telling if direct.has_edge(*pair)]
    shown = sorted(shown, key=lambda pair: (position[pair[1]] - position[pair[0]], position[pair[0]]))[:MOST_LINES]
    outline = Outline(tuple(lanes.items()), tuple(shown))
    return Grouped(boxes, {pair: bundles[pair] for pair in shown}, len(telling) - len(shown), outline)


def _ends(edge: Edge) -> tuple[Id, Id]:
    """Returns the end that is deleted first, and then the other."""
    return (edge.target, edge.source) if edge.target_first else (edge.source, edge.target)


def _depths(snapshot: Snapshot, edges: list[Edge]) -> dict[Id, int]:
    order: nx.DiGraph[Id] = nx.DiGraph()
    order.add_nodes_from(snapshot.records)
    order.add_edges_from(map(_ends, edges))
    components = nx.condensation(order)
    rows = enumerate(nx.topological_generations(components))
    return {id: depth for depth, row in rows for component in row for id in components.nodes[component]["members"]}


def _group(snapshot: Snapshot, depth: dict[Id, int]) -> dict[str, list[Id]]:
    """Returns the finest grouping that fits on the page."""
    band = max(depth.values(), default=0) // _BANDS + 1
    keys: list[tuple[_Key, int]] = [
        (lambda r: (r.id,), 1),
        (lambda r: (r.cluster, depth[r.id], r.type, r.namespace), _SMALLEST_GROUP),
        (lambda r: (r.cluster, depth[r.id], r.type, r.namespace), 1),
        (lambda r: (r.cluster, depth[r.id], r.type), 1),
        (lambda r: (r.cluster, depth[r.id]), 1),
        (lambda r: (r.cluster, f"band {depth[r.id] // band}"), 1),
        (lambda r: (r.cluster,), 1),
    ]
    for key, smallest in keys:
        found = defaultdict(list)
        for id, record in snapshot.records.items():
            found[key(record)].append(id)
        groups = {" ".join(map(str, name)): ids for name, ids in found.items() if len(ids) >= smallest}
        groups |= {id: [id] for ids in found.values() if len(ids) < smallest for id in ids}
        rows = Counter((snapshot.records[ids[0]].cluster, depth[ids[0]]) for ids in groups.values())
        if len(groups) <= MOST_BOXES and max(rows.values(), default=0) <= _WIDEST_ROW:
            break
    return groups


def _describe(records: list[Record]) -> Group:
    first = records[0]
    kinds = {r.type.kind for r in records}
    namespaces = {r.namespace for r in records}
    where = first.namespace if len(namespaces) == 1 else f"{len(namespaces - {''})} namespaces"
    if len(records) == 1:
        title = first.name
        what = first.type.kind
    elif len(kinds) == 1:
        title = f"{len(records):,} {first.type.plural}"
        what = ""
    else:
        title = f"{len(records):,} objects"
        what = f"{len(kinds)} kinds"
    return Group(title, " · ".join(filter(None, (what, where))), [record.id for record in records])
