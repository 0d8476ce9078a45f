"""Prints the progress of `delete`: a line for each event, and what the run is waiting on.

In a large run only the events that matter get a line. Without a terminal, a count every few seconds shows the rest.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import yaml

from orchestrator.cli.output.layout import by_type
from orchestrator.cli.output.terminal import Line, Screen, printable
from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Action, Blocker, Step
from orchestrator.core.model.records import Record
from orchestrator.engine.executor.run import Run
from orchestrator.engine.monitor import Monitor
from orchestrator.kube.client import Object

_TICK = 0.1
_STALLED_AFTER = 2.0
_EXPLAIN_EVERY = 2.0
_REPEAT_EVERY = 60.0
_WAITS_SHOWN = 5
_COUNT_EVERY = 5.0
_LARGE_RUN = 50
_VERBS = {
    "abandon": "abandoned",
    "delete": "deleting",
    "change": "changing",
    "revert": "reverted",
    "restore": "restored",
    "copy": "copied",
    "hook": "running",
}


class Progress(Monitor):
    def __init__(self, screen: Screen, full: bool = False) -> None:
        self.remnants: list[Object] = []
        self._full = full
        self._terse = False
        self._screen = screen
        self._lines: list[Line] = []
        self._gone: set[Id] = set()
        self._last_errors: dict[str, str] = {}
        self._write: Callable[[list[Line]], None] = screen.lines

    def wrote(self, verb: str, record: Record, why: str, teardown: str) -> None:
        # The watch can be quicker than the reply.
        if verb in _VERBS and not (verb == "delete" and (self._terse or record.id in self._gone)):
            self._lines.append(
                [f"{_VERBS[verb]:<9} {record.ref}", (f"  {why}" if verb not in ("delete", "abandon") else "", "dim")]
            )

    def gone(self, step: Step, seconds: float | None, teardown: str) -> None:
        self._gone.add(step.record.id)
        if self._terse and not (step.destroys or step.leaves):
            return
        word = "orphaned " if step.action is Action.ORPHAN else "gone     "
        took = f"  {seconds:.1f}s" if seconds and seconds >= 1 else ""
        self._lines.append([(word, "green"), " ", step.record.ref, (took, "dim")])

    def failed(self, step: Step, blocker: Blocker, teardown: str) -> None:
        if self._last_errors.get(blocker.ref) != blocker.message:
            self._last_errors[blocker.ref] = blocker.message
            self._lines.append([("held     ", "yellow"), " ", blocker.message])

    def noted(self, message: str, teardown: str) -> None:
        self._lines.append([("note     ", "yellow"), " ", message])

    def left(self, remnant: Object, stored: bool) -> None:
        self.remnants.append(remnant)
        ref, name = remnant["spec"]["ref"], remnant["metadata"]["name"]
        if stored:
            self._lines.append([f"recorded  {ref}", (f"  as remnant/{name}", "dim")])
            return
        self._lines.append([(f"# {ref} is left behind, and no Remnant can be stored here. Keep this one:", "yellow")])
        self._lines += [[line] for line in ("---", *yaml.safe_dump(remnant, sort_keys=False).splitlines(), "...")]
        # It must be out before the object is gone.
        self.flush()

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        if lines:
            self._write(lines)

    async def show(self, run: Run) -> None:
        """Print progress until cancelled."""
        began, explained_at, printed_at = time.monotonic(), 0.0, 0.0
        waits: list[str] = []
        counted_at, counted = began, 0
        self._terse = len(run.state.remaining) > _LARGE_RUN and not self._full
        with self._status() as status:
            while True:
                await asyncio.sleep(_TICK)
                now = time.monotonic()
                if now - run.progressed_at < _STALLED_AFTER:
                    waits = []
                elif now - explained_at >= _EXPLAIN_EVERY:
                    earlier, waits, explained_at = waits, await wait_texts(run), now
                    if status is None and (waits != earlier or now - printed_at >= _REPEAT_EVERY):
                        self._lines += [[("waiting  ", "yellow"), " ", text] for text in waits]
                        printed_at = now
                if status is None and now - counted_at >= (_COUNT_EVERY if run.gone > counted else _REPEAT_EVERY):
                    counted_at, counted = now, run.gone
                    self._lines.append(_count_line(run, now - began))
                self.flush()
                if status is not None:
                    status(run.gone, len(run.state.remaining), now - began, waits)

    @contextmanager
    def _status(self) -> Iterator[Callable[[int, int, float, list[str]], None] | None]:
        """On a terminal, a bar and the present waits stay beneath the scrolling lines."""
        if not self._screen.stream.isatty():
            yield None
            return
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        def text(line: Line) -> Text:
            return Text.assemble(*(printable(p) if isinstance(p, str) else (printable(p[0]), p[1]) for p in line))

        def update(gone: int, left: int, seconds: float, waits: list[str]) -> None:
            row = Table.grid(padding=(0, 1))
            row.add_row(ProgressBar(gone + left, gone, 30), Text(f"{gone:,} gone, {left:,} to go, {seconds:.0f}s"))
            live.update(Group(row, *(text([("waiting  ", "yellow"), " ", wait]) for wait in waits)), refresh=True)

        console = Console(file=self._screen.stream)
        with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
            self._write = lambda lines: console.print(Text("\n").join(map(text, lines)), soft_wrap=True)
            try:
                yield update
            finally:
                self._write = self._screen.lines


def _count_line(run: Run, seconds: float) -> Line:
    remaining = [run.state.plan.steps[id].record for id in run.state.remaining]
    return [f"{f'{seconds:.0f}s':<9} {run.gone:,} gone, {len(remaining):,} to go: {by_type(remaining, 70)}"]


async def wait_texts(run: Run) -> list[str]:
    blockers = [str(blocker) for blocker in run.blockers[:_WAITS_SHOWN]]
    waits = [s.message if s.ref in s.message else f"{s.ref}: {s.message}" for s in await run.waiting(_WAITS_SHOWN)]
    return list(dict.fromkeys([*blockers, *waits]))[:_WAITS_SHOWN]
