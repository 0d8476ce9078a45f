"""Reconciles each unfinished Teardown or request in a task of its own, so that one's failure stops no other."""

import asyncio
from contextlib import suppress

from orchestrator.core.model.references import InputError
from orchestrator.daemon.controllers.checkpoint import Checkpoint, store_of
from orchestrator.daemon.controllers.finalizer import has_finalizer
from orchestrator.daemon.controllers.overlaps import Overlaps
from orchestrator.daemon.controllers.teardown import Teardown
from orchestrator.daemon.controllers.teardown_status import is_finished
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import is_selected, selector
from orchestrator.daemon.source import source_of
from orchestrator.daemon.tenants.queue import Queue
from orchestrator.engine.tasks import Tasks, listening, wait_for
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError
from orchestrator.kube.lease import NotLeader
from orchestrator.kube.retry import backoff


async def run_teardowns(replica: Replica) -> None:
    async with Tasks() as tasks:
        attendants = _Attendants(replica, tasks)
        with listening(replica.teardowns.listeners, attendants.changed):
            objects = replica.teardowns.objects
            # Oldest first, so that the requests which were at work keep their places.
            for name in sorted(objects, key=lambda name: objects[name]["metadata"]["creationTimestamp"]):
                attendants.changed(name, is_new=False)
            await asyncio.Event().wait()


class _Attendants:
    def __init__(self, replica: Replica, tasks: Tasks) -> None:
        self._replica = replica
        self._tasks = tasks
        self._mine = selector(replica.settings.teardown_selector)
        self._overlaps = Overlaps(replica.clusters, tasks)
        self._queue = Queue(replica)
        self._attended: dict[str, Teardown | asyncio.Event] = {}

    def changed(self, name: str, is_new: bool = True) -> None:
        if attendant := self._attended.get(name):
            attendant.notice() if isinstance(attendant, Teardown) else attendant.set()
        elif obj := self._unfinished(name):
            uid = obj["metadata"]["uid"]
            if source_of(obj).tenant:
                work = self._attend_in_turn(name, obj)
            else:
                self._overlaps.arrive(obj) if is_new else self._overlaps.expect(uid)
                work = self._attend(name, uid)
            self._attended[name] = asyncio.Event()
            self._tasks.start(work).add_done_callback(lambda _: self._overlaps.depart(uid))

    def _unfinished(self, name: str) -> Object | None:
        obj = self._replica.teardowns.objects.get(name)
        if obj is None or (source_of(obj).tenant and not is_selected(self._mine, obj)):
            return None
        holds_on = has_finalizer(obj) and is_selected(self._mine, obj)
        cancelled = "deletionTimestamp" in obj["metadata"]
        return obj if holds_on or not (cancelled or is_finished(obj)) else None

    async def _attend_in_turn(self, name: str, request: Object) -> None:
        async with self._queue.turn(request):
            self._overlaps.arrive(request)
            await self._attend(name, request["metadata"]["uid"])

    async def _attend(self, name: str, uid: str) -> None:
        """Reconciles one Teardown until it ends, or stands by if it is another instance's. It retries with backoff."""
        failures = 0
        while (obj := self._unfinished(name)) and obj["metadata"]["uid"] == uid:
            try:
                if is_selected(self._mine, obj):
                    self._attended[name] = teardown = Teardown(self._replica, self._overlaps, obj)
                    await teardown.attend()
                else:
                    await self._stand_by(name, obj)
                failures = 0
            except NotLeader:
                raise
            except KubeError as error:
                log.warning("will try again", teardown=name, error=str(error))
            except Exception:
                log.exception("will try again", teardown=name)
            if self._unfinished(name):
                await asyncio.sleep(backoff(failures := failures + 1))
        del self._attended[name]
        self.changed(name)

    async def _stand_by(self, name: str, obj: Object) -> None:
        """Follows a Teardown that another instance runs, so that the runs here honour what it keeps."""
        self._attended[name] = changed = asyncio.Event()
        checkpoint = None
        with suppress(InputError, KubeError):
            checkpoint = await store_of(self._replica, obj).load(Checkpoint)
        await self._replica.clusters.settle()
        self._overlaps.stand_in(obj, checkpoint)
        while (now := self._unfinished(name)) and not is_selected(self._mine, now) and _is_as_it_was(now, obj):
            await wait_for(changed)
        await self._overlaps.hand_over(obj["metadata"]["uid"])


def _is_as_it_was(now: Object, then: Object) -> bool:
    """Whether the spec is the same and no status has appeared. A first status means that the checkpoint exists."""
    return (now["spec"], "status" in now) == (then["spec"], "status" in then)
