"""Gets consent to destroy data at the terminal."""

from enum import Enum, auto

from orchestrator.cli.output.plan_text import PlanText
from orchestrator.cli.output.terminal import ERR, ask, count, is_yes
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.trash import SUGGESTED_DURATION


class Answer(Enum):
    YES = auto()
    NO = auto()
    TRASH = auto()


def types_to_consent_to(plan: Plan) -> tuple[str, ...]:
    """Returns the types whose consent would let a refused plan through. There are none if anything else refuses it."""
    if any(blocker.reason is not Reason.NO_CONSENT or not blocker.flags for blocker in plan.blockers):
        return ()
    return tuple(sorted({flag.value for blocker in plan.blockers for flag in blocker.flags}))


async def ask_consent(keys: int, plan: Plan, trashable: int) -> Answer:
    """Asks the second question, under a list of what the plan destroys. `trashable` volumes could go to the trash."""
    ERR.lines(PlanText(plan).destruction_lines())
    destroyed = [step for step in plan.steps.values() if step.destroys or step.unlisted]
    if trashable:
        volumes = count(trashable, "volume")
        ERR.line(f"Answer t to keep {volumes} in the trash for {SUGGESTED_DURATION}, where `unwind restore` finds it.")
    choices = "[t/y/N]" if trashable else "[y/N]"
    typed = await ask(keys, f"Destroy the data of {count(len(destroyed), 'object')}? {choices}")
    if trashable and typed in ("t", "trash"):
        return Answer.TRASH
    return Answer.YES if is_yes(typed) else Answer.NO
