"""Where boxes and lines go. grandalf's layered layout finds the rows and their order; each cluster gets a lane."""

from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace

from grandalf.graphs import Edge, Graph, Vertex  # type: ignore[import-untyped]
from grandalf.layouts import SugiyamaLayout  # type: ignore[import-untyped]
from msgspec import Struct

from orchestrator.core.references import HUB
from orchestrator.daemon.api.shapes import Lane

BOX_WIDTH, BOX_HEIGHT = 176, 46
_BEND_WIDTH = 12
_GAP, _ROW = 18, 104
_MARGIN, _HEADING, _BETWEEN_LANES = 22, 44, 14

Point = tuple[float, float]
_Pair = tuple[str, str]
# A box, or the place where the line between two boxes crosses a row.
_Spot = str | tuple[_Pair, int]


class Outline(Struct, frozen=True):
    boxes: tuple[tuple[str, str], ...]  # each with its cluster
    lines: tuple[_Pair, ...]  # from the upper box to the lower, with no cycle


class Placed(Struct, frozen=True):
    width: float
    height: float
    lanes: list[Lane]
    boxes: dict[str, Point]
    lines: dict[_Pair, list[Point]]


def place(outline: Outline) -> Placed:
    cluster_of = dict(outline.boxes)
    parts = list(_connected_parts(outline))
    centres: dict[_Spot, Point] = {}
    lanes, left = [], 0.0
    for cluster in sorted(set(cluster_of.values()), key=lambda name: (name != HUB, name)):
        x = left + _MARGIN
        for part in parts:
            rows = [[s for s in row if cluster_of[s if isinstance(s, str) else s[0][0]] == cluster] for row in part]
            width = max(sum(map(_room, row)) for row in rows)
            for number, row in enumerate(rows):
                edge = x + (width - sum(map(_room, row))) / 2
                for spot in row:
                    centres[spot] = (edge + (_room(spot) - _GAP) / 2, _HEADING + BOX_HEIGHT / 2 + number * _ROW)
                    edge += _room(spot)
            x += width
        lanes.append(Lane(cluster, left, x - _GAP + _MARGIN - left))
        left += lanes[-1].width + _BETWEEN_LANES

    bends: dict[_Pair, list[Point]] = defaultdict(list)
    for spot, (x, y) in sorted(centres.items(), key=lambda item: item[1][1]):
        if not isinstance(spot, str):
            bends[spot[0]] += [(x, y - BOX_HEIGHT / 2), (x, y + BOX_HEIGHT / 2)]
    lines = {}
    for upper, lower in outline.lines:
        (x1, y1), (x2, y2) = centres[upper], centres[lower]
        lines[upper, lower] = [(x1, y1 + BOX_HEIGHT / 2), *bends[upper, lower], (x2, y2 - BOX_HEIGHT / 2)]
    height = max((y + BOX_HEIGHT / 2 + _MARGIN for _, y in centres.values()), default=0)
    return Placed(max(0, left - _BETWEEN_LANES), height, lanes, {box: centres[box] for box in cluster_of}, lines)


def _room(spot: _Spot) -> int:
    return _GAP + (BOX_WIDTH if isinstance(spot, str) else _BEND_WIDTH)


def _connected_parts(outline: Outline) -> Iterator[list[list[_Spot]]]:
    """The rows of each, ordered for few crossings. Boxes with no line come last, stacked as one part."""
    vertices = {box: Vertex(box) for box, _ in outline.boxes}
    for vertex in vertices.values():
        vertex.view = SimpleNamespace(w=BOX_WIDTH, h=BOX_HEIGHT)
    edges = [Edge(vertices[upper], vertices[lower], data=(upper, lower)) for upper, lower in outline.lines]
    alone, deepest = defaultdict(list), 4
    for part in Graph(list(vertices.values()), edges).C:
        if len(part.sV) == 1:
            (vertex,) = part.sV
            alone[dict(outline.boxes)[vertex.data]].append(vertex.data)
            continue
        layout = SugiyamaLayout(part)
        layout.init_all(inverted_edges=[])
        for last in (False, False, True):
            list(layout.ordering_step(oneway=last))
        spots = {bend: (edge.data, row) for edge, bends in layout.ctrls.items() for row, bend in bends.items()}
        spots |= {vertex: vertex.data for vertex in part.sV}
        deepest = max(deepest, len(layout.layers))
        yield [[spots[vertex] for vertex in row] for row in layout.layers]
    yield [[box for boxes in alone.values() for box in boxes[row::deepest]] for row in range(deepest)]
