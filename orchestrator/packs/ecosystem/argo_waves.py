"""Argo CD's sync waves: within one Application, the highest wave goes first."""

import re
from collections.abc import Iterable, Iterator

from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.sequences import Sequence, Sequenced, Stage
from orchestrator.core.model.links import Id, Tag
from orchestrator.core.model.records import Record
from orchestrator.packs.ecosystem import argo
from orchestrator.packs.ecosystem.inventories import appliers, members, signatures_on, signed_tag
from orchestrator.packs.record_draft import Adapter, Draft

_KEYS = ("argocd.argoproj.io/sync-wave", "helm.sh/hook-weight")
_NUMBER = re.compile(r"[-+]?[0-9]{1,18}")


class Wave(Sequenced, frozen=True):
    """A fact: the object's sync wave. An object without one is in wave 0."""

    number: int

    def sequences(self, graph: Graph, record: Record) -> Iterator[Sequence]:
        applications = _applications(graph, record)
        yield from (_Listed(application.id) for application in applications)
        if record.stamp and (owner := record.stamp.owner_id(record.cluster)) not in graph.records:
            yield _Stamped(owner)
        for signature in () if applications else signatures_on(record):
            if signature.tool == argo.TOOL:
                yield _Tracked(signed_tag(record.cluster, signature))


class _Listed(Sequence, frozen=True):
    """The waves of an Application's resources."""

    application: Id

    def stages(self, graph: Graph) -> Iterable[Stage]:
        return _by_wave(members(graph, graph.records[self.application]))


class _Stamped(Sequence, frozen=True):
    """The waves of a detached Application's parts. It is deleted first, so they are found by their stamps."""

    owner: Id

    def stages(self, graph: Graph) -> Iterable[Stage]:
        return _by_wave(r for r in graph.wanting(self.owner) if r.stamp and r.stamp.owner_id(r.cluster) == self.owner)


class _Tracked(Sequence, frozen=True):
    """The waves of an Application in a cluster that Unwind does not know, found by the tracking annotations."""

    tag: Tag

    def stages(self, graph: Graph) -> Iterable[Stage]:
        return _by_wave(record for record in graph.tagged(self.tag) if not _applications(graph, record))


def _applications(graph: Graph, record: Record) -> list[Record]:
    return [applier for applier in appliers(graph, record) if applier.type.key == argo.APPLICATION]


def _by_wave(records: Iterable[Record]) -> Iterator[Stage]:
    waves: dict[int, list[Record]] = {}
    for record in records:
        wave = record.fact(Wave)
        waves.setdefault(wave.number if wave else 0, []).append(record)
    for number in sorted(waves, reverse=True):
        yield Stage(waves[number], f"Argo CD sync wave {number} goes before the lower waves")


def _read(draft: Draft) -> None:
    values = (draft.annotations.get(key, "") for key in _KEYS)
    if number := next((value for value in values if _NUMBER.fullmatch(value)), None):
        draft.facts.append(Wave(int(number)))


ADAPTERS = (Adapter(_read, keys=_KEYS),)
