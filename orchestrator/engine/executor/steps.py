"""Carries out one step: makes its pre-delete writes in order, lists a container once more, and sends the DELETE."""

from collections.abc import Callable
from itertools import takewhile

from orchestrator.core.model.links import Id
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.plan import Action, Step
from orchestrator.core.model.pre_deletes import Change, PreDelete
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import CRD, NAMESPACE
from orchestrator.core.scheduler.invalidation import is_superficial
from orchestrator.core.scheduler.run_state import is_paused
from orchestrator.engine.backup.format import StoreError
from orchestrator.engine.backup.recorder import Recorder
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.cache.fresh_reads import FreshReads
from orchestrator.engine.executor.errors import StepError, is_conflict, is_forbidden
from orchestrator.engine.executor.patches import Switching
from orchestrator.engine.executor.planner import Planner
from orchestrator.engine.executor.pre_deletes import Context, make
from orchestrator.engine.executor.secret_copies import restore_secret
from orchestrator.engine.executor.writes import Withdrawn, Writes
from orchestrator.engine.tasks import together
from orchestrator.kube.client import Outcome
from orchestrator.kube.errors import KubeError
from orchestrator.kube.transport import Permit

_PRE_DELETES_AT_ONCE = 16
# An object that changes all the time, such as a Lease, is deleted by its UID alone after this many conflicts.
_RESTLESS = 3
_ROUNDS = 12


class Steps:
    def __init__(
        self,
        clusters: ClusterSet,
        planner: Planner,
        writes: Writes,
        may_release: Callable[[Record], bool],
        may_write: Callable[[], bool],
    ) -> None:
        self._planner, state = planner, planner.state
        self.switching = Switching(clusters, writes, lambda text: clusters.monitor.noted(text, state.request.teardown))
        self.awaited: dict[Id, str] = {}  # the change that each step is waiting to see applied
        self.recorder: Recorder | None = None
        self._clusters, self._state, self._writes, self._may_release = clusters, state, writes, may_release
        self._may_write, self._fresh = may_write, FreshReads(clusters)

    async def work(self, id: Id, idle: Callable[[], None], sending: Callable[[], None]) -> None:
        """Raises Withdrawn, StepError or KubeError. `idle` is called before a long wait, `sending` before a DELETE."""
        state, swept, freed, restless, rounds, saves = self._state, False, False, 0, 0, 0
        while step := await self._replanned(id):
            record = state.graph.records[id]
            pre_deletes = state.pre_deletes(step)
            # An object that keeps changing is saved only so many times. Each conflict allows one more save.
            latest = saves < (1 if pre_deletes else _RESTLESS + rounds)
            if (pre_deletes or swept) and not self._is_saved(id, latest):
                saves += 1
                await self._save(record)
            elif pre_deletes:
                await self._do_next(step, pre_deletes, idle)
            elif is_paused(record):
                await self.switching.revert(record, (Purpose.PAUSE,), self._permit(id))
                return
            elif not state.wants_delete(step):
                return
            elif not swept:
                await self._look_inside(step)
                await self._planner.catch_up()
                await self._fresh.before_delete(state.plan, id, state.clusters)
                swept = True
            elif not freed and (children := state.held_children(id)):
                freed = True
                await together(self._release_child(step, child) for child in children)
            elif record.held and self._may_release(record) and rounds < _ROUNDS:
                rounds += 1
                await self._release(step, record)
            else:
                try:
                    await self._delete(step, record, restless >= _RESTLESS, sending)
                    return
                except KubeError as error:
                    await self._clusters.by_name[record.cluster].read(record)
                    now = state.graph.records.get(id)
                    # Also tried again: a denial by a hold that came after the record was read.
                    if now and (now.version == record.version or (rounds := rounds + 1) > _ROUNDS):
                        raise
                    restless += is_conflict(error) and now is not None and is_superficial(record, now)

    def _is_saved(self, id: Id, latest: bool = False) -> bool:
        return self.recorder is None or self.recorder.covers(self._state.plan, id, latest)

    async def _save(self, record: Record) -> None:
        assert self.recorder is not None
        try:
            await self.recorder.save(self._state.plan, record.id)
        except StoreError as error:
            raise StepError(record, Reason.NOT_SAVED, f"its backup failed: {error}") from None

    def _is_open(self) -> bool:
        return self._clusters.is_settled(self._state.clusters) and self._may_write()

    async def _replanned(self, id: Id) -> Step | None:
        """Returns the step from a current plan. If a write has outdated the plan, the step waits and keeps its slot."""
        if self._state.outdated:
            await self._planner.catch_up()
        return self._current(id)

    def _current(self, id: Id) -> Step | None:
        return self._state.current(id) if self._is_open() else None

    def _permit(self, id: Id, pre_delete: PreDelete | None = None) -> Permit:
        def check() -> None:
            step = self._current(id)
            if step is None or (pre_delete and not pre_delete.is_still_wanted(step.pre_deletes)):
                raise Withdrawn

        return check

    async def _do_next(self, step: Step, pre_deletes: list[PreDelete], idle: Callable[[], None]) -> None:
        queue = next_batch(pre_deletes)

        async def drain() -> None:
            while queue:
                await self._do(step, queue.pop(), idle)

        # A lone write stays in this task, so that nothing comes between its last read and the DELETE.
        await (drain() if len(queue) == 1 else together(drain() for _ in queue[:_PRE_DELETES_AT_ONCE]))

    async def _do(self, step: Step, pre_delete: PreDelete, idle: Callable[[], None]) -> None:
        id = step.record.id

        def waits_for(change: str) -> None:
            self.awaited[id] = change
            idle()

        permit = self._permit(id, pre_delete)
        context = Context(self._clusters, self._state, self._writes, self.switching, step.record, permit, waits_for)
        try:
            await make(pre_delete, context)
        finally:
            self.awaited.pop(id, None)
        self._state.did(pre_delete)

    async def _look_inside(self, step: Step) -> None:
        record, graph = step.record, self._state.graph
        cluster = self._clusters.by_name[record.cluster]
        if step.action is Action.RESTORE:
            await restore_secret(cluster, self._writes, record, self._permit(record.id))
        elif record.type.key == NAMESPACE:
            await cluster.sweep(namespace=record.name)
        elif record.type.key == CRD:
            await cluster.sweep(resource=record.name)
        for hosted in [each for each in self._clusters.by_name.values() if each.host and each.host.name == record.name]:
            host = graph.host(hosted.name)
            waived = hosted.view.error and hosted.name in self._state.request.ignore_clusters
            if host and host.id == record.id and not waived:
                await hosted.sweep()

    async def _release(self, step: Step, record: Record) -> None:
        try:
            await self._writes.release(record, self._deletion_permit(step))
        except KubeError as error:
            if not is_conflict(error):
                raise
            await self._clusters.by_name[record.cluster].read(record)

    async def _release_child(self, step: Step, id: Id) -> None:
        """The guard would refuse the owner's finalizer for ever, unless a daemon is there to lift the hold."""
        for _ in range(_RESTLESS):
            child = self._state.graph.records.get(id)
            if child and child.held and self._may_release(child):
                try:
                    await self._release(step, child)
                except KubeError as error:
                    if not is_forbidden(error):
                        raise
                    return

    async def _delete(self, step: Step, record: Record, restless: bool, sending: Callable[[], None]) -> None:
        # A switch counts only for the version on which it was verified.
        exact = not restless or any(isinstance(pre_delete, Change) for pre_delete in step.pre_deletes)
        why = f"{step.reason}; {step.ruling}" if step.ruling else step.reason
        sending()
        try:
            outcome = await self._writes.delete(record, step.propagation, why, self._deletion_permit(step), exact)
        except KubeError as error:
            if not (step.cascade and is_forbidden(error)):
                raise
            outcome = Outcome.PENDING  # the garbage collector needs no rights of ours
        if outcome is Outcome.PENDING and record.id in self._state.graph.records:
            self._state.sent.add(record.id)

    def _deletion_permit(self, step: Step) -> Permit:
        def check() -> None:
            id = step.record.id
            ready = self._is_open() and not self._fresh.is_due and self._is_saved(id)
            if not (ready and self._state.may_delete(id, step.propagation)):
                raise Withdrawn

        return check


def next_batch(pre_deletes: list[PreDelete]) -> list[PreDelete]:
    """Returns the writes that can be sent together: the leading ones of one kind, at most one for each object."""
    alike = list(takewhile(lambda each: each.batch == pre_deletes[0].batch, pre_deletes))
    return list({each.record.id: each for each in reversed(alike)}.values())
