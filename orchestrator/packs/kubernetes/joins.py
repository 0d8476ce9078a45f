"""What the Kubernetes inferences have in common."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import lru_cache

from orchestrator.core.graph.index import Graph, Inference
from orchestrator.core.model.links import Link, Relation, Strength
from orchestrator.core.model.records import Edge, Record


class Join(Inference):
    """An inference whose two directions must agree. They are separate since `incoming` can span most of a cluster."""

    @abstractmethod
    def outgoing(self, graph: Graph, record: Record) -> Iterable[Edge]: ...

    @abstractmethod
    def incoming(self, graph: Graph, record: Record) -> Iterable[Edge]: ...

    def edges(self, graph: Graph, record: Record) -> Iterable[Edge]:
        return (*self.outgoing(graph, record), *self.incoming(graph, record))


@lru_cache(maxsize=4096)
def inferred(reason: str, strength: Strength, deep: bool = False) -> Link:
    return Link(Relation.NEEDS, "", reason, strength=strength, deep=deep)
