"""Working one step: its chores in order, a last look inside a container, and the DELETE."""

from collections.abc import Callable
from itertools import takewhile

from orchestrator.core.changes import is_superficial
from orchestrator.core.course import Course, is_paused
from orchestrator.core.links import Id
from orchestrator.core.plan import Action, Change, Chore, Copy, Mark, Step, Unanchor
from orchestrator.core.records import Record
from orchestrator.core.references import CRD, NAMESPACE
from orchestrator.core.switches import Purpose
from orchestrator.engine.copies import copy_secret, restore_secret
from orchestrator.engine.fleet import Fleet
from orchestrator.engine.marking import mark, unanchor
from orchestrator.engine.remnants import record_remnant
from orchestrator.engine.setbacks import is_conflict, is_forbidden
from orchestrator.engine.switching import Switching
from orchestrator.engine.tasks import together
from orchestrator.engine.writes import Withdrawn, Writes
from orchestrator.kube.client import Outcome
from orchestrator.kube.errors import KubeError
from orchestrator.kube.transport import Check

_CHORES_AT_ONCE = 16
# An object whose status never rests, such as a Lease, is deleted by its UID alone after this many conflicts.
_RESTLESS = 3
_ROUNDS = 12


class Steps:
    def __init__(
        self,
        fleet: Fleet,
        course: Course,
        writes: Writes,
        may_release: Callable[[Record], bool],
        gate: Callable[[], bool],
    ) -> None:
        self.switching = Switching(fleet, writes, lambda text: fleet.monitor.noted(text, course.request.teardown))
        self.awaited: dict[Id, str] = {}  # the change that each step is waiting to see applied
        self._fleet, self._course, self._writes, self._may_release = fleet, course, writes, may_release
        self._gate = gate

    async def work(self, id: Id, idle: Callable[[], None], sending: Callable[[], None]) -> None:
        """Raises Withdrawn, Setback or KubeError. `idle` is called before a long wait, `sending` before a DELETE."""
        course, swept, restless, rounds = self._course, False, 0, 0
        while step := self._current(id):
            record = course.graph.records[id]
            if chores := course.chores(step):
                await self._do_next(step, chores, idle)
            elif is_paused(record):
                await self.switching.revert(record, (Purpose.PAUSE,), self._permit(id))
                return
            elif not course.wants_delete(step):
                return
            elif not swept:
                await self._look_inside(step)
                swept = True
            elif record.held and self._may_release(record) and rounds < _ROUNDS:
                rounds += 1
                await self._release(step, record)
            else:
                try:
                    await self._delete(step, record, restless >= _RESTLESS, sending)
                    return
                except KubeError as error:
                    await self._fleet.clusters[record.cluster].read(record)
                    now = course.graph.records.get(id)
                    # Also tried again: a denial by a hold that came after the record was read.
                    if now and (now.version == record.version or (rounds := rounds + 1) > _ROUNDS):
                        raise
                    restless += is_conflict(error) and now is not None and is_superficial(record, now)

    def _is_open(self) -> bool:
        return self._fleet.settled and self._gate()

    def _current(self, id: Id) -> Step | None:
        return self._course.current(id) if self._is_open() else None

    def _permit(self, id: Id, chore: Chore | None = None) -> Check:
        def check() -> None:
            step = self._current(id)
            if step is None or (isinstance(chore, Change) and not any(_same(chore, each) for each in step.chores)):
                raise Withdrawn

        return check

    async def _do_next(self, step: Step, chores: list[Chore], idle: Callable[[], None]) -> None:
        """Do the first chore, and beside it those that follow and are of its kind, each on another object."""
        batch = {chore.record.id: chore for chore in reversed(list(takewhile(lambda c: _alike(c, chores[0]), chores)))}
        queue = list(batch.values())

        async def drain() -> None:
            while queue:
                await self._do(step, queue.pop(), idle)

        # A lone chore stays in this task, so that nothing comes between its last read and the DELETE.
        await (drain() if len(queue) == 1 else together(drain() for _ in queue[:_CHORES_AT_ONCE]))

    async def _do(self, step: Step, chore: Chore, idle: Callable[[], None]) -> None:
        id, course = step.record.id, self._course
        cluster, permit = self._fleet.clusters[chore.record.cluster], self._permit(id, chore)
        if isinstance(chore, Mark):
            await mark(cluster, self._writes, chore, f"it outlasts {step.record.ref}", permit)
        elif isinstance(chore, Unanchor):
            idle()
            await unanchor(cluster, self._writes, chore.record, permit)
        elif isinstance(chore, Copy):
            await copy_secret(cluster, self._writes, chore, permit)
        elif isinstance(chore, Change):
            self.awaited[id] = chore.switch.summary
            try:
                # A volume that stays is not left with a note: its switch is never taken back.
                noted = chore.switch.purpose is not Purpose.ORPHAN or chore.record.id in course.remaining
                await self.switching.apply(chore, permit, noted, idle)
            finally:
                self.awaited.pop(id, None)
        elif await record_remnant(self._fleet, chore, course.request.teardown, permit):
            self._writes.report("record", chore.record, f"it is left behind: {chore.why}")
        course.did(chore)

    async def _look_inside(self, step: Step) -> None:
        record, graph = step.record, self._course.graph
        cluster = self._fleet.clusters[record.cluster]
        if step.action is Action.RESTORE:
            await restore_secret(cluster, self._writes, record, self._permit(record.id))
        elif record.type.key == NAMESPACE:
            await cluster.sweep(namespace=record.name)
        elif record.type.key == CRD:
            await cluster.sweep(resource=record.name)
        for hosted in [each for each in self._fleet.clusters.values() if each.host and each.host.name == record.name]:
            host = graph.host(hosted.name)
            waived = hosted.view.error and hosted.name in self._course.request.ignore_clusters
            if host and host.id == record.id and not waived:
                await hosted.sweep()
        await self._fleet.settle()

    async def _release(self, step: Step, record: Record) -> None:
        try:
            await self._writes.release(record, self._deletion_permit(step))
        except KubeError as error:
            if not is_conflict(error):
                raise
            await self._fleet.clusters[record.cluster].read(record)

    async def _delete(self, step: Step, record: Record, restless: bool, sending: Callable[[], None]) -> None:
        # A switch counts only for the version on which it was verified.
        exact = not restless or any(isinstance(chore, Change) for chore in step.chores)
        why = f"{step.reason}; {step.ruling}" if step.ruling else step.reason
        sending()
        try:
            outcome = await self._writes.delete(record, step.propagation, why, self._deletion_permit(step), exact)
        except KubeError as error:
            if not (step.cascade and is_forbidden(error)):
                raise
            outcome = Outcome.PENDING  # the garbage collector needs no rights of ours
        if outcome is Outcome.PENDING and record.id in self._course.graph.records:
            self._course.sent.add(record.id)

    def _deletion_permit(self, step: Step) -> Check:
        def check() -> None:
            if not (self._is_open() and self._course.may_delete(step.record.id, step.propagation)):
                raise Withdrawn

        return check


def _alike(one: Chore, other: Chore) -> bool:
    if isinstance(one, Change) and isinstance(other, Change):
        return one.switch.purpose is other.switch.purpose
    return type(one) is type(other)


def _same(change: Change, other: Chore) -> bool:
    return isinstance(other, Change) and other.record.id == change.record.id and other.switch == change.switch
