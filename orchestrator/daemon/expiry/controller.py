"""Gives notice of expiries, makes their Teardowns, and cancels those whose terms have changed.

A notice is recorded only after its Event, and a start only after its Teardown. So a crash can repeat an Event or
lengthen a notice, and nothing worse.
"""

import asyncio
import heapq
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from msgspec.structs import replace

from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.expiry import EXPIRING, ExpiryState, Notice, Now, lifetime_of
from orchestrator.core.model.links import Id
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import InputError
from orchestrator.core.model.times import format_date
from orchestrator.daemon.confinement import unexpected_gaps
from orchestrator.daemon.controllers.configmap_store import ConfigMapStore
from orchestrator.daemon.controllers.teardown_status import Phase, is_finished
from orchestrator.daemon.events import record_event
from orchestrator.daemon.expiry.notices import Expiry, Given, Notices, configmap_name, list_expiries
from orchestrator.daemon.expiry.teardowns import (
    PREFIX,
    is_withdrawn,
    needs_new_notice,
    teardown_for,
    teardown_name,
)
from orchestrator.daemon.logs import log, warn_on
from orchestrator.daemon.notifications.messages import about_expiry
from orchestrator.daemon.notifications.owners import owner_of
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import is_selected, selector
from orchestrator.daemon.source import source_of
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import POLICIES, TEARDOWNS, kind_of
from orchestrator.engine.tasks import listening, together, wait_for
from orchestrator.kube.client import Object
from orchestrator.kube.errors import ApiError, KubeError, Unreachable

_PAUSE = 0.2
_RETRY_AFTER = 5.0
# A clock can jump without an event. This is also the most uptime that a failover loses.
_RESYNC_AFTER = 30.0
# Requests in flight, and Teardowns at work. More would only make other users' work queue.
_WIDTH = 4

_T = TypeVar("_T")


async def run_expiries(replica: Replica) -> None:
    clusters = replica.clusters
    changed = asyncio.Event()

    def observe(old: Record | None, new: Record | None) -> None:
        if not (old or new) or _watched(old) != _watched(new):
            changed.set()

    def on_teardown(name: str) -> None:
        if name.startswith(PREFIX):
            changed.set()

    controller = _Controller(replica)
    with listening(clusters.graph.observers, observe), listening(replica.teardowns.listeners, on_teardown):
        try:
            while True:
                try:
                    wait = await controller.reconcile()
                except (KubeError, InputError) as error:
                    log.warning("cannot attend to expiries", error=str(error))
                    wait = _RETRY_AFTER
                await asyncio.sleep(_PAUSE)
                await wait_for(changed, wait - _PAUSE)
        finally:
            replica.expiries.clear()


def _watched(record: Record | None) -> object:
    return (lifetime_of(record), record.terminating) if record and EXPIRING in record.tags else None


class _Controller:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._clusters = replica.clusters
        self._graph = replica.clusters.graph
        self._mine = selector(replica.settings.teardown_selector)
        self._store = ConfigMapStore(replica, configmap_name(replica.settings))
        self._notices = Notices()
        self._loaded = False
        self._saved: dict[Id, Given] = {}
        self._epoch = 0.0  # the monotonic time at which the uptime was zero
        self._reported: dict[Id, str] = {}  # why each date cannot be read, as last reported

    async def reconcile(self) -> float:
        """Makes one pass, and returns the seconds until the next is needed. Raises KubeError or InputError."""
        await self._load()
        # This also saves what a failed pass left unsaved: nothing starts while starts cannot be recorded.
        await self._start_over()
        wall = await self._replica.client.wall_time()
        await self._clusters.settle()
        if not self._clusters.hub.view.can_see(kind_of(POLICIES), ""):
            return _RESYNC_AFTER
        expiries = list_expiries(self._graph, self._notices.given, Now(wall, self._uptime()))
        by_state: dict[ExpiryState, list[Expiry]] = {state: [] for state in ExpiryState}
        for expiry in expiries:
            if self._can_see(expiry.record):
                by_state[expiry.verdict.state].append(expiry)
        self._replica.expiries = Counter(expiry.verdict.state for expiry in expiries)

        withdrawn = self._drop_notices()
        await self._each(self._unfinished_teardowns(), self._cancel_if_withdrawn)
        await self._each(withdrawn, self._say_cancelled)
        await self._each(self._startable(by_state[ExpiryState.DUE]), self._start)
        await self._each(by_state[ExpiryState.UNANNOUNCED], self._announce)
        await self._report_unreadable(by_state[ExpiryState.UNREADABLE])
        await self._save(with_uptime=bool(by_state[ExpiryState.ANNOUNCED]))

        waits = [expiry.verdict.changes_in for expiry in expiries]
        if by_state[ExpiryState.DUE] or any(
            each.record.id in self._notices.given for each in by_state[ExpiryState.UNANNOUNCED]
        ):
            waits.append(1)
        return min([_RESYNC_AFTER, *waits])

    def _uptime(self) -> float:
        return time.monotonic() - self._epoch

    def _can_see(self, record: Record) -> bool:
        view = self._graph.clusters.get(record.cluster)
        visible = view is not None and view.can_see(record.type.key, record.namespace)
        return visible and self._replica.confinement.allows(record)

    def _can_list(self, given: Given) -> bool:
        """Whether the type of a notice's object can be listed, wherever this daemon works."""
        view = self._graph.clusters.get(given.cluster)
        if view is None:
            return True
        return view.contact is Contact.READY and not any(
            gap.hides(given.kind, "") for gap in unexpected_gaps(view, self._replica.settings.confined)
        )

    def _cluster_of(self, record: Record) -> Cluster:
        if record.cluster not in self._clusters.by_name:
            raise Unreachable(f"cluster {record.cluster} is no longer registered")
        return self._clusters.by_name[record.cluster]

    async def _load(self) -> None:
        if not self._loaded:
            with warn_on(InputError, "every notice of expiry will be given again"):
                self._notices = await self._store.load(Notices) or Notices()
            self._saved = dict(self._notices.given)
            self._loaded = True
            self._epoch = time.monotonic() - self._notices.uptime

    async def _save(self, with_uptime: bool = False) -> None:
        notices = self._notices
        if notices.given != self._saved or (with_uptime and self._uptime() - notices.uptime >= _RESYNC_AFTER):
            notices.uptime = self._uptime()
            await self._store.save(notices)
            self._saved = dict(notices.given)

    def _drop_notices(self) -> list[Record]:
        """Drops the notices of objects that are gone, and running ones whose terms have changed. Returns the latter."""
        withdrawn = []
        for id, given in list(self._notices.given.items()):
            if not self._can_list(given):
                continue
            if (record := self._graph.records.get(id)) is None:
                del self._notices.given[id]
            elif not given.notice.started and given.notice.terms != ((found := lifetime_of(record)) and found.terms):
                del self._notices.given[id]
                withdrawn.append(record)
        return withdrawn

    async def _start_over(self) -> None:
        """Drops the notice and the Teardown of each expiry whose protection was lifted, which gets it a new notice."""
        teardowns = self._replica.teardowns.objects.values()
        ended = [each for each in teardowns if is_selected(self._mine, each) and needs_new_notice(each)]
        for id in (source_of(teardown).expired_object for teardown in ended):
            if (given := self._notices.given.get(id)) and given.notice.started:
                del self._notices.given[id]
        # With its Teardown gone and its notice still saved as started, an object would never expire.
        await self._save()
        await self._each(ended, self._delete_teardown)

    async def _delete_teardown(self, teardown: Object) -> None:
        metadata = teardown["metadata"]
        await delete_own(self._clusters.hub.client, TEARDOWNS, metadata["name"], metadata["uid"])

    def _unfinished_teardowns(self) -> list[Object]:
        return [
            teardown
            for teardown in self._replica.teardowns.objects.values()
            if source_of(teardown).expired_object
            and not (is_finished(teardown) or "deletionTimestamp" in teardown["metadata"])
            if is_selected(self._mine, teardown)
        ]

    async def _cancel_if_withdrawn(self, teardown: Object) -> None:
        """Deletes a withdrawn Teardown that has not begun. It cannot begin meanwhile, as it makes no first write."""
        name = teardown["metadata"]["name"]
        id = source_of(teardown).expired_object
        run = self._replica.runs.get(name)
        begun = "startedAt" in teardown.get("status", {}) or (run and run.writes.made)
        if not begun and is_withdrawn(self._graph, teardown) and self._can_see(record := self._graph.records[id]):
            await self._delete_teardown(teardown)
            if (given := self._notices.given.get(id)) and given.notice.started:
                del self._notices.given[id]
                await self._say_cancelled(record)

    def _startable(self, due: list[Expiry]) -> Iterable[Expiry]:
        """Returns as many as the rate limit allows, the longest overdue first."""
        starts = self._notices.starts = [at for at in self._notices.starts if self._uptime() - at < 60]
        at_work = sum(map(self._is_at_work, self._unfinished_teardowns()))
        room = min(self._replica.settings.expiries_per_minute - len(starts), _WIDTH - at_work)
        return heapq.nsmallest(room, due, key=lambda expiry: (expiry.lifetime.date, expiry.record.ref))

    def _is_at_work(self, teardown: Object) -> bool:
        """Whether it is planning or deleting. One that is blocked, or only waits, takes no other's turn."""
        status = teardown.get("status") or {}
        record = self._graph.records.get(source_of(teardown).expired_object)
        running = status.get("phase", Phase.RUNNING) == Phase.RUNNING and "waiting" not in status
        return running and record is not None and not record.terminating

    async def _start(self, expiry: Expiry) -> None:
        """Creates the Teardown for an expired object, unless a fresh read shows it gone or its expiry withdrawn."""
        record = expiry.record
        hub = self._clusters.hub
        given = self._notices.given[record.id]
        owner = owner_of(self._graph, record)
        teardown = teardown_for(record, given.notice.terms, expiry.lifetime.reason, self._mine, owner)
        name = teardown_name(record, given.notice.terms)
        # The watch may not yet have brought an extension that was made at the last moment.
        if await self._cluster_of(record).read(record) is None or is_withdrawn(self._graph, teardown):
            return
        if "deletionTimestamp" in self._replica.teardowns.objects.get(name, teardown)["metadata"]:
            return
        try:
            hub.cache_own_response(TEARDOWNS, await hub.client.create(TEARDOWNS, "", teardown))
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
        self._notices.given[record.id] = replace(given, notice=replace(given.notice, started=True))
        self._notices.starts.append(self._uptime())
        self._clusters.monitor.wrote("expire", record, expiry.lifetime.reason, name)
        await self._say(record, "Warning", "Expired", f"{record.ref} has expired: teardown/{name} deletes it")

    async def _announce(self, expiry: Expiry) -> None:
        record = expiry.record
        terms = expiry.lifetime.terms
        date = expiry.verdict.not_before
        assert terms is not None and date is not None
        data = ", and its data will be destroyed" if terms.delete_data else ""
        data += f". Its volumes stay in the trash for {terms.trash}" if terms.trash else ""
        dependents = " with whatever needs it" if terms.dependents == "Delete" else ""
        message = f"{record.ref} expires at {format_date(date)}{dependents}{data} ({expiry.lifetime.reason})"
        await self._say(record, "Warning", "Expiring", f"{message}. To keep it, set a later unwind.dev/expires.")
        self._replica.outbox.put(about_expiry(record, date, message, owner_of(self._graph, record)))
        self._notices.given[record.id] = Given(record.cluster, record.type.key, Notice(terms, date, self._uptime()))

    async def _say_cancelled(self, record: Record) -> None:
        await self._say(record, "Normal", "ExpiryCancelled", f"the announced expiry of {record.ref} is cancelled")

    async def _report_unreadable(self, unreadable: list[Expiry]) -> None:
        async def say(expiry: Expiry) -> None:
            message = f"{expiry.record.ref} will not expire: {expiry.lifetime.reason}"
            await self._say(expiry.record, "Warning", "ExpiryUnreadable", message)

        await self._each((e for e in unreadable if self._reported.get(e.record.id) != e.lifetime.reason), say)
        self._reported = {expiry.record.id: expiry.lifetime.reason for expiry in unreadable}

    async def _say(self, record: Record, type: str, reason: str, message: str) -> None:
        cluster = self._cluster_of(record)
        metadata = {"name": record.name, "uid": record.uid, "namespace": record.namespace}
        await record_event(cluster.client, cluster.informer_for(record).api, metadata, type, reason, message)
        log.info("expiry", ref=record.ref, reason=reason, message=message)

    async def _each(self, items: Iterable[_T], act: Callable[[_T], Awaitable[None]]) -> None:
        """Acts on a few items at a time. A failure is logged, and stops no other."""
        queue = iter(items)

        async def work() -> None:
            for item in queue:
                with warn_on(KubeError, "cannot attend to an expiry"):
                    await act(item)

        await together(work() for _ in range(_WIDTH))
