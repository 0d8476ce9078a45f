"""One cluster as the graph knows it: its connection, its types, and how far its records can be trusted."""

import asyncio
from collections.abc import Callable, Collection

from msgspec import Struct

from orchestrator.core.coverage import ClusterView, Contact, Gap
from orchestrator.core.fields import find, first
from orchestrator.core.graph import Graph
from orchestrator.core.links import of_type
from orchestrator.core.records import Record
from orchestrator.core.references import API_SERVICE, CRD, NAMESPACE, Catalog, GroupKind, Ref, Type
from orchestrator.engine.feed import Feed, Intake
from orchestrator.engine.feeds import Feeds, Start
from orchestrator.engine.monitor import Monitor
from orchestrator.engine.resources import CRDS, NAMESPACES
from orchestrator.engine.tasks import Tasks, together, wait_for
from orchestrator.kube.client import Client, Object
from orchestrator.kube.credentials import Credentials
from orchestrator.kube.discovery import Discoverer
from orchestrator.kube.errors import ApiError, KubeError, Unreachable
from orchestrator.kube.retry import backoff
from orchestrator.kube.transport import Check
from orchestrator.packs.reader import Reader

# Discovery is also the heartbeat that notices a cluster which has fallen silent.
_DISCOVER_EVERY = 10.0


class Reach(Struct, frozen=True):
    """How clusters are read and written."""

    watch: bool = True
    namespaces: Collection[str] = ()  # where to look when a type may not be listed everywhere
    max_requests: int = 32
    pace: float = 0  # seconds between one type's first list and the next's, over all clusters
    fence: Check | None = None  # raises unless this process may write


class Cluster:
    """`changed` is called whenever `publish` may have something new to say."""

    def __init__(
        self,
        name: str,
        graph: Graph,
        reader: Reader,
        reach: Reach,
        monitor: Monitor,
        start: Start,
        changed: Callable[[], None],
    ) -> None:
        self.name = name
        self.intake = Intake(name, graph, reader, monitor, self._feed_changed)
        self.host: Ref | None = None
        self.host_seen = False
        self.secret: Ref | None = None  # where its credentials came from
        self.discovered = False
        self._graph, self._reach, self._start, self._changed = graph, reach, start, changed
        self._client: Client | None = None
        self._feeds: Feeds | None = None
        self._connected = asyncio.Event()
        self._trouble = ""  # with its credentials or its discovery
        self._error = ""
        self._contact = Contact.UNREAD
        self._catalog = Catalog()
        self._unserved: list[Gap] = []
        self._look_again = asyncio.Event()
        self._in_doubt = False  # something was seen that only a fresh discovery can explain
        self._examining = asyncio.Lock()

    @property
    def client(self) -> Client:
        if self._client is None or self._feeds is None:
            raise Unreachable(self._trouble or f"cluster {self.name} has not been reached yet")
        return self._client

    @property
    def has_credentials(self) -> bool:
        return self._client is not None

    @property
    def server(self) -> str:
        return self._client.server if self._client else ""

    @property
    def view(self) -> ClusterView:
        return self._graph.clusters[self.name]

    @property
    def is_reading(self) -> bool:
        """Whether its records are incomplete only because an answer is on its way."""
        feeds = self._feeds
        return not (self.view.error or (feeds and self.discovered and not feeds.pending and not self._in_doubt))

    def connect(self, credentials: Credentials) -> None:
        """Give it credentials, or new ones."""
        if self._client is None:
            monitor = self.intake.monitor
            self._client = Client(
                credentials,
                name=self.name,
                max_requests=self._reach.max_requests,
                fence=self._reach.fence,
                on_retry=lambda error: monitor.retried(self.name, error),
            )
            self._connected.set()
        else:
            self._client.rotate(credentials)
            self._doubt()
            self.reread(everything=True)
        self._trouble = self._error = ""
        self._changed()

    def lacks_credentials(self, why: str) -> None:
        """Credentials that it already has are kept: they may well still work."""
        if self._client is None:
            self._trouble = why
            self._changed()

    def remember(self, catalog: Catalog, records: Collection[Record]) -> None:
        """Start from what an earlier process last knew of it."""
        if self._contact is Contact.UNREAD and not self.discovered:
            self._contact, self._catalog = Contact.LOST, catalog
            self.publish()
            for record in records:
                self._graph.put(record)

    async def run(self) -> None:
        await self._connected.wait()
        assert self._client is not None
        reach = self._reach
        async with self._client, Tasks() as tasks:
            self._discoverer = Discoverer(self._client)
            self._feeds = Feeds(self.intake, self._client, tasks, reach.watch, reach.namespaces, self._start)
            quiet = 20
            while True:
                # Discovery trails a change to a CRD, so it is asked a few times in quick succession.
                quiet = 0 if self._in_doubt else quiet + 1
                self._look_again.clear()
                try:
                    await self._examine()
                except KubeError:
                    quiet = min(quiet, 6)
                await wait_for(self._look_again, backoff(quiet + 1, longest=_DISCOVER_EVERY))

    def reread(self, everything: bool = False) -> None:
        if self._feeds:
            self._feeds.reread(everything)

    def feed(self, kind: GroupKind, namespace: str = "") -> Feed | None:
        return self._feeds.of(kind, namespace) if self._feeds else None

    def feed_for(self, record: Record) -> Feed:
        if feed := self.feed(record.type.key, record.namespace):
            return feed
        raise Unreachable(self._trouble or f"cluster {self.name} does not serve {record.type} at present")

    async def read(self, record: Record, full: bool = False) -> Object | None:
        """Ask the server about one object, and bring the graph up to date. None if it is gone."""
        feed = self.feed_for(record)
        obj = await self.client.get(feed.api, record.namespace, record.name, full=full or feed.full)
        if obj is None or obj["metadata"].get("uid") != record.uid:
            self.feed_for(record).bury(record.id)
            return None
        self.hear(feed, obj)
        return obj

    def hear(self, feed: Feed, obj: Object) -> None:
        """Take a reply that was asked for in `feed`'s form, unless that feed has since been replaced."""
        if self.feed(feed.type.key, obj["metadata"].get("namespace") or "") is feed:
            feed.heard(obj)

    async def sweep(self, namespace: str = "", resource: str = "") -> None:
        """List a Namespace, one type, or the whole cluster again, for what a watch has yet to deliver."""
        client = self.client
        assert self._feeds is not None
        await self._examine()

        async def list_again(feed: Feed) -> None:
            async for page in client.list(feed.api, namespace, full=feed.full):
                for obj in page.items:
                    self.hear(feed, obj)

        feeds = [feed for feed in self._feeds.within(namespace) if resource in ("", feed.type.resource)]
        await together(map(list_again, feeds))

    def observe(self, old: Record | None, new: Record | None) -> None:
        """Hear of a change to one of its records."""
        record = new or old
        if record and self._feeds and record.type.key in (CRD, API_SERVICE):
            unserved = record.type.key == CRD and record.name not in self._feeds.catalog.by_resource
            if new and unserved:
                self._doubt()
            elif self._contact is Contact.READY:
                self._look_again.set()

    def publish(self) -> None:
        """Put its view into the graph."""
        gaps, trouble = self._feeds.shortfall() if self._feeds else ([], "")
        error = self._trouble or trouble
        if self._feeds and self.discovered:
            self._catalog = self._feeds.catalog
            if not (error or self._feeds.pending):
                self._contact = Contact.READY
        if error and self._contact is Contact.READY:
            self._contact = Contact.LOST
        # Once it has failed, it stays out of reach until all of it has been read.
        error = self._error = "" if self._contact is Contact.READY else error or self._error
        every = (*gaps, *self._unserved)
        view = ClusterView(
            self.name, self._contact, error, self._catalog, every, self.host, self.host_seen, self.secret
        )
        self._graph.set_cluster(view)

    def _feed_changed(self, feed: Feed) -> None:
        assert self._feeds is not None
        self._feeds.update(feed)
        status = feed.error.status if isinstance(feed.error, ApiError) else 0
        if status == 404 or (status == 403 and feed.type.key == NAMESPACE):
            self._doubt()
        if feed.error or feed.pending or not self._feeds.pending or feed.type.key in self.intake.stores:
            self._changed()

    def _doubt(self) -> None:
        self._in_doubt = True
        self._look_again.set()

    async def _examine(self) -> None:
        assert self._feeds is not None
        async with self._examining:
            before = self._findings()
            try:
                self._feeds.serve(await self._discoverer.refresh())
                self._unserved = [gap for crd in self._unserved_definitions() if (gap := await self._gap_behind(crd))]
                await self._get_namespaces()
                self._trouble, self.discovered = "", True
            except KubeError as error:
                self._trouble = str(error)
                raise
            finally:
                self._in_doubt = self._in_doubt and self._look_again.is_set()
                if self._findings() != before:
                    self._changed()

    def _findings(self) -> tuple[object, ...]:
        assert self._feeds is not None
        feeds = self._feeds
        return (self._trouble, self.discovered, self._in_doubt, self._unserved, feeds.catalog, feeds.shortfall())

    def _unserved_definitions(self) -> list[Record]:
        assert self._feeds is not None
        definitions = self._graph.tagged(of_type(self.name, CRD))
        return [crd for crd in definitions if crd.name not in self._feeds.catalog.by_resource]

    async def _gap_behind(self, crd: Record) -> Gap | None:
        """A CRD that discovery does not list may still have objects."""
        obj = await self.client.get(CRDS, "", crd.name)
        if first(obj, "status.conditions[type=Established].status") != "True":
            return None
        plural, _, group = crd.name.partition(".")
        # Deleting a Namespace does not touch objects that have no served version.
        namespaced = first(obj, "spec.scope") == "Namespaced" and any(find(obj, "spec.versions[*].served"))
        return Gap(
            group, "the API server does not serve it", Type(group, first(obj, "spec.names.kind"), plural, namespaced)
        )

    async def _get_namespaces(self) -> None:
        """A tenant may get its own Namespace, whose policy covers its data, without being able to list any."""
        feed = self.feed(NAMESPACE)
        for name in self._reach.namespaces if feed and feed.error else ():
            try:
                if feed and (obj := await self.client.get(NAMESPACES, "", name, full=feed.full)):
                    feed.heard(obj)
            except ApiError as error:
                if error.status != 403:
                    raise
