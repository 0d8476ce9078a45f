"""Builds the status that a tenant reads.

Invariant: no text of a plan, a blocker or a server is copied, since any of it may name anything. A status is made of
counts, the fixed sentences below, and references that the viewer may read. `unwind why` gives the tenant the rest,
with their own rights.
"""

from collections.abc import Iterable
from typing import Any

from orchestrator.core.explain.causes import Why
from orchestrator.core.model.commands import unwind
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.tally import tally
from orchestrator.daemon.controllers.teardown_status import Phase, PhaseStatus, describe_cause, listed_steps, shortened
from orchestrator.daemon.tenants.viewer import Viewer

NOT_ADMITTED = "NotAdmitted"

_COPIED = ("startedAt", "gone", "remaining", "progress")
# The messages of these standings quote nothing but the request's own spec and digest.
_OWN_WORDS = frozenset({"InvalidSpec", "Planning", "Suspended", "AwaitingApproval", NOT_ADMITTED})
_UNSEEN = "something outside the namespace, or hidden from the account,"
_ABOUT_AN_OBJECT: dict[str, str] = {
    Reason.DEPENDENT: "needs what would be deleted, and has to go first",
    Why.WAITS: "has to go first",
    Reason.PUT_BACK: "would put back what is deleted",
    Reason.CYCLE: "is in a cycle of depends-on annotations or rules",
    Reason.PROTECTED: "is protected",
    Reason.NO_CONSENT: "holds data, or may",
    Reason.NEW_DATA: "holds data that was not in the accepted plan",
    Reason.DELETION_PROTECTION: "has deletion protection on",
    Reason.REQUIREMENT: "does not meet a DeletionPolicy's requirement",
    Reason.INVALID_DECLARATION: "has an unwind.dev annotation that cannot be understood",
    Reason.INVALID_POLICY: "is under a policy that cannot be understood",
    Reason.FORBIDDEN: "would have to be read, patched or deleted, and the account may not do that",
    Reason.HOOK: "is a hook that cannot be run",
    Reason.HOOK_FAILED: "is a hook that failed",
    Reason.DENIED: "was refused by the API server",
    Reason.OUTSIDE: "cannot go without reaching outside the namespace",
}
# Each of these names only fields that a TeardownRequest may set.
_REMEDIES: dict[str, str] = {
    Reason.DEPENDENT: "delete it too with spec.dependents: Delete",
    Reason.NO_CONSENT: "consent with spec.destroy or spec.deleteData, or keep it with spec.retain",
    Reason.NEW_DATA: "approve the new digest",
    Reason.DELETION_PROTECTION: "consent with spec.liftProtection",
    Reason.HOOK: "go on without hooks with spec.noHooks",
    Reason.HOOK_FAILED: "fix it, or go on without hooks with spec.noHooks",
}
_ABOUT_THE_RUN: dict[str, str] = {
    Reason.UNREACHABLE: "the daemon cannot read all that it has to, and keeps trying",
    Reason.NOT_SAVED: "the backup cannot be saved: let the account create and delete Secrets, or set backup: None",
    "Running": "deleting",
    "Completed": "done",
    "TargetKept": "done, but a target is kept: see status.keeps",
    Reason.PLAN_CHANGED: "finished, but not as planned: something stays that was to go, or a kept object is gone",
    "Expired": "spec.expiresAt has passed",
}


async def disclose(
    viewer: Viewer, standing: PhaseStatus, details: dict[str, Any], plan: Plan | None, settable: bool = True
) -> tuple[PhaseStatus, dict[str, Any]]:
    """Takes what an administrator would read, and returns what a tenant does. Raises KubeError.

    A request that only shows a deferred delete is not `settable`: no field of its spec has any effect.
    """
    blockers = details.get("blockers", ())
    if outside := [each for each in blockers if each["reason"] == Reason.OUTSIDE]:
        # The rest of such a plan depends on what exists elsewhere.
        shown = {"gone": details["gone"], "blockers": await _causes(viewer, outside, settable)}
        shown |= {key: details[key] for key in details.keys() & {"startedAt"}}
    else:
        shown = {key: details[key] for key in _COPIED if key in details}
        shown["blockers"] = await _causes(viewer, blockers, settable)
        # Why an object that the viewer cannot see is slow to go is none of their business.
        shown["waiting"] = await _causes(viewer, details.get("waiting", ()), settable, Why.WAITS)
        shown |= await _describe_plan(viewer, plan) if plan else {}

    phase = standing.phase
    reason = standing.reason
    if reason in _OWN_WORDS:
        return standing, shown
    if phase is Phase.BLOCKED and reason not in _ABOUT_THE_RUN and shown["blockers"]:
        reason = shown["blockers"][0]["reason"]
        message = shown["blockers"][0]["message"]
    elif phase is Phase.RUNNING and shown.get("waiting"):
        message = shown["waiting"][0]["message"]
    else:
        message = _ABOUT_THE_RUN.get(reason, reason)
    return PhaseStatus(phase, reason, message), shown


async def _causes(
    viewer: Viewer, causes: Iterable[dict[str, str]], settable: bool, unseen: str = ""
) -> list[dict[str, str]]:
    """Objects that cannot be named share one item for each reason, so not even their number shows."""
    pairs = [
        (each["ref"], each["reason"]) if await viewer.sees_ref(each["ref"]) else ("", unseen or each["reason"])
        for each in causes
    ]
    items = []
    for ref, reason in dict.fromkeys(pairs):
        sentence, remedy = _sentence_and_remedy(ref, reason, settable)
        items.append(describe_cause(ref, reason, f"{sentence}; {remedy}" if remedy else sentence, remedy))
    return items


def _sentence_and_remedy(ref: str, reason: str, settable: bool) -> tuple[str, str]:
    if reason in _ABOUT_THE_RUN:
        return _ABOUT_THE_RUN[reason], ""
    state = _ABOUT_AN_OBJECT.get(reason, f"holds the run ({reason})")
    if not ref:
        # No field of a request reaches what its account cannot see.
        return f"{_UNSEEN} {state}: ask an administrator", ""
    if reason == Reason.OUTSIDE:
        return f"{ref} {state}", f"ask an administrator to run: {unwind('delete', ref)}"
    if reason in _REMEDIES and not settable:
        return f"{ref} {state}", f"to decide about it, run: {unwind('delete', ref)}"
    fields = f": {_REMEDIES[reason]}" if reason in _REMEDIES else ""
    return f"{ref} {state}{fields}", f"see {unwind('why', ref)}"


async def _describe_plan(viewer: Viewer, plan: Plan) -> dict[str, Any]:
    if not await viewer.can_approve(plan):
        return {}
    lists = {
        key: shortened([step.record.ref for step in steps if await viewer.sees(step.record)])
        for key, steps in listed_steps(plan).items()
    }
    hooks = shortened([str(hook) for hook in plan.hooks if await viewer.sees(hook.record)])
    # `remaining` already counts all that is deleted. What stays is counted only where the viewer may read it.
    counted = [step for step in plan.steps.values() if step.removes or await viewer.sees(step.record)]
    return {"digest": plan.digest, "summary": tally(counted).describe("to delete"), "hooks": hooks} | lists
