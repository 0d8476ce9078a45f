"""Writes lines to a terminal or a pipe, and escapes any text that came from a cluster or a file."""

import asyncio
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TextIO

import msgspec
import yaml

Part = str | tuple[str, str]  # text, or text and a style: bold, dim or a colour
Line = Iterable[Part]

_ANSI_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}


def printable(text: str) -> str:
    """Escapes control characters, which could move the cursor or forge a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(rows: Sequence[Sequence[str]]) -> Iterator[Line]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return (["   ".join(map(str.ljust, row, widths)).rstrip()] for row in rows)


class Screen:
    def __init__(self, name: str) -> None:
        self.failure = ""  # why some of what was written is lost
        self._name = name

    @property
    def stream(self) -> TextIO:
        stream: TextIO = getattr(sys, self._name)
        return stream

    def line(self, *parts: Part) -> None:
        self.lines([parts])

    def lines(self, lines: Iterable[Line]) -> None:
        styled = self.stream.isatty() and not os.environ.get("NO_COLOR")
        self.write("".join("".join(_text(part, styled) for part in line) + "\n" for line in lines))

    def warn(self, text: str) -> None:
        self.line(("warning: ", "yellow"), text)

    def document(self, value: object, form: str) -> None:
        """Write a value as "json" or "yaml"."""
        if form == "yaml":
            self.write(yaml.dump(msgspec.to_builtins(value), Dumper=yaml.CSafeDumper, sort_keys=False))
        else:
            text = msgspec.json.format(msgspec.json.encode(value)).decode()
            # In ASCII it is the same JSON whatever the stream's encoding.
            self.write(re.sub(r"[^\x00-\x7e]", lambda found: json.dumps(found[0])[1:-1], text) + "\n")

    def write(self, text: str) -> None:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError as error:
            self.failure = "" if isinstance(error, BrokenPipeError) else str(error.strerror)
            # A closed pipe or terminal must not end a run half-way through a step.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())


OUT = Screen("stdout")
ERR = Screen("stderr")


def keyboard(stdin_is_taken: bool) -> int | None:
    """Return the descriptor from which the user can answer, if there is one."""
    if not stdin_is_taken:
        return 0 if os.isatty(0) else None
    with suppress(OSError):
        return os.open("/dev/tty", os.O_RDONLY) if os.isatty(2) else None
    return None


async def confirm(keys: int, question: str) -> bool:
    return is_yes(await ask(keys, f"{question} [y/N]"))


def is_yes(answer: str) -> bool:
    return answer in ("y", "yes")


async def ask(keys: int, question: str) -> str:
    """Returns the line that the user types, in lower case."""
    ERR.write(f"{question} ")
    loop = asyncio.get_running_loop()
    answered = asyncio.Event()
    loop.add_reader(keys, answered.set)
    try:
        await answered.wait()
    finally:
        loop.remove_reader(keys)
    return os.read(keys, 1024).decode(errors="replace").strip().lower()


def _text(part: Part, styled: bool) -> str:
    if isinstance(part, str):
        return printable(part)
    text = printable(part[0])
    style = part[1]
    if not styled:
        return text
    return f"\x1b[{_ANSI_CODES[style]}m{text}\x1b[0m"
