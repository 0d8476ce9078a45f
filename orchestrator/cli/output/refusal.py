"""Prints why a plan is refused, and the command to run next."""

import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import TypeVar

from orchestrator.cli.output.layout import Entry, Section, command_lines, fit, page_width, wrap
from orchestrator.cli.output.terminal import Line
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, escape_ref
from orchestrator.core.planner.checks.consent import lacking_consent

_T = TypeVar("_T")
_COMMAND_LINES = 4
_PAGE = 40


def interleaved(groups: Iterable[list[_T]]) -> list[_T]:
    """Take one from each group in turn, so that a list which is cut short still shows every kind."""
    return [item for item in chain.from_iterable(zip_longest(*groups)) if item is not None]


def blocker_section(title: str, blockers: list[Blocker], width: int, full: bool) -> Section:
    by_reason = defaultdict(list)
    for blocker in blockers:
        by_reason[blocker.reason].append(blocker)
    chosen = blockers if full else interleaved(by_reason.values())[:_PAGE]
    # A server's error can fill three lines before the message comes to its point, so a lone blocker gets more.
    # A remedy is a command, and is never cut.
    most = None if full else 6 if len(blockers) == 1 else 3
    said: set[str] = set()
    entries: list[Entry] = []
    for blocker in chosen:
        entry: Entry = [[line] for line in wrap(blocker.message, width, most, "  ", "    ")]
        if blocker.remedy and blocker.remedy not in said:
            said.add(blocker.remedy)
            entry += [[(line, "cyan")] for line in wrap(blocker.remedy, width, None, "    -> ", " " * 7)]
        entries.append(entry)

    def rest(shown: int) -> Line:
        return [(f"  and {len(blockers) - shown:,} more; --full lists all", "dim")]

    return Section([(title, "red")], entries, len(blockers), rest, most=14, shown=len(blockers) if full else 0)


def blocker_lines(title: str, blockers: list[Blocker], full: bool) -> list[Line]:
    section = blocker_section(title, blockers, page_width(), full)
    fit([section], _PAGE)
    return section.lines()


def own_command(*, without: str = "") -> list[str]:
    """Return the words of this process's command line, less one flag that takes a value."""
    words, given = ["kubectl", "unwind"] if sys.argv[0].endswith("kubectl-unwind") else ["unwind"], iter(sys.argv[1:])
    for word in given:
        if not without or word.partition("=")[0] != without:
            words.append(word)
        elif "=" not in word:
            next(given, None)
    return words


def next_command(plan: Plan, width: int) -> Iterator[Line]:
    """Add the narrowest flags that would clear the blockers, where flags can clear them all."""
    words, types = own_command(), {step.record.ref: str(step.record.type) for step in lacking_consent(plan)}
    planned = {step.record.ref for step in plan.steps.values()}
    flags = dict.fromkeys(_clearing(blocker, words, types, planned) for blocker in plan.blockers)
    if plan.blockers[0].reason is Reason.PLAN_CHANGED:
        words, flags = own_command(without="--digest"), {("--digest", plan.digest): None}
        lead = "Nothing was changed. Once the plan above is reviewed, run"
    elif () in flags:
        flags, lead = {}, "Nothing was changed. When that is settled, run"
    elif ("--with-dependents",) in flags:
        # This widens the scope, so consent to its data waits until that has been shown.
        flags, lead = {("--with-dependents",): None}, "Nothing was changed. To delete the dependents too, run"
    else:
        lead = "Nothing was changed. To accept that, run"
    added = [word for flag in sorted(flags) for word in flag]
    end = words.index("--") if "--" in words else len(words)
    lines = list(command_lines(map(shlex.quote, [*words[:end], *added, *words[end:]]), width))
    if len(lines) > _COMMAND_LINES:
        lead += " the same command" + (" with" if added else "")
        lines = list(command_lines(map(shlex.quote, added), width)) if added else []
    if len(lines) > _COMMAND_LINES:
        lead, lines = f"{lead} the flags that --full lists", []
    yield from ([(line, "bold")] for line in wrap(lead + (":" if lines else "."), width, 2))
    yield from ([(line, "cyan")] for line in lines)


def _clearing(blocker: Blocker, given: list[str], types: dict[str, str], planned: set[str]) -> tuple[str, ...]:
    match blocker.reason:
        case Reason.DEPENDENT if "--with-dependents" not in given:
            return ("--with-dependents",)
        case Reason.DEPENDENT if blocker.ref not in planned:
            return ("--ignore-dependent", escape_ref(blocker.ref))
        case Reason.NO_CONSENT if blocker.ref in types:
            return ("--destroy", types[blocker.ref])
        case Reason.DELETION_PROTECTION:
            return ("--lift-protection",)
        case Reason.UNREACHABLE if blocker.remedy and blocker.ref != f"{HUB}:":
            return ("--ignore-cluster", blocker.ref.removesuffix(":"))
    return ()
