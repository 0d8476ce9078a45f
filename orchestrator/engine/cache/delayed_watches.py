"""Holds watches back for a run that may be over before they would have opened.

A watch costs the API server about as much as listing its type does. A delayed one starts from the version of its
list, so it misses nothing.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from orchestrator.core.graph.targets import NAMESPACE_TYPE, Wanted
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.records import Trait
from orchestrator.core.model.references import CRD, NAMESPACE

# No watch is held back for longer than this after its list, and no run waits longer for watches to open.
_LONGEST = 2.0
_ONE_ROUND = 32


class DelayedWatches:
    def __init__(self) -> None:
        self._released = asyncio.Event()
        self._none_waiting = asyncio.Event()
        self._waiting = 0

    @asynccontextmanager
    async def opening(self) -> AsyncIterator[None]:
        """Wraps the request that opens a type's first watch."""
        self._waiting += 1
        self._none_waiting.clear()
        try:
            await _briefly(self._released)
            yield
        finally:
            self._waiting -= 1
            if not self._waiting:
                self._none_waiting.set()

    def release(self) -> None:
        self._released.set()

    async def opened(self) -> None:
        """Waits for the watches to open, if they have been released."""
        if self._released.is_set() and self._waiting:
            await _briefly(self._none_waiting)


def will_need_watches(wanted: Sequence[Wanted]) -> bool:
    """Whether the targets alone show that the plan will need watches, so that they can open beside the lists."""
    return len(wanted) > _ONE_ROUND or any(item.release or item.is_of(NAMESPACE_TYPE) for item in wanted)


def needs_watches(plan: Plan) -> bool:
    """Whether a plan is more than one round of DELETEs that destroy no data and leave nothing to wait for."""
    return (
        len(plan.steps) > _ONE_ROUND
        or bool(plan.hooks)
        or any(
            any(step.waits())
            or step.pre_deletes
            or step.record.external
            or step.record.finalizers
            or step.record.terminating
            or step.destroys
            or Trait.WORKLOAD in step.record.traits
            or step.record.type.key in (NAMESPACE, CRD)
            for step in plan.steps.values()
        )
    )


async def _briefly(event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), _LONGEST)
