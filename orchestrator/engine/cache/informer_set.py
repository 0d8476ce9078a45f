"""Runs an informer for each type that one cluster serves, and reports which types cannot be listed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator

from msgspec.structs import replace

from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.links import of_type
from orchestrator.core.model.references import CRD, Catalog, GroupKind, Type, is_built_in
from orchestrator.engine.cache.informer import GraphWriter, Informer
from orchestrator.engine.resources import EVENTS, POLICIES, kind_of
from orchestrator.engine.tasks import Tasks
from orchestrator.kube.discovery import ApiType, Discovery
from orchestrator.kube.errors import KubeError

# How long the objects of a type that has vanished without explanation stay in the graph, as last known.
_VANISHED_GRACE = 60.0
_TRY_AGAIN_AFTER = 30.0


class Pacer:
    """Starts informers `pace` seconds apart. A thousand at once would keep a daemon from answering its probes."""

    def __init__(self, pace: float) -> None:
        self._pace = pace
        self._turn = asyncio.Lock()

    async def wait(self) -> None:
        """Delays each caller in turn by the pace, so that informers do not all start at once."""
        if self._pace:
            async with self._turn:
                await asyncio.sleep(self._pace)


class InformerSet:
    """Where a type may not be listed everywhere, it is listed in `namespaces`."""

    def __init__(
        self,
        writer: GraphWriter,
        list_and_watch: Callable[[Informer], Awaitable[None]],
        tasks: Tasks,
        namespaces: Collection[str],
        pacer: Pacer,
    ) -> None:
        self.catalog = Catalog()
        self.pending: set[Informer] = set()
        self.failing: dict[Informer, None] = {}
        self._writer = writer
        self._list_and_watch = list_and_watch
        self._tasks = tasks
        self._namespaces = namespaces
        self._pacer = pacer
        self._stale: frozenset[tuple[str, str]] = frozenset()
        self._informers: dict[GroupKind, dict[str, Informer]] = {}
        self._running: dict[Informer, asyncio.Task[None]] = {}
        self._unlisted_since: dict[GroupKind, float] = {}  # the types that discovery has dropped
        self._deleted_crds: set[str] = set()

    def of(self, kind: GroupKind, namespace: str = "") -> Informer | None:
        informers = self._informers.get(kind, {})
        return informers.get(namespace) or informers.get("")

    def within(self, namespace: str) -> list[Informer]:
        """The working informers that cover a Namespace or, given none, the cluster."""
        found = (self.of(type.key, namespace) for type in self.catalog.types.values())
        return [
            informer
            for informer in found
            if informer and not informer.error and (informer.type.namespaced or not namespace)
        ]

    def unconfirmed_since(self, moment: float) -> list[Informer]:
        """The working informers whose watches have shown no sign of life since then."""
        return [each for each in self._running if each.confirmed_at < moment and not (each.pending or each.error)]

    def longest_pending(self) -> Iterator[Informer]:
        """Yields the informers whose lists are unanswered, the oldest first."""
        return (each for each in self._running if each.pending)

    def give_up(self, informer: Informer, error: KubeError) -> None:
        """Counts an unanswered list as failed, and frees its request slot. It is tried again later."""
        if informer in self.pending:
            self._running[informer].cancel()
            self._running[informer] = self._tasks.start(self._follow(informer, _TRY_AGAIN_AFTER))
            informer.failed(error)

    def observe_crd(self, name: str, deleted: bool) -> None:
        (self._deleted_crds.add if deleted and name in self.catalog.by_resource else self._deleted_crds.discard)(name)

    def serve(self, discovery: Discovery) -> None:
        """Follow what discovery lists, and drop the types that have certainly been removed."""
        self._stale = discovery.stale
        served = {kind_of(api): api for api in discovery.types if {"list", "delete"} <= api.verbs}
        self._unlisted_since = {kind: since for kind, since in self._unlisted_since.items() if kind not in served}
        for kind in self._informers.keys() - served.keys():
            self._check_unlisted(self._informers[kind][""])
        # DeletionPolicies go first, since a type that their rules cover is listed again once they are known.
        for kind in sorted(served, key=lambda kind: kind != kind_of(POLICIES)):
            api = served[kind]
            type = Type(api.group, api.kind, api.plural, api.namespaced, api.singular, api.short_names, api.categories)
            known = self.of(kind)
            if kind not in EVENTS and (known is None or (known.type, known.api.version) != (type, api.version)):
                self._restart(api, type)
        types = {kind: informers[""].type for kind, informers in self._informers.items()}
        if types != self.catalog.types:
            graph = self._writer.graph
            name = self._writer.cluster
            # The view's catalog also has the types of what an earlier process saved.
            dropped = {*self.catalog.types, *graph.clusters[name].catalog.types} - types.keys()
            self.catalog = Catalog(types.values())
            graph.hide(each for kind in dropped for each in graph.tagged(of_type(name, kind)))

    def reread(self, everything: bool = False) -> None:
        """List again the types that the reader now reads differently."""
        for informer in [informers[""] for informers in self._informers.values()]:
            have_rules_changed = informer.signature != self._writer.reader.signature(informer.type)
            if have_rules_changed:
                self._writer.read_under_old_rules.update(record.id for record in informer.records())
            if everything or have_rules_changed:
                self._restart(informer.api, informer.type)

    def replace(self, informer: Informer) -> None:
        """Start a type again with a new list, which either succeeds or leaves a known gap."""
        if informer in self._running:
            self._restart(informer.api, informer.type)

    def update(self, informer: Informer) -> None:
        """Take note of an informer's new state."""
        (self.pending.add if informer.pending else self.pending.discard)(informer)
        self.failing.pop(informer, None)
        if informer.error:
            self.failing[informer] = None
        if not informer.namespace:
            self._follow_namespaces(informer)

    def read_in(self, namespaces: Collection[str]) -> None:
        """Changes the namespaces. The objects of one that is dropped stay in the graph, as last known."""
        self._namespaces = namespaces
        for informers in self._informers.values():
            self._follow_namespaces(informers[""])

    def _follow_namespaces(self, everywhere: Informer) -> None:
        """Runs a type's informer in each of the namespaces, while its cluster-wide informer is forbidden."""
        if everywhere.pending:
            return
        informers = self._informers[everywhere.type.key]
        wanted = set(self._namespaces) if everywhere.error else set()
        self._stop([informers.pop(namespace) for namespace in informers.keys() - wanted - {""}])
        if everywhere.status == 403 and everywhere.type.namespaced:
            for namespace in wanted - informers.keys():
                self._start(everywhere.api, everywhere.type, namespace)

    def shortfall(self) -> tuple[list[Gap], str]:
        """Returns the gaps, which have a known and lasting cause, and any other error, which fails the cluster."""
        gaps = [Gap(group, "its APIService is not available", version=version) for group, version in self._stale]
        troubles = []
        for informer in self.failing:
            type = informer.type
            status = informer.status
            if any(type.group == group for group, _ in self._stale):
                continue
            if not (status in (403, 404, 405) or self._is_behind_a_dead_backend(informer)):
                troubles.append(
                    f"{informer.error}, on listing {type.resource}" if status > 401 else str(informer.error)
                )
            elif not informer.namespace:
                working = (
                    name for name, other in self._informers[type.key].items() if not (other.error or other.pending)
                )
                gap = Gap(
                    type.group, str(informer.error), type, informer.api.version, status == 403, frozenset(working)
                )
                reader = self._writer.reader
                gaps.append(replace(gap, harmless=reader.is_harmless(type), kept_in=reader.kept_in(type)))
        return sorted(gaps, key=str), min(troubles, default="")

    def _is_behind_a_dead_backend(self, informer: Informer) -> bool:
        aggregated = not is_built_in(informer.type) and not self._has_definition(informer.type)
        # For a caller who may not list CRDs, every custom type looks aggregated.
        aggregated = aggregated and (informer.status == 503 or self.of(CRD) not in self.failing)
        return "conversion webhook" in str(informer.error) or aggregated

    def _check_unlisted(self, informer: Informer) -> None:
        """Decides whether a type that discovery no longer lists has really been removed.

        Discovery drops a type while its API is down, and for a moment after the API server has restarted. So only the
        deletion of its CRD deletes its objects. Any other type is followed for as long as it answers.
        """
        type = informer.type
        now = time.monotonic()
        if type.resource in self._deleted_crds:
            for record in list(informer.records()):
                self._writer.remove(record)
            self._drop(type)
        elif self._has_definition(type) or any(type.group == group for group, _ in self._stale):
            self._unlisted_since.pop(type.key, None)
        elif type.key not in self._unlisted_since:
            self._unlisted_since[type.key] = now
            self.replace(informer)
        elif informer.error:
            is_empty = informer.status == 404 and not informer.records()
            if is_empty or now - self._unlisted_since[type.key] > _VANISHED_GRACE:
                self._drop(type)

    def _drop(self, type: Type) -> None:
        """Stops a type's informers, and forgets the type."""
        self._stop(self._informers.pop(type.key).values())
        self._unlisted_since.pop(type.key, None)
        self._deleted_crds.discard(type.resource)

    def _has_definition(self, type: Type) -> bool:
        return self._writer.graph.find(self._writer.cluster, CRD, "", type.resource) is not None

    def _restart(self, api: ApiType, type: Type) -> None:
        self._stop(self._informers.get(type.key, {}).values())
        self._informers[type.key] = {}
        self._start(api, type, "")

    def _start(self, api: ApiType, type: Type, namespace: str) -> None:
        informer = self._informers[type.key][namespace] = Informer(self._writer, api, type, namespace)
        self.pending.add(informer)
        self._running[informer] = self._tasks.start(self._follow(informer))

    def _stop(self, informers: Iterable[Informer]) -> None:
        for informer in informers:
            self._running.pop(informer).cancel()
            self.pending.discard(informer)
            self.failing.pop(informer, None)

    async def _follow(self, informer: Informer, after: float = 0) -> None:
        """Lists and watches for one informer, after the given delay and its turn at the pacer."""
        await asyncio.sleep(after)
        await self._pacer.wait()
        await self._list_and_watch(informer)
