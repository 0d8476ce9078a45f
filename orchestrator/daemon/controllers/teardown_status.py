"""A Teardown's status and Events. Lists are cut short, so the status stays small at any plan size."""

from collections.abc import Iterable
from enum import StrEnum
from itertools import islice
from typing import Any

from msgspec import Struct

from orchestrator.core.model.fields import first
from orchestrator.core.model.plan import Action, Blocker, Plan, Step
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.tally import tally
from orchestrator.daemon.controllers.status import brief, condition, now, write_status
from orchestrator.daemon.events import record_event
from orchestrator.daemon.logs import log, warn_on
from orchestrator.daemon.replica import Replica
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.resources import teardown_type
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError

_LISTED = 10
_OUTAGES = (Reason.UNREACHABLE, Reason.UNLISTABLE, Reason.NOT_SAVED)


class Phase(StrEnum):
    PLANNING = "Planning"
    AWAITING_APPROVAL = "AwaitingApproval"
    BLOCKED = "Blocked"
    RUNNING = "Running"
    COMPLETED = "Completed"
    FAILED = "Failed"
    EXPIRED = "Expired"


FINISHED = (Phase.COMPLETED, Phase.FAILED, Phase.EXPIRED)


class PhaseStatus(Struct, frozen=True):
    phase: Phase
    reason: str
    message: str = ""


def is_finished(teardown: Object) -> bool:
    return (teardown.get("status") or {}).get("phase") in FINISHED


def listed_steps(plan: Plan) -> dict[str, list[Step]]:
    """The steps that a status lists, by its field."""
    steps = plan.steps.values()
    return {
        "destroys": [step for step in steps if step.data_at_risk],
        "keeps": [step for step in steps if step.action is Action.KEEP],
        "orphans": [step for step in steps if step.leaves and step.removes],
    }


def describe_plan(clusters: ClusterSet, plan: Plan) -> dict[str, Any]:
    unread = ", ".join(sorted(clusters.remotes.objects.keys() - clusters.by_name.keys()))
    unchecked = [f"unchecked, as this instance does not read them: {unread}"] if unread else []
    steps = listed_steps(plan)
    lists = {
        "destroys": [step.record.ref for step in steps["destroys"]],
        "keeps": [f"{step.record.ref}: {step.reason}" for step in steps["keeps"]],
        "orphans": [f"{step.record.ref}: {step.leaves.why}" for step in steps["orphans"] if step.leaves],
        "hooks": list(map(str, plan.hooks)),
        "notes": [*unchecked, *map(str, plan.notes)],
    }
    outline = {"digest": plan.digest, "summary": tally(plan.steps.values()).describe("to delete")}
    return outline | {key: shortened(items) for key, items in lists.items() if items}


def describe_blockers(blockers: Iterable[Blocker]) -> list[dict[str, str]]:
    return [describe_cause(b.ref, b.reason.value, str(b), b.remedy) for b in islice(blockers, _LISTED)]


def describe_cause(ref: str, reason: str, message: str, remedy: str) -> dict[str, str]:
    """Returns an item of `blockers` or `waiting`, whose `message` ends with the remedy.

    A message may quote anyone, so the remedy, which is Unwind's own, is also given apart. It is never cut short.
    """
    cause = {"ref": ref, "reason": reason, "message": brief(message)}
    return cause | {"remedy": remedy} if remedy and brief(remedy) == remedy else cause


async def report(replica: Replica, teardown: Object, standing: PhaseStatus, details: dict[str, Any]) -> bool:
    """Writes the status, and returns whether that succeeded. A change of phase also gets an Event."""
    before, phase = teardown.get("status") or {}, standing.phase
    complete, blocked = phase is Phase.COMPLETED, phase is Phase.BLOCKED
    status = {key: value for key, value in details.items() if value != []} | {
        "phase": phase.value,
        "message": brief(standing.message),
        "observedGeneration": teardown["metadata"]["generation"],
        "conditions": [
            condition(teardown, "Complete", complete, standing.reason if phase in FINISHED else phase),
            condition(teardown, "Blocked", blocked, standing.reason if blocked else phase, standing.message * blocked),
        ],
    }
    status["progressedAt"] = now() if has_progressed(before, status) else before.get("progressedAt") or now()
    if phase in FINISHED:
        status["finishedAt"] = now()
    if not await write_status(replica, teardown_type(teardown), teardown, status):
        return False
    if before.get("phase") != phase:
        await _announce(replica, teardown, standing)
    return True


def has_progressed(before: Object, status: Object) -> bool:
    """Whether an object has gone, or the phase has changed. A run that goes into or out of an outage has not moved."""
    if before.get("gone") != status["gone"]:
        return True
    running = (each.get("phase") == Phase.RUNNING or is_in_outage(each) for each in (before, status))
    return before.get("phase") != status["phase"] and not all(running)


def is_in_outage(status: Object) -> bool:
    """Whether a run is blocked because it cannot read a cluster, or save its files there."""
    return status.get("phase") == Phase.BLOCKED and first(status, "conditions[type=Blocked].reason") in _OUTAGES


async def _announce(replica: Replica, teardown: Object, standing: PhaseStatus) -> None:
    hub, phase = replica.clusters.hub.client, standing.phase
    log.info("phase", teardown=key_of(teardown), phase=phase, reason=standing.reason, message=standing.message)
    type = "Warning" if phase in (Phase.BLOCKED, Phase.FAILED, Phase.EXPIRED) else "Normal"
    with warn_on(KubeError, "cannot record an Event", teardown=key_of(teardown)):
        await record_event(hub, teardown_type(teardown), teardown["metadata"], type, phase.value, standing.message)


def shortened(items: list[str]) -> list[str]:
    more = [f"and {len(items) - _LISTED} more"] if len(items) > _LISTED else []
    return [*map(brief, items[:_LISTED]), *more]
