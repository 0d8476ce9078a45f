"""Gets consent to destroy data at the terminal."""

from orchestrator.cli.output.plan_text import PlanText
from orchestrator.cli.output.terminal import ERR, confirm, count
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.reasons import Reason


def types_to_consent_to(plan: Plan) -> tuple[str, ...]:
    """Returns the types whose consent would let a refused plan through. There are none if anything else refuses it."""
    if any(blocker.reason is not Reason.NO_CONSENT or not blocker.flags for blocker in plan.blockers):
        return ()
    return tuple(sorted({flag.value for blocker in plan.blockers for flag in blocker.flags}))


async def confirm_destruction(keys: int, plan: Plan) -> bool:
    """Asks the second question, under a list of what the plan destroys."""
    ERR.lines(PlanText(plan).destruction_lines())
    destroyed = [step for step in plan.steps.values() if step.destroys or step.unlisted]
    return await confirm(keys, f"Destroy the data of {count(len(destroyed), 'object')}?")
