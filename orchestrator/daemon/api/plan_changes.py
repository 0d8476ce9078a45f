"""Says what is new in a plan to someone who has read an earlier one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Plan, Step
from orchestrator.core.model.request import Memory

_KEPT_AT_MOST = 6

Steps = Mapping[Id, Step]


class PlanChange(NamedTuple):
    step: Step
    label: str  # added, changed or removed
    text: str


class EarlierPlans:
    """The steps of one Teardown under each digest that a reviewer may have read, oldest first."""

    def __init__(self, uid: str) -> None:
        self.uid = uid
        self._steps: dict[str, Steps] = {}

    def note(self, plan: Plan, approved: str) -> None:
        """Keeps the oldest digest and the latest few. Those before the approved one no longer matter."""
        self._steps.setdefault(plan.digest, plan.steps)
        digests = list(self._steps)
        if approved in digests:
            digests = digests[digests.index(approved) :]
        if len(digests) > _KEPT_AT_MOST:
            del digests[1]
        self._steps = {digest: self._steps[digest] for digest in digests}

    def other_than(self, digest: str) -> dict[str, Steps]:
        return {each: steps for each, steps in self._steps.items() if each != digest}


def changes_since_acceptance(plan: Plan, memory: Memory) -> Iterator[PlanChange]:
    for id, step in plan.steps.items():
        is_new_data = step.destroys and id not in (memory.consented or ())
        if is_new_data or (id in plan.dependents and id not in memory.dependents):
            yield PlanChange(step, "added", _fate(step))


def changes_since(plan: Plan, earlier: Sequence[Steps]) -> Iterator[PlanChange]:
    """Yields what differs from any of the earlier plans, since the reviewer may have read any one of them."""
    for id, step in plan.steps.items():
        if _is_churn(step):
            continue
        if any(id not in steps for steps in earlier):
            yield PlanChange(step, "added", _fate(step))
        elif before := next((_fate(steps[id]) for steps in earlier if _fate(steps[id]) != _fate(step)), ""):
            yield PlanChange(step, "changed", f"{_fate(step)}; before: {before}")
    removed = {id: step for steps in earlier for id, step in steps.items() if id not in plan.steps}
    for step in removed.values():
        if not _is_churn(step):
            yield PlanChange(step, "removed", "no longer in the plan")


def _is_churn(step: Step) -> bool:
    """Whether a controller replaces the object as a matter of course, and no approval covers it."""
    return bool(step.record.series) and not step.digest_line


def _fate(step: Step) -> str:
    if step.trashes:
        return "delete, moving its data to the trash"
    return f"{step.action}, destroying its data" if step.destroys else step.action.value
