"""Reads the manual's pages, and compares the output that they show with real output."""

import re
from dataclasses import dataclass

from tests.support.paths import ROOT

GUIDES = ROOT / "docs" / "guides"
PAGES = sorted(
    [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "orchestrator/README.md", ROOT / "tests/README.md"]
)

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
_COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.M)
# What differs between two runs of one command.
_VARYING = re.compile(
    r"""
      \d{8}-\d{6}-[0-9a-f]{4}                          # a run's name
    | [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}        # a UID
    | \d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?Z?)?        # a date
    | \b[0-9a-f]{8,}\b                                 # a digest, or a random name
    | (?<=127\.0\.0\.1:)\d+                            # a port
    | \b\d+(\.\d+)?\ ?(s|seconds?)\b                   # a short time
    """,
    re.X,
)
# A run prints its progress only if it is slow, which depends on the machine.
_PROGRESS = re.compile(r"^.*\b\d+ gone, \d+ to go\b.*\n", re.M)


@dataclass(frozen=True)
class Example:
    """One command of a `console` block, and the output below it. A line `...` stands for any lines."""

    command: str
    output: str

    def shows(self, output):
        parts = (re.escape(_comparable(part)) for part in re.split(r"^ *\.\.\.\n", self.output, flags=re.M))
        return re.fullmatch(".*".join(parts), _comparable(output)) is not None


def without_progress(output):
    return _PROGRESS.sub("", output)


def _comparable(output):
    return " ".join(_VARYING.sub("?", output).split())


def blocks(text, language):
    return [body for named, body in _BLOCK.findall(text) if named == language]


def prose(text):
    return _BLOCK.sub("", text)


def examples(text):
    return [Example(*found) for block in blocks(text, "console") for found in _COMMAND.findall(block)]


def files(text):
    """Return the YAML blocks whose first line is a comment with a file's name, by that name."""
    return {found[1]: block for block in blocks(text, "yaml") if (found := re.match(r"# (\S+\.yaml)\n", block))}


def with_outputs(text, outputs):
    """Return the page with these outputs below its commands, except where it shows them already."""
    remaining = iter(outputs)

    def command(found):
        output = next(remaining)
        return found[0] if Example(*found.groups()).shows(output) else f"$ {found[1]}\n{output}"

    def block(found):
        return f"```console\n{_COMMAND.sub(command, found[2])}```" if found[1] == "console" else found[0]

    return _BLOCK.sub(block, text)
