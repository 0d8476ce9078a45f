"""Background tasks that end with the block that owns them."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Any, Self, TypeVar

_T = TypeVar("_T")


class Tasks:
    """A TaskGroup that cancels its tasks on the way out, and raises the first error as itself, not in a group."""

    def __init__(self) -> None:
        self._group = asyncio.TaskGroup()
        self._running: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        await self._group.__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        for task in self._running:
            task.cancel()
        try:
            await self._group.__aexit__(kind, error, traceback)
        except BaseExceptionGroup as group:
            first = group.exceptions[0]
        else:
            return
        raise first

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = self._group.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task


class Coalescer:
    """Lets callers share one piece of work. Each returns only after an attempt that began after its call succeeded."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._begun = self._succeeded = 0

    async def run(self, work: Callable[[], Awaitable[object]]) -> None:
        too_old = self._begun
        async with self._lock:
            if self._succeeded <= too_old:
                self._begun += 1
                await work()
                self._succeeded = self._begun


async def together(works: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
    """Runs coroutines concurrently and returns their results. On the first error it cancels the rest, and raises."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        return await asyncio.gather(*tasks)
    finally:
        if unfinished := [task for task in tasks if task.cancel()]:
            await asyncio.wait(unfinished)


async def wait_for(event: asyncio.Event, seconds: float | None = None) -> None:
    """Waits until `event` is set or the time is up, and then clears the event."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


@contextmanager
def listening(listeners: list[_T], listener: _T) -> Iterator[None]:
    """Keeps `listener` in `listeners` until the block ends."""
    listeners.append(listener)
    try:
        yield
    finally:
        listeners.remove(listener)
