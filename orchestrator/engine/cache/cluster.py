"""Connects to one cluster, discovers its types, and tracks how far its records can be trusted."""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import nullcontext
from functools import partial
from weakref import WeakValueDictionary

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import ClusterView, Contact, Gap
from orchestrator.core.model.links import Id
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import API_SERVICE, CRD, NAMESPACE, Catalog, GroupKind, Ref, describe_cluster
from orchestrator.engine.cache.conversion import give_up_on_hanging_conversions
from orchestrator.engine.cache.delayed_watches import DelayedWatches
from orchestrator.engine.cache.informer import GraphWriter, Informer
from orchestrator.engine.cache.informer_set import InformerSet, Pacer
from orchestrator.engine.cache.unserved import unserved_gaps
from orchestrator.engine.monitor import Monitor
from orchestrator.engine.resources import NAMESPACES, kind_of
from orchestrator.engine.tasks import Coalescer, Tasks, together, wait_for
from orchestrator.kube.client import Client, Object
from orchestrator.kube.credentials import Credentials
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.discovery_client import DiscoveryClient
from orchestrator.kube.errors import ApiError, KubeError, Unreachable
from orchestrator.kube.retry import backoff
from orchestrator.kube.transport import Permit
from orchestrator.kube.watch import follow
from orchestrator.packs.reader import Reader

# Discovery is also the heartbeat that notices a cluster which has fallen silent.
_DISCOVER_EVERY = 10.0
_DISCOVERY_TRIES = 4
_DISCOVERY_LAG = 0.02
# No DELETE rests on a watch that has shown no sign of life for longer than this, plus the time that `refresh` takes.
MAX_STALENESS = 30.0


class ClusterOptions(Struct, frozen=True):
    """The options for reading and writing clusters."""

    watch: bool = True
    namespaces: Collection[str] = ()  # where to look when a type may not be listed everywhere
    max_requests: int | None = None  # by default, as many as suit the connection
    pace: float = 0  # seconds between one type's first list and the next's, over all clusters
    fence: Permit | None = None  # raises unless this process may write
    list_first: bool = False  # one object is read by a list, since the account may not `get`
    delay: DelayedWatches | None = None
    impatient: bool = False  # a type whose conversion webhook hangs is soon left unchecked


class Cluster:
    """Calls `changed` whenever its view may have changed, so that the owner calls `publish`."""

    def __init__(
        self,
        name: str,
        graph: Graph,
        reader: Reader,
        options: ClusterOptions,
        monitor: Monitor,
        pacer: Pacer,
        changed: Callable[[], None],
    ) -> None:
        self.name = name
        self.writer = GraphWriter(name, graph, reader, monitor, self._informer_changed)
        self.host: Ref | None = None
        self.host_seen = False
        self.secret: Ref | None = None  # where its credentials came from
        self.discovered = False
        self._graph = graph
        self._options = options
        self._pacer = pacer
        self._changed = changed
        self._client: Client | None = None
        self._informers: InformerSet | None = None
        self._connected = asyncio.Event()
        self._trouble = ""  # with its credentials or its discovery
        self._error = ""
        self._contact = Contact.UNREAD
        self._from_saved_state = False
        self._catalog = Catalog()
        self._unserved: list[Gap] = []
        self._read_under_old_rules: frozenset[Id] = frozenset()
        self._rediscover = asyncio.Event()
        self._needs_rediscovery = False  # something was seen that only a fresh discovery can explain
        self._discovering = asyncio.Lock()
        self._refreshing = asyncio.Lock()
        # Two fill the client's slots for lists. With more, another run's single list would queue behind them all.
        self._sweeps = asyncio.Semaphore(2)
        self._discoveries = Coalescer()
        self._lists: WeakValueDictionary[tuple[Informer, str], Coalescer] = WeakValueDictionary()
        self._fresh_until = 0.0

    @property
    def client(self) -> Client:
        if self._client is None or self._informers is None:
            raise self._not_reached()
        return self._client

    @property
    def has_credentials(self) -> bool:
        return self._client is not None

    @property
    def server(self) -> str:
        return self._client.server if self._client else ""

    @property
    def width(self) -> int:
        """How many requests may be in flight to it."""
        return self._client.width if self._client else 1

    @property
    def view(self) -> ClusterView:
        return self._graph.clusters[self.name]

    @property
    def is_reading(self) -> bool:
        """Whether its records are incomplete only because an answer is on its way."""
        if self.view.error:
            return False
        if self._informers is None or not self.discovered:
            return True
        return bool(self._informers.pending) or self._needs_rediscovery

    @property
    def is_stale(self) -> bool:
        """Whether it counts as read, although one of its watches may have been silent for too long."""
        return self._contact is Contact.READY and time.monotonic() > self._fresh_until

    def connect(self, credentials: Credentials, begun: DiscoveryClient | None = None) -> None:
        """Sets the cluster's credentials. Replacing earlier ones lists every type again.

        `begun` hands over a client that has these credentials, and has already begun discovery.
        """
        if self._client is None:
            self._discovery = begun or DiscoveryClient(self._new_client(credentials))
            self._client = self._discovery.client
            self._client.report_retries(partial(self.writer.monitor.retried, self.name))
            self._connected.set()
        else:
            self._client.rotate(credentials)
            self._request_rediscovery()
            self.reread(everything=True)
        self._trouble = self._error = ""
        self._changed()

    def lacks_credentials(self, why: str) -> None:
        """Records why it has no credentials. If it has earlier ones it keeps them, as they may still work."""
        if self._client is None:
            self._trouble = why
            self._changed()

    def remember(self, catalog: Catalog, records: Collection[Record]) -> None:
        """Fills the graph with what an earlier process saved, unless the cluster has been read already."""
        if self._contact is Contact.UNREAD and not self.discovered:
            self._contact = Contact.LOST
            self._catalog = catalog
            self._from_saved_state = True
            self.publish()
            for record in records:
                self._graph.put(record)

    async def run(self) -> None:
        """Waits for credentials, then runs the cluster's informers and repeats discovery until it is cancelled."""
        await self._connected.wait()
        assert self._client is not None
        options = self._options
        async with self._client, Tasks() as tasks:
            self._informers = InformerSet(self.writer, self._list_and_watch, tasks, options.namespaces, self._pacer)
            if options.impatient:
                tasks.start(give_up_on_hanging_conversions(self._client, self._informers))
            quiet = 20
            while True:
                # Discovery trails a change to a CRD, so it is asked a few times in quick succession.
                quiet = 0 if self._needs_rediscovery else quiet + 1
                self._rediscover.clear()
                try:
                    await self._discover()
                except KubeError:
                    quiet = min(quiet, 6)
                await wait_for(self._rediscover, backoff(quiet + 1, longest=_DISCOVER_EVERY))

    def reread(self, everything: bool = False) -> None:
        if self._informers:
            self._informers.reread(everything)

    def read_in(self, namespaces: Collection[str]) -> None:
        """Sets the namespaces in which to list the types that may not be listed everywhere."""
        self._options = replace(self._options, namespaces=namespaces)
        if self._informers:
            self._informers.read_in(namespaces)
            self._changed()

    def informer(self, kind: GroupKind, namespace: str = "") -> Informer | None:
        return self._informers.of(kind, namespace) if self._informers else None

    def informer_for(self, record: Record) -> Informer:
        if informer := self.informer(record.type.key, record.namespace):
            return informer
        raise Unreachable(self._trouble or f"{describe_cluster(self.name)} does not serve {record.type} at present")

    async def read(self, record: Record, full: bool = False) -> Object | None:
        """Ask the server about one object, and bring the graph up to date. None if it is gone."""
        informer = self.informer_for(record)
        obj = await self.client.get(informer.api, record.namespace, record.name, full=full or informer.full)
        if obj is None or obj["metadata"].get("uid") != record.uid:
            self.informer_for(record).tombstone(record.id)
            return None
        self.cache_response(informer, obj)
        return obj

    def cache_response(self, informer: Informer, obj: Object) -> None:
        """Puts a reply into the graph, unless `informer`, which chose its version and form, has been replaced."""
        if self.informer(informer.type.key, obj["metadata"].get("namespace") or "") is informer:
            informer.cache_response(obj)

    def cache_own_response(self, api: ApiType, obj: Object) -> None:
        """Puts a reply with a whole object of one of Unwind's own types into the graph, if that type is served."""
        if informer := self.informer(kind_of(api)):
            self.cache_response(informer, obj)

    async def sweep(self, namespace: str = "", resource: str = "") -> None:
        """List a Namespace, one type, or the whole cluster again, for what a watch has yet to deliver."""
        if self._informers is None:
            raise self._not_reached()
        async with nullcontext() if resource else self._sweeps:
            await self._discoveries.run(self._discover)
            informers = (each for each in self._informers.within(namespace) if resource in ("", each.type.resource))
            await together(self._share_list(informer, namespace) for informer in informers)

    async def list_again(self, kind: GroupKind, namespace: str) -> None:
        """List one type in one namespace for what its watch has yet to deliver, if the type is still served."""
        if (informer := self.informer(kind, namespace)) and not informer.error:
            try:
                await self._share_list(informer, namespace)
            except ApiError as error:
                if error.status != 404:
                    raise

    async def refresh(self) -> None:
        """List again the types whose watches have been quiet. Only a run that is about to delete pays for this."""
        async with self._refreshing:
            if not (self.is_stale and self._informers):
                return
            # Going by half the bound leaves the other half to delete in, however long the lists take.
            since = time.monotonic() - MAX_STALENESS / 2
            informers = self._informers
            if informers.unconfirmed_since(since):
                try:
                    await self._discover()
                except KubeError:
                    return  # the cluster now counts as out of reach
                await together(map(self.relist, informers.unconfirmed_since(since)))
            now = time.monotonic()
            oldest = min((informer.confirmed_at for informer in informers.unconfirmed_since(now)), default=now)
            self._fresh_until = max(oldest + MAX_STALENESS, now + MAX_STALENESS / 2)

    async def relist(self, informer: Informer) -> None:
        """Bring one type up to date without its watch. If that fails, the type is no longer trusted."""
        assert self._informers is not None
        known = {record.uid: record.id for record in informer.records()}
        try:
            present = await self._list(informer, informer.namespace)
        except KubeError:
            self._informers.replace(informer)
            self._changed()
            return
        for uid in known.keys() - present:
            informer.tombstone(known[uid])
        informer.alive()

    async def _share_list(self, informer: Informer, namespace: str) -> None:
        """Lists a type once for all who ask together. Otherwise each run in a namespace would send its own list."""
        await self._lists.setdefault((informer, namespace), Coalescer()).run(lambda: self._list(informer, namespace))

    async def _list(self, informer: Informer, namespace: str) -> set[str]:
        """Put what a list shows into the graph, and return the UIDs."""
        uids = set()
        async for page in self.client.list(informer.api, namespace, full=informer.full):
            for obj in page.items:
                uids.add(obj["metadata"].get("uid"))
                self.cache_response(informer, obj)
        return uids

    def observe(self, old: Record | None, new: Record | None) -> None:
        """Runs discovery again when a CRD or an APIService changes."""
        record = new or old
        if record and self._informers and record.type.key in (CRD, API_SERVICE):
            if record.type.key == CRD:
                self._informers.observe_crd(record.name, deleted=new is None and not self._graph.removal_is_cache_only)
            unserved = record.type.key == CRD and record.name not in self._informers.catalog.by_resource
            if new and unserved:
                self._request_rediscovery()
            elif self._contact is Contact.READY:
                self._rediscover.set()

    def publish(self) -> None:
        """Puts the cluster's current view into the graph."""
        gaps, trouble = self._informers.shortfall() if self._informers else ([], "")
        error = self._trouble or trouble
        if self._informers and self.discovered:
            self._catalog = self._informers.catalog
            if not (error or self._informers.pending):
                self._contact = Contact.READY
                self._from_saved_state = False
                self._read_under_old_rules = frozenset(self.writer.read_under_old_rules)
        if error and self._contact is Contact.READY:
            self._contact = Contact.LOST
        # Once it has failed, it stays out of reach until all of it has been read.
        error = self._error = "" if self._contact is Contact.READY else error or self._error
        every = (*gaps, *self._unserved)
        view = ClusterView(
            self.name,
            self._contact,
            error,
            self._catalog,
            every,
            self.host,
            self.host_seen,
            self.secret,
            self._from_saved_state,
            self.server,
            self._read_under_old_rules,
        )
        self._graph.set_cluster(view)

    def _new_client(self, credentials: Credentials) -> Client:
        options = self._options
        return Client(
            credentials,
            name=self.name,
            max_requests=options.max_requests,
            fence=options.fence,
            # A RemoteCluster's Secret holds the daemon's credentials, whoever uses them.
            list_first=options.list_first or self.secret is not None,
        )

    async def _list_and_watch(self, informer: Informer) -> None:
        delay = self._options.delay
        await follow(
            self.client,
            informer.api,
            informer,
            namespace=informer.namespace,
            full=informer.full,
            watch=self._options.watch,
            opening=partial(delay.opening, informer) if delay else nullcontext,
        )

    def _not_reached(self) -> Unreachable:
        return Unreachable(self._trouble or f"{describe_cluster(self.name)} has not been reached yet")

    def _informer_changed(self, informer: Informer) -> None:
        assert self._informers is not None
        self._informers.update(informer)
        if informer.status == 404 or (informer.status == 403 and informer.type.key == NAMESPACE):
            self._request_rediscovery()
        if informer.error or informer.pending or not self._informers.pending or informer.type.key in self.writer.stores:
            self._changed()

    def _request_rediscovery(self) -> None:
        self._needs_rediscovery = True
        self._rediscover.set()

    async def _discover(self) -> None:
        """Runs discovery once, follows the types that are served, and announces any change in the result."""
        assert self._informers is not None
        async with self._discovering:
            before = self._findings()
            try:
                self._unserved = await self._follow_served_types(self._informers)
                await self._get_namespaces()
                self._trouble = ""
                self.discovered = True
            except KubeError as error:
                self._trouble = str(error)
                raise
            finally:
                self._needs_rediscovery = self._needs_rediscovery and self._rediscover.is_set()
                if self._findings() != before:
                    self._changed()

    async def _follow_served_types(self, informers: InformerSet) -> list[Gap]:
        """Follows the types that discovery lists, and returns a gap for each established CRD that it does not.

        Discovery lists a new CRD a moment late. A brief gap would outdate every plan, so it is asked again.
        """
        for _ in range(_DISCOVERY_TRIES):
            informers.serve(await self._discovery.refresh())
            gaps = await unserved_gaps(self.client, self._graph, self.name, informers.catalog)
            if self._contact is not Contact.READY or set(gaps) <= set(self._unserved):
                break
            await asyncio.sleep(_DISCOVERY_LAG)
        return gaps

    def _findings(self) -> tuple[object, ...]:
        """Returns all that a round of discovery can change, so that two rounds can be compared."""
        assert self._informers is not None
        informers = self._informers
        return (
            self._trouble,
            self.discovered,
            self._needs_rediscovery,
            self._unserved,
            informers.catalog,
            informers.shortfall(),
            len(self.writer.read_under_old_rules),
        )

    async def _get_namespaces(self) -> None:
        """Gets Namespaces by name if they cannot be listed, as a tenant needs the policy on its own one."""
        informer = self.informer(NAMESPACE)
        if informer and informer.error:
            await together(self._get_namespace(informer, name) for name in self._options.namespaces)

    async def _get_namespace(self, informer: Informer, name: str) -> None:
        try:
            if obj := await self.client.get(NAMESPACES, "", name, full=informer.full):
                informer.cache_response(obj)
        except ApiError as error:
            if error.status != 403:
                raise
