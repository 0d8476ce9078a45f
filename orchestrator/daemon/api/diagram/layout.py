"""Lays a diagram out in rows, with what goes first on top. Each cluster gets a lane."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

import networkx as nx
from msgspec import Struct

from orchestrator.core.model.references import HUB
from orchestrator.daemon.api.shapes import Lane

BOX_WIDTH = 176
BOX_HEIGHT = 46
_BEND_WIDTH = 12
_BOXES_ACROSS = 6
_GAP = 18
_ROW = 104
_MARGIN = 22
_HEADING = 44
_BETWEEN_LANES = 14
_SWEEPS = 4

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
class _LanePacker:
    """Fills one lane with connected parts: side by side, and below the others once the lane is full."""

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
        self.width = max(self.width, self.x)
        self.bottom = max(self.bottom, self.top + len(rows))


def place(outline: Outline) -> Placed:
    """Gives each box, line and lane of a diagram its coordinates."""
    centres: dict[_Spot, Point] = {}
    lanes = []
    left = 0.0
    for name, packer in _pack_lanes(outline).items():
        centres |= {spot: (left + _MARGIN + x, y) for spot, (x, y) in packer.spots.items()}
        lanes.append(Lane(name, left, packer.width - _GAP + 2 * _MARGIN))
        left += lanes[-1].width + _BETWEEN_LANES
    return Placed(
        width=max(0, left - _BETWEEN_LANES),
        height=max((y + BOX_HEIGHT / 2 + _MARGIN for _, y in centres.values()), default=0),
        lanes=lanes,
        boxes={box: centres[box] for box, _ in outline.boxes},
        lines=_route_lines(outline, centres),
    )


def _pack_lanes(outline: Outline) -> dict[str, _LanePacker]:
    """Puts each connected part into the lanes of its clusters. The hub's lane comes first."""
    cluster_of = dict(outline.boxes)
    packers = {name: _LanePacker() for name in sorted(set(cluster_of.values()), key=lambda name: (name != HUB, name))}
    room = (BOX_WIDTH + _GAP) * max(2, _BOXES_ACROSS / max(1, len(packers)))
    for part in _connected_parts(outline):
        shares: dict[str, _Rows] = {}
        for number, row in enumerate(part):
            for spot in row:
                shares.setdefault(cluster_of[_box_of(spot)], [[] for _ in part])[number].append(spot)
        # A part's rows are level across lanes.
        uneven = len({packers[name].top for name in shares}) > 1
        full = any(packers[name].x + _width(rows) > max(room, packers[name].width) for name, rows in shares.items())
        if uneven or full:
            top = max(packers[name].bottom for name in shares)
            for name in shares:
                packers[name].x = 0
                packers[name].top = top
        for name, rows in shares.items():
            packers[name].put(rows)
    return packers


def _route_lines(outline: Outline, centres: dict[_Spot, Point]) -> dict[_Pair, list[Point]]:
    """Returns the points of each line: from the bottom of the upper box, through its bends, to the top of the lower."""
    bends: dict[_Pair, list[Point]] = defaultdict(list)
    for spot, (x, y) in sorted(centres.items(), key=lambda item: item[1][1]):
        if not isinstance(spot, str):
            bends[spot[0]] += [(x, y - BOX_HEIGHT / 2), (x, y + BOX_HEIGHT / 2)]
    lines = {}
    for upper, lower in outline.lines:
        x1, y1 = centres[upper]
        x2, y2 = centres[lower]
        lines[upper, lower] = [(x1, y1 + BOX_HEIGHT / 2), *bends[upper, lower], (x2, y2 - BOX_HEIGHT / 2)]
    return lines


def _box_of(spot: _Spot) -> str:
    """Returns the box itself or, for a bend, the box that its line starts from."""
    return spot if isinstance(spot, str) else spot[0][0]


def _room(spot: _Spot) -> int:
    return _GAP + (BOX_WIDTH if isinstance(spot, str) else _BEND_WIDTH)


def _width(rows: _Rows) -> int:
    return max(sum(map(_room, row)) for row in rows)


def _connected_parts(outline: Outline) -> Iterator[_Rows]:
    """Yields the rows of each connected part, largest first. A line gets a bend in each row that it crosses."""
    graph: nx.DiGraph[_Spot] = nx.DiGraph()
    graph.add_nodes_from(box for box, _ in outline.boxes)
    graph.add_edges_from(outline.lines)
    row_of = {box: row for row, boxes in enumerate(nx.topological_generations(graph)) for box in boxes}
    parts = sorted(nx.weakly_connected_components(graph), key=len, reverse=True)
    for upper, lower in outline.lines:
        bends = {((upper, lower), row): row for row in range(row_of[upper] + 1, row_of[lower])}
        row_of.update(bends.items())
        graph.remove_edge(upper, lower)
        graph.add_edges_from(pairwise([upper, *bends, lower]))
    for part in parts:
        rows: _Rows = [[] for _ in range(max(row_of[box] for box in part) + 1)]
        for spot, row in row_of.items():
            if _box_of(spot) in part:
                rows[row].append(spot)
        for _ in range(_SWEEPS):
            _untangle(rows[::-1], graph.succ)
            _untangle(rows, graph.pred)
        yield rows


def _untangle(rows: _Rows, neighbours: Mapping[_Spot, Iterable[_Spot]]) -> None:
    """Reduces crossings: sorts each row by the mean position of its spots' neighbours in the row before."""
    for before, row in pairwise(rows):
        at = {spot: (number + 0.5) / len(each) for each in (before, row) for number, spot in enumerate(each)}
        row.sort(key=lambda spot: fmean([at[other] for other in neighbours[spot]] or [at[spot]]))
