"""An index of the objects that the guard should hold. A change costs only as much as it touches. No I/O.

Objects give rise to holds, and a hold covers objects. Being covered gives rise to nothing, so no cycle keeps itself
held. Each result is stored with what it read, and is worked out again only when that changes.

Python's garbage collector skips tuples and dicts of plain values, but stalls the daemon over a million sets. So the
tables hold no sets, and their keys are untracked structs.
"""

from collections.abc import Iterable

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.denial_reasons import Denial
from orchestrator.core.model.links import Id, Strength, Tag
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import NAMESPACE
from orchestrator.core.scheduler.invalidation import is_superficial
from orchestrator.daemon.guard.denials import describe, may_name
from orchestrator.daemon.guard.hold_rules import HeldAs, Hold, HoldKind, HoldRules, namespace_of
from orchestrator.packs.kubernetes.kinds import RBAC

_SEVERITY = {HoldKind.MIRRORED: 0, HoldKind.DATA: 2, HoldKind.KEPT: 3, HoldKind.PROTECTED: 4}


class _Rank(Struct, frozen=True, order=True, gc=False):
    """Orders the holds on one object. A denial explains the highest."""

    severity: int
    direct: bool
    local: bool
    ordered: bool
    remote: bool
    held_as: HeldAs


class HoldIndex:
    """Tell it of every change with `observe`, and call `refresh` until it is `current`."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._rules: HoldRules | None = None
        self._skipped_clusters = self.rules().skipped_clusters
        self._given: dict[Id, tuple[Hold, ...]] = {}
        self._sources: dict[Hold, dict[Id, str]] = {}
        self._covered: dict[Hold, tuple[tuple[Id, _Rank], ...]] = {}
        self._holds_on: dict[Id, dict[_Rank, dict[Hold, None]]] = {}
        self._reads: dict[Id | Hold, tuple[Tag, ...]] = {}
        self._readers: dict[Tag, dict[Id | Hold, None]] = {}
        self._finalizing: set[Id] = set()
        self._changed: set[Id] = set()
        self._stale: set[Id] = set()
        self._backlog = list(graph.records)  # stale too, and too many for a set
        self._stale_holds: set[Hold] = set()
        self._touched: set[Id] = set()
        self._rights_changed = False

    @property
    def current(self) -> bool:
        return not (self._changed or self._stale or self._backlog or self._stale_holds or self._rights_changed)

    def rules(self) -> HoldRules:
        """Returns the rules for the graph as it is now."""
        if self._rules is None:
            self._rules = HoldRules(self._graph)
        return self._rules

    def observe(self, old: Record | None, new: Record | None) -> None:
        """Marks the objects whose holds a change may alter, to be worked out again later."""
        self._rules = None
        if (record := new or old) is None:
            if self.rules().skipped_clusters != self._skipped_clusters:
                self._skipped_clusters = self.rules().skipped_clusters
                self._backlog = list(self._graph.records)
                self._stale_holds.update(self._covered)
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
                self._invalidate(self._changed.pop())
            elif stale := self._stale or self._backlog:
                self._update_holds(stale.pop())
            elif self._stale_holds:
                self._update_coverage(self._stale_holds.pop())
            else:
                break
        # The rules cache every edge that they have seen, which over a first pass is all of them.
        self._rules = None
        if not self.current:
            return set()
        # A set keeps its largest size, and `pop` searches all of it.
        self._changed = set()
        self._stale = set()
        self._stale_holds = set()
        touched = self._touched
        self._touched = set()
        return touched

    def denial(self, record: Record) -> Denial | None:
        if (ranks := self._holds_on.get(record.id)) is None:
            return None
        held_as = (top := max(ranks)).held_as
        hold = next(iter(ranks[top]))
        subject = self._graph.records[hold.subject]
        # A cluster-scoped object counts as ordered if an ordered Namespace holds it. A Namespace goes by its own label.
        borrowed = not namespace_of(record) and any(rank.ordered for rank in ranks)
        local = hold.local and may_name(record, subject)
        source_ref = next(iter(self._sources[hold].values())) if local else ""
        ordered = borrowed or self.rules().is_ordered(record)
        remote = any(rank.remote for rank in ranks)
        return describe(record, held_as, _kind(hold, held_as), subject, source_ref, ordered, remote)

    def _invalidate(self, id: Id) -> None:
        """Marks as stale every result that read this object, or that would read it now."""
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
            self._stale_holds.add(reader) if isinstance(reader, Hold) else self._stale.add(reader)

    def _update_holds(self, id: Id) -> None:
        record = self._graph.records.get(id)
        reads = set[Tag]()
        given = dict(self.rules().holds_from(record, reads)) if record else {}
        self._record_reads(id, reads - {id})
        finalizing = record and Trait.OPERATED in record.traits and self.rules().is_ordered(record)
        (self._finalizing.add if finalizing else self._finalizing.discard)(id)
        if record and (record.facts or record.guard_notes):
            self._touched.add(id)
        for hold in {*self._given.pop(id, ()), *given}:
            sources = self._sources.setdefault(hold, {})
            named = next(iter(sources.values()), None)
            if hold in given:
                sources[id] = given[hold]
            else:
                del sources[id]
            if named is None or not sources:
                self._stale_holds.add(hold)
            elif named != next(iter(sources.values())):
                self._touched.update(covered for covered, _ in self._covered.get(hold, ()))
        if given:
            self._given[id] = tuple(given)

    def _update_coverage(self, hold: Hold) -> None:
        reads = set[Tag]()
        before = dict(self._covered.pop(hold, ()))
        if self._sources.get(hold):
            after = {id: _rank(hold, held_as) for id, held_as in self.rules().covered_by(hold, reads).items()}
            self._covered[hold] = tuple(after.items())
        else:
            after = {}
            self._sources.pop(hold, None)
        self._record_reads(hold, reads)
        self._touched.update(before, after)
        for id, rank in before.items() - after.items():
            ranks = self._holds_on[id]
            del ranks[rank][hold]
            if not ranks[rank]:
                del ranks[rank]
            if not ranks:
                del self._holds_on[id]
        for id, rank in after.items() - before.items():
            self._holds_on.setdefault(id, {}).setdefault(rank, {})[hold] = None

    def _record_reads(self, reader: Id | Hold, reads: Iterable[Tag]) -> None:
        for tag in self._reads.pop(reader, ()):
            del self._readers[tag][reader]
            if not self._readers[tag]:
                del self._readers[tag]
        if tags := tuple(reads):
            self._reads[reader] = tags
            for tag in tags:
                self._readers.setdefault(tag, {})[reader] = None


def _kind(hold: Hold, held_as: HeldAs) -> HoldKind:
    """A foreground delete of a container does not follow mirrored owners, so it is held as for any need."""
    return HoldKind.NEEDED if hold.kind is HoldKind.MIRRORED and held_as is HeldAs.CONTAINER else hold.kind


def _rank(hold: Hold, held_as: HeldAs) -> _Rank:
    severity = _SEVERITY.get(_kind(hold, held_as), 1)
    return _Rank(severity, held_as is HeldAs.ITSELF, hold.local, hold.ordered, hold.remote, held_as)
