"""`unwind delete`: shows the plan, asks for confirmation, and runs it."""

import asyncio
import shlex
import sys
import time
from typing import Any

from msgspec.structs import replace

from orchestrator.cli.commands.plan import as_shown, check_found, request_for
from orchestrator.cli.commands.submit import check_can_submit, daemon_refusals, submit_run
from orchestrator.cli.connection import Connection, connect
from orchestrator.cli.consent import confirm_destruction, consent_lines, types_to_consent_to
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.input.targets import read_duration, read_targets, read_teardown_spec
from orchestrator.cli.options import ClusterFlags, ConsentFlags, Output, TargetFlags
from orchestrator.cli.output.plan_text import blocker_lines, plan_lines
from orchestrator.cli.output.progress import Progress, wait_texts
from orchestrator.cli.output.terminal import ERR, OUT, Screen, confirm, count, keyboard
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.request import Memory
from orchestrator.engine.executor.run import Run
from orchestrator.engine.tasks import Tasks

_REVERT_TIMEOUT = 20.0


async def delete(
    access: ClusterFlags,
    targets: TargetFlags,
    consent: ConsentFlags,
    output: Output,
    *,
    yes: bool,
    timeout: str | None,
    submit: bool,
) -> Exit:
    seconds = read_duration(timeout if timeout is not None else "0" if submit else "10m")
    wanted, order = read_targets(targets), read_teardown_spec(consent)
    keys = None if yes else keyboard(stdin_is_taken="-" in targets.files)
    if keys is None and not yes:
        raise Stop(Exit.USAGE, "there is no terminal to confirm on: look at `unwind plan` first, then add --yes")
    screen = ERR if output is Output.JSON else OUT
    progress = Progress(screen)
    result: dict[str, Any] = {}

    async with connect(access, targets.namespace, wanted, watch=not submit, monitor=progress) as connection:
        if submit:
            check_can_submit(connection, access)
        request = request_for(connection, wanted, order)
        with Run(connection.clusters, request, Memory(), may_release=lambda _: connection.sees_everything) as run:
            plan = await _plan(connection, run, submit)
            # At a terminal, the plan is made as if consent were given, and a second question then asks for it.
            if unconsented := types_to_consent_to(plan) if keys is not None else ():
                order = replace(order, destroy=(*order.destroy, *unconsented))
                run.state.amend(replace(request, destroy=order.destroy))
                plan = await _plan(connection, run, submit)
            if not consent.ignore_not_found:
                check_found(run, plan)
            # Consent covers what is shown here, not what appears while the user reads it.
            run.state.accept()
            screen.lines([*connection.heading(), *plan_lines(plan), *consent_lines(plan)])
            idle = run.finished
            if plan.blockers:
                code = Exit.REFUSED
            elif keys is not None and not idle and not await _agrees(keys, plan, bool(unconsented)):
                screen.line("Nothing was changed.")
                code = Exit.REFUSED
            elif idle:
                code = Exit.KEPT if plan.kept_targets else Exit.DONE
            elif submit:
                result["teardown"] = await submit_run(connection, run, order, plan, seconds, screen)
                code = Exit.DONE
            else:
                code = await _carry_out(run, progress, seconds, screen)
                result["remaining"] = sorted(connection.clusters.graph.records[id].ref for id in run.state.remaining)
                plan = replace(plan, blockers=run.blockers, notes=[*plan.notes, *run.came_back()])
    if output is Output.JSON:
        OUT.json({**plan.as_json(), "result": code.name.lower(), "remnants": progress.remnants, **result})
    return code


async def _plan(connection: Connection, run: Run, submit: bool) -> Plan:
    await run.planner.catch_up()
    return as_shown(connection, run, daemon_refusals(connection, run) if submit else await run.refusals())


async def _agrees(keys: int, plan: Plan, needs_consent: bool) -> bool:
    return await confirm(keys, "Go ahead?") and (not needs_consent or await confirm_destruction(keys, plan))


async def _carry_out(run: Run, progress: Progress, seconds: float | None, screen: Screen) -> Exit:
    began, ended = time.monotonic(), ""
    blockers: list[Blocker] = []
    try:
        async with asyncio.timeout(seconds), Tasks() as tasks:
            tasks.start(progress.show(run))
            # Something may have come in the way while the user read the plan.
            await run.planner.catch_up(fully=True)
            blockers = run.blockers or await run.carry_out()
    except TimeoutError:
        ended = "Timed out"
    except asyncio.CancelledError:
        ended = "Interrupted"
    progress.flush()
    if not ended and not blockers:
        kept, back = run.state.plan.kept_targets, run.came_back()
        screen.lines([("warning: ", "red"), text] for text in back)
        verdict = "Finished" if back else "Done"
        screen.line((f"{verdict}: {count(run.gone, 'object')} gone in {time.monotonic() - began:.1f}s.", "bold"))
        screen.lines([(f"Kept {step.record.ref}", "yellow"), f": {step.reason}"] for step in kept)
        return Exit.KEPT if kept else Exit.DONE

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
        screen.lines(blocker_lines("Blocked" if run.writes.made else "Refused", blockers))
        if not run.writes.made:
            screen.line("Nothing was changed.")
            return Exit.REFUSED
    screen.line((f"{ended or 'Stopped'}: {run.gone:,} gone, {len(run.state.remaining):,} to go.", "bold"))
    screen.line("To resume, run the same command again: ", shlex.join(["unwind", *sys.argv[1:]]))
    return Exit.FAILED
