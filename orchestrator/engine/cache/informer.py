"""Lists and watches one type in one cluster, and puts its objects into the graph.

Objects arrive in three ways: lists, the watch, and replies to Unwind's own requests. These can overtake each
other, so a record never goes back to an older version, and an object known to be gone never comes back.
"""

import time
from collections.abc import Callable, Collection

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, identify, of_type
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import GroupKind, Type, is_built_in
from orchestrator.engine.cache.inherited_needs import InheritedNeeds
from orchestrator.engine.cache.readings import Readings
from orchestrator.engine.cache.store import ObjectStore
from orchestrator.engine.monitor import Monitor
from orchestrator.kube.client import Object
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.packs.reader import Reader

_LIKE_VERSIONS = 4


class GraphWriter:
    """What the informers of one cluster share. `report` is called when an informer's state has changed."""

    def __init__(
        self, cluster: str, graph: Graph, reader: Reader, monitor: Monitor, report: Callable[["Informer"], None]
    ) -> None:
        self.cluster = cluster
        self.graph = graph
        self.reader = reader
        self.monitor = monitor
        self.report = report
        self.readings = Readings(graph)
        self.inherited_needs = InheritedNeeds(graph)
        self.stores: dict[GroupKind, ObjectStore] = {}
        # Some API servers show one object under a second type, as OpenShift's Projects do Namespaces.
        self.aliases: dict[GroupKind, Type] = {}
        # What has yet to be read again, since the rules for its type changed.
        self.read_under_old_rules: set[Id] = set()
        # An object's last few versions, while they differ only in the guard's label and note.
        self._relabelled: dict[Id, tuple[str, ...]] = {}

    def relabelled(self, old: Record, version: str) -> None:
        """Notes that `version` came directly after `old`, and changed only the guard's marks."""
        if old.id in self.graph.records:
            self._relabelled[old.id] = (*self.like_versions(old)[-_LIKE_VERSIONS:], version)

    def like_versions(self, record: Record) -> tuple[str, ...]:
        """Returns the record's version, and those known to differ from it only in the guard's marks."""
        known = self._relabelled.get(record.id, ())
        return known if record.version in known else (record.version,)

    def remove(self, record: Record) -> None:
        if store := self.stores.get(record.type.key):
            store.remove(record.namespace, record.name, record.uid)
        self.readings.forget(record)
        self._relabelled.pop(record.id, None)
        self.read_under_old_rules.discard(record.id)
        self.inherited_needs.hand_down(record)
        self.graph.remove(record.id)


class Informer:
    """A `kube.watch.Sink`. It can be trusted while it is not `pending` and has no `error`."""

    def __init__(self, writer: GraphWriter, api: ApiType, type: Type, namespace: str = "") -> None:
        self.api = api
        self.type = type
        self.namespace = namespace
        self.full = type.key in writer.stores or writer.reader.needs_body(type)
        self.signature = writer.reader.signature(type)
        self.pending = True
        self.error: KubeError | None = None
        self.confirmed_at = 0.0  # when the server last showed that the view was current
        self._writer = writer
        self._position = 0  # the version up to which the watch has delivered
        # What the list under way has yet to show. An object that a reply added meanwhile has that reply's version.
        self._unlisted: dict[Id, int] | None = None
        self._routine = False
        self._tombstones: set[Id] = set()  # gone, although the watch has yet to say so

    @property
    def status(self) -> int:
        """The HTTP status of its error, or 0."""
        return self.error.status if isinstance(self.error, ApiError) else 0

    def listing(self, routine: bool) -> None:
        """Begins a list: notes the objects known so far, so that `listed` can remove those that it lacks."""
        self._unlisted = dict.fromkeys((*self._tombstones, *(record.id for record in self.records())), 0)
        self._routine = routine
        self._set_state(pending=self.error is None and not routine, error=self.error)

    def page(self, items: list[Object]) -> None:
        """Takes one page of a list into the graph."""
        assert self._unlisted is not None
        for obj in items:
            self._unlisted.pop(id := self._id(obj), None)
            # Any other list is believed whatever its versions: the cluster may have been restored from a backup.
            if id not in self._tombstones and (not self._routine or self._is_newer(id, obj)):
                self._put(id, obj)

    def listed(self, version: str) -> None:
        """Ends a list: removes the objects that it no longer showed, and marks the informer as synced."""
        assert self._unlisted is not None
        self._position = _number(version)
        for id in (id for id, added in self._unlisted.items() if added <= self._position):
            self._tombstones.discard(id)
            if (record := self._writer.graph.records.get(id)) and record.type.key == self.type.key:
                self._writer.remove(record)
        self._unlisted = None
        self.alive()
        self._set_state(pending=False, error=None)

    def changed(self, obj: Object) -> None:
        self._position = _version(obj)
        if (id := self._id(obj)) not in self._tombstones and self._is_newer(id, obj):
            self._put(id, obj)

    def deleted(self, obj: Object) -> None:
        self._position = _version(obj)
        self._tombstones.discard(id := self._id(obj))
        if record := self._writer.graph.records.get(id):
            self._writer.remove(record)

    def alive(self) -> None:
        self.confirmed_at = time.monotonic()

    def failed(self, error: KubeError) -> None:
        self._set_state(pending=False, error=error)

    def resumed(self) -> None:
        self._set_state(pending=False, error=None)

    def restarted(self) -> None:
        self._writer.monitor.watch_restarted(self._writer.cluster)

    def cache_response(self, obj: Object) -> None:
        """Puts an object from a reply into the graph, unless the graph knows a later state of it."""
        id = self._id(obj)
        version = _version(obj)
        known = id in self._writer.graph.records
        # An unknown object that the watch has already passed was deleted while the reply was on its way.
        if id in self._tombstones or not (self._is_newer(id, obj) if known else not 0 < version <= self._position):
            return
        if not known and self._unlisted is not None:
            self._unlisted[id] = version
        self._put(id, obj)

    def tombstone(self, id: Id) -> None:
        """Removes an object that a reply has shown to be gone, and ignores late updates to it."""
        if record := self._writer.graph.records.get(id):
            self._tombstones.add(id)
            self._writer.remove(record)

    def records(self) -> Collection[Record]:
        every = self._writer.graph.tagged(of_type(self._writer.cluster, self.type.key))
        return [record for record in every if record.namespace == self.namespace] if self.namespace else every

    def _id(self, obj: Object) -> Id:
        return identify(self._writer.cluster, (obj.get("metadata") or {}).get("uid") or "")

    def _is_newer(self, id: Id, obj: Object) -> bool:
        """Whether the object says more than its record does. So does the same version, if the rules have changed."""
        known = self._writer.graph.records.get(id)
        if known is None or (id in self._writer.read_under_old_rules and _version(obj) == _number(known.version)):
            return True
        return not 0 < _version(obj) <= _number(known.version)

    def _put(self, id: Id, obj: Object) -> None:
        """Puts an object's record in the graph. Of two types that serve one object, only one counts."""
        writer = self._writer
        known = writer.graph.records.get(id)
        if known and known.type.key != self.type.key:
            if not is_built_in(self.type):
                writer.aliases[self.type.key] = known.type
                return
            writer.aliases[known.type.key] = self.type
        record = writer.readings.complete(writer.reader.read(writer.cluster, self.type, obj))
        record = writer.inherited_needs.complete(record)
        writer.read_under_old_rules.discard(id)
        # With no UID it is a view of something else, and no DELETE could name it.
        if record.uid and record != known:
            writer.graph.put(record)
            writer.readings.observe(known, record)
        if store := writer.stores.get(self.type.key):
            store.put(obj)

    def _set_state(self, pending: bool, error: KubeError | None) -> None:
        if (pending, error) != (self.pending, self.error):
            self.pending = pending
            self.error = error
            self._writer.report(self)


def _version(obj: Object) -> int:
    return _number((obj.get("metadata") or {}).get("resourceVersion") or "")


def _number(version: str) -> int:
    """Returns a resourceVersion as a number, or 0 for the opaque ones that an aggregated API server may use."""
    return int(version) if version.isdecimal() else 0
