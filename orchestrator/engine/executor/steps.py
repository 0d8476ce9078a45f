"""Carries out one step, phase by phase: its pre-delete writes, its gates, the guard's holds, and the DELETE."""

from collections.abc import Callable
from itertools import takewhile

from orchestrator.core.model.links import Id
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.plan import Action, Blocker, Step
from orchestrator.core.model.pre_deletes import Change, PreDelete
from orchestrator.core.model.records import Record
from orchestrator.core.model.trash import Reclaim
from orchestrator.core.scheduler.invalidation import is_superficial
from orchestrator.core.scheduler.run_state import is_paused
from orchestrator.engine.executor.access import may
from orchestrator.engine.executor.errors import StepError, is_conflict, is_forbidden
from orchestrator.engine.executor.gates.gate import Answer, Attempt, Gate, RunContext
from orchestrator.engine.executor.gates.registry import Gates
from orchestrator.engine.executor.pre_deletes import PreDeleteContext, make
from orchestrator.engine.executor.secret_copies import restore_secret
from orchestrator.engine.executor.writes import Withdrawn
from orchestrator.engine.tasks import together
from orchestrator.kube.client import DeleteOutcome
from orchestrator.kube.errors import KubeError
from orchestrator.kube.transport import Permit

_PRE_DELETES_AT_ONCE = 16
# An object that changes all the time, such as a Lease, is deleted by its UID alone after this many conflicts.
_MOST_IDLE_CONFLICTS = 3
_MOST_RETRIES = 12
_CHILD_RELEASE_TRIES = 3


class Steps:
    """`sending` hears of each DELETE just before it is made."""

    def __init__(
        self, run: RunContext, gates: Gates, may_release: Callable[[Record], bool], sending: Callable[[Id], None]
    ) -> None:
        self._run = run
        self._state = run.planner.state
        self._gates = gates
        self._may_release = may_release
        self._sending = sending
        self._may_delete_volumes: dict[str, bool] = {}  # by cluster
        self.switching = run.switching

    async def work(self, attempt: Attempt) -> None:
        """Runs phases until the step is done or has lost its turn. Raises Withdrawn, StepError or KubeError."""
        while not attempt.is_over and (step := await self._replanned(attempt.id)):
            attempt.step = step
            record = self._state.graph.records[attempt.id]
            if writes := self._state.pre_deletes(step):
                await self._write_phase(attempt, writes)
            elif is_paused(record):
                await self.switching.revert(record, (Purpose.PAUSE,), self._write_permit(attempt.id))
                return
            elif self._state.wants_delete(step):
                await self._delete_phase(attempt, record)
            else:
                return

    async def _write_phase(self, attempt: Attempt, writes: list[PreDelete]) -> None:
        """Waits at a gate, or makes the next batch of pre-delete writes."""
        if closed := self._gates.before_write(attempt):
            await _wait_at(*closed, attempt)
            return
        queue = next_batch(writes)

        async def work_off() -> None:
            while queue:
                await self._write(attempt, queue.pop())

        # A lone write stays in this task, so that nothing comes between its last read and the DELETE.
        await (work_off() if len(queue) == 1 else together(work_off() for _ in queue[:_PRE_DELETES_AT_ONCE]))

    async def _delete_phase(self, attempt: Attempt, record: Record) -> None:
        """Does the first thing that is left before the DELETE, or sends it."""
        if attempt.step.action is Action.RESTORE and not attempt.has_restored:
            cluster = self._run.clusters.by_name[record.cluster]
            await restore_secret(cluster, self._run.writes, record, self._write_permit(record.id))
            attempt.has_restored = True
        elif closed := self._gates.before_delete(attempt):
            await _wait_at(*closed, attempt)
        elif not attempt.has_released_children and (children := self._state.held_children(record.id)):
            attempt.has_released_children = True
            await together(self._release_child(attempt, child) for child in children)
        elif record.held and self._may_release(record) and attempt.retries < _MOST_RETRIES:
            attempt.retries += 1
            await self._release(attempt, record)
        else:
            await self._try_delete(attempt, record)

    async def _write(self, attempt: Attempt, write: PreDelete) -> None:
        """Makes one of the step's pre-delete writes, and records it as done."""

        def waits_for(change: str) -> None:
            attempt.awaited_change = change
            attempt.give_up_slot()

        permit = self._write_permit(attempt.id, write)
        await make(write, PreDeleteContext(self._run, attempt.step.record, permit, waits_for))
        attempt.awaited_change = ""
        self._state.did(write)

    async def _release(self, attempt: Attempt, record: Record) -> None:
        """Takes the guard's hold off an object."""
        try:
            await self._run.writes.release(record, self._delete_permit(attempt))
        except KubeError as error:
            if not is_conflict(error):
                raise
            await self._run.clusters.by_name[record.cluster].read(record)

    async def _release_child(self, attempt: Attempt, id: Id) -> None:
        """Takes the guard's hold off a child. Without a daemon, the hold would stop its owner's finalizer for ever."""
        for _ in range(_CHILD_RELEASE_TRIES):
            child = self._state.graph.records.get(id)
            if child and child.held and self._may_release(child):
                try:
                    await self._release(attempt, child)
                except KubeError as error:
                    if not is_forbidden(error):
                        raise
                    return

    async def _try_delete(self, attempt: Attempt, record: Record) -> None:
        """Sends the DELETE. If that fails and the object has changed, the attempt goes on with the new version."""
        try:
            await self._delete(attempt, record)
            attempt.is_over = True
        except KubeError as error:
            await self._run.clusters.by_name[record.cluster].read(record)
            if (now := self._state.graph.records.get(record.id)) is None:
                return
            # A denial is tried again too: it may come from a hold that was put on after the record was read.
            attempt.retries += 1
            if now.version == record.version or attempt.retries > _MOST_RETRIES:
                raise
            if is_conflict(error) and is_superficial(record, now):
                attempt.idle_conflicts += 1

    async def _delete(self, attempt: Attempt, record: Record) -> None:
        """Sends the step's DELETE, and notes it as sent if the object has yet to go."""
        step = attempt.step
        # A switch counts only for the version on which it was verified.
        switched = any(isinstance(write, Change) for write in step.pre_deletes)
        exact = switched or attempt.idle_conflicts < _MOST_IDLE_CONFLICTS
        why = f"{step.reason}; {step.ruling}" if step.ruling else step.reason
        permit = self._delete_permit(attempt)
        self._sending(record.id)
        outcome = DeleteOutcome.PENDING
        try:
            if not await self._is_left_to_driver(record):
                outcome = await self._run.writes.delete(record, step.propagation, why, permit, exact)
        except KubeError as error:
            if not (step.cascade and is_forbidden(error)):
                raise
        if outcome is DeleteOutcome.PENDING and record.id in self._state.graph.records:
            self._state.sent.add(record.id)

    async def _is_left_to_driver(self, record: Record) -> bool:
        """Whether a volume will be erased once its claim has gone, and the caller may not hurry that with a DELETE."""
        reclaim = record.fact(Reclaim)
        if not (reclaim and reclaim.erases and reclaim.claim) or record.health == "Failed":
            return False
        if record.cluster not in self._may_delete_volumes:
            client = self._run.writes.client("delete", record)
            self._may_delete_volumes[record.cluster] = await may(client, "delete", resource=record.type.plural)
        return not self._may_delete_volumes[record.cluster]

    async def _replanned(self, id: Id) -> Step | None:
        """Returns the step from a current plan. If a write has outdated the plan, the step waits and keeps its slot."""
        if self._state.outdated:
            await self._run.planner.catch_up()
        return self._current(id)

    def _current(self, id: Id) -> Step | None:
        return self._state.current(id) if self._may_write() else None

    def _may_write(self) -> bool:
        return self._run.clusters.is_settled(self._state.clusters) and self._run.may_write()

    def _write_permit(self, id: Id, write: PreDelete | None = None) -> Permit:
        """Returns the last check before a write is sent, which raises Withdrawn if the plan no longer wants it."""

        def check() -> None:
            step = self._current(id)
            if step is None or (write and not write.is_still_wanted(step.pre_deletes)):
                raise Withdrawn

        return check

    def _delete_permit(self, attempt: Attempt) -> Permit:
        """Returns the last check before a DELETE is sent, which raises Withdrawn if it is no longer allowed."""
        propagation = attempt.step.propagation

        def check() -> None:
            ready = self._may_write() and self._gates.let_delete_through(attempt)
            if not (ready and self._state.may_delete(attempt.id, propagation)):
                raise Withdrawn

        return check


async def _wait_at(gate: Gate, answer: Answer, attempt: Attempt) -> None:
    """Waits for what a closed gate asks for. Raises StepError if the gate answered with a blocker."""
    assert answer is not None
    if isinstance(answer, Blocker):
        raise StepError(attempt.step.record, answer.reason, answer.message, answer.remedy)
    if answer.message:
        attempt.give_up_slot()
    await answer.work()
    attempt.waits[gate] = attempt.waits.get(gate, 0) + 1


def next_batch(pre_deletes: list[PreDelete]) -> list[PreDelete]:
    """Returns the writes that can be sent together: the leading ones of one kind, at most one for each object."""
    alike = list(takewhile(lambda each: each.batch == pre_deletes[0].batch, pre_deletes))
    return list({each.record.id: each for each in reversed(alike)}.values())
