"""Retains the volumes that are to outlast their claims, before anything runs that could delete those claims.

An operator may find its claims by a label alone, so no edge tells which resource's DELETE would take which claim.
"""

import asyncio
from collections.abc import Hashable
from contextlib import suppress
from functools import partial

from orchestrator.core.model.plan import Plan, Step
from orchestrator.core.model.pre_deletes import Change, Mark, PreDelete
from orchestrator.core.model.records import Record
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.engine.executor.errors import StepError
from orchestrator.engine.executor.gates.backup import save_backup
from orchestrator.engine.executor.gates.gate import Answer, Attempt, Gate, RunContext, Waiting
from orchestrator.engine.executor.pre_deletes import PreDeleteContext, make
from orchestrator.engine.executor.writes import Withdrawn
from orchestrator.engine.tasks import together
from orchestrator.kube.errors import KubeError
from orchestrator.kube.transport import Permit

# Each write with its claim's step.
VolumeWrites = list[tuple[Step, PreDelete]]


class VolumeGate(Gate):
    """Holds each DELETE that sets off an operator until those volumes are retained. A claim's own step checks again."""

    def __init__(self, run: RunContext) -> None:
        super().__init__(run)
        self._made: set[Hashable] = set()
        self._read_plan: Plan | None = None
        self._pending: VolumeWrites = []
        self._terminating: Record | None = None  # a resource whose operator may be deleting claims already
        self._lock = asyncio.Lock()

    def before_steps(self) -> Answer:
        self._follow_plan()
        if self._pending and self._terminating and not self.state.blockers:
            return Waiting(partial(self._try_once, self._terminating))
        return None

    def before_delete(self, attempt: Attempt) -> Answer:
        if not attempt.step.runs_operator:
            return None
        self._follow_plan()
        return Waiting(partial(self._retain, attempt.step.record)) if self._pending else None

    def _follow_plan(self) -> None:
        """Finds the writes that are still to be made, once for each plan."""
        plan = self.state.plan
        if plan is self._read_plan:
            return
        self._read_plan = plan
        self._pending = [
            (step, write) for step, write in volume_writes(self.state) if self._key(write) not in self._made
        ]
        operated = (step.record for step in plan.steps.values() if step.runs_operator and step.record.terminating)
        self._terminating = next(operated, None) if self._pending else None

    def _key(self, write: PreDelete) -> Hashable:
        """Someone may switch a volume back, so a write counts only for the version on which it was verified."""
        return (write.key, self.state.graph.records.get(write.record.id, write.record).version)

    async def _retain(self, held: Record) -> None:
        async with self._lock:
            self._follow_plan()
            if not (pending := self._pending):
                return
            await save_backup(self.run, held)
            await retain_volumes(self.run, pending, self._permit)
            self._made.update(self._key(write) for _, write in pending)
            self._read_plan = None

    async def _try_once(self, resource: Record) -> None:
        """No DELETE waits for these writes, so a failure is left for the claim's own step to report."""
        with suppress(Withdrawn, StepError, KubeError):
            await self._retain(resource)
        self._terminating = None

    def _permit(self) -> None:
        if not self.run.may_write():
            raise Withdrawn


def volume_writes(state: RunState) -> VolumeWrites:
    """Returns each write that is still due and makes a volume outlast its claim."""
    found: VolumeWrites = []
    for step in state.plan.steps.values():
        if writes := step.volume_writes():
            found += [(step, write) for write in state.pre_deletes(step) if write in writes]
    return found


async def retain_volumes(run: RunContext, writes: VolumeWrites, permit: Permit) -> None:
    """Makes these writes ahead of their steps. Raises as a step's write does."""
    # Once it is retained, only its stamp says that a volume which is itself to be deleted belongs to the run.
    for kind in (Mark, Change):
        batch = ((step, write) for step, write in writes if isinstance(write, kind))
        await together(make(write, PreDeleteContext(run, step.record, permit)) for step, write in batch)
    await run.planner.catch_up()
