"""Order that another tool states between whole groups of objects. It is not made of edges, which would join every pair.

It ranks as Strength.ORDER does: it orders the steps of a plan, and gives an outsider no say.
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
    """The base of a pack's sequence. A plan reads equal sequences once."""

    def stages(self, graph: Graph) -> Iterable[Stage]:
        """From first to last. No object is in two of them."""
        raise NotImplementedError


class Sequenced(Struct, frozen=True):
    """The base of a pack's fact. Of any two stages, the objects of at least one must carry it."""

    def sequences(self, graph: Graph, record: Record) -> Iterable[Sequence]:
        raise NotImplementedError


def stages_among(graph: Graph, records: Iterable[Record]) -> dict[Sequence, list[Stage]]:
    """The sequences that order some of these records, with everything else left out of their stages."""
    ids, sequences = set(), set[Sequence]()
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
