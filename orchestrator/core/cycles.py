"""The order of a plan as a directed graph, and how its cycles are broken.

An edge from A to B says that A is gone before B starts. Each carries an Arc.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import networkx as nx
from msgspec import Struct

from orchestrator.core.links import Id, Strength

if TYPE_CHECKING:
    Order = nx.DiGraph[Id]
else:
    Order = nx.DiGraph

# Weaker than any need: a child's wait, handed to its owner. Dropping one costs only a detach.
LIFTED = 0


class Arc(Struct, frozen=True, gc=False):
    strength: int
    reason: str
    quiet: bool = False  # dropping it is not worth a note


def add_arc(order: Order, first: Id, then: Id, arc: Arc) -> None:
    known = order.succ[first].get(then) if first in order else None
    if known is None or known["arc"].strength < arc.strength:
        order.add_edge(first, then, arc=arc)


def break_cycles(order: Order) -> tuple[list[tuple[Id, Id, Arc]], list[set[Id]]]:
    """Make `order` acyclic. Returns the arcs dropped, weakest first in each cycle, and the cycles of declared arcs.

    Those cycles lose their arcs too, so that the rest of the plan can still be shown.
    """
    dropped, declared = [], []
    for knot in list(_knots(order)):
        arcs = [(first, then, data["arc"]) for first, then, data in order.subgraph(knot).edges(data=True)]
        firm: Order = Order((first, then) for first, then, arc in arcs if arc.strength == Strength.DECLARED)
        for cycle in list(_knots(firm)):
            declared.append(cycle)
            inside = list(firm.subgraph(cycle).edges)
            firm.remove_edges_from(inside)
            order.remove_edges_from(inside)
        firm.add_nodes_from(knot)
        # Sorted by id as well, so that every replan, and every other run, drops the same arc.
        for first, then, arc in sorted(arcs, key=lambda item: (-item[2].strength, item[0], item[1])):
            if arc.strength == Strength.DECLARED:
                continue
            if nx.has_path(firm, then, first):
                order.remove_edge(first, then)
                dropped.append((first, then, arc))
            else:
                firm.add_edge(first, then)
    return dropped, declared


def _knots(order: Order) -> Iterator[set[Id]]:
    for component in nx.strongly_connected_components(order):
        if len(component) > 1 or order.has_edge(node := next(iter(component)), node):
            yield component
