"""Keeps every known cluster in one graph, and applies the hub's DeletionPolicies to all of them."""

import asyncio
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import AsyncExitStack
from typing import Any, Self

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import HUB, Type
from orchestrator.core.scheduler.subscriptions import Subscriptions
from orchestrator.engine.cache.cluster import Cluster, ClusterOptions
from orchestrator.engine.cache.informer_set import Pacer
from orchestrator.engine.cache.specs import read_specs
from orchestrator.engine.cache.store import ObjectStore
from orchestrator.engine.monitor import Monitor
from orchestrator.engine.resources import POLICIES, REMOTE_CLUSTERS, kind_of
from orchestrator.engine.tasks import Tasks, together
from orchestrator.kube.credentials import Credentials
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.discovery_client import DiscoveryClient
from orchestrator.packs.inferences import inferences
from orchestrator.packs.reader import Reader
from orchestrator.packs.tables import Pack

# Two, so that a small plan need not queue behind a large one. More would only take the GIL from the event loop.
PLANS_AT_ONCE = 2


class ClusterSet:
    """An async context manager. `listeners` are called when clusters' views, or `settled`, may have changed."""

    def __init__(
        self,
        hub: Credentials,
        options: ClusterOptions,
        monitor: Monitor,
        packs: Sequence[Pack] = (),
        own_namespace: str = "unwind-system",
        begun: DiscoveryClient | None = None,
    ) -> None:
        self.graph = Graph(inferences())
        self.monitor = monitor
        self.reader = Reader((), packs, own_namespace)
        self.by_name: dict[str, Cluster] = {}
        self.listeners: list[Callable[[], None]] = []
        self._options = options
        self._packs = packs
        self._own_namespace = own_namespace
        self._rules: tuple[dict[str, Any], set[Type]] = ({}, set())
        self._pacer = Pacer(options.pace)
        self._settled = asyncio.Event()
        self._views_stale = asyncio.Event()
        self._running: dict[str, asyncio.Task[None]] = {}
        self._tasks = Tasks()
        self._exit = AsyncExitStack()
        self.subscriptions = Subscriptions(self.graph)
        # A plan that is being made observes every change, so no more begin than there are threads to make them.
        self.plan_slots = asyncio.Semaphore(PLANS_AT_ONCE)
        # Stalled runs are explained one at a time, which leaves a thread free to plan.
        self.explain_slot = asyncio.Lock()
        self.graph.observers += [self._observe, self.subscriptions.observe]

        self.hub = self._create(HUB)
        self.hub.connect(hub, begun)
        self.policies = self.store(POLICIES)
        self.policies.listeners.append(lambda _: self.mark_views_stale())
        self.remotes = self.store(REMOTE_CLUSTERS)

    async def __aenter__(self) -> Self:
        await self._exit.enter_async_context(self._tasks)
        self._tasks.start(self.hub.run())
        self._tasks.start(self._keep_views())
        return self

    async def __aexit__(self, *error: Any) -> None:
        await self._exit.__aexit__(*error)

    @property
    def settled(self) -> bool:
        """Whether the graph is as complete as it can be. Nothing may be decided while it is not."""
        return self.is_settled(None)

    def is_settled(self, touched: Container[str] | None) -> bool:
        """Like `settled`, for a run that touches only these clusters. None stands for all.

        The run does not wait while another cluster is read again: it uses the old records, as if that one were lost.
        A cluster that has not been read since contact was made may hold anything, so it always counts.
        """
        return not self._views_stale.is_set() and not any(
            cluster.is_reading and (touched is None or name in touched or cluster.view.contact is not Contact.READY)
            for name, cluster in self.by_name.items()
        )

    async def settle(self, touched: Container[str] | None = None) -> None:
        """Waits until the given clusters, or all of them, are settled."""
        while not self.is_settled(touched):
            self._settled.clear()
            await self._settled.wait()

    def unread(self, records: Iterable[Record]) -> list[Record]:
        """Returns those of the objects whose specs are wanted and have not been read, as they are now."""
        present = (self.graph.records.get(record.id) for record in records)
        return [record for record in present if record and Trait.UNREAD in record.traits]

    async def read_specs(self, records: Iterable[Record]) -> bool:
        """Read the specs of those of the objects that are unread. Returns whether any has been read."""
        wanted = self.unread(records)
        await together(
            read_specs(self.graph, cluster, own)
            for name, cluster in self.by_name.items()
            if cluster.view.contact is Contact.READY and (own := [each for each in wanted if each.cluster == name])
        )
        return len(self.unread(wanted)) < len(wanted)

    def store(self, api: ApiType, shared: ObjectStore | None = None) -> ObjectStore:
        """Keep the hub's whole objects of a type. Call before entering."""
        return self.hub.writer.stores.setdefault(kind_of(api), shared or ObjectStore())

    def add(self, name: str) -> Cluster:
        """Adds a remote cluster. It blocks every deletion until it has been given credentials and read."""
        cluster = self._create(name)
        self._running[name] = self._tasks.start(cluster.run())
        return cluster

    def remove(self, name: str) -> None:
        self._running.pop(name).cancel()
        del self.by_name[name]
        self.graph.remove_cluster(name)
        self.mark_views_stale()

    def mark_views_stale(self) -> None:
        """Have the views published again. The clusters are not settled until they are."""
        self._views_stale.set()

    def _create(self, name: str) -> Cluster:
        """Registers a cluster that has not been connected or read yet."""
        cluster = Cluster(
            name, self.graph, self.reader, self._options, self.monitor, self._pacer, self.mark_views_stale
        )
        self.by_name[name] = cluster
        self.graph.set_cluster(ClusterView(name))
        self.mark_views_stale()
        return cluster

    def _observe(self, old: Record | None, new: Record | None) -> None:
        """Passes a changed record to its cluster, and marks the views stale if a cluster's host may have appeared."""
        if (record := new or old) and (cluster := self.by_name.get(record.cluster)):
            cluster.observe(old, new)
        if new and not old and any(c.host and c.host.name == new.name for c in self.by_name.values()):
            self.mark_views_stale()

    async def _keep_views(self) -> None:
        """Publishes the clusters' views whenever they go stale, and then tells the listeners."""
        while await self._views_stale.wait():
            self._publish()
            self._views_stale.clear()
            self._settled.set()
            for listener in tuple(self.listeners):
                listener()

    def _publish(self) -> None:
        """Puts each cluster's latest view into the graph, and applies the DeletionPolicies once they are listed."""
        for cluster in self.by_name.values():
            cluster.publish()
        for cluster in self.by_name.values():
            if not cluster.host_seen and self.graph.host(cluster.name):
                cluster.host_seen = True
                cluster.publish()
        informer = self.hub.informer(kind_of(POLICIES))
        if self.hub.discovered and not (informer and informer.pending):
            self._read_rules()

    def _read_rules(self) -> None:
        """Rebuilds the reader and rereads every cluster, if the DeletionPolicies or the served types have changed."""
        specs = {name: policy.get("spec") for name, policy in self.policies.objects.items()}
        served = {type for view in self.graph.clusters.values() if specs for type in view.catalog.types.values()}
        if (specs, served) != self._rules:
            self._rules = (specs, served)
            self.reader = Reader(list(self.policies.objects.values()), self._packs, self._own_namespace, served)
            for cluster in self.by_name.values():
                cluster.writer.reader = self.reader
                cluster.reread()
