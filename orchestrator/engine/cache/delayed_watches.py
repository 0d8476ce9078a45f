"""Holds watches back for a run that may be over before they would have opened.

A watch costs the API server about as much as listing its type does. A delayed one starts from the version of its
list, so it misses nothing. Most of a large cluster's types are *unused*: they are custom, and have no objects. Only
an operator would make one in answer to a run, so a run that deletes no data and sets off no operator does not wait
for their watches.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

from orchestrator.core.model.plan import Plan, Step
from orchestrator.core.model.pre_deletes import Mark
from orchestrator.core.model.records import Trait
from orchestrator.core.model.references import CRD, NAMESPACE, is_built_in
from orchestrator.engine.cache.informer import Informer
from orchestrator.engine.resources import POLICIES

# No watch is held back for longer than this after its list.
_LONGEST_DELAY = 2.0
_LONGEST_DELAY_IF_UNUSED = 5.0
_LONGEST_WAIT_TO_OPEN = 2.0
_ONE_ROUND = 32


class DelayedWatches:
    def __init__(self) -> None:
        self._in_use = _Delay(_LONGEST_DELAY)
        self._unused = _Delay(_LONGEST_DELAY_IF_UNUSED)

    def opening(self, informer: Informer) -> AbstractAsyncContextManager[None]:
        """Wraps the request that opens a type's first watch."""
        type = informer.type
        is_in_use = is_built_in(type) or type.group == POLICIES.group or informer.records()
        return (self._in_use if is_in_use else self._unused).opening()

    def release_all(self) -> None:
        self._in_use.released.set()
        self._unused.released.set()

    def release_for(self, plan: Plan) -> None:
        """Releases the watches that the plan needs. One round of plain DELETEs needs none."""
        steps = plan.steps.values()
        if plan.hooks or any(map(_involves_data_or_operator, steps)):
            self.release_all()
        elif len(steps) > _ONE_ROUND or any(map(_involves_waiting, steps)):
            self._in_use.released.set()

    async def opened(self) -> None:
        """Waits for the watches that have been released to open."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_TO_OPEN):
                await self._in_use.opened()
                await self._unused.opened()


class _Delay:
    """Holds each of a group of watches back until it is `released`, or for `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.released = asyncio.Event()
        self._seconds = seconds
        self._none_waiting = asyncio.Event()
        self._waiting = 0

    @asynccontextmanager
    async def opening(self) -> AsyncIterator[None]:
        self._waiting += 1
        self._none_waiting.clear()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._seconds):
                    await self.released.wait()
            yield
        finally:
            self._waiting -= 1
            if not self._waiting:
                self._none_waiting.set()

    async def opened(self) -> None:
        if self.released.is_set() and self._waiting:
            await self._none_waiting.wait()


def _involves_data_or_operator(step: Step) -> bool:
    record = step.record
    if step.destroys or record.external or record.finalizers or record.terminating:
        return True
    is_custom = record.type.key == CRD or not is_built_in(record.type)
    return is_custom or not all(isinstance(write, Mark) for write in step.pre_deletes)


def _involves_waiting(step: Step) -> bool:
    is_slow_to_go = Trait.WORKLOAD in step.record.traits or step.record.type.key == NAMESPACE
    return is_slow_to_go or any(step.waits()) or bool(step.pre_deletes)
