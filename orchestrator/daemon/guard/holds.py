"""Which objects the guard should hold, kept up to date at a cost in proportion to what each change touches. No I/O.

Two levels, so that no cycle can keep itself alive: objects claim grounds, and a ground holds all that it reaches for as
long as anything claims it. Each result is filed under what it read, and worked out again only when that changes.
"""

from collections.abc import Iterable
from typing import NamedTuple

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, Strength, Tag
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import NAMESPACE
from orchestrator.core.scheduler.invalidation import is_superficial
from orchestrator.daemon.guard.denials import Hold, describe
from orchestrator.daemon.guard.hold_rules import Ground, HoldKind, Reading, Role, place
from orchestrator.packs.kubernetes.kinds import RBAC

_SEVERITY = {HoldKind.MIRRORED: 0, HoldKind.DATA: 2, HoldKind.PROTECTED: 3}


class _Rank(NamedTuple):
    """The greatest is the one that a denial gives."""

    severity: int
    direct: bool
    local: bool
    ordered: bool
    remote: bool


class Holds:
    """Tell it of every change with `observe`, and call `refresh` until it is `current`."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._reading: Reading | None = None
        self._silent = self.reading.silent
        self._claimed: dict[Id, tuple[Ground, ...]] = {}
        self._witnesses: dict[Ground, dict[Id, str]] = {}
        self._reached: dict[Ground, dict[Id, Role]] = {}
        self._grounds: dict[Id, dict[_Rank, dict[Ground, None]]] = {}
        self._reads: dict[Id | Ground, tuple[Tag, ...]] = {}
        self._readers: dict[Tag, set[Id | Ground]] = {}
        self._finalizing: set[Id] = set()
        self._changed: set[Id] = set()
        self._stale: set[Id] = set(graph.records)
        self._stale_grounds: set[Ground] = set()
        self._touched: set[Id] = set()
        self._rights_changed = False

    @property
    def current(self) -> bool:
        return not (self._changed or self._stale or self._stale_grounds or self._rights_changed)

    @property
    def reading(self) -> Reading:
        if self._reading is None:
            self._reading = Reading(self._graph)
        return self._reading

    def observe(self, old: Record | None, new: Record | None) -> None:
        self._reading = None
        if (record := new or old) is None:
            if self.reading.silent != self._silent:
                self._silent = self.reading.silent
                self._stale.update(self._graph.records)
                self._stale_grounds.update(self._reached)
        elif not (old and new and is_superficial(old, new)):
            self._changed.add(record.id)
            if new is None and record.type.key == NAMESPACE:
                self._changed.update(content.id for content in self._graph.contents(record))
            # Who clears a finalizer is read from roles that no edge leads to.
            self._rights_changed |= record.type.group == RBAC and bool(self._finalizing)
            if any(view.host and view.host.name == record.name for view in self._graph.clusters.values()):
                self.observe(None, None)

    def refresh(self, most: int) -> set[Id]:
        """Do up to `most` pieces of work. Once `current`, returns the objects whose hold or mirror may have changed."""
        if self._rights_changed:
            self._stale |= self._finalizing
            self._rights_changed = False
        for _ in range(most):
            if self._changed:
                self._spread(self._changed.pop())
            elif self._stale:
                self._claim(self._stale.pop())
            elif self._stale_grounds:
                self._reach(self._stale_grounds.pop())
            else:
                break
        # A reading keeps every edge that it has seen, which over a first pass is all of them.
        self._reading = None
        if not self.current:
            return set()
        # A set keeps its largest size, and `pop` searches all of it.
        self._changed, self._stale, self._stale_grounds = set(), set(), set()
        touched, self._touched = self._touched, set()
        return touched

    def hold(self, record: Record) -> Hold | None:
        if (ranks := self._grounds.get(record.id)) is None:
            return None
        ground = next(iter(ranks[max(ranks)]))
        subject = self._graph.records[ground.subject]
        # What has no namespace is ordered for the sake of what it serves. A Namespace has only its own label.
        borrowed = not place(record) and any(rank.ordered for rank in ranks)
        local = ground.local and (record.cluster, place(record)) == (subject.cluster, place(subject))
        witness = next(iter(self._witnesses[ground].values())) if local else ""
        role, ordered = self._reached[ground][record.id], borrowed or self.reading.is_ordered(record)
        remote = any(rank.remote for rank in ranks)
        return describe(record, role, _cause(ground, role), subject, witness, ordered, remote)

    def _spread(self, id: Id) -> None:
        """Mark what a change to one object may bear on, including what could not have read it before."""
        self._outdate(id)
        if (record := self._graph.records.get(id)) is None:
            return
        for tag in record.tags:
            self._outdate_readers(tag)
        for content in self._graph.contents(record):
            self._outdate(content.id)
        for edge in self._graph.edges(record):
            if edge.target is record:
                self._outdate(edge.source.id)
            elif edge.link.reverse and edge.link.strength is Strength.DECLARED:
                self._stale.add(edge.target.id)

    def _outdate(self, id: Id) -> None:
        self._stale.add(id)
        self._outdate_readers(id)

    def _outdate_readers(self, tag: Tag) -> None:
        for reader in self._readers.get(tag, ()):
            self._stale_grounds.add(reader) if isinstance(reader, Ground) else self._stale.add(reader)

    def _claim(self, id: Id) -> None:
        record, reads = self._graph.records.get(id), set[Tag]()
        claims = dict(self.reading.claims(record, reads)) if record else {}
        self._file(id, reads - {id})
        finalizing = record and Trait.OPERATED in record.traits and self.reading.is_ordered(record)
        (self._finalizing.add if finalizing else self._finalizing.discard)(id)
        if record and (record.facts or record.guard_notes):
            self._touched.add(id)
        for ground in {*self._claimed.pop(id, ()), *claims}:
            witnesses = self._witnesses.setdefault(ground, {})
            named = next(iter(witnesses.values()), None)
            if ground in claims:
                witnesses[id] = claims[ground]
            else:
                del witnesses[id]
            if named is None or not witnesses:
                self._stale_grounds.add(ground)
            elif named != next(iter(witnesses.values())):
                self._touched.update(self._reached.get(ground, ()))
        if claims:
            self._claimed[id] = tuple(claims)

    def _reach(self, ground: Ground) -> None:
        reads, before = set[Tag](), self._reached.pop(ground, {})
        if self._witnesses.get(ground):
            after = self._reached[ground] = self.reading.reach(ground, reads)
        else:
            after = {}
            self._witnesses.pop(ground, None)
        self._file(ground, reads)
        self._touched.update(before, after)
        for id, role in before.items() - after.items():
            ranks, rank = self._grounds[id], _rank(ground, role)
            del ranks[rank][ground]
            if not ranks[rank]:
                del ranks[rank]
            if not ranks:
                del self._grounds[id]
        for id, role in after.items() - before.items():
            self._grounds.setdefault(id, {}).setdefault(_rank(ground, role), {})[ground] = None

    def _file(self, reader: Id | Ground, reads: Iterable[Tag]) -> None:
        for tag in self._reads.pop(reader, ()):
            self._readers[tag].discard(reader)
            if not self._readers[tag]:
                del self._readers[tag]
        if filed := tuple(reads):
            self._reads[reader] = filed
            for tag in filed:
                self._readers.setdefault(tag, set()).add(reader)


def _cause(ground: Ground, role: Role) -> HoldKind:
    """No cascade orders what a container takes."""
    return HoldKind.NEEDED if ground.cause is HoldKind.MIRRORED and role is Role.CONTAINER else ground.cause


def _rank(ground: Ground, role: Role) -> _Rank:
    severity = _SEVERITY.get(_cause(ground, role), 1)
    return _Rank(severity, role is Role.ITSELF, ground.local, ground.ordered, ground.remote)
