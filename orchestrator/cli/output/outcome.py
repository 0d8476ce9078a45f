"""Says how a run ended: what became of each target, and the last lines."""

import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct

from orchestrator.cli.options import PlanFlags, TargetFlags
from orchestrator.cli.output.plan_text import why_left_out
from orchestrator.cli.output.refusal import blocker_lines, own_command, own_command_with
from orchestrator.cli.output.terminal import Line
from orchestrator.core.model.commands import unwind
from orchestrator.core.model.plan import Action, Plan, Step
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, escape_ref
from orchestrator.core.model.tally import tally
from orchestrator.core.planner.set_aside import LeftOut
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.engine.executor.results import Result, RunReport
from orchestrator.engine.executor.run import Run

_LISTED = 20
_STYLES = {"deleted": "green", "submitted": "green", "kept": "yellow", "refused": "red", "pending": "yellow"}


class TargetResult(Struct, omit_defaults=True):
    ref: str
    result: str
    reason: str = ""
    message: str = ""


def target_results(plan: Plan, left_out: Sequence[LeftOut], state: RunState, unfinished: str) -> list[TargetResult]:
    """`plan` is the one that was shown. A target is `unfinished` while it, or anything that it brought, remains."""
    waiting = {origin.uid for id in state.remaining if (origin := state.plan.steps[id].origin)}
    results = []
    for record in plan.targets:
        step = state.plan.steps.get(record.id)
        if record.uid in waiting or (step and step.action is not Action.KEEP and record.id in state.graph.records):
            results.append(TargetResult(record.ref, unfinished))
        elif step and step.action is Action.KEEP:
            results.append(TargetResult(record.ref, "kept", message=step.reason))
        else:
            results.append(TargetResult(record.ref, "deleted"))
    for left in left_out:
        message = "; ".join(filter(None, (why_left_out(left), left.blocker.remedy)))
        results.append(TargetResult(left.record.ref, "refused", left.blocker.reason.value, message))
    # What needs attention comes last, where a log's reader looks first.
    return sorted(results, key=lambda each: (each.result == "refused", each.result != "deleted", each.ref))


def target_lines(results: list[TargetResult]) -> Iterator[Line]:
    for each in results:
        yield [(f"{each.result:<9}", _STYLES[each.result]), f" {each.ref}", f": {each.message}" if each.message else ""]


def done_lines(shown: Plan, run: Run, report: RunReport, seconds: float) -> Iterator[Line]:
    """Yields the lines that end a run which has nothing more to do."""
    for text in _at_most(report.departures, _LISTED):
        yield [("warning: ", "red"), text]
    for text in report.came_back:
        yield [("warning: ", "red"), text]
    for text in _at_most(report.unlinked, _LISTED):
        yield [text]
    if left := len(run.state.remaining):
        yield [(f"Not waiting: {run.gone:,} gone, {left:,} still terminating.", "bold")]
        return
    word = "Finished, but not as planned" if report.departures else "Finished" if report.came_back else "Done"
    yield [(f"{word}: {tally(_as_it_ended(shown, run.state)).describe(f'gone in {seconds:.1f}s')}.", "bold")]
    for step in report.kept_targets:
        yield [(f"Kept {step.record.ref}", "yellow"), f": {step.reason}"]
    if report.kept_targets:
        yield ["To see how to let it go: ", unwind("why", report.kept_targets[0].record.ref)]


def _as_it_ended(shown: Plan, state: RunState) -> Iterator[Step]:
    """Yields the steps that are gone, those that went with a container, and the kept ones that are still there."""
    for id, step in state.history.gone.items():
        # A volume no longer counts as data once its claim has gone, but the plan that was shown counted it.
        planned = shown.steps.get(id)
        yield planned if planned and planned.data_at_risk and planned.action is step.action else step
    latest = shown.steps | {id: step for id, step in state.plan.steps.items() if id in shown.steps}
    for id, step in latest.items():
        record = state.graph.records.get(id)
        stays = step.action is Action.KEEP and record is not None and not record.terminating
        if stays or (step.action is Action.CONTAINED and id not in state.history.gone):
            yield step


def stopped_lines(run: Run, report: RunReport, cause: str, flags: PlanFlags) -> Iterator[Line]:
    """Yields the lines that end a run which was blocked, timed out or was interrupted."""
    for text in report.left_changed:
        yield [("warning: ", "red"), text]
    refused = report.result is Result.REFUSED
    if report.blockers:
        yield from blocker_lines("Refused" if refused else "Blocked", list(report.blockers), flags.full)
    if refused:
        yield ["Nothing was changed."]
        return
    yield [(f"{cause}: {run.gone:,} gone, {len(run.state.remaining):,} to go.", "bold")]
    command = own_command_with(report.blockers)
    lead = "To resume, run the same command again" if command == own_command() else "To get past that, run it again"
    yield [f"{lead}: ", shlex.join(command)]
    if flags.digest:
        yield ["It will show what is left, and the digest of that."]


def drain_lines(report: RunReport) -> Iterator[Line]:
    """Yields the lines that say whether each drained cluster is safe to destroy."""
    for cluster, risks in report.risks.items():
        if risks:
            yield [(f"Cluster {cluster} is not safe to destroy:", "red")]
            yield from (["  ", risk] for risk in _at_most(risks, _LISTED))
        else:
            safe = (f"Cluster {cluster} is safe to destroy", "green")
            yield [safe, ": nothing in it is seen to hold anything outside."]


def _at_most(texts: Sequence[str], most: int) -> list[str]:
    more = [f"and {len(texts) - most:,} more"] if len(texts) > most else []
    return [*texts[:most], *more]


def short_name(record: Record, namespace: str, flags: TargetFlags) -> str:
    """Return `type/name` as kubectl prints it, or the whole reference where that would mean another object."""
    at_home = record.cluster == HUB and record.namespace in ("", "" if flags.all_namespaces else namespace)
    return escape_ref(f"{record.type}/{record.name}" if at_home else record.ref)
