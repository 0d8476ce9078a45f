"""`unwind delete`: shows the plan, asks for confirmation, and runs it."""

import asyncio
import shlex
import time
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from orchestrator.cli.aftermath import check_drained, unguard_unregistered
from orchestrator.cli.commands.plan import Proposal, propose, read_shared_flags, request_for, show_plan
from orchestrator.cli.commands.submit import check_can_submit, submit_run
from orchestrator.cli.connection import connect
from orchestrator.cli.consent import confirm_destruction, types_to_consent_to
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.input.targets import read_duration, read_targets
from orchestrator.cli.options import (
    BackupFlags,
    ClusterFlags,
    ConsentFlags,
    DryRun,
    PlanFlags,
    Report,
    RunFlags,
    TargetFlags,
)
from orchestrator.cli.output.outcome import done_lines, short_name, target_lines
from orchestrator.cli.output.progress import Progress, wait_texts
from orchestrator.cli.output.refusal import blocker_lines, own_command
from orchestrator.cli.output.terminal import ERR, OUT, Screen, confirm, keyboard
from orchestrator.cli.recording import Recording, backup_remarks
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import InputError
from orchestrator.engine.cache.delayed_watches import DelayedWatches, needs_watches
from orchestrator.engine.executor.run import Run
from orchestrator.engine.tasks import Tasks

_REVERT_TIMEOUT = 20.0


async def delete(
    access: ClusterFlags,
    targets: TargetFlags,
    consent: ConsentFlags,
    flags: PlanFlags,
    how: RunFlags,
    saving: BackupFlags,
) -> Exit:
    seconds = read_duration(how.timeout if how.timeout is not None else "0" if how.submit else "10m")
    if how.submit and how.wait:
        raise InputError("--submit cannot carry --wait: it prints the `kubectl wait` command that does that")
    if how.service_account is not None and not (how.submit and how.service_account):
        raise InputError("--service-account needs a name, and --submit")
    if how.dry_run is not DryRun.NONE:
        return await show_plan(access, targets, consent, flags, saving, how.submit)
    wanted, spec = read_targets(targets), read_shared_flags(consent, flags, saving, how.submit)
    keys = _keyboard(targets, flags, how)
    screen = OUT if flags.output is Report.TEXT else ERR
    progress = Progress(screen, flags.full)
    result: dict[str, Any] = {}
    submitted: dict[str, str] = {}
    watches = DelayedWatches()
    if keys is not None:
        watches.release()

    async with connect(
        access, targets.namespace, wanted, watch=not how.submit, delay=watches, monitor=progress
    ) as connection:
        if how.submit:
            check_can_submit(connection, access)
        request = await request_for(connection, wanted, spec, targets)
        async with propose(connection, request, flags, how.submit) as proposal:
            run = proposal.run
            # At a terminal, the plan is made as if consent were given, and a second question then asks for it.
            if unconsented := types_to_consent_to(proposal.plan) if keys is not None else ():
                spec = replace(spec, destroy=(*spec.destroy, *unconsented))
                run.state.amend(replace(run.state.request, destroy=spec.destroy))
                await proposal.refresh()
            proposal.check(consent)
            # Consent covers what is shown here, not what appears while the user reads it.
            run.state.accept()
            plan, code = proposal.plan, proposal.exit
            idle, recording = plan.blockers or run.finished, Recording(connection, access, saving, spec)
            proposal.remarks = backup_remarks(plan, spec.backup)
            if not (idle or how.submit):
                if needs_watches(plan):
                    watches.release()
                proposal.remarks += await recording.prepare(run.state.plan, run.state.request.targets, keys is not None)
            screen.lines(proposal.lines())
            if idle:
                pass
            elif keys is not None and not await _agrees(keys, plan, bool(unconsented)):
                screen.line("Nothing was changed.")
                code = Exit.REFUSED
            elif how.submit:
                spec = replace(spec, service_account_name=how.service_account or "")
                result |= (submitted := await submit_run(connection, run, spec, plan, seconds, screen))
            else:
                async with recording.running(run.state.plan) as recorder:
                    run.record_with(recorder)
                    await watches.opened()
                    code = await _carry_out(proposal, progress, seconds, screen, wait=how.wait is not False)
                    recording.code = code
                await unguard_unregistered(run, screen)
                result["run"] = recording.receipt.run
                result["remaining"] = sorted(connection.clusters.graph.records[id].ref for id in run.state.remaining)
                plan = replace(plan, blockers=run.blockers, notes=[*plan.notes, *proposal.remarks, *run.came_back()])
            if request.drained and code in (Exit.DONE, Exit.KEPT) and "teardown" not in result:
                result["risks"] = await check_drained(run, screen)
                code = Exit.KEPT if any(result["risks"].values()) else code
            if (flags.keep_going or targets.older_than) and code is not Exit.REFUSED:
                result["targets"] = proposal.results("submitted" if how.submit else "pending")
                screen.lines(target_lines(result["targets"]))
            if "run" in result and code is not Exit.REFUSED:
                screen.lines(recording.closing_lines())
            if flags.output is Report.NAME:
                OUT.lines([short_name(record, connection.namespace, targets)] for record in _started(run))
                OUT.lines([f"{kind}/{name}"] for kind, name in submitted.items())
    if flags.output in (Report.JSON, Report.YAML):
        whole = {**plan.as_json(), "result": code.name.lower(), "remnants": progress.remnants, **result}
        OUT.document(whole, flags.output)
    return code


def _keyboard(targets: TargetFlags, flags: PlanFlags, how: RunFlags) -> int | None:
    """Return the descriptor on which to ask, or None where the flags have answered."""
    if (how.yes or flags.digest) and not how.interactive:
        return None
    keys = keyboard(stdin_is_taken="-" in targets.files)
    if keys is None:
        advice = "leave out -i" if how.interactive else "look at `unwind plan` first, then add --yes or --digest"
        raise Stop(Exit.USAGE, f"there is no terminal to confirm on: {advice}")
    return keys


async def _agrees(keys: int, plan: Plan, needs_consent: bool) -> bool:
    return await confirm(keys, "Go ahead?") and (not needs_consent or await confirm_destruction(keys, plan))


def _started(run: Run) -> Iterator[Record]:
    """Yield the objects that are gone, and those whose DELETE has been accepted."""
    state = run.state
    yield from (step.record for step in state.history.gone.values())
    yield from (step.record for id, step in state.plan.steps.items() if id in state.sent)


async def _carry_out(proposal: Proposal, progress: Progress, seconds: float | None, screen: Screen, wait: bool) -> Exit:
    run, began, ended = proposal.run, time.monotonic(), ""
    blockers: list[Blocker] = []
    try:
        async with asyncio.timeout(seconds), Tasks() as tasks:
            tasks.start(progress.show(run))
            # Something may have come in the way while the user read the plan.
            await run.planner.catch_up(fully=True)
            blockers = run.blockers or await run.carry_out(until_started=not wait)
    except TimeoutError:
        ended = "Timed out"
    except asyncio.CancelledError:
        ended = "Interrupted"
    progress.flush()
    if not ended and not blockers:
        if left := len(run.state.remaining):
            screen.line((f"Not waiting: {run.gone:,} gone, {left:,} still terminating.", "bold"))
        else:
            screen.lines(done_lines(proposal.plan, run.state, time.monotonic() - began, run.came_back()))
        return Exit.KEPT if run.state.plan.kept_targets or proposal.left_out else Exit.DONE

    waits = await wait_texts(run) if ended else []
    try:
        async with asyncio.timeout(_REVERT_TIMEOUT):
            left_changed = await run.take_back()
    except (TimeoutError, asyncio.CancelledError):
        left_changed = ["not every change made ahead of a delete was taken back: see annotation unwind.dev/undo"]
    progress.flush()
    screen.lines([("waiting  ", "yellow"), " ", text] for text in waits)
    screen.lines([("warning: ", "red"), text] for text in left_changed)
    if not ended:
        screen.lines(blocker_lines("Blocked" if run.writes.made else "Refused", blockers, proposal.flags.full))
        if not run.writes.made:
            screen.line("Nothing was changed.")
            return Exit.REFUSED
    screen.line((f"{ended or 'Stopped'}: {run.gone:,} gone, {len(run.state.remaining):,} to go.", "bold"))
    screen.line("To resume, run the same command again: ", shlex.join(own_command()))
    if proposal.flags.digest:
        screen.line("It will show what is left, and the digest of that.")
    return Exit.FAILED
