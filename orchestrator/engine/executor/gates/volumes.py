"""Retains the volumes that are to outlast their claims, before anything runs that could delete those claims.

An operator may find its claims by a label alone, so no edge tells which resource's DELETE would take which claim.
"""

import asyncio

from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Action, Plan, Step
from orchestrator.core.model.pre_deletes import Change, Mark, PreDelete
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import is_built_in
from orchestrator.engine.backup.format import StoreError
from orchestrator.engine.executor.errors import StepError
from orchestrator.engine.executor.gates.gate import Answer, Attempt, Gate, RunContext, Waiting
from orchestrator.engine.executor.patches import Switching
from orchestrator.engine.executor.pre_deletes import PreDeleteContext, make
from orchestrator.engine.executor.writes import Withdrawn
from orchestrator.engine.tasks import together
from orchestrator.kube.transport import Permit


class VolumeGate(Gate):
    """Holds the DELETE of each custom resource until those volumes are retained. A claim's own step checks again."""

    def __init__(self, run: RunContext) -> None:
        super().__init__(run)
        self._retained: set[Id] = set()
        self._cleared_plan: Plan | None = None
        self._lock = asyncio.Lock()

    def before_delete(self, attempt: Attempt) -> Answer:
        if is_built_in(attempt.step.record.type) or self._cleared_plan is self.state.plan:
            return None
        if not self._pending():
            self._cleared_plan = self.state.plan
            return None
        return Waiting(lambda: self._retain(attempt))

    def _pending(self) -> list[tuple[Step, PreDelete]]:
        return [(step, write) for step, write in volume_switches(self.run) if write.record.id not in self._retained]

    async def _retain(self, attempt: Attempt) -> None:
        async with self._lock:
            pending = self._pending()
            try:
                await retain_volumes(self.run, pending, self._permit)
            except StoreError as error:
                raise StepError(attempt.step.record, Reason.NOT_SAVED, f"its backup failed: {error}") from None
            self._retained.update(write.record.id for _, write in pending)

    def _permit(self) -> None:
        if not self.run.may_write():
            raise Withdrawn


def volume_switches(run: RunContext) -> list[tuple[Step, PreDelete]]:
    """Returns each write that is still due and makes a volume outlast its claim, with that claim's step."""
    state = run.planner.state
    switches: list[tuple[Step, PreDelete]] = []
    for step in state.plan.steps.values():
        if step.action is Action.ORPHAN and step.leaves and (volume := step.leaves.holder):
            due = (write for write in state.pre_deletes(step) if isinstance(write, Mark | Change))
            switches += [(step, write) for write in due if write.record.id == volume.id]
    return switches


async def retain_volumes(run: RunContext, switches: list[tuple[Step, PreDelete]], permit: Permit) -> None:
    """Saves the plan's objects, and makes these writes ahead of their steps. Raises as a step's write does."""
    state = run.planner.state
    if run.recorder:
        await run.recorder.save(state.plan)
    name = run.recorder.receipt.run if run.recorder else ""
    switching = Switching(run.clusters, run.writes, run.note)

    async def retain(step: Step, write: PreDelete) -> None:
        context = PreDeleteContext(
            run.clusters, state, run.writes, switching, step.record, permit, lambda _: None, name
        )
        await make(write, context)

    # Once it is retained, only its stamp says that a volume which is itself to be deleted belongs to the run.
    for kind in (Mark, Change):
        await together(retain(step, write) for step, write in switches if isinstance(write, kind))
    await run.planner.catch_up()
