"""Works through a restore's items, and tries again those that fail for a reason that may pass."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from itertools import count, groupby

from orchestrator.engine.executor.errors import is_conflict
from orchestrator.engine.restore.items import Item
from orchestrator.engine.tasks import together
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.kube.retry import backoff

# Phrases in the API server's errors that mark a refusal as temporary.
_PASSING = ("being deleted", "being terminated", "is terminating", "not found", "status unknown for quota")

Work = Callable[[Item], Awaitable[None]]


class NotYet(Exception):
    """Something that an object needs is still on its way."""


class Attempts:
    """`at_once` is how many items are worked on at a time."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self.failures: dict[Item, str] = {}
        self._waiting: dict[Item, str] = {}

    async def until_done(self, work: Work, items: Iterable[Item], patience: float) -> None:
        """Does the work for each item in its order, then retries those that wait: a later one may have freed them.

        It gives up once nothing has succeeded for `patience` seconds.
        """
        await self._try_in_order(work, items)
        deadline = time.monotonic() + patience
        for round in count():
            if not self._waiting or time.monotonic() > deadline:
                break
            await asyncio.sleep(backoff(round, longest=2))
            waiting = list(self._waiting)
            self._waiting = {}
            await self._try_in_order(work, waiting)
            if len(self._waiting) < len(waiting):
                deadline = time.monotonic() + patience
        self.failures |= self._waiting
        self._waiting = {}

    async def _try_in_order(self, work: Work, items: Iterable[Item]) -> None:
        for _, alike in groupby(sorted(items, key=_order), _order):
            await self._try_together(work, list(alike))

    async def _try_together(self, work: Work, items: list[Item]) -> None:
        """Tries each item once, several at a time, and records each failure as final or to be retried."""
        queue = iter(items)

        async def drain() -> None:
            for item in queue:
                try:
                    await work(item)
                except (NotYet, KubeError) as error:
                    (self._waiting if _may_pass(error) else self.failures)[item] = str(error)

        await together(drain() for _ in items[: self._at_once])


def _order(item: Item) -> int:
    return item.order


def _may_pass(error: Exception) -> bool:
    """Whether the error may clear by itself, so that the item is worth another try."""
    if not isinstance(error, KubeError) or error.transient or is_conflict(error):
        return True
    return isinstance(error, ApiError) and (error.status == 404 or any(words in error.message for words in _PASSING))
