"""The order of a plan as a directed graph, and how its cycles are broken.

An edge from A to B says that A is gone before B starts. Each carries an Arc.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.model.links import Id, Strength

if TYPE_CHECKING:
    import networkx as nx

_Node = TypeVar("_Node")

# A child's wait that was passed up to its owner. It is the weakest, since dropping it only means a detach.
LIFTED = -1
# The weakest need: one that rests on a naming convention alone.
GUESSED = 0


class Arc(Struct, frozen=True, gc=False):
    strength: int
    reason: str
    quiet: bool = False  # dropping it is not worth a note
    settle: float = 0  # seconds between the end of the first and the start of the second
    inherited: bool = False  # a child has it from a need that its owner declared
    urgent: bool = True  # it is worth detaching an owner whose cascade would ignore it


# Each node, with the nodes that go before it.
Order = dict[Id, dict[Id, Arc]]


def add_arc(order: Order, first: Id, then: Id, arc: Arc) -> None:
    """Makes `then` wait for `first`. If it does already, merges the two arcs and keeps the stronger."""
    if first not in order:
        order[first] = {}
    known = order[then].get(first)
    if known is not None:
        stronger = arc if known.strength < arc.strength else known
        arc = replace(stronger, settle=max(known.settle, arc.settle), urgent=known.urgent or arc.urgent)
    order[then][first] = arc


def peel(order: Mapping[_Node, Collection[_Node]]) -> list[_Node]:
    """The nodes from last to first, without those that are on a cycle or go before one."""
    followers = dict(Counter(chain.from_iterable(order.values())))
    peeled = [id for id in order if id not in followers]
    for id in peeled:
        for first in order[id]:
            followers[first] -= 1
            if not followers[first]:
                peeled.append(first)
    return peeled


def break_cycles(order: Order) -> tuple[list[tuple[Id, Id, Arc]], list[set[Id]]]:
    """Makes `order` acyclic by dropping the weakest arcs. Returns those arcs, and the cycles of declared arcs.

    Those cycles lose their arcs too, so that the rest of the plan can still be shown.
    """
    tangled = order.keys() - peel(order)
    if not tangled:
        return [], []
    # Importing it takes longer than most plans do, and most have no cycle.
    import networkx as nx

    dropped = []
    declared = []
    for component in _cycles_in(nx.DiGraph([(first, then) for then in sorted(tangled) for first in order[then]])):
        arcs = [(first, then, arc) for then in component for first, arc in order[then].items() if first in component]
        firm: nx.DiGraph[Id] = nx.DiGraph()
        firm.add_edges_from((first, then) for first, then, arc in arcs if arc.strength == Strength.DECLARED)
        for cycle in list(_cycles_in(firm)):
            declared.append(cycle)
            for first, then in list(firm.subgraph(cycle).edges):
                firm.remove_edge(first, then)
                del order[then][first]
        firm.add_nodes_from(component)
        # Sorted by id as well, so that every replan, and every other run, drops the same arc.
        for first, then, arc in sorted(arcs, key=lambda item: (-item[2].strength, item[0], item[1])):
            if arc.strength == Strength.DECLARED:
                continue
            if nx.has_path(firm, then, first):
                dropped.append((first, then, order[then].pop(first)))
            else:
                firm.add_edge(first, then)
    return dropped, declared


def _cycles_in(graph: "nx.DiGraph[Id]") -> Iterator[set[Id]]:
    from networkx import strongly_connected_components

    for component in strongly_connected_components(graph):
        if len(component) > 1 or graph.has_edge(node := next(iter(component)), node):
            yield component
