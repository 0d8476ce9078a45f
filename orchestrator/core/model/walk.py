"""The one breadth-first search. Ownership and needs can be deep or circular, so nothing recurses over them."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from orchestrator.core.model.records import Record

_Node = TypeVar("_Node")


def walk(starts: Iterable[_Node], neighbours: Callable[[_Node], Iterable[_Node]]) -> Iterator[_Node]:
    """Yields the starts, and then all that they lead to, once each and nearest first."""
    queue = list(starts)
    seen = set[Hashable]()
    for node in queue:
        if (key := node.id if isinstance(node, Record) else node) not in seen:
            seen.add(key)
            yield node
            queue += neighbours(node)
