"""Whether a Teardown needs a person. It reads only the Teardown itself, so every replica gives the same answer."""

import time
from datetime import datetime

from orchestrator.core.explain.causes import Why
from orchestrator.core.model.reasons import Reason
from orchestrator.daemon.api.shapes import Attention
from orchestrator.daemon.controllers.teardown_status import FINISHED, Phase, is_in_outage
from orchestrator.daemon.source import source_of
from orchestrator.kube.client import Object

STUCK_AFTER = 60.0

_LAST_SECOND = 10**11
_RANKS = {attention: rank for rank, attention in enumerate(Attention)}


def phase_of(teardown: Object) -> Phase:
    return Phase((teardown.get("status") or {}).get("phase", Phase.PLANNING))


def attention_of(teardown: Object) -> Attention:
    if (phase := phase_of(teardown)) in FINISHED:
        return Attention.NONE
    if _needs_approval(teardown):
        return Attention.APPROVAL
    since = waiting_since(teardown)
    is_stuck = since and (phase is Phase.BLOCKED or time.time() - _seconds(since) >= STUCK_AFTER)
    return Attention.STUCK if is_stuck else Attention.NONE


def urgency(teardown: Object) -> str:
    """Sorts what needs a person first, then what is unfinished, and within each the newest first."""
    finished = (teardown.get("status") or {}).get("finishedAt")
    age = _LAST_SECOND - _seconds(finished or teardown["metadata"]["creationTimestamp"])
    return f"{_RANKS[attention_of(teardown)]} {bool(finished):d} {age:012.0f}"


def waiting_since(teardown: Object) -> str | None:
    return None if phase_of(teardown) in FINISHED else next((since for _, _, since in waits_of(teardown)), None)


def waits_of(teardown: Object) -> list[tuple[str, str, str]]:
    """Returns what a Teardown waits on, why, and since when. It reads the status, so a failover resets nothing."""
    spec, status, phase = teardown["spec"], teardown.get("status") or {}, phase_of(teardown)
    # These wait by someone's choice, and a deferred delete that never begins expires by itself.
    is_queued = source_of(teardown).is_deferred_delete and "startedAt" not in status
    if phase is Phase.AWAITING_APPROVAL or spec.get("suspend") or is_queued:
        return []
    since = status.get("progressedAt", teardown["metadata"]["creationTimestamp"])
    if phase is Phase.BLOCKED:
        blocked = next(each for each in status["conditions"] if each["type"] == "Blocked")
        causes = status.get("blockers") or [blocked]
        since = since if is_in_outage(status) else blocked["lastTransitionTime"]
    else:
        causes = status.get("waiting") or [{"reason": Why.IN_PROGRESS if phase is Phase.RUNNING else phase}]
    return [(cause.get("ref", ""), cause.get("reason", ""), since) for cause in causes]


def _needs_approval(teardown: Object) -> bool:
    """Whether approving the digest would let it begin, or go on with a plan that has grown."""
    spec, status = teardown["spec"], teardown.get("status") or {}
    # A request's status has no digest while the plan covers something that its account may not read.
    if spec.get("suspend") or status.get("digest") in (None, spec.get("approvedDigest")):
        return False
    reasons = {blocker["reason"] for blocker in status.get("blockers", ())}
    admits_dependents = spec.get("dependents") == "Delete" and "approvedDigest" in spec
    grown = Reason.NEW_DATA in reasons or (admits_dependents and Reason.DEPENDENT in reasons)
    return grown or phase_of(teardown) is Phase.AWAITING_APPROVAL


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()
