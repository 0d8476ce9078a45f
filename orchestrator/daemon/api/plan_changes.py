"""Says what is new in a plan to someone who has read an earlier one."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.request import Memory, ReviewedPlan
from orchestrator.daemon.controllers.reviewed_plans import as_reviewed, fate_of


class PlanChange(NamedTuple):
    id: Id  # empty for an object that is no longer in the plan
    ref: str
    label: str  # added, changed or removed
    text: str


def digest_to_approve(plan: Plan, reported: str, reviewed: Sequence[ReviewedPlan], present: Container[Id]) -> str:
    """Returns the digest that the leader has reported if it stands for this plan, and otherwise the plan's own.

    The leader's digest still counts the objects that have gone meanwhile, which a standby's plan never had.
    """
    leaders = next((each for each in reviewed if each.digest == reported), None)
    if leaders is None or plan.digest == reported:
        return plan.digest
    own = as_reviewed(plan)
    ids = (id for id in leaders.objects.keys() | own.objects.keys() if id in present)
    is_same = own.hooks == leaders.hooks and all(own.objects.get(id) == leaders.objects.get(id) for id in ids)
    return reported if is_same else plan.digest


def changes_since_acceptance(plan: Plan, memory: Memory) -> Iterator[PlanChange]:
    for id, step in plan.steps.items():
        is_new_data = step.destroys and id not in (memory.consented or ())
        if is_new_data or (id in plan.dependents and id not in memory.dependents):
            yield PlanChange(id, step.record.ref, "added", fate_of(step))


def changes_since(plan: Plan, earlier: Sequence[ReviewedPlan]) -> Iterator[PlanChange]:
    """Yields what differs from any of the earlier plans, since the reviewer may have read any one of them."""
    for id, step in plan.steps.items():
        fates = [each.objects[id].fate for each in earlier if id in each.objects]
        if step.digest_line and len(fates) < len(earlier):
            yield PlanChange(id, step.record.ref, "added", fate_of(step))
        elif before := next((fate for fate in fates if fate != fate_of(step)), ""):
            yield PlanChange(id, step.record.ref, "changed", f"{fate_of(step)}; before: {before}")
    removed = {was.ref for each in earlier for id, was in each.objects.items() if id not in plan.steps}
    for ref in removed:
        yield PlanChange("", ref, "removed", "no longer in the plan")
