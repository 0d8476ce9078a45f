"""A feed for each type that one cluster serves, and what their failures leave unknown."""

import asyncio
from collections.abc import Collection, Iterable

from orchestrator.core.coverage import Gap
from orchestrator.core.links import in_cluster
from orchestrator.core.references import CRD, HUB, Catalog, GroupKind, Type
from orchestrator.engine.feed import Feed, Intake
from orchestrator.engine.resources import EVENTS, POLICIES, kind_of
from orchestrator.engine.tasks import Tasks
from orchestrator.kube.client import Client
from orchestrator.kube.discovery import ApiType, Discovery
from orchestrator.kube.errors import ApiError
from orchestrator.kube.watch import follow
from orchestrator.packs.kubernetes.kinds import is_built_in


class Start:
    """When a feed may begin: once the rules that it is read by are known, and `pace` seconds after the one before.

    Each costs a TLS handshake or two, and a thousand at once would keep a daemon from answering its probes.
    """

    def __init__(self, pace: float) -> None:
        self.rules_known = asyncio.Event()
        self._pace, self._turn = pace, asyncio.Lock()

    async def wait(self) -> None:
        await self.rules_known.wait()
        if self._pace:
            async with self._turn:
                await asyncio.sleep(self._pace)


class Feeds:
    """Where a type may not be listed everywhere, it is listed in `namespaces`."""

    def __init__(
        self,
        intake: Intake,
        client: Client,
        tasks: Tasks,
        watch: bool,
        namespaces: Collection[str],
        start: Start,
    ) -> None:
        self.catalog = Catalog()
        self.pending: set[Feed] = set()
        self.failing: dict[Feed, None] = {}
        self._intake, self._client, self._tasks = intake, client, tasks
        self._watch, self._namespaces, self._may_start = watch, namespaces, start
        self._stale: frozenset[tuple[str, str]] = frozenset()
        self._feeds: dict[GroupKind, dict[str, Feed]] = {}
        self._running: dict[Feed, asyncio.Task[None]] = {}

    def of(self, kind: GroupKind, namespace: str = "") -> Feed | None:
        feeds = self._feeds.get(kind, {})
        return feeds.get(namespace) or feeds.get("")

    def within(self, namespace: str) -> list[Feed]:
        """The working feeds that cover a Namespace or, given none, the cluster."""
        found = (self.of(type.key, namespace) for type in self.catalog.types.values())
        return [feed for feed in found if feed and not feed.error and (feed.type.namespaced or not namespace)]

    def serve(self, discovery: Discovery) -> None:
        """Follow what discovery lists, and drop the types that have certainly been removed."""
        self._stale = discovery.stale
        served = {kind_of(api): api for api in discovery.types if {"list", "delete"} <= api.verbs}
        for kind in self._feeds.keys() - served.keys():
            if not self._may_remain(self._feeds[kind][""].type):
                self._stop(self._feeds[kind].values())
                del self._feeds[kind]
        for kind, api in served.items():
            type = Type(api.group, api.kind, api.plural, api.namespaced, api.singular, api.short_names, api.categories)
            known = self.of(kind)
            if kind not in EVENTS and (known is None or (known.type, known.api.version) != (type, api.version)):
                self._restart(api, type)
        types = {kind: feeds[""].type for kind, feeds in self._feeds.items()}
        if types != self.catalog.types:
            self.catalog = Catalog(types.values())
            everything = self._intake.graph.tagged(in_cluster(self._intake.cluster))
            for record in [record for record in everything if record.type.key not in types]:
                self._intake.remove(record)

    def reread(self, everything: bool = False) -> None:
        """List again the types that the intake's reader now reads differently."""
        for feed in [feeds[""] for feeds in self._feeds.values()]:
            if everything or feed.signature != self._intake.reader.signature(feed.type):
                self._restart(feed.api, feed.type)

    def update(self, feed: Feed) -> None:
        """Take note of a feed's new state."""
        (self.pending.add if feed.pending else self.pending.discard)(feed)
        self.failing.pop(feed, None)
        if feed.error:
            self.failing[feed] = None
        if feed.namespace or feed.pending:
            return
        feeds = self._feeds[feed.type.key]
        if feed.error is None:
            self._stop([feeds.pop(namespace) for namespace in feeds.keys() - {""}])
        elif _status(feed) == 403 and feed.type.namespaced:
            for namespace in set(self._namespaces) - feeds.keys():
                self._start(feed.api, feed.type, namespace)

    def shortfall(self) -> tuple[list[Gap], str]:
        """What cannot be listed for a known and lasting reason, and any other failure, which discredits the cluster."""
        gaps = [Gap(group, "its APIService is not available", version=version) for group, version in self._stale]
        troubles = []
        for feed in self.failing:
            type, status = feed.type, _status(feed)
            if any(type.group == group for group, _ in self._stale):
                continue
            if not (status in (403, 404, 405) or self._is_behind_a_dead_backend(feed)):
                troubles.append(f"{feed.error}, on listing {type.resource}" if status > 401 else str(feed.error))
            elif not feed.namespace:
                working = (name for name, other in self._feeds[type.key].items() if not (other.error or other.pending))
                gaps.append(Gap(type.group, str(feed.error), type, feed.api.version, status == 403, frozenset(working)))
        return sorted(gaps, key=str), min(troubles, default="")

    def _is_behind_a_dead_backend(self, feed: Feed) -> bool:
        aggregated = not is_built_in(feed.type) and not self._has_definition(feed.type)
        # For a caller who may not list CRDs, every custom type looks aggregated.
        aggregated = aggregated and (_status(feed) == 503 or self.of(CRD) not in self.failing)
        return "conversion webhook" in str(feed.error) or aggregated

    def _may_remain(self, type: Type) -> bool:
        """Discovery drops a type while its API is down, and for a moment after the API server has restarted."""
        return self._has_definition(type) or any(type.group == group for group, _ in self._stale)

    def _has_definition(self, type: Type) -> bool:
        return self._intake.graph.find(self._intake.cluster, CRD, "", type.resource) is not None

    def _restart(self, api: ApiType, type: Type) -> None:
        self._stop(self._feeds.get(type.key, {}).values())
        self._feeds[type.key] = {}
        self._start(api, type, "")

    def _start(self, api: ApiType, type: Type, namespace: str) -> None:
        feed = self._feeds[type.key][namespace] = Feed(self._intake, api, type, namespace)
        self.pending.add(feed)
        self._running[feed] = self._tasks.start(self._follow(feed))

    def _stop(self, feeds: Iterable[Feed]) -> None:
        for feed in feeds:
            self._running.pop(feed).cancel()
            self.pending.discard(feed)
            self.failing.pop(feed, None)

    async def _follow(self, feed: Feed) -> None:
        if (self._intake.cluster, feed.type.key) != (HUB, kind_of(POLICIES)):
            await self._may_start.wait()
        await follow(self._client, feed.api, feed, namespace=feed.namespace, full=feed.full, watch=self._watch)


def _status(feed: Feed) -> int:
    return feed.error.status if isinstance(feed.error, ApiError) else 0
