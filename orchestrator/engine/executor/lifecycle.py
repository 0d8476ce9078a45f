"""The life of a run, for the CLI and for a Teardown alike: plan, accept, record, execute, conclude.

The caller opens a `Run`, and calls `advance` until the report is final. Each call takes the run as far as it can go
without waiting, and repeats nothing that is done. Invariant: the checkpoint and the backup are saved before the first
write, so whoever runs next goes on with the same targets and the same consent.
"""

import asyncio
from abc import ABC, abstractmethod
from functools import partial

from msgspec.structs import replace

from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Action, Blocker, Plan, Step
from orchestrator.core.planner.drain_risks import risks_of_destroying
from orchestrator.engine.backup.recorder import Recorder
from orchestrator.engine.executor.planner import on_snapshot
from orchestrator.engine.executor.results import (
    Result,
    RunReport,
    collected_children,
    final_report,
    find_departures,
    find_unlinked,
)
from orchestrator.engine.executor.run import Run
from orchestrator.engine.tasks import Tasks
from orchestrator.kube.errors import KubeError

_REVERT_TIMEOUT = 20.0


class Caller(ABC):
    """Whoever drives a run. It says who approves, and where checkpoints and backups go."""

    patient = False  # whether the run waits at blockers that only a person can clear, instead of stopping
    waits_until_gone = True  # if not, the run ends once only waiting is left
    left_targets_out = False  # whether refused targets were dropped from the request

    @abstractmethod
    async def propose(self, run: Run) -> Plan:
        """Returns the plan to approve, with every blocker that keeps the run from beginning."""

    @abstractmethod
    async def approves(self, plan: Plan, accepted: str) -> bool:
        """Whether to bind consent to this plan. `accepted` is the digest that it is bound to now, if any."""

    @abstractmethod
    async def open_recorder(self, accepted: str) -> Recorder:
        """Returns the run's recorder. Raises StoreError."""

    @abstractmethod
    async def before_execution(self) -> None:
        """Does whatever the caller needs done before the run writes. It is called on each pass."""

    @abstractmethod
    async def close_receipt(self, result: Result) -> None:
        """Writes the result to the receipt, if there is one."""

    async def save_checkpoint(self, accepted: str) -> None:
        """Saves what a later process must know. A caller whose next run is approved anew needs nothing."""
        return

    def is_paused(self) -> bool:
        """Whether an accepted run must not go on for now."""
        return False


class Lifecycle:
    """`accepted` is the digest that consent is bound to. Give it for a run that an earlier process began."""

    def __init__(self, run: Run, caller: Caller, accepted: str = "") -> None:
        self.run = run
        self.accepted = accepted
        self.plan = run.state.plan  # as of the last pass, with all that blocks the run
        self._caller = caller
        self._to_delete: set[Id] | None = None  # by the accepted plan
        self._collected: list[Step] = []
        self._execution: asyncio.Task[list[Blocker]] | None = None

    @property
    def has_begun(self) -> bool:
        return self._execution is not None

    async def advance(self, tasks: Tasks) -> RunReport:
        """Makes one pass. The steps run in `tasks`. Raises StoreError if the backup or the receipt cannot be saved."""
        await self._plan()
        await self._accept()
        await self._caller.save_checkpoint(self.accepted)
        if not self.accepted or self._caller.is_paused():
            return RunReport(Result.PENDING)
        recorder = await self._record()
        ended_at = self._execution_result()
        if ended_at:
            return await self.stop(ended_at)
        if self.run.finished or (ended_at is not None and not self._caller.waits_until_gone):
            return await self.conclude()
        is_first = not self.has_begun
        await self._execute(tasks)
        # The first pass has just saved everything, and a StoreError from it must mean that nothing was written.
        if not is_first:
            await recorder.write_when_due()
        return RunReport(Result.RUNNING)

    async def wait(self, seconds: float) -> None:
        """Waits until another pass has something to do, or the time is up."""
        if self._execution and not self._execution.done():
            await asyncio.wait([self._execution], timeout=seconds)

    async def conclude(self) -> RunReport:
        """Judges a run that has nothing more to delete, and closes its receipt."""
        run = self.run
        if waiting := run.gates.before_done():
            return RunReport(Result.SETTLING, waiting_for=waiting.message)
        risks = {name: await self._risks_of_destroying(name) for name in run.state.request.drained}
        unlinked, staying = find_unlinked(run.state, self._collected)
        departures = find_departures(run.state, (self._to_delete or set()) - staying, run.lost.values())
        report = final_report(
            run.state.plan, departures, run.came_back(), risks, self._caller.left_targets_out, run.lost
        )
        await self._caller.close_receipt(report.result)
        return replace(report, unlinked=unlinked)

    async def settle(self) -> None:
        """Waits until no gate keeps the run from concluding."""
        while waiting := self.run.gates.before_done():
            await waiting.work()

    async def pause(self) -> None:
        """Stops the steps. A later pass starts them again."""
        if self._execution:
            self._execution.cancel()
            await asyncio.wait([self._execution])

    async def stop(self, blockers: list[Blocker]) -> RunReport:
        """Ends a run that has not finished, and takes back its switches on the objects that now stay."""
        await self.pause()
        try:
            async with asyncio.timeout(_REVERT_TIMEOUT):
                left_changed = await self.run.take_back()
        except (TimeoutError, asyncio.CancelledError):
            left_changed = ["not every change made ahead of a delete was taken back: see annotation unwind.dev/undo"]
        result = Result.REFUSED if blockers and not self.run.writes.made else Result.STOPPED
        await self._caller.close_receipt(result)
        return RunReport(result, blockers=blockers, left_changed=left_changed)

    async def _plan(self) -> None:
        """Sets the plan to show: the caller's proposal or, once one is accepted, the run's latest."""
        run = self.run
        await run.planner.catch_up()
        self.plan = replace(run.state.plan, blockers=run.blockers) if self.accepted else await self._caller.propose(run)

    async def _accept(self) -> None:
        """Binds consent to the plan that was approved, and not to whatever has appeared since it was shown."""
        plan = self.plan
        if await self._caller.approves(plan, self.accepted):
            self.run.state.accept(plan)
            self.accepted = plan.digest
            self._to_delete = {id for id, step in plan.steps.items() if step.removes}
            self._collected = collected_children(plan)
            await self._plan()

    async def _record(self) -> Recorder:
        """From here on, nothing is deleted or changed before the recorder has saved it."""
        recorder = await self._caller.open_recorder(self.accepted)
        self.run.record_with(recorder)
        plan = self.run.state.plan
        if self._to_delete is None:
            # An earlier process accepted the plan, and its receipt says what was still to go.
            contained = {id for id, step in plan.steps.items() if step.action is Action.CONTAINED}
            self._to_delete = recorder.ledger.pending() - contained
        if not self.has_begun:
            await recorder.save(plan)
        return recorder

    async def _execute(self, tasks: Tasks) -> None:
        """Starts the task that carries the run out, unless it is running already."""
        await self._caller.before_execution()
        if self._execution is None or self._execution.done():
            self._execution = tasks.start(self._carry_out())
            self._execution.add_done_callback(lambda _: self.run.changed.set())

    async def _carry_out(self) -> list[Blocker]:
        """Runs the steps and returns what blocks them. Unless the caller waits out blockers, it replans first."""
        run, caller = self.run, self._caller
        if not caller.patient:
            # Something may have come in the way while the user read the plan.
            await run.planner.catch_up(fully=True)
            if blockers := run.blockers:
                return blockers
        return await run.carry_out(caller.patient, until_started=not caller.waits_until_gone)

    def _execution_result(self) -> list[Blocker] | None:
        """Returns the blockers at which the steps ended, or None if they have not ended by themselves."""
        task = self._execution
        return task.result() if task and task.done() and not task.cancelled() else None

    async def _risks_of_destroying(self, name: str) -> list[str]:
        """Lists a drained cluster afresh, and returns what destroying it would leak or lose."""
        clusters = self.run.clusters
        try:
            await clusters.by_name[name].sweep()
        except KubeError as error:
            return [f"cluster {name} cannot be read: {error}"]
        await clusters.settle({name})
        judge = partial(risks_of_destroying, cluster=name, request=self.run.state.request)
        return await on_snapshot(clusters.graph, judge)
