"""Order that another tool sets between groups of objects. Edges would need one for every pair, so none are used.

It ranks as Strength.ORDER: it orders the steps of a plan, but an object outside the scope blocks nothing by it.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.records import Record


class Stage(NamedTuple):
    records: Collection[Record]
    reason: str  # why the later stages wait for these


class Sequence(Struct, frozen=True):
    """A pack subclasses this to list the stages. A plan reads equal sequences only once."""

    def stages(self, graph: Graph) -> Iterable[Stage]:
        """Returns the stages from first to last. No object is in two of them."""
        raise NotImplementedError


class Sequenced(Struct, frozen=True):
    """A fact that gives an object's sequences. Of any two stages, the objects of at least one must have it."""

    def sequences(self, graph: Graph, record: Record) -> Iterable[Sequence]:
        raise NotImplementedError


def stages_among(graph: Graph, records: Iterable[Record]) -> dict[Sequence, list[Stage]]:
    """The sequences that order some of these records, with everything else left out of their stages."""
    ids = set()
    sequences = set[Sequence]()
    for record in records:
        ids.add(record.id)
        for fact in record.facts:
            if isinstance(fact, Sequenced):
                sequences.update(fact.sequences(graph, record))
    found = {}
    for sequence in sorted(sequences, key=repr):
        stages = (Stage([r for r in stage.records if r.id in ids], stage.reason) for stage in sequence.stages(graph))
        if len(filled := [stage for stage in stages if stage.records]) > 1:
            found[sequence] = filled
    return found
