"""Remembers what has been read from the specs of one cluster's custom resources."""

from collections import defaultdict

from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id
from orchestrator.core.model.records import Record
from orchestrator.packs.evidence.classify import Reading, with_reading
from orchestrator.packs.evidence.data import is_near, names_in
from orchestrator.packs.kubernetes.kinds import CLAIM, VOLUME


class Readings:
    """Keeps each reading across the watch events that replace its record."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._by_name: dict[str, dict[Id, Reading]] = defaultdict(dict)

    def complete(self, record: Record) -> Record:
        """Adds what its spec said to a record that was made from metadata alone."""
        return with_reading(record, self._by_name.get(record.name, {}).get(record.id)) if record.facts else record

    def put(self, record: Record, reading: Reading) -> None:
        self._by_name[record.name][record.id] = reading
        self._graph.put(with_reading(record, reading))

    def forget(self, record: Record) -> None:
        if (readings := self._by_name.get(record.name)) and readings.pop(record.id, None) and not readings:
            del self._by_name[record.name]

    def observe(self, old: Record | None, new: Record) -> None:
        """Outdates the readings that found no evidence, if a claim or a volume has come to carry their name."""
        if not (self._by_name and new.type.key in (CLAIM, VOLUME)):
            return
        for name in names_in(new) - (names_in(old) if old else set()):
            for id, reading in list(self._by_name.get(name, {}).items()):
                record = self._graph.records.get(id)
                if record and not reading.evidence and is_near(record, new):
                    self.put(record, replace(reading, revision=None))
