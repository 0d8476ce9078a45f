"""Argo CD's sync waves: within one Application, the highest wave goes first."""

import re
from collections.abc import Hashable, Iterable, Iterator
from functools import lru_cache

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Link, Relation, Strength
from orchestrator.core.model.records import Edge, Record
from orchestrator.packs.ecosystem import argo
from orchestrator.packs.ecosystem.inventories import Signature, appliers, members, signed_tag
from orchestrator.packs.record_draft import Adapter, Draft

_KEYS = ("argocd.argoproj.io/sync-wave", "helm.sh/hook-weight")
_NUMBER = re.compile(r"[-+]?[0-9]{1,18}")

_Waves = dict[int, list[Record]]


class Wave(Struct, frozen=True):
    """A fact. An object without one is in wave 0."""

    number: int


class Waves:
    def __init__(self) -> None:
        self._groups: dict[Hashable, _Waves] = {}

    def observe(self, old: Record | None, new: Record | None) -> None:
        self._groups = {}

    def edges(self, graph: Graph, record: Record) -> Iterator[Edge]:
        own = _wave(record)
        for waves in self._waves(graph, record):
            for wave, others in waves.items():
                if wave < own:
                    yield from (Edge(record, other, _link(own, wave)) for other in others)
                elif wave > own:
                    yield from (Edge(other, record, _link(wave, own)) for other in others)

    def _waves(self, graph: Graph, record: Record) -> Iterator[_Waves]:
        applications = _applications(graph, record)
        for application in applications:
            if application.id not in self._groups:
                self._groups[application.id] = _by_wave(members(graph, application))
            yield self._groups[application.id]
        # A detached Application goes first, and takes its list with it. Its parts' stamps then stand for the list.
        if record.stamp and (owner := record.stamp.owner_id(record.cluster)) not in graph.records:
            if owner not in self._groups:
                parts = graph.wanting(owner)
                self._groups[owner] = _by_wave(r for r in parts if r.stamp and r.stamp.owner_id(r.cluster) == owner)
            yield self._groups[owner]
        # The Application may be in a cluster that Unwind does not know.
        for fact in () if applications else record.facts:
            if isinstance(fact, Signature) and fact.tool == argo.TOOL:
                if (tag := signed_tag(record.cluster, fact)) not in self._groups:
                    self._groups[tag] = _by_wave(r for r in graph.tagged(tag) if not _applications(graph, r))
                yield self._groups[tag]


def _applications(graph: Graph, record: Record) -> list[Record]:
    return [applier for applier in appliers(graph, record) if applier.type.key == argo.APPLICATION]


def _by_wave(records: Iterable[Record]) -> _Waves:
    waves: _Waves = {}
    for record in records:
        waves.setdefault(_wave(record), []).append(record)
    return waves


def _wave(record: Record) -> int:
    wave = record.fact(Wave)
    return wave.number if wave else 0


@lru_cache(maxsize=1024)
def _link(higher: int, lower: int) -> Link:
    return Link(Relation.NEEDS, "", f"Argo CD sync wave {higher} goes before wave {lower}", strength=Strength.ORDER)


def _read(draft: Draft) -> None:
    values = (draft.annotations.get(key, "") for key in _KEYS)
    if number := next((value for value in values if _NUMBER.fullmatch(value)), None):
        draft.facts.append(Wave(int(number)))


ADAPTERS = (Adapter(_read, keys=_KEYS),)
