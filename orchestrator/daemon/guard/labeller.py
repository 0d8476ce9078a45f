"""Writes each object's hold label, note and mirrored owners, as the `HoldIndex` says they should be.

Work is keyed by UID, not by record: two RemoteClusters may be one server, whose objects then have two records each.
"""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable

from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.denial_reasons import BY_POLICY, Denial, DenialReason, denial_reason
from orchestrator.core.model.links import identify
from orchestrator.core.model.records import Record
from orchestrator.daemon.guard.admission import is_supported
from orchestrator.daemon.guard.gc_retry import retry_collection
from orchestrator.daemon.guard.holds import HoldIndex
from orchestrator.daemon.guard.marks import HELD, hold_patch, read_note, release_patch
from orchestrator.daemon.guard.mirrors import mirror, mirror_changes
from orchestrator.daemon.guard.unverified_holds import UnverifiedHolds
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.engine.cache.scan import scan
from orchestrator.engine.executor.errors import is_conflict, is_missing
from orchestrator.engine.executor.writes import Withdrawn, Writes
from orchestrator.engine.tasks import Tasks, listening, wait_for
from orchestrator.kube.errors import KubeError
from orchestrator.kube.lease import NotLeader
from orchestrator.kube.retry import backoff

_SLICE = 300  # pieces of work between two turns of the event loop
_WORKERS = 8  # writes in flight to one cluster
# A run takes the label off an object whose turn has come, and deletes it a moment later.
_PUT_BACK_AFTER = 0.5
# If something keeps taking the label off, back off, until it has stopped for a while.
_FREE_REMOVALS = 4
_RESET_AFTER = 60.0
# Only the text is out of date. While dependents go one by one, the hold has often lifted by then.
_REWORD_AFTER = 2.0
_LONGEST_BACKOFF = 30.0
_WEAKEST_FIRST = list(DenialReason)


class Labeller:
    """`failures` lists, by cluster, the objects that could not be written. Any change there calls `changed`."""

    def __init__(self, replica: Replica, changed: Callable[[], None]) -> None:
        self.failures: dict[str, dict[str, KubeError]] = {}
        self.unverified = UnverifiedHolds(replica.clusters.graph, replica.settings.confined)
        self._replica = replica
        self._clusters = replica.clusters
        self._graph = replica.clusters.graph
        self._instance = replica.settings.instance
        self._changed = changed
        self._on = replica.settings.guard_mode != "Off"
        self._holds: HoldIndex | None = None
        self._writes = Writes(replica.clusters)
        self._wake = asyncio.Event()
        self._due: set[str] = set()
        self._parked: set[str] = set()  # until some cluster's view changes
        self._views_changed = True
        self._queues: dict[str, deque[str]] = {}
        self._queued: dict[str, bool] = {}  # whether it fell due again meanwhile
        self._workers: Counter[str] = Counter()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._removals: dict[str, tuple[float, int]] = {}  # when someone last took the hold off, and how often
        self._stale_text_since: dict[str, float] = {}
        self._attempts: Counter[str] = Counter()

    async def run(self) -> None:
        await self._clusters.settle()
        self._holds = HoldIndex(self._graph) if self._on else None
        with listening(self._graph.observers, self._observe):
            async for record in scan(self._graph):
                if record.held or record.guard_notes:
                    self._due.add(record.uid)
            async with Tasks() as self._tasks:
                while True:
                    await self._catch_up()
                    due = self._due
                    self._due = set()
                    for count, uid in enumerate(due, 1):
                        self._enqueue(uid)
                        if count % _SLICE == 0:
                            await asyncio.sleep(0)
                    await wait_for(self._wake)

    def _observe(self, old: Record | None, new: Record | None) -> None:
        """Passes a change to the hold index, and queues an object whose hold label or note has changed."""
        if self._holds:
            self._holds.observe(old, new)
        if old is None and new is None:
            self._views_changed = True
        elif old and new is None:
            self._forget(old.uid)
        elif new and (new.held, new.guard_notes) != ((old.held, old.guard_notes) if old else (False, ())):
            key = HELD + self._instance
            if old and old.held and read_note(old, key) and not (new.held and read_note(new, key)):
                when, times = self._removals.get(new.uid, (0.0, 0))
                now = time.monotonic()
                self._removals[new.uid] = (now, times + 1 if now - when < _RESET_AFTER else 1)
            self._due.add(new.uid)
        if self._due or self._views_changed or (self._holds and not self._holds.current):
            self._wake.set()

    async def _catch_up(self) -> None:
        """Waits for the caches, and updates the index. Both are current until the caller's next await."""
        while True:
            await self._clusters.settle()
            if self._views_changed:
                self._views_changed = False
                self._due |= self._parked
                self._parked = set()
                if self.unverified.update():
                    self._changed()
            if self._holds:
                self._due.update(id.partition("/")[2] for id in self._holds.refresh(_SLICE))
            if self._holds is None or self._holds.current:
                return
            await asyncio.sleep(0)

    def _enqueue(self, uid: str) -> None:
        if uid in self._queued:
            self._queued[uid] = True
        elif record := self._writable(uid):
            self._queued[uid] = False
            self._queues.setdefault(record.cluster, deque()).append(uid)
            if self._workers[record.cluster] < _WORKERS:
                self._workers[record.cluster] += 1
                self._tasks.start(self._work(record.cluster))

    async def _work(self, cluster: str) -> None:
        queue = self._queues[cluster]
        done = 0
        while queue:
            uid = queue.popleft()
            await self._catch_up()
            self._queued[uid] = False
            await self._attempt(uid)
            if self._queued.pop(uid):
                self._due.add(uid)
            if self._due:
                self._wake.set()
            if (done := done + 1) % (_SLICE // _WORKERS) == 0:
                await asyncio.sleep(0)
        self._workers[cluster] -= 1

    async def _attempt(self, uid: str) -> None:
        """Reconciles one object's hold once, and schedules a retry if that fails."""
        if (record := self._writable(uid)) is None:
            return
        try:
            await self._reconcile(record)
        except (Withdrawn, KubeError) as error:
            self._attempts[uid] += 1
            self._later(uid, backoff(self._attempts[uid], error, longest=_LONGEST_BACKOFF))
            if isinstance(error, KubeError) and not (is_conflict(error) or is_missing(error)):
                if uid not in (failures := self.failures.setdefault(record.cluster, {})):
                    log.warning("cannot write the guard's label", ref=record.ref, error=str(error))
                failures[uid] = error
                self._changed()
        except NotLeader:
            raise
        except Exception:
            # One object's trouble, such as its cluster being unregistered mid-write, must not end the daemon.
            log.exception("will try again", ref=record.ref)
            self._later(uid, _LONGEST_BACKOFF)
        else:
            self._clear_failure(uid)

    async def _reconcile(self, record: Record) -> None:
        """Makes at most one write. The updated record is then queued again."""
        uid = record.uid
        records = self._records_of(record.uid)
        holds = self._holds
        found = (denial for each in records if holds and (denial := holds.denial(each)))
        denial = max(found, key=lambda each: _WEAKEST_FIRST.index(each.reason), default=None)
        if not is_supported(self._clusters.by_name[record.cluster]):
            self._parked.update([uid] if denial else [])
            denial = None
        note = read_note(record, HELD + self._instance)
        if denial and not (record.held and note == str(denial)):
            if await self._hold(record, denial, note):
                return
        elif denial is None and (note or (record.held and self._on)) and await self._release(record, note):
            return
        needs = [need for each in records if holds for need in holds.rules().mirrored(each)]
        if not record.terminating and (changes := mirror_changes(record, self._instance, needs)):
            await mirror(self._clusters, record, self._instance, *changes, self._permit)

    async def _hold(self, record: Record, denial: Denial, note: str) -> bool:
        """Writes the hold label and note on an object, unless that has to wait. Returns whether it wrote them."""
        uid = record.uid
        now = time.monotonic()
        removed_at, times = self._removals.get(uid, (0.0, 0))
        due = removed_at + min(_LONGEST_BACKOFF, _PUT_BACK_AFTER * 2.0 ** min(max(0, times - _FREE_REMOVALS), 10))
        if record.held and denial_reason(note) is denial.reason:
            due = self._stale_text_since.setdefault(uid, now) + _REWORD_AFTER
        elif (
            record.held
            and denial_reason(note) in (DenialReason.DATA, *BY_POLICY)
            and self.unverified.keep(record, note)
        ):
            # An unread cluster or type may still forbid the delete, so the note must not become a deferrable one.
            self._parked.add(uid)
            return False
        if now < due:
            self._later(uid, due - now)
            return False
        self._stale_text_since.pop(uid, None)
        patch = hold_patch(record, self._instance, denial)
        # An object that keeps changing must not escape its hold, so only the first attempt names a version.
        write = self._writes.patch if self._attempts[uid] else self._writes.relabel
        await write("hold", record, patch, denial.text, self._permit)
        return True

    async def _release(self, record: Record, note: str) -> bool:
        if self._on and record.held and not record.terminating and self.unverified.keep(record, note):
            self._parked.add(record.uid)
            return False
        # The label no longer counts on an object that is on its way out.
        if record.terminating or (patch := release_patch(record, self._instance)) is None:
            return False
        why = "nothing holds it any more" if self._on else "the guard is off"
        await self._writes.relabel("release", record, patch, why, self._permit)
        self._forget(record.uid)
        freed = self._graph.records.get(record.id)
        in_a_run = any(record.id in run.state.remaining for run in self._replica.runs.values())
        if self._on and record.held and freed and not (freed.held or in_a_run):
            await retry_collection(self._clusters, freed, lambda: self._permit_retry(freed))
        return True

    def _permit(self) -> None:
        if not self._clusters.settled:
            raise Withdrawn

    def _permit_retry(self, record: Record) -> None:
        holds = self._holds
        if holds is None or not self._clusters.settled or (holds.current and holds.denial(record)):
            raise Withdrawn

    def _records_of(self, uid: str) -> list[Record]:
        """Returns an object's records in an order that every leader shares, so that its note stays the same."""
        names = sorted(self._clusters.by_name, key=lambda name: (name != self._clusters.hub.name, name))
        return [record for name in names if (record := self._graph.records.get(identify(name, uid)))]

    def _writable(self, uid: str) -> Record | None:
        """Returns the newest record of an object, among those that the daemon can reach and may write."""
        records = self._records_of(uid)
        reached = [
            each
            for each in records
            if self._graph.clusters[each.cluster].contact is Contact.READY and self._replica.confinement.allows(each)
        ]
        if records and not reached:
            self._parked.add(uid)
        return max(reached, key=lambda each: (len(each.version), each.version), default=None)

    def _later(self, uid: str, seconds: float) -> None:
        def fall_due() -> None:
            del self._timers[uid]
            self._due.add(uid)
            self._wake.set()

        if timer := self._timers.get(uid):
            timer.cancel()
        self._timers[uid] = asyncio.get_running_loop().call_later(seconds, fall_due)

    def _forget(self, uid: str) -> None:
        self._removals.pop(uid, None)
        self._stale_text_since.pop(uid, None)
        self.unverified.forget(uid)
        self._clear_failure(uid)

    def _clear_failure(self, uid: str) -> None:
        if self._attempts.pop(uid, None):
            for failures in self.failures.values():
                if failures.pop(uid, None):
                    self._changed()
