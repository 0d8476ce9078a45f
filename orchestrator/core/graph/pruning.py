"""What a finalizer would delete, going by its object's own word, and that the plan cannot check."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.records import Record


class Unseen(NamedTuple):
    gap: Gap
    name: str = ""  # empty if the object does not list what it would delete


class Pruning(Struct, frozen=True):
    """The base of a pack's fact."""

    def unseen(self, graph: Graph, record: Record) -> Iterable[Unseen]:
        """What it would delete that may be data, and is of a type that cannot be listed."""
        raise NotImplementedError

    def leaves_namespace(self, record: Record) -> bool:
        """Whether it says that it would delete anything outside its namespace, be that there or not."""
        raise NotImplementedError

    def overreach(self, graph: Graph, record: Record) -> str:
        """Why its finalizer may delete more than its parts, if it may."""
        raise NotImplementedError
