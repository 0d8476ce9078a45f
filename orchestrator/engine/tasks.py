"""Background tasks that end with the block that owns them."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Any, Self, TypeVar

_SLICE = 0.005

_T = TypeVar("_T")


class Tasks:
    """Runs tasks until the block ends. One that fails ends the block, which raises the first error as itself.

    A cancellation from outside outranks every error, since the caller may catch an error and carry on. An
    asyncio.TaskGroup would drop that cancellation, and leak its own if a task fails as the block ends.
    """

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._error: BaseException | None = None
        self._ending = self._interrupted = False

    async def __aenter__(self) -> Self:
        owner = asyncio.current_task()
        assert owner is not None
        self._owner = owner
        self._earlier_cancels = owner.cancelling()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        cancelled = isinstance(error, asyncio.CancelledError)
        # The block's own cancellation and one from outside can arrive as one exception. Only the count shows both.
        if self._interrupted and self._owner.uncancel() <= self._earlier_cancels:
            cancelled = False
        self._end(error)
        while self._running:
            try:
                await asyncio.wait(self._running)
            except asyncio.CancelledError as cancellation:
                cancelled = True
                error = cancellation
        first = error if cancelled else self._error
        self._error = None
        if first is not None:
            raise first

    def start(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        """Cancels the work at once if the block is ending. The caller may be a listener, which cannot know that."""
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        if self._ending:
            task.cancel()
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        """Forgets a task that has ended. If it failed, it interrupts the owning block with that error."""
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            if not self._ending:
                self._interrupted = self._owner.cancel()
            self._end(error)

    def _end(self, error: BaseException | None) -> None:
        """Cancels each task only once, so that its clean-up can finish."""
        if self._error is None and not isinstance(error, asyncio.CancelledError):
            self._error = error
        if not self._ending:
            self._ending = True
            for task in self._running:
                task.cancel()


class Coalescer:
    """Lets callers share one piece of work. Each returns only after an attempt that began after its call succeeded."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._begun = self._succeeded = 0

    async def run(self, work: Callable[[], Awaitable[object]]) -> None:
        """Runs `work`, unless a run that began after this call has succeeded meanwhile."""
        too_old = self._begun
        async with self._lock:
            if self._succeeded <= too_old:
                self._begun += 1
                await work()
                self._succeeded = self._begun


async def together(works: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
    """Runs coroutines concurrently and returns their results. On the first error it cancels the rest, and raises."""
    async with Tasks() as tasks:
        if started := [tasks.start(work) for work in works]:
            await asyncio.wait(started)
    return [task.result() for task in started]


async def paced(items: Iterable[_T]) -> AsyncIterator[_T]:
    """Yields the items, pausing so that probes and the webhook get a turn. Nothing may change `items`."""
    due = time.monotonic() + _SLICE
    for item in items:
        yield item
        if time.monotonic() > due:
            await asyncio.sleep(0)
            due = time.monotonic() + _SLICE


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
