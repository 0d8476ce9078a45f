"""The Teardown controller's decisions, as pure functions. `accepted` is the digest that consent is bound to, if any."""

from collections.abc import Sequence
from datetime import datetime

from orchestrator.core.model.plan import Blocker
from orchestrator.core.model.reasons import Reason
from orchestrator.daemon.controllers.teardown_status import Phase, PhaseStatus
from orchestrator.daemon.source import Source, source_of
from orchestrator.engine.executor.results import Result, RunReport
from orchestrator.engine.teardown_spec import TeardownSpec
from orchestrator.kube.client import Object

REPORT_EVERY = 1.0
# The ttlSecondsAfterFinished of the Teardowns that the daemon makes itself.
DEFAULT_TTL = 24 * 3600
_LOOK_AT_LEAST_EVERY = 30.0


def should_accept(spec: TeardownSpec, accepted: str, digest: str, blockers: Sequence[Blocker]) -> bool:
    """Whether to bind consent to the plan with this digest: to begin, or because a plan that has grown is approved."""
    approved = spec.approved_digest == digest
    if not accepted:
        return not (blockers or spec.suspend) and (approved or spec.approval != "Manual")
    return approved and has_grown(blockers) and accepted != digest


def has_grown(blockers: Sequence[Blocker]) -> bool:
    """Whether an accepted plan has met data or dependents that a new approval may admit."""
    return any(blocker.reason in (Reason.NEW_DATA, Reason.DEPENDENT) for blocker in blockers)


def status_of(spec: TeardownSpec, accepted: str, digest: str, blockers: Sequence[Blocker]) -> PhaseStatus:
    """The phase of a Teardown that has a plan and has not ended."""
    if spec.suspend:
        return PhaseStatus(Phase.BLOCKED, "Suspended", "spec.suspend is true")
    if blockers:
        return PhaseStatus(Phase.BLOCKED, blockers[0].reason, str(blockers[0]))
    if not accepted:
        message = f"set spec.approvedDigest to {digest}"
        if spec.approved_digest and spec.approved_digest != digest:
            message = f"the approval of {spec.approved_digest} is not for the current plan: review it, and {message}"
        return PhaseStatus(Phase.AWAITING_APPROVAL, "AwaitingApproval", message)
    return PhaseStatus(Phase.RUNNING, "Running", "deleting")


def concluded(report: RunReport) -> PhaseStatus:
    """The phase of a Teardown that has nothing more to delete."""
    if report.result is Result.SETTLING:
        return PhaseStatus(Phase.RUNNING, "Running", report.waiting_for)
    # A drain that leaves a risk fails, so that nothing which waits for Complete goes on to destroy the cluster.
    for cluster, risks in report.risks.items():
        if risks:
            message = f"{cluster} is not safe to destroy: {'; '.join(risks)}"
            return PhaseStatus(Phase.FAILED, "NotSafeToDestroy", message)
    safe = f"; safe to destroy: {', '.join(report.risks)}" if report.risks else ""
    changes = f"not as planned: {'; '.join(report.departures)}" if report.departures else ""
    if kept := report.kept_targets:
        message = f"done, but {kept[0].record.ref} is kept: {kept[0].reason}{safe}"
        return PhaseStatus(Phase.COMPLETED, "TargetKept", f"{message}; {changes}" if changes else message)
    if changes:
        return PhaseStatus(Phase.COMPLETED, Reason.PLAN_CHANGED, f"finished, but {changes}{safe}")
    if report.risks:
        return PhaseStatus(Phase.COMPLETED, "Completed", f"done, and safe to destroy: {', '.join(report.risks)}")
    message = f"finished, but {report.came_back[0]}" if report.came_back else "done"
    return PhaseStatus(Phase.COMPLETED, "Completed", message)


def not_saved(error: Exception) -> PhaseStatus:
    advice = "to go without, set spec.backup: None, and leave spec.trash unset"
    return PhaseStatus(Phase.BLOCKED, Reason.NOT_SAVED, f"its backup failed: {error}; {advice}")


def has_expired(spec: TeardownSpec, source: Source, started: bool, now: datetime) -> bool:
    is_due = spec.expires_at is not None and spec.expires_at <= now
    return is_due and (source.may_expire_once_begun or not started)


def seconds_to_live(teardown: Object, now: datetime) -> float | None:
    """Returns the seconds until a Teardown is deleted, or None if it stays.

    A deferred delete that an earlier release made has no ttlSecondsAfterFinished, and gets the default.
    """
    spec = teardown["spec"]
    finished = (teardown.get("status") or {}).get("finishedAt")
    ttl = spec.get("ttlSecondsAfterFinished", DEFAULT_TTL if source_of(teardown).is_deferred_delete else None)
    if ttl is None or not finished or "deletionTimestamp" in teardown["metadata"]:
        return None
    return float(ttl) - (now - datetime.fromisoformat(finished.upper())).total_seconds()


def next_pass_in(teardown: Object, quiet: float, now: datetime) -> float:
    """Returns the seconds until the next pass if nothing changes: to retry, to explain a stall, or to expire."""
    seconds = min(_LOOK_AT_LEAST_EVERY, max(REPORT_EVERY, quiet / 4))
    text = teardown["spec"].get("expiresAt")
    left = (datetime.fromisoformat(text.upper()) - now).total_seconds() if text else 0
    return min(seconds, left) if left > 0 else seconds
