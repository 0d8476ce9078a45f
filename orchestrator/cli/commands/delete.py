"""`unwind delete`: shows the plan, asks for confirmation, and follows the run to its end."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from orchestrator.cli.aftermath import unguard_unregistered
from orchestrator.cli.commands.plan import Proposal, propose, read_shared_flags, request_for, show_plan
from orchestrator.cli.commands.submit import check_can_submit, submit_run
from orchestrator.cli.connection import connect
from orchestrator.cli.consent import Answer, ask_consent, types_to_consent_to
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.input.targets import read_duration, read_targets
from orchestrator.cli.options import (
    BackupFlags,
    ClusterFlags,
    ConsentFlags,
    DryRun,
    PlanFlags,
    PlanFormat,
    RunFlags,
    TargetFlags,
)
from orchestrator.cli.output.outcome import done_lines, drain_lines, short_name, stopped_lines, target_lines
from orchestrator.cli.output.progress import Progress, wait_texts
from orchestrator.cli.output.terminal import ERR, OUT, Screen, confirm, keyboard
from orchestrator.cli.recording import FolderBackup, backup_remarks
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import InputError
from orchestrator.core.model.trash import SUGGESTED_DURATION
from orchestrator.engine.backup.format import StoreError
from orchestrator.engine.backup.recorder import Recorder
from orchestrator.engine.cache.delayed_watches import DelayedWatches
from orchestrator.engine.executor.lifecycle import Caller, Lifecycle
from orchestrator.engine.executor.results import Result, RunReport
from orchestrator.engine.executor.run import Run
from orchestrator.engine.tasks import Tasks
from orchestrator.engine.teardown_spec import TeardownSpec

_PASS_EVERY = 1.0
_EXITS = {
    Result.DONE: Exit.DONE,
    Result.KEPT: Exit.KEPT,
    Result.DEPARTED: Exit.KEPT,
    Result.UNSAFE: Exit.KEPT,
    Result.PENDING: Exit.REFUSED,
    Result.REFUSED: Exit.REFUSED,
    Result.STOPPED: Exit.FAILED,
}


@dataclass
class _Terminal:
    """Where the command prints and asks."""

    screen: Screen
    progress: Progress
    keys: int | None  # the descriptor on which to ask, or None where the flags have answered
    asks_consent: bool = False  # whether a second question asks for consent to destroy data
    trashable: int = 0  # the volumes for which that question offers the trash
    chose_trash: bool = False  # the user took that offer, so the run must be planned again

    async def agrees_to(self, proposal: Proposal) -> bool:
        """Shows the plan, and asks whether to go ahead."""
        self.screen.lines(proposal.lines())
        if self.keys is None:
            return True
        answer = Answer.YES if await confirm(self.keys, "Go ahead?") else Answer.NO
        if answer is Answer.YES and self.asks_consent:
            answer = await ask_consent(self.keys, proposal.plan, self.trashable)
        if answer is Answer.NO:
            self.screen.line("Nothing was changed.")
        self.chose_trash = answer is Answer.TRASH
        return answer is Answer.YES


@dataclass
class _Ending:
    """How the command ended."""

    code: Exit
    plan: Plan
    fields: dict[str, Any] = field(default_factory=dict)  # what `-o json` adds to the plan
    submitted: dict[str, str] = field(default_factory=dict)  # the Teardown's or request's name, by its kind


@dataclass
class _User(Caller):
    """The user approves at the terminal, or has by a flag, and the backup goes to their disk."""

    proposal: Proposal
    terminal: _Terminal
    backup: FolderBackup
    watches: DelayedWatches
    waits_until_gone: bool = True
    left_targets_out: bool = False

    async def propose(self, run: Run) -> Plan:
        return self.proposal.plan

    async def approves(self, plan: Plan, accepted: str) -> bool:
        if accepted:
            return False
        self.watches.release_for(plan)
        state = self.proposal.run.state
        self.proposal.remarks += await self.backup.prepare(plan, state.request.targets, self.terminal.keys is not None)
        return await self.terminal.agrees_to(self.proposal)

    async def open_recorder(self, accepted: str) -> Recorder:
        return self.backup.open()

    async def before_execution(self) -> None:
        await self.watches.opened()

    async def close_receipt(self, result: Result) -> None:
        await self.backup.close(result)


async def delete(
    access: ClusterFlags,
    targets: TargetFlags,
    consent: ConsentFlags,
    flags: PlanFlags,
    how: RunFlags,
    saving: BackupFlags,
) -> Exit:
    seconds = _read_run_flags(how)
    if how.dry_run is not DryRun.NONE:
        return await show_plan(access, targets, consent, flags, saving, how.submit)
    wanted = read_targets(targets)
    spec = read_shared_flags(consent, flags, saving, how.submit)
    screen = OUT if flags.output is PlanFormat.TEXT else ERR
    terminal = _Terminal(screen, Progress(screen, flags.full), _keyboard(targets, flags, how))
    watches = DelayedWatches()
    if terminal.keys is not None:
        watches.release_all()

    async with connect(
        access, targets.namespace, wanted, watch=not how.submit, delay=watches, monitor=terminal.progress
    ) as connection:
        if how.submit:
            check_can_submit(connection, access)
        request = await request_for(connection, wanted, spec, targets)
        request = replace(request, for_tenant=how.service_account is not None)
        async with propose(connection, request, flags, how.submit) as proposal:
            while True:
                consented = await _plan_as_if_consented(proposal, spec, terminal)
                proposal.check(consent)
                proposal.remarks = backup_remarks(proposal.plan, spec.backup)
                backup = FolderBackup(connection, access, saving, consented)
                user = _User(proposal, terminal, backup, watches, how.wait is not False, bool(proposal.left_out))
                ending = await _carry_out(user, consented, how, seconds)
                if not terminal.chose_trash:
                    break
                terminal.chose_trash = False
                spec = replace(spec, trash=SUGGESTED_DURATION)
                await _plan_again(proposal, spec)
            _print_ending(user, ending, targets)
    if flags.output not in (PlanFormat.TEXT, PlanFormat.NAME):
        result = {"result": ending.code.name.lower(), "remnants": terminal.progress.remnants}
        plan = ending.plan.as_json(compact=flags.output is PlanFormat.COMPACT_JSON)
        OUT.document(plan | result | ending.fields | ending.submitted, flags.output.syntax)
    return ending.code


def _read_run_flags(how: RunFlags) -> float | None:
    """Checks the flags that only `delete` has, and returns the timeout in seconds. Raises InputError."""
    seconds = read_duration(how.timeout if how.timeout is not None else "0" if how.submit else "10m")
    if how.submit and how.wait:
        raise InputError("--submit cannot carry --wait: it prints the `kubectl wait` command that does that")
    if how.service_account is not None and not (how.submit and how.service_account):
        raise InputError("--service-account needs a name, and --submit")
    return seconds


def _keyboard(targets: TargetFlags, flags: PlanFlags, how: RunFlags) -> int | None:
    """Returns the descriptor on which to ask, or None where the flags have answered."""
    if (how.yes or flags.digest) and not how.interactive:
        return None
    keys = keyboard(stdin_is_taken="-" in targets.files)
    if keys is None:
        advice = "leave out -i" if how.interactive else "look at `unwind plan` first, then add --yes or --digest"
        raise Stop(Exit.USAGE, f"there is no terminal to confirm on: {advice}")
    return keys


async def _plan_as_if_consented(proposal: Proposal, spec: TeardownSpec, terminal: _Terminal) -> TeardownSpec:
    """At a terminal, plans as if consent were given, and has a second question ask for it. Returns the new spec."""
    types = types_to_consent_to(proposal.plan) if terminal.keys is not None else ()
    terminal.asks_consent = bool(types)
    terminal.trashable = sum(blocker.can_trash for blocker in proposal.plan.blockers)
    if types:
        spec = replace(spec, destroy=(*spec.destroy, *types))
        await _plan_again(proposal, spec)
    return spec


async def _plan_again(proposal: Proposal, spec: TeardownSpec) -> None:
    """Plans with the consent that `spec` gives."""
    state = proposal.run.state
    state.amend(replace(state.request, destroy=spec.destroy, trash=spec.trash))
    await proposal.refresh()


async def _carry_out(user: _User, spec: TeardownSpec, how: RunFlags, seconds: float | None) -> _Ending:
    """Shows the plan and, unless it is refused or empty, runs or submits it once the user agrees."""
    proposal = user.proposal
    if proposal.plan.blockers or proposal.run.finished:
        return await _end_without_writing(user)
    if how.submit:
        spec = replace(spec, service_account_name=how.service_account or "")
        return await _submit(proposal, user.terminal, spec, seconds)
    return await _run_here(user, seconds)


async def _end_without_writing(user: _User) -> _Ending:
    """Shows a plan that is refused, or has nothing to do. A drain is still checked."""
    proposal = user.proposal
    screen = user.terminal.screen
    screen.lines(proposal.lines())
    if proposal.plan.blockers:
        return _Ending(Exit.REFUSED, proposal.plan)
    lifecycle = Lifecycle(proposal.run, user)
    report = await _settled(lifecycle, await lifecycle.conclude(), screen)
    screen.lines(drain_lines(report))
    return _Ending(_EXITS[report.result], proposal.plan, {"risks": report.risks} if report.risks else {})


async def _submit(proposal: Proposal, terminal: _Terminal, spec: TeardownSpec, seconds: float | None) -> _Ending:
    if not await terminal.agrees_to(proposal):
        return _Ending(Exit.REFUSED, proposal.plan)
    submitted = await submit_run(proposal.connection, proposal.run, spec, proposal.plan, seconds, terminal.screen)
    return _Ending(proposal.exit, proposal.plan, submitted=submitted)


async def _run_here(user: _User, seconds: float | None) -> _Ending:
    proposal = user.proposal
    run = user.proposal.run
    async with user.backup:
        report = await _follow(Lifecycle(run, user), user, seconds)
    if report.result is Result.PENDING:
        return _Ending(Exit.REFUSED, proposal.plan)
    await unguard_unregistered(run, user.terminal.screen)
    records = run.clusters.graph.records
    fields: dict[str, Any] = {
        "run": user.backup.receipt.run,
        "remaining": sorted(records[id].ref for id in run.state.remaining),
    }
    if report.departures:
        fields["departures"] = report.departures
    if report.risks:
        fields["risks"] = report.risks
    plan = proposal.plan.with_notes(*proposal.remarks, *run.came_back(), *report.unlinked)
    return _Ending(_EXITS[report.result], replace(plan, blockers=run.blockers), fields)


async def _follow(lifecycle: Lifecycle, user: _User, seconds: float | None) -> RunReport:
    """Advances the run until it ends, times out or is interrupted, and prints how it ended."""
    screen = user.terminal.screen
    progress = user.terminal.progress
    try:
        async with Tasks() as tasks:
            report = await lifecycle.advance(tasks)
            began = time.monotonic()
            tasks.start(progress.show(lifecycle.run))
            async with asyncio.timeout(seconds):
                while report.result is Result.RUNNING:
                    await lifecycle.wait(_PASS_EVERY)
                    # A step that cannot be saved says so itself, and the receipt is written again at the end.
                    with suppress(StoreError):
                        report = await lifecycle.advance(tasks)
    except (TimeoutError, asyncio.CancelledError) as error:
        if not lifecycle.has_begun:
            raise
        return await _break_off(lifecycle, user, "Timed out" if isinstance(error, TimeoutError) else "Interrupted")
    progress.flush()
    if report.result in (Result.REFUSED, Result.STOPPED):
        screen.lines(stopped_lines(lifecycle.run, report, "Stopped", user.proposal.flags))
    elif report.result is not Result.PENDING:
        report = await _settled(lifecycle, report, screen)
        screen.lines(done_lines(user.proposal.plan, lifecycle.run, report, time.monotonic() - began))
        screen.lines(drain_lines(report))
    return report


async def _break_off(lifecycle: Lifecycle, user: _User, cause: str) -> RunReport:
    screen = user.terminal.screen
    progress = user.terminal.progress
    progress.flush()
    waits = await wait_texts(lifecycle.run)
    report = await lifecycle.stop([])
    progress.flush()
    screen.lines([("waiting  ", "yellow"), " ", text] for text in waits)
    screen.lines(stopped_lines(lifecycle.run, report, cause, user.proposal.flags))
    return report


async def _settled(lifecycle: Lifecycle, report: RunReport, screen: Screen) -> RunReport:
    """Waits for a run that is settling, and returns its final report. The timeout does not cover this wait."""
    while report.result is Result.SETTLING:
        screen.line(f"{report.waiting_for.capitalize()}.")
        await lifecycle.settle()
        report = await lifecycle.conclude()
    return report


def _print_ending(user: _User, ending: _Ending, targets: TargetFlags) -> None:
    """Prints what became of each target, how to undo the run, and the names that `-o name` asks for."""
    proposal = user.proposal
    screen = user.terminal.screen
    if ending.code is not Exit.REFUSED:
        if proposal.flags.keep_going or targets.older_than:
            ending.fields["targets"] = proposal.results("submitted" if proposal.submit else "pending")
            screen.lines(target_lines(ending.fields["targets"]))
        if "run" in ending.fields:
            screen.lines(user.backup.closing_lines())
    if proposal.flags.output is PlanFormat.NAME:
        OUT.lines([short_name(record, proposal.connection.namespace, targets)] for record in _started(proposal.run))
        OUT.lines([f"{kind}/{name}"] for kind, name in ending.submitted.items())


def _started(run: Run) -> Iterator[Record]:
    """Yields the objects that are gone, and those whose DELETE has been accepted."""
    state = run.state
    yield from (step.record for step in state.history.gone.values())
    yield from (step.record for id, step in state.plan.steps.items() if id in state.sent)
