"""Prints a plan as text: what is destroyed, what is kept, the order, and the blockers."""

from collections import Counter
from collections.abc import Iterable, Iterator

from orchestrator.cli.output.plan_tree import tree_lines
from orchestrator.cli.output.terminal import Line, count
from orchestrator.core.model.plan import Action, Blocker, Change, Plan, Step


def plan_lines(plan: Plan) -> Iterator[Line]:
    steps = list(plan.steps.values())
    changes = {(c.record.ref, c.switch.summary): None for s in steps for c in s.pre_deletes if isinstance(c, Change)}
    yield from _section("Destroyed for good", "red", (_destroyed(step) for step in steps if step.destroys))
    yield from _section("Kept", "green", ((s.record.ref, s.reason) for s in steps if s.action is Action.KEEP))
    yield from _section("Orphaned", "yellow", (_orphaned(step) for step in steps if step.action is Action.ORPHAN))
    yield from _section("Changed first", "yellow", changes)
    if any(step.removes for step in steps):
        yield [("Order", "bold"), (" (each waits for those beneath it)", "dim")]
        yield from tree_lines(plan)
        yield []
    if plan.notes:
        yield [("Notes", "bold")]
        yield from (["  ", note] for note in plan.notes)
        yield []
    if plan.blockers:
        yield from blocker_lines("Refused", plan.blockers)
        yield ["Nothing was changed."]
    else:
        yield [(summary(plan), "bold")]


def blocker_lines(title: str, blockers: list[Blocker]) -> Iterator[Line]:
    yield [(title, "red")]
    for blocker, following in zip(blockers, [*blockers[1:], None], strict=True):
        yield ["  ", blocker.message]
        if blocker.remedy and not (following and following.remedy == blocker.remedy):
            yield ["    ", (f"-> {blocker.remedy}", "cyan")]
    yield []


def summary(plan: Plan) -> str:
    actions = Counter(step.action for step in plan.steps.values())
    going = len(plan.steps) - actions[Action.KEEP]
    destroyed = sum(bool(step.destroys) for step in plan.steps.values())
    extras = ((destroyed, "with data"), (actions[Action.ORPHAN], "orphaned"))
    details = ", ".join(f"{number:,} {what}" for number, what in extras if number)
    text = f"{count(going, 'object')} to delete" if going else "Nothing to delete"
    kept = f", {actions[Action.KEEP]:,} kept" if actions[Action.KEEP] else ""
    return f"{text}{f' ({details})' if details else ''}{kept}."


def _section(title: str, style: str, rows: Iterable[tuple[str, str]]) -> Iterator[Line]:
    if listed := list(rows):
        width = min(60, max(len(ref) for ref, _ in listed))
        yield [(title, style)]
        for ref, text in listed:
            yield ["  ", ref.ljust(width), "  ", (text, "dim")]
        yield []


def _destroyed(step: Step) -> tuple[str, str]:
    assert step.destroys is not None
    return step.record.ref, "; ".join(filter(None, (str(step.destroys), step.destroys.warning, str(step.ruling or ""))))


def _orphaned(step: Step) -> tuple[str, str]:
    assert step.leaves is not None
    external = (step.leaves.holder or step.record).external
    what = f"{external.what} {external.name}".strip() if external else "what it manages"
    return step.record.ref, f"{what} stays: {step.leaves.why}"
