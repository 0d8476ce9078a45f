"""Limits what one namespace's requests take of the daemon."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from orchestrator.daemon.controllers.teardown_status import Phase, PhaseStatus, report
from orchestrator.daemon.replica import Replica
from orchestrator.kube.client import Object

AT_ONCE = 5

_QUEUED = PhaseStatus(
    Phase.PLANNING, "Queued", f"queued: a namespace has at most {AT_ONCE} unfinished requests at work"
)


class _Line:
    def __init__(self) -> None:
        self.places = asyncio.Semaphore(AT_ONCE)
        # However many are queued, they make one request to the API server at a time.
        self.reporting = asyncio.Lock()


class Queue:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._lines: WeakValueDictionary[str, _Line] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, request: Object) -> AsyncIterator[None]:
        """Waits for a place in the request's namespace, and keeps it until the block ends."""
        line = self._lines.setdefault(request["metadata"]["namespace"], _Line())
        if line.places.locked() and "status" not in request:
            async with line.reporting:
                await report(self._replica, request, _QUEUED, {"gone": 0})
        async with line.places:
            yield
