"""Gives a controller time to clean up after objects that have no finalizer to wait for.

Nothing in the cluster says when an object went, and a run that was killed a moment ago may have deleted one. So each
such controller also gets its whole settle time from the start of the run.
"""

import asyncio
import time
from collections.abc import Iterable, Iterator
from functools import partial

from orchestrator.core.model.links import Tag, program_tag
from orchestrator.core.model.records import Record
from orchestrator.engine.executor.gates.gate import Answer, Attempt, Gate, RunContext, Waiting


class SettlingGate(Gate):
    """Holds each step that would take such a controller, and the end of a drain of its cluster."""

    def __init__(self, run: RunContext) -> None:
        super().__init__(run)
        self._started = time.monotonic()
        self._busy_until: dict[Tag, float] = {}
        run.planner.subscription.observers.append(self._observe)

    def before_write(self, attempt: Attempt) -> Answer:
        return self.before_delete(attempt)

    def before_delete(self, attempt: Attempt) -> Answer:
        """Holds a DELETE that would take a controller away before its time to clean up is over."""
        busy = self._busy_controllers(self.state.graph.clusters)
        left = max((left for each, left in busy if attempt.id in self.state.plan.takers(each.id)), default=0)
        if not (left and self.state.wants_delete(attempt.step)):
            return None
        message = f"{attempt.step.record.ref} runs for {left:.0f}s more, so that its controller can clean up"
        return Waiting(partial(asyncio.sleep, left), message)

    def before_done(self) -> Waiting | None:
        """Holds the end of a drain until its controllers have had their time to clean up."""
        left = max((left for _, left in self._busy_controllers(self.state.request.drained)), default=0)
        if not left:
            return None
        message = f"waiting {left:.0f}s for the controllers that use no finalizer to clean up"
        return Waiting(partial(asyncio.sleep, left), message)

    def _busy_controllers(self, clusters: Iterable[str]) -> Iterator[tuple[Record, float]]:
        """Yields each controller that may still be cleaning up, with the seconds that it has left."""
        now = time.monotonic()
        for cluster in clusters:
            for name, seconds in self.run.clusters.reader.settle_times.items():
                tag = program_tag(cluster, name)
                left = max(self._started + seconds, self._busy_until.get(tag, 0)) - now
                if left > 0:
                    yield from ((controller, left) for controller in self.state.graph.tagged(tag))

    def _observe(self, old: Record | None, new: Record | None) -> None:
        """Starts the settle time of each controller that cleans up after an object that has gone."""
        for link in old.links if old and not new else ():
            if link.settle:
                self._busy_until[link.to] = max(self._busy_until.get(link.to, 0), time.monotonic() + link.settle)
