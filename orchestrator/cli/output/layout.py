"""Fits sections of text into a given width and height."""

import re
import shutil
import textwrap
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass

from orchestrator.cli.output.terminal import Line, printable
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import Type

SectionEntry = list[Line]

# Best kept on one line: a count and its noun, a flag and its value, a kind and its name, a command.
_PHRASE = re.compile(r"(?<!\S)(?:(?:[\d,]+|--[\w-]+|[A-Z]\w+) \S+|(?:kubectl|unwind) [^,;]+)")


def page_width() -> int:
    return max(40, min(120, shutil.get_terminal_size((120, 40)).columns))


@dataclass
class Section:
    """Shows as many entries as there is room for. `rest` gives the one line that stands for those after the first N."""

    title: Line | None
    entries: list[SectionEntry]  # the first of them, at least a page's worth
    total: int
    rest: Callable[[int], Line]
    most: int  # the lines that its entries may take
    shown: int = 0

    def body(self) -> list[Line]:
        lines = [line for entry in self.entries[: self.shown] for line in entry]
        return [*lines, self.rest(self.shown)] if self.shown < self.total else lines

    def lines(self) -> list[Line]:
        return [*filter(None, [self.title]), *self.body(), []] if self.total else []

    def height(self) -> int:
        """Count the lines of the body without making them."""
        return sum(map(len, self.entries[: self.shown])) + (self.shown < self.total)


def fit(sections: list[Section], height: int) -> None:
    """Give the sections one more entry each, in turn and the most important first, until `height` is used up."""
    room = height - sum(len(section.lines()) for section in sections)
    growing = sections
    while growing := [section for section in growing if section.shown < len(section.entries)]:
        for section in list(growing):
            before = section.height()
            section.shown += 1
            if section.height() > section.most or section.height() - before > room:
                section.shown -= 1
                growing.remove(section)
            room -= section.height() - before


def wrap(text: str, width: int, most: int | None, first: str = "", then: str = "") -> list[str]:
    """Break text into `most` lines at most, indented by `first` and `then`."""
    wrapper = textwrap.TextWrapper(width, first, then or first, break_on_hyphens=False)
    # NUL, which `printable` never leaves, stands for a space that must not break.
    room = width - len(then or first)
    joined = _PHRASE.sub(lambda found: found[0].replace(" ", "\0" if len(found[0]) < room else " "), printable(text))
    lines = [line.replace("\0", " ") for line in wrapper.wrap(joined)]
    if most and len(lines) > most:
        last = lines[most - 1]
        whole_words = last if len(last) <= width - 4 else last[: width - 3].rpartition(" ")[0]
        return [*lines[: most - 1], f"{whole_words if whole_words.strip() else last[: width - 4]} ..."]
    return lines


def command_lines(words: Iterable[str], width: int) -> Iterator[str]:
    """Break a command between its quoted words, so that it can still be pasted."""
    line = " "
    for word in words:
        if line.strip() and len(line) + len(word) + 3 > width:
            yield f"{line} \\"
            line = "   "
        line += f" {word}"
    yield line


def place_lines(places: Mapping[str, str], only_read: Container[str] = ()) -> list[str]:
    """Say which context each cluster is. A lone cluster needs no name, since no reference carries it."""
    if len(places) == 1:
        return [place[:1].upper() + place[1:] for place in places.values()]
    return [f"{name}{' (only read)' if name in only_read else ''}: {place}" for name, place in places.items()]


def by_type(records: Iterable[Record], room: int) -> str:
    """Return "3 Deployments, 1 Secret", the most numerous first, in about `room` characters."""
    counts = Counter(record.type for record in records).most_common()
    parts = [f"{number:,} {type.kind if number == 1 else _plural(type)}" for type, number in counts]
    others = 0
    while len(text := ", ".join(parts) + (f" and {others:,} more" if others else "")) > room and len(parts) > 1:
        parts.pop()
        others += counts[len(parts)][1]
    return text


def by_name_or_type(records: list[Record], room: int) -> str:
    """Like `by_type`, but name each object that is the only one of its type, if there is room for them all."""
    counts = Counter(record.type for record in records)
    names = {record.type: record.name for record in records}
    parts = (f"{t.kind} {names[t]}" if n == 1 else f"{n:,} {_plural(t)}" for t, n in counts.most_common())
    return text if len(text := ", ".join(parts)) <= room else by_type(records, room)


def _plural(type: Type) -> str:
    """Spell the plural with the kind's capitals: NetworkPolicies."""
    stem = next((type.kind[:n] for n in (len(type.kind), -1) if type.plural.startswith(type.kind[:n].lower())), "")
    return stem + type.plural[len(stem) :]
