"""Gets consent to destroy data: at the terminal, or by printing the command that gives it."""

import shlex
import sys
from collections.abc import Iterator

from orchestrator.cli.output.terminal import ERR, Line, confirm, count
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.planner.consent import lacking_consent


def types_to_consent_to(plan: Plan) -> tuple[str, ...]:
    """Returns the types whose consent would let a refused plan through. There are none if anything else refuses it."""
    if any(blocker.reason is not Reason.NO_CONSENT for blocker in plan.blockers):
        return ()
    return tuple(sorted({str(step.record.type) for step in lacking_consent(plan)}))


def consent_lines(plan: Plan) -> Iterator[Line]:
    """Yields the narrowest command that would go through, if consent is all that is missing."""
    if types := types_to_consent_to(plan):
        words = sys.argv[1:]
        end = words.index("--") if "--" in words else len(words)
        words[end:end] = (word for type in types for word in ("--destroy", type))
        yield ["To consent to just these types: ", (shlex.join(["unwind", *words]), "cyan")]


async def confirm_destruction(keys: int, plan: Plan) -> bool:
    """Asks the second question, which lists all that the plan destroys."""
    destroyed = [step for step in plan.steps.values() if step.destroys]
    ERR.line(("This cannot be undone:", "red"))
    ERR.lines(["  ", step.record.ref, (f"  {step.destroys}", "dim")] for step in destroyed)
    return await confirm(keys, f"Destroy the data of {count(len(destroyed), 'object')}?")
