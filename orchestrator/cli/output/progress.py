"""Prints the progress of `delete`: one live line, and each wait that lasts longer than it should.

Without a terminal, an occasional count takes the live line's place. `--full` adds a line for each event.
"""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

import yaml

from orchestrator.cli.output.layout import by_type
from orchestrator.cli.output.terminal import Line, Screen, printable
from orchestrator.core.explain.causes import ENDS_BY_ITSELF
from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Action, Blocker, Step
from orchestrator.core.model.records import Record
from orchestrator.engine.executor.run import Run
from orchestrator.engine.monitor import Monitor
from orchestrator.kube.client import Object

_TICK = 0.1
_EXPLAIN_EVERY = 2.0
# How long a run may stand still before it says why: for a fault, and for a wait that ends by itself. The second is
# longer than a Pod's default grace period.
_PATIENCE_WITH_FAULTS = 2.0
_PATIENCE = 45.0
_WAITS_SHOWN = 5
_FIRST_COUNT = 10.0
_MOST_BETWEEN_COUNTS = 60.0
# These writes are not in the plan, so they are always reported.
_UNPLANNED = ("revert", "restore")
_VERBS = {
    "abandon": "abandoned",
    "delete": "deleting",
    "change": "changing",
    "revert": "reverted",
    "restore": "restored",
    "copy": "copied",
    "hook": "running",
}

_Report = Callable[[Run, float], None]  # shows how far a run has come after so many seconds


class Progress(Monitor):
    def __init__(self, screen: Screen, full: bool = False) -> None:
        self.remnants: list[Object] = []
        self._has_backup = False
        self._full = full
        self._screen = screen
        self._lines: list[Line] = []
        self._gone: set[Id] = set()
        self._last_errors: dict[str, str] = {}
        self._explained: set[Hashable] = set()
        self._write: Callable[[list[Line]], None] = screen.lines

    def wrote(self, verb: str, record: Record, why: str, teardown: str) -> None:
        if verb not in _VERBS or not (self._full or verb in _UNPLANNED):
            return
        # The watch can be quicker than the reply.
        if verb == "delete" and record.id in self._gone:
            return
        reason = "" if verb in ("delete", "abandon") else f"  {why}"
        self._lines.append([f"{_VERBS[verb]:<9} {record.ref}", (reason, "dim")])

    def gone(self, step: Step, seconds: float | None, teardown: str) -> None:
        if not self._full:
            return
        self._gone.add(step.record.id)
        word = "orphaned " if step.action is Action.ORPHAN else "gone     "
        took = f"  {seconds:.1f}s" if seconds and seconds >= 1 else ""
        self._lines.append([(word, "green"), " ", step.record.ref, (took, "dim")])

    def failed(self, step: Step, blocker: Blocker, teardown: str) -> None:
        cause = _cause(blocker.reason, blocker.ref)
        is_news = self._last_errors.get(blocker.ref) != blocker.message if self._full else cause not in self._explained
        self._last_errors[blocker.ref] = blocker.message
        self._explained.add(cause)
        if is_news:
            self._lines.append([("held     ", "yellow"), " ", str(blocker)])

    def noted(self, message: str, teardown: str) -> None:
        self._lines.append([("note     ", "yellow"), " ", message])

    def saved(self, objects: int) -> None:
        self._has_backup = True

    def left(self, remnant: Object, stored: bool) -> None:
        self.remnants.append(remnant)
        ref = remnant["spec"]["ref"]
        name = remnant["metadata"]["name"]
        if stored and self._full:
            self._lines.append([f"recorded  {ref}", (f"  as remnant/{name}", "dim")])
        if stored:
            return
        if self._has_backup:
            self._lines.append([f"left      {ref}", ("  with no Remnant here; the backup has its manifests", "dim")])
            return
        self._lines.append([(f"# {ref} is left behind, and no Remnant can be stored here. Keep this one:", "yellow")])
        self._lines += [[line] for line in ("---", *yaml.safe_dump(remnant, sort_keys=False).splitlines(), "...")]
        # It must be out before the object is gone.
        self.flush()

    def flush(self) -> None:
        lines = self._lines
        self._lines = []
        if lines:
            self._write(lines)

    async def show(self, run: Run) -> None:
        """Print progress until cancelled."""
        began = time.monotonic()
        next_explanation = began
        with self._live_line() if self._screen.stream.isatty() else self._counts() as report:
            while True:
                await asyncio.sleep(_TICK)
                now = time.monotonic()
                stalled_for = now - run.progressed_at
                if stalled_for >= _PATIENCE_WITH_FAULTS and now >= next_explanation:
                    await self._explain(run, only_faults=stalled_for < _PATIENCE and not self._full)
                    next_explanation = now + _EXPLAIN_EVERY
                report(run, now - began)
                self.flush()

    async def _explain(self, run: Run, only_faults: bool) -> None:
        """Say what the run is waiting for, once for each cause."""
        for cause, text in (await _waits(run, only_faults)).items():
            if cause not in self._explained:
                self._explained.add(cause)
                self._lines.append([("waiting  ", "yellow"), " ", text])

    @contextmanager
    def _counts(self) -> Iterator[_Report]:
        """In a log, print a count at growing intervals."""
        due = _FIRST_COUNT

        def report(run: Run, seconds: float) -> None:
            nonlocal due
            if seconds >= due:
                due = seconds + min(seconds, _MOST_BETWEEN_COUNTS)
                self._lines.append([f"{f'{seconds:.0f}s':<9} {_count(run)}: {by_type(_remaining(run), 70)}"])

        yield report

    @contextmanager
    def _live_line(self) -> Iterator[_Report]:
        """On a terminal, keep a bar and a count beneath whatever else is printed."""
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        def text(line: Line) -> Text:
            return Text.assemble(*(printable(p) if isinstance(p, str) else (printable(p[0]), p[1]) for p in line))

        def report(run: Run, seconds: float) -> None:
            bar = ProgressBar(run.gone + len(run.state.remaining), run.gone, 30)
            row = Table.grid(padding=(0, 1))
            row.add_row(bar, Text(f"{_count(run)}, {seconds:.0f}s"))
            live.update(row, refresh=True)

        console = Console(file=self._screen.stream)
        with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
            self._write = lambda lines: console.print(Text("\n").join(map(text, lines)), soft_wrap=True)
            try:
                yield report
            finally:
                self._write = self._screen.lines


def _count(run: Run) -> str:
    return f"{run.gone:,} gone, {len(run.state.remaining):,} to go"


def _remaining(run: Run) -> list[Record]:
    return [run.state.plan.steps[id].record for id in run.state.remaining]


async def wait_texts(run: Run) -> list[str]:
    """Say what the run is waiting for, once for each cause."""
    return list((await _waits(run, only_faults=False)).values())


async def _waits(run: Run, only_faults: bool) -> dict[Hashable, str]:
    """Return the text of each wait, by its cause."""
    waits: dict[Hashable, str] = {}
    for blocker in run.blockers:
        if len(waits) < _WAITS_SHOWN:
            waits.setdefault(_cause(blocker.reason, blocker.ref), str(blocker))
    blocking = {blocker.reason for blocker in run.blockers}
    for stall in await run.waiting(_WAITS_SHOWN):
        if stall.reason not in blocking and not (only_faults and stall.reason in ENDS_BY_ITSELF):
            text = stall.message if stall.ref in stall.message else f"{stall.ref}: {stall.message}"
            waits.setdefault(_cause(stall.reason, stall.ref), text)
    return waits


def _cause(reason: str, ref: str) -> Hashable:
    """Objects of one type and namespace that wait for one reason share a cause."""
    return reason, ref.rpartition("/")[0] or ref
