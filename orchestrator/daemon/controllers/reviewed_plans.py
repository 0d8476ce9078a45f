"""Remembers the plans that a Teardown has offered for approval, so that a review can say what has changed since."""

from orchestrator.core.model.plan import Plan, Step
from orchestrator.core.model.request import CoveredObject, ReviewedPlan

_MOST_PLANS = 6
# In all the plans together, since they share a ConfigMap with what the run itself must remember.
_MOST_OBJECTS = 10_000


def with_plan(reviewed: list[ReviewedPlan], plan: Plan, approved: str) -> list[ReviewedPlan]:
    """Adds a plan, and keeps the oldest and the latest few. Those before the approved one no longer matter."""
    digests = [each.digest for each in reviewed]
    kept = reviewed[digests.index(approved) :] if approved in digests else list(reviewed)
    if plan.digest not in (each.digest for each in kept):
        kept.append(as_reviewed(plan))
    while len(kept) > _MOST_PLANS or sum(len(each.objects) for each in kept) > _MOST_OBJECTS:
        del kept[1 if len(kept) > 2 else 0]
    return kept


def as_reviewed(plan: Plan) -> ReviewedPlan:
    covered = (step for step in plan.steps.values() if step.digest_line)
    objects = {step.record.id: CoveredObject(step.record.ref, fate_of(step), step.digest_line) for step in covered}
    return ReviewedPlan(plan.digest, objects, [f"{hook} {hook.fingerprint}" for hook in plan.hooks])


def fate_of(step: Step) -> str:
    if step.trashes:
        return "delete, moving its data to the trash"
    return f"{step.action}, destroying its data" if step.data_at_risk else step.action.value
