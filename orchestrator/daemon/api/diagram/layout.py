"""Where boxes and lines go. grandalf's layered layout finds the rows and their order; each cluster gets a lane."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import SimpleNamespace

from grandalf.graphs import Edge, Graph, Vertex  # type: ignore[import-untyped]
from grandalf.layouts import SugiyamaLayout  # type: ignore[import-untyped]
from msgspec import Struct

from orchestrator.core.model.references import HUB
from orchestrator.daemon.api.shapes import Lane

BOX_WIDTH, BOX_HEIGHT = 176, 46
_BEND_WIDTH = 12
_BOXES_ACROSS = 6
_GAP, _ROW = 18, 104
_MARGIN, _HEADING, _BETWEEN_LANES = 22, 44, 14

Point = tuple[float, float]
_Pair = tuple[str, str]
# A box, or the place where the line between two boxes crosses a row.
_Spot = str | tuple[_Pair, int]
_Rows = list[list[_Spot]]


class Outline(Struct, frozen=True):
    boxes: tuple[tuple[str, str], ...]  # each with its cluster
    lines: tuple[_Pair, ...]  # from the upper box to the lower, with no cycle


class Placed(Struct, frozen=True):
    width: float
    height: float
    lanes: list[Lane]
    boxes: dict[str, Point]
    lines: dict[_Pair, list[Point]]


@dataclass
class _Shelves:
    """Where the next part goes in one lane. Parts stand side by side, and begin a new shelf when one is full."""

    x: float = 0
    top: int = 0
    bottom: int = 0
    width: float = 0
    spots: dict[_Spot, Point] = field(default_factory=dict)

    def put(self, rows: _Rows) -> None:
        width = _width(rows)
        for number, row in enumerate(rows, self.top):
            edge = self.x + (width - sum(map(_room, row))) / 2
            for spot in row:
                self.spots[spot] = (edge + (_room(spot) - _GAP) / 2, _HEADING + BOX_HEIGHT / 2 + number * _ROW)
                edge += _room(spot)
        self.x += width
        self.width, self.bottom = max(self.width, self.x), max(self.bottom, self.top + len(rows))


def place(outline: Outline) -> Placed:
    cluster_of = dict(outline.boxes)
    shelves = {name: _Shelves() for name in sorted(set(cluster_of.values()), key=lambda name: (name != HUB, name))}
    room = (BOX_WIDTH + _GAP) * max(2, _BOXES_ACROSS / max(1, len(shelves)))
    for part in _connected_parts(outline):
        shares: dict[str, _Rows] = {}
        for number, row in enumerate(part):
            for spot in row:
                cluster = cluster_of[spot if isinstance(spot, str) else spot[0][0]]
                shares.setdefault(cluster, [[] for _ in part])[number].append(spot)
        # A part's rows are level across lanes.
        if len({shelves[name].top for name in shares}) > 1 or any(
            shelves[name].x + _width(rows) > max(room, shelves[name].width) for name, rows in shares.items()
        ):
            top = max(shelves[name].bottom for name in shares)
            for name in shares:
                shelves[name].x, shelves[name].top = 0, top
        for name, rows in shares.items():
            shelves[name].put(rows)

    centres: dict[_Spot, Point] = {}
    lanes, left = [], 0.0
    for name, shelf in shelves.items():
        centres |= {spot: (left + _MARGIN + x, y) for spot, (x, y) in shelf.spots.items()}
        lanes.append(Lane(name, left, shelf.width - _GAP + 2 * _MARGIN))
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


def _width(rows: _Rows) -> int:
    return max(sum(map(_room, row)) for row in rows)


def _connected_parts(outline: Outline) -> Iterator[_Rows]:
    """The rows of each, ordered for few crossings. The largest comes first."""
    vertices = {box: Vertex(box) for box, _ in outline.boxes}
    for vertex in vertices.values():
        vertex.view = SimpleNamespace(w=BOX_WIDTH, h=BOX_HEIGHT)
    edges = [Edge(vertices[upper], vertices[lower], data=(upper, lower)) for upper, lower in outline.lines]
    for part in sorted(Graph(list(vertices.values()), edges).C, key=lambda part: -len(part.sV)):
        layout = SugiyamaLayout(part)
        layout.init_all(inverted_edges=[])
        for last in (False, False, True):
            list(layout.ordering_step(oneway=last))
        spots = {bend: (edge.data, row) for edge, bends in layout.ctrls.items() for row, bend in bends.items()}
        spots |= {vertex: vertex.data for vertex in part.sV}
        yield [[spots[vertex] for vertex in row] for row in layout.layers]
