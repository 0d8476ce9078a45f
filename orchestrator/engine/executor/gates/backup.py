"""Keeps a step from changing or deleting anything that the run's backup does not hold yet."""

from functools import partial

from orchestrator.core.model.links import Id
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.engine.backup.format import StoreError
from orchestrator.engine.executor.errors import StepError
from orchestrator.engine.executor.gates.gate import Answer, Attempt, Gate, RunContext, Waiting

# An object that keeps changing is saved only this often before its DELETE, and once more for each retry.
_SAVES = 3


class BackupGate(Gate):
    def before_write(self, attempt: Attempt) -> Answer:
        return self._ask(attempt, most_saves=1)

    def before_delete(self, attempt: Attempt) -> Answer:
        return self._ask(attempt, most_saves=_SAVES + attempt.retries)

    def _ask(self, attempt: Attempt, most_saves: int) -> Answer:
        """Returns a wait that saves the object, or None if the backup has a good enough copy or there is no backup."""
        recorder = self.run.recorder
        plan = self.state.plan
        wants_latest = attempt.waits.get(self, 0) < most_saves
        if recorder is None or recorder.covers(plan, attempt.id, wants_latest):
            return None
        has_older_copy = wants_latest and recorder.covers(plan, attempt.id)
        return Waiting(partial(save_backup, self.run, attempt.step.record, attempt.id), optional=has_older_copy)


async def save_backup(run: RunContext, record: Record, step: Id | None = None) -> None:
    """Saves what is new in the plan, and what has changed of all that `step` affects. A failure holds `record`."""
    try:
        if run.recorder:
            await run.recorder.save(run.planner.state.plan, step)
    except StoreError as error:
        raise StepError(record, Reason.NOT_SAVED, f"its backup failed: {error}") from None
