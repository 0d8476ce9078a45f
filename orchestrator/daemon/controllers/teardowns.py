"""Attends to each unfinished Teardown in a task of its own, so that one's trouble is never another's."""

import asyncio
from contextlib import suppress

from orchestrator.core.references import InputError
from orchestrator.daemon.controllers.ledger import Ledger, open_ledger, shelf_of
from orchestrator.daemon.controllers.overlaps import Overlaps
from orchestrator.daemon.controllers.teardown import FINALIZER, Teardown
from orchestrator.daemon.controllers.teardown_status import is_finished
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import selector
from orchestrator.engine.orders import make_request, read_order
from orchestrator.engine.run import Run
from orchestrator.engine.tasks import Tasks, wait_for
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError
from orchestrator.kube.lease import NotLeader
from orchestrator.kube.retry import backoff


async def run_teardowns(replica: Replica) -> None:
    async with Tasks() as tasks:
        attendants = _Attendants(replica, tasks)
        replica.teardowns.listeners.append(attendants.changed)
        try:
            for name in list(replica.teardowns.objects):
                attendants.changed(name)
            await asyncio.Event().wait()
        finally:
            replica.teardowns.listeners.remove(attendants.changed)


class _Attendants:
    def __init__(self, replica: Replica, tasks: Tasks) -> None:
        self._replica, self._tasks = replica, tasks
        self._mine = selector(replica.settings.teardown_selector)
        self._overlaps = Overlaps()
        self._attended: dict[str, Teardown | asyncio.Event] = {}

    def changed(self, name: str) -> None:
        if attendant := self._attended.get(name):
            attendant.notice() if isinstance(attendant, Teardown) else attendant.set()
        elif obj := self._unfinished(name):
            self._overlaps.expect(obj["metadata"]["uid"])
            self._attended[name] = asyncio.Event()
            self._tasks.start(self._attend(name, obj["metadata"]["uid"]))

    def _unfinished(self, name: str) -> Object | None:
        obj = self._replica.teardowns.objects.get(name)
        holds_on = obj is not None and FINALIZER in obj["metadata"].get("finalizers", ()) and self._is_mine(obj)
        cancelled = obj is not None and "deletionTimestamp" in obj["metadata"]
        return obj if obj and (holds_on or not (cancelled or is_finished(obj))) else None

    def _is_mine(self, obj: Object) -> bool:
        return self._mine.matches(obj["metadata"].get("labels") or {})

    async def _attend(self, name: str, uid: str) -> None:
        failures = 0
        while (obj := self._unfinished(name)) and obj["metadata"]["uid"] == uid:
            try:
                if self._is_mine(obj):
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
                # Until it is back, the others may not go on as if it kept nothing.
                if obj["spec"].get("retain") or obj["spec"].get("orphan"):
                    self._overlaps.expect(uid)
                await asyncio.sleep(backoff(failures := failures + 1))
        self._overlaps.leave(uid)
        del self._attended[name]
        self.changed(name)

    async def _stand_by(self, name: str, obj: Object) -> None:
        """Another instance runs it. This one only honours what it keeps, until it changes."""
        replica, uid, changed = self._replica, obj["metadata"]["uid"], asyncio.Event()
        self._attended[name] = changed
        with suppress(InputError, KubeError):
            order = read_order(obj["spec"])
            if order.retain or order.orphan or replica.fleet.policies.objects:
                ledger = await shelf_of(replica, obj).load(Ledger) or await open_ledger(replica.fleet, order)
                request = make_request(replica.fleet, order, ledger.targets, teardown=name, lenient=True)
                with Run(replica.fleet, request, ledger.memory) as run:
                    self._overlaps.join(uid, run)
                    while (now := self._unfinished(name)) and not self._is_mine(now) and now["spec"] == obj["spec"]:
                        await wait_for(changed)
                    self._overlaps.hand_over(uid)
                    self._overlaps.leave(uid)
                return
        self._overlaps.leave(uid)
        await wait_for(changed, 30)
