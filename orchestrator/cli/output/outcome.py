"""Says how a run ended: what became of each target, and the last lines."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from orchestrator.cli.options import TargetFlags
from orchestrator.cli.output.plan_text import why_left_out
from orchestrator.cli.output.terminal import Line
from orchestrator.core.model.plan import Action, Plan
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, escape_ref
from orchestrator.core.model.tally import tally
from orchestrator.core.planner.set_aside import LeftOut
from orchestrator.core.scheduler.run_state import RunState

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


def done_lines(plan: Plan, state: RunState, seconds: float, came_back: list[str]) -> Iterator[Line]:
    """Yield the lines that end a run which did all that it had to. `plan` is the one that was shown."""
    rest = (step for id, step in plan.steps.items() if not step.removes and id not in state.history.gone)
    counts = tally((*state.history.gone.values(), *rest))
    for text in came_back:
        yield [("warning: ", "red"), text]
    yield [(f"{'Finished' if came_back else 'Done'}: {counts.describe(f'gone in {seconds:.1f}s')}.", "bold")]
    for step in state.plan.kept_targets:
        yield [(f"Kept {step.record.ref}", "yellow"), f": {step.reason}"]


def short_name(record: Record, namespace: str, flags: TargetFlags) -> str:
    """Return `type/name` as kubectl prints it, or the whole reference where that would mean another object."""
    at_home = record.cluster == HUB and record.namespace in ("", "" if flags.all_namespaces else namespace)
    return escape_ref(f"{record.type}/{record.name}" if at_home else record.ref)
