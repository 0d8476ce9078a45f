"""Every known object, indexed so that a change, or a question about one object, costs only what it touches.

Edges are not stored. Links are indexed by the tag they name, so they meet their other end whichever is seen first.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import NamedTuple, Protocol

from orchestrator.core.graph.makers import link_between
from orchestrator.core.graph.snapshot import TableSnapshot, preserve
from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.links import Id, Link, Relation, Tag, held_in, in_cluster, in_namespace, named, of_type
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Edge, Record
from orchestrator.core.model.references import CRD, HUB, NAMESPACE, GroupKind, Ref

# Called after the graph has changed, with the record before and after. Both are None when a cluster's view changed.
Observer = Callable[[Record | None, Record | None], None]

# Offered by every record with a declaration that cannot be read.
MISDECLARED: Tag = ("misdeclared",)


class Query(NamedTuple):
    """A question that an inference answers once for many objects. It can be asked again, to see if anything changed."""

    answer: object
    lookups: set[Tag]  # the tags that were looked up to answer it
    ask: "Callable[[Graph], object]"


class Inference(Protocol):
    """Finds edges that take more than two objects to see.

    It finds objects only by their tags, and passes each use of a cached answer to `Graph.note_query`.
    """

    facts: tuple[type, ...]  # an object with one of these facts may have an edge, whatever its type

    def edges(self, graph: "Graph", record: Record) -> Iterable[Edge]:
        """Every such edge with `record` at either end. Called for each object in a plan, so it must be cheap."""

    def may_join(self, graph: "Graph", cluster: str, kind: GroupKind) -> bool:
        """Whether it may have an edge for an object of this type that has none of its facts. A plan asks only once."""

    def observe(self, old: Record | None, new: Record | None) -> None:
        """Runs on each change, before any observer. Snapshots share a cache, so replace it rather than clear it."""
        return  # an inference with no cache has nothing to do


class Graph:
    def __init__(self, inferences: Iterable[Inference] = ()) -> None:
        self.records: dict[Id, Record] = {}
        self.clusters: dict[str, ClusterView] = {}
        self.observers: list[Observer] = []
        self._observers_by_id: dict[Id, list[Observer]] = {}
        self.revision = 0  # counts changes
        self._snapshots: list[tuple[TableSnapshot, ...]] = []
        self.removal_is_cache_only = False  # tells observers that the record just removed was hidden, not deleted
        self._inferences = tuple(inferences)
        self._lookups: set[Tag] | None = None
        self._queries: dict[Hashable, Query] | None = None
        self._joining: dict[Hashable, list[Inference]] = {}  # kept only by a recording view
        # Most tags have one record, and most records one link per tag. A container for each would double the memory.
        self._offers: dict[Tag, Record | dict[Id, Record]] = {}
        self._wants: dict[Tag, dict[Id, Link | tuple[Link, ...]]] = {}

    @contextmanager
    def snapshot(self) -> Iterator["Graph"]:
        """The graph as it is now, read-only. Until the block ends, another thread may read it."""
        tables = (TableSnapshot(self.records), TableSnapshot(self._offers), TableSnapshot(self._wants))
        frozen = copy(self)
        frozen.records, frozen._offers, frozen._wants = tables  # type: ignore[assignment]
        frozen.clusters = dict(self.clusters)
        frozen._inferences = tuple(map(copy, self._inferences))
        self._snapshots.append(tables)
        try:
            yield frozen
        finally:
            self._snapshots = [other for other in self._snapshots if other is not tables]

    def recording(self, lookups: set[Tag]) -> "Graph":
        """A view, valid until the graph changes, that adds each tag looked up in it to `lookups`, found or not."""
        view = copy(self)
        view._lookups = lookups
        view._joining = {}
        return view

    def collecting(self, queries: dict[Hashable, Query]) -> "Graph":
        """A view that puts each query in `queries`. A recording of it leaves out the lookups behind them."""
        view = copy(self)
        view._queries = queries
        return view

    def note_query(self, key: Hashable, query: Query) -> None:
        """Notes that a cached answer was used, so that its lookups count as this reader's own."""
        if self._queries is not None:
            self._queries.setdefault(key, query)
        elif self._lookups is not None:
            self._lookups |= query.lookups

    def follow(self, id: Id, observer: Observer) -> None:
        """Tells `observer` of each change to one object, after those that hear of every change."""
        self._observers_by_id.setdefault(id, []).append(observer)

    def unfollow(self, id: Id, observer: Observer) -> None:
        self._observers_by_id[id].remove(observer)
        if not self._observers_by_id[id]:
            del self._observers_by_id[id]

    def put(self, record: Record) -> None:
        """Adds or replaces a record, indexes its tags and links, and tells the observers."""
        old = self.records.get(record.id)
        self._preserve(old, record)
        if old is not None:
            self._unindex(old)
        id = record.id
        self.records[id] = record
        for tag in tags_of(record):
            known = self._offers.setdefault(tag, record)
            if isinstance(known, dict):
                known[id] = record
            elif known is not record:
                self._offers[tag] = {known.id: known, id: record}
        for link in _links(record):
            holders = self._wants.setdefault(link.to, {})
            holders[id] = (*_each(holders[id]), link) if id in holders else link
        self._announce(old, record)

    def remove(self, id: Id) -> None:
        """Removes an object that the server has reported deleted."""
        self._preserve(self.records.get(id))
        if (old := self.records.pop(id, None)) is not None:
            self._unindex(old)
            self._announce(old, None)

    def hide(self, records: Iterable[Record]) -> None:
        """Removes objects that Unwind can no longer see. They may still exist."""
        self.removal_is_cache_only = True
        try:
            for record in list(records):
                self.remove(record.id)
        finally:
            self.removal_is_cache_only = False

    def set_cluster(self, view: ClusterView) -> None:
        if self.clusters.get(view.name) != view:
            self.clusters[view.name] = view
            self._announce(None, None)

    def remove_cluster(self, name: str) -> None:
        del self.clusters[name]
        self._announce(None, None)
        self.hide(self.tagged(in_cluster(name)))

    def tagged(self, tag: Tag) -> Collection[Record]:
        if self._lookups is not None:
            self._lookups.add(tag)
        return self._offering(tag)

    def is_offered(self, tag: Tag) -> bool:
        """Whether closer lookups are worth making. If so, they tell which objects matter, so this one is not noted."""
        return bool(self._offering(tag) or self.tagged(tag))

    def _offering(self, tag: Tag) -> Collection[Record]:
        """Returns the records that offer the tag, without noting the lookup."""
        if isinstance(tag, str):
            return (self.records[tag],) if tag in self.records else ()
        found = self._offers.get(tag)
        return () if found is None else found.values() if isinstance(found, dict) else (found,)

    def find(self, cluster: str, kind: GroupKind, namespace: str, name: str) -> Record | None:
        return next((r for r in self.tagged(named(cluster, namespace, name)) if r.type.key == kind), None)

    def look_up(self, ref: Ref) -> Record | None:
        """The one object that a complete reference names. The cluster defaults to the hub."""
        view = self.clusters.get(ref.cluster or HUB)
        if view is None or len(types := view.catalog.candidates(ref.type)) != 1:
            return None
        return self.find(view.name, types[0].key, ref.namespace if types[0].namespaced else "", ref.name)

    def edges(self, record: Record) -> list[Edge]:
        """Every edge with `record` at either end."""
        found = self.stated_edges(record)
        for inference in self._inferences_for(record):
            found += inference.edges(self, record)
        return found

    def stated_edges(self, record: Record) -> list[Edge]:
        """The edges that come from a link of `record`, or from a link to it, and so take no inference."""
        found = []
        for link in _links(record):
            for other in self._offering(link.to):
                if self._joins(record, link, other):
                    found.append(_edge(record, link, other))
        for tag in (record.id, *tags_of(record)):
            for id, links in self._wants[tag].items() if tag in self._wants else ():
                holder = self.records[id]
                for link in _each(links):
                    if id != record.id and self._joins(holder, link, record):
                        found.append(_edge(holder, link, record))
        return found

    def _inferences_for(self, record: Record) -> Iterable[Inference]:
        """Returns the inferences that may have an edge for this record."""
        if self._lookups is None:
            return self._inferences
        key = (record.cluster, record.type.key, *map(type, record.facts))
        if key not in self._joining:
            self._joining[key] = [
                inference
                for inference in self._inferences
                if any(isinstance(fact, inference.facts) for fact in record.facts)
                or inference.may_join(self, record.cluster, record.type.key)
            ]
        return self._joining[key]

    def wanting(self, tag: Tag) -> list[Record]:
        """The records with a link to `tag`, whether or not anything offers it."""
        return [self.records[id] for id in self._wants.get(tag, ())]

    def containers(self, record: Record) -> list[Record]:
        """What `record` cannot outlive: its Namespace, its CRD and its cluster's host."""
        found = (
            self.find(record.cluster, NAMESPACE, "", record.namespace) if record.namespace else None,
            self.find(record.cluster, CRD, "", record.type.resource) if record.type.group else None,
            self.host(record.cluster),
        )
        return [container for container in found if container is not None]

    def contents(self, record: Record) -> Collection[Record]:
        """What a Namespace or a CRD contains."""
        if record.type.key == NAMESPACE:
            return self.tagged(in_namespace(record.cluster, record.name))
        if record.type.key == CRD and (type := self.clusters[record.cluster].catalog.by_resource.get(record.name)):
            return self.tagged(of_type(record.cluster, type.key))
        return ()

    def host(self, cluster: str) -> Record | None:
        view = self.clusters.get(cluster)
        return self.look_up(view.host) if view and view.host else None

    def credentials(self, cluster: str) -> Record | None:
        """Returns the Secret through which Unwind reaches a cluster."""
        ref = self.clusters[cluster].credentials
        return self.look_up(ref) if ref else None

    def has_ended(self, cluster: str) -> bool:
        """Whether a cluster has gone with its host, and so holds nothing. One that still answers has not."""
        return self.clusters[cluster].contact is not Contact.READY and self.is_losing_host(cluster)

    def is_losing_host(self, cluster: str) -> bool:
        """Whether a cluster's host is terminating, or known to be gone."""
        view = self.clusters[cluster]
        if view.host is None:
            return False
        if host := self.host(cluster):
            return host.terminating
        home = self.clusters.get(view.host.cluster or HUB)
        if not view.host_seen or home is None or home.contact is not Contact.READY:
            return False
        types = home.catalog.candidates(view.host.type)
        return len(types) < 2 and all(home.can_see(type.key, view.host.namespace) for type in types)

    def _joins(self, holder: Record, link: Link, other: Record) -> bool:
        """Whether `other`, which offers the link's tag, also passes the link's type and selector filters."""
        if link.kind is not None and other.type.key != link.kind:
            return False
        if link.word:
            # If the type word is ambiguous, a need links to every candidate type, and an owned-by to none.
            types = self.clusters[other.cluster].catalog.candidates(link.word)
            if other.type not in types or (len(types) > 1 and link.relation is Relation.PART_OF):
                return False
        # Only a user's own declaration can make an object wait for itself, which is then refused as a cycle.
        if holder.id == other.id and not link.word:
            return False
        return link.selector is None or link.selector.matches(other.labels)

    def _preserve(self, *records: Record | None) -> None:
        """Keeps, for the open snapshots, the index entries that a change to these records will touch."""
        for record in filter(None, records) if self._snapshots else ():
            keys: tuple[list[Tag], ...] = ([record.id], tags_of(record), [link.to for link in _links(record)])
            for tables, changing in zip(zip(*self._snapshots, strict=True), keys, strict=True):
                preserve(tables, changing)

    def _unindex(self, record: Record) -> None:
        """Removes the record from the indexes of who offers each tag and who links to it."""
        for tag in set(tags_of(record)):
            known = self._offers[tag]
            if isinstance(known, dict) and len(known) > 1:
                del known[record.id]
            else:
                del self._offers[tag]
        for tag in {link.to for link in _links(record)}:
            del self._wants[tag][record.id]
            if not self._wants[tag]:
                del self._wants[tag]

    def _announce(self, old: Record | None, new: Record | None) -> None:
        """Advances the revision, and tells the inferences and then the observers of a change."""
        self.revision += 1
        for inference in self._inferences:
            inference.observe(old, new)
        record = new or old
        followers = self._observers_by_id.get(record.id, ()) if record else ()
        for observer in (*self.observers, *followers):
            observer(old, new)


def tags_of(record: Record) -> list[Tag]:
    """The tags that a record offers, besides its id."""
    cluster = record.cluster
    tags = [named(cluster, record.namespace, record.name), of_type(cluster, record.type.key), in_cluster(cluster)]
    if record.namespace:
        tags.append(in_namespace(cluster, record.namespace))
    if record.held:
        tags.append(held_in(cluster))
    if record.stamp:
        tags.append(record.stamp.tag(cluster))
    if record.problems and any(problem.reason is Reason.INVALID_DECLARATION for problem in record.problems):
        tags.append(MISDECLARED)
    tags.extend(record.tags)
    return tags


def _edge(holder: Record, link: Link, other: Record) -> Edge:
    """Returns the edge that a link makes between its holder and the other record, in the link's direction."""
    if link.reverse:
        return Edge(other, holder, link)
    return Edge(holder, other, link_between(holder, other, link))


def _each(links: Link | tuple[Link, ...]) -> tuple[Link, ...]:
    return links if isinstance(links, tuple) else (links,)


def _links(record: Record) -> tuple[Link, ...]:
    return (*record.links, *record.stamp.links(record.cluster)) if record.stamp else record.links
