"""Describes what an object says that its finalizer will delete, where the plan cannot check it."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.records import Record


class Unseen(NamedTuple):
    gap: Gap
    name: str = ""  # empty if the object does not list what it would delete


class Pruning(Struct, frozen=True, kw_only=True):
    """A pack subclasses this, and puts it in the facts of an object whose finalizer deletes other objects."""

    orphans: bool = False  # it deletes them with Orphan propagation, so their own children stay

    def unseen(self, graph: Graph, record: Record) -> Iterable[Unseen]:
        """Returns the objects that it would delete, that may be data, and whose type cannot be listed."""
        raise NotImplementedError

    def leaves_namespace(self, record: Record) -> bool:
        """Whether it says that it would delete anything outside its namespace, even an object that does not exist."""
        raise NotImplementedError

    def leaves_known_clusters(self, graph: Graph, record: Record) -> bool:
        """Whether it would delete anything in a cluster that matches none of Unwind's."""
        raise NotImplementedError

    def overreach(self, graph: Graph, record: Record) -> str:
        """Says why its finalizer may delete more than its known parts. Empty if it will not."""
        raise NotImplementedError
