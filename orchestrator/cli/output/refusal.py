"""Prints why a plan is refused, and the command to run next."""

import shlex
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import TypeVar

from orchestrator.cli.output.layout import Section, SectionEntry, by_type, command_lines, fit, page_width, wrap
from orchestrator.cli.output.terminal import Line
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import escape_ref
from orchestrator.core.model.trash import SUGGESTED_DURATION

_T = TypeVar("_T")
_COMMAND_LINES = 4
_PAGE = 40
_TRASH_LEAD = "Nothing was changed. To go ahead, and keep the volumes in the trash for an undo, run"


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
    entries: list[SectionEntry] = []
    for blocker in chosen:
        entry: SectionEntry = [[line] for line in wrap(blocker.message, width, most, "  ", "    ")]
        if blocker.remedy and blocker.remedy not in said:
            said.add(blocker.remedy)
            entry += [[(line, "cyan")] for line in _remedy_lines(blocker, width)]
        entries.append(entry)

    def rest(shown: int) -> Line:
        return [(f"  and {len(blockers) - shown:,} more; --full lists all", "dim")]

    return Section([(title, "red")], entries, len(blockers), rest, most=14, shown=len(blockers) if full else 0)


def _remedy_lines(blocker: Blocker, width: int) -> list[str]:
    """Wrap only advice on flags. Any other remedy may hold a command, which cannot be pasted with a line break."""
    if blocker.flags:
        return wrap(blocker.remedy, width, None, "    -> ", " " * 7)
    return [f"    -> {blocker.remedy}"]


def blocker_lines(title: str, blockers: list[Blocker], full: bool) -> list[Line]:
    section = blocker_section(title, blockers, page_width(), full)
    fit([section], _PAGE)
    return section.lines()


def own_command(*, without: str = "") -> list[str]:
    """Return this process's command line as one that deletes, less one flag that takes a value."""
    program = ["kubectl", "unwind"] if sys.argv[0].endswith("kubectl-unwind") else ["unwind"]
    words = [*program, "delete"]
    given = (word for word in sys.argv[2:] if word.partition("=")[0] != "--dry-run")
    for word in given:
        if not without or word.partition("=")[0] != without:
            words.append(word)
        elif "=" not in word:
            next(given, None)
    return words


def own_command_with(blockers: Iterable[Blocker]) -> list[str]:
    """Return the words of this process's command line, with the flags that clear these blockers."""
    return _with_flags(own_command(), _flag_words(blockers))


def next_command(plan: Plan, width: int, with_dependents: Plan | None = None) -> Iterator[Line]:
    """Print the command that gets past the refusal: this one, with the narrowest flags that clear the blockers."""
    if plan.blockers[0].reason is Reason.PLAN_CHANGED:
        words = own_command(without="--digest")
        added = ["--digest", plan.digest]
        lead = "Nothing was changed. Once the plan above is reviewed, run"
    else:
        words = own_command()
        added = _flag_words([*plan.blockers, *(with_dependents.blockers if with_dependents else ())])
        lead = _lead(plan, with_dependents, width)
        flags_suffice = with_dependents is None and all(each.flags for each in plan.blockers)
        if flags_suffice and any(each.can_trash for each in plan.blockers):
            yield from _command(_TRASH_LEAD, words, _trash_words(plan), width)
            lead = "To destroy them instead, run"
        else:
            lead = f"Nothing was changed. {lead}"
    yield from _command(lead, words, added, width)


def _trash_words(plan: Plan) -> list[str]:
    """Return the flags that put the volumes in the trash, and clear the other blockers."""
    return ["--trash", SUGGESTED_DURATION, *_flag_words(each for each in plan.blockers if not each.can_trash)]


def _command(lead: str, words: list[str], added: list[str], width: int) -> Iterator[Line]:
    """Print a command under its lead, or only the added flags if it is too long."""
    lines = list(command_lines(map(shlex.quote, _with_flags(words, added)), width))
    if len(lines) > _COMMAND_LINES:
        lead += " `unwind delete` with the same arguments" + (" and" if added else "")
        lines = list(command_lines(map(shlex.quote, added), width)) if added else []
    if len(lines) > _COMMAND_LINES:
        lead += " the flags that --full lists"
        lines = []
    yield from ([(line, "bold")] for line in wrap(lead + (":" if lines else "."), width, None))
    yield from ([(line, "cyan")] for line in lines)


def _lead(plan: Plan, with_dependents: Plan | None, width: int) -> str:
    """Say what the command does. It consents to the dependents' data too, which the plan above does not show."""
    settled = all(blocker.flags for blocker in plan.blockers)
    if with_dependents is None:
        return "To go ahead, run" if settled else "When that is settled, run"
    further = [step.record for id, step in with_dependents.steps.items() if step.destroys and id not in plan.steps]
    data = further[0].ref if len(further) == 1 else by_type(further, width)
    also = f", which also destroys the data of {data}" if further else ""
    return f"{'To' if settled else 'When the rest is settled, to'} delete the dependents too{also}, run"


def _flag_words(blockers: Iterable[Blocker]) -> list[str]:
    flags = sorted({flag for blocker in blockers for flag in blocker.flags})
    return [word for flag in flags for word in (flag.name, escape_ref(flag.value)) if word]


def _with_flags(words: list[str], flags: list[str]) -> list[str]:
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *flags, *words[end:]]
