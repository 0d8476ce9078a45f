"""Keeps a view of one type current, as client-go's reflector does: it lists, then watches from that version."""

import asyncio
import math
import random
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Protocol

import msgspec

from orchestrator.kube.client import Client, Object
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.kube.replies import Status, decode, unexpected
from orchestrator.kube.retry import backoff
from orchestrator.kube.transport import Stream

# Objects handled between two turns of the event loop.
_BURST = 100
_LONGEST_LINE = 64 * 2**20
# An idle type's watches last up to this many times longer than a busy one's.
_IDLE_STRETCH = 8
# A resumed watch is trusted once it has stayed open this long: a 410 comes inside an HTTP 200.
_SETTLE = 0.5
_EMPTY_WATCH_LIMIT = 3
_LIST_RESTARTS = 2
_REFUSED = (403, 404, 405)
_REFUSED_WAIT = 30.0

_Opening = Callable[[], AbstractAsyncContextManager[None]]


class Sink(Protocol):
    def listing(self, routine: bool) -> None:
        """A list begins, or begins again. A `routine` one is a poll: the view can still be trusted meanwhile."""

    def page(self, items: list[Object]) -> None:
        """One page of the list has arrived."""

    def listed(self, version: str) -> None:
        """The list is complete: what was not in it is gone, and the view can be trusted."""

    def changed(self, obj: Object) -> None:
        """An object was added or modified."""

    def deleted(self, obj: Object) -> None:
        """An object is gone."""

    def alive(self) -> None:
        """The watch has delivered something, or the server has ended it on schedule, so it was not silent."""

    def failed(self, error: KubeError) -> None:
        """The view cannot be trusted until `listed` or `resumed`. Called again for each further failure."""

    def resumed(self) -> None:
        """The watch is back after `failed`, with nothing missed."""

    def restarted(self) -> None:
        """A watch broke and is being replaced. One that the server ended on schedule does not count."""


class _Event(msgspec.Struct):
    type: str
    object: Object


async def follow(
    client: Client,
    type: ApiType,
    sink: Sink,
    *,
    namespace: str = "",
    full: bool = False,
    watch: bool = True,
    window: float = 20.0,
    poll: float = 5.0,
    opening: _Opening = nullcontext,
) -> None:
    """Report to `sink` until cancelled, or for one list if `watch` is false. Only the sink's exceptions are raised.

    A quiet stream looks just like a dead one, so the server is asked to end each watch after about `window` seconds
    (longer while the type is idle), and one that outlasts that is dropped. A type that can be listed but not watched
    is listed every `poll` seconds. The first watch is opened inside `opening`, which may hold it back.
    """
    reflector = _Reflector(client, type, sink, namespace, full, window, poll)
    if watch:
        await reflector.run(opening)
        return
    try:
        await reflector.list()
    except KubeError as error:
        sink.failed(error)


class _Reflector:
    def __init__(
        self, client: Client, type: ApiType, sink: Sink, namespace: str, full: bool, window: float, poll: float
    ) -> None:
        self._client = client
        self._type = type
        self._sink = sink
        self._namespace = namespace
        self._full = full
        self._window = window
        self._poll = poll
        # Where the next watch starts; empty when only a list can restore the view.
        self._version = ""
        self._listed_at = -math.inf
        self._trusted = False
        self._failures = 0
        self._stretch = 1

    async def run(self, opening: _Opening) -> None:
        self._opening = opening
        polling = False
        while True:
            try:
                if not self._version:
                    await self.list(polling)
                polling = False
                if not (self._version and "watch" in self._type.verbs and await self._watch()):
                    self._version = ""
                    self._failures = 0
                    polling = True
                    await asyncio.sleep(self._listed_at + self._poll - time.monotonic())
            except KubeError as error:
                await self._recover(error)

    async def list(self, routine: bool = False) -> None:
        for restarts in range(_LIST_RESTARTS + 1):
            self._sink.listing(routine)
            try:
                async for page in self._client.list(self._type, self._namespace, full=self._full):
                    for start in range(0, len(page.items), _BURST):
                        self._sink.page(page.items[start : start + _BURST])
                        await asyncio.sleep(0)
                break
            except ApiError as error:
                if error.status != 410 or restarts == _LIST_RESTARTS:
                    raise
        self._version = page.version
        self._listed_at = time.monotonic()
        self._trusted = True
        self._sink.listed(page.version)

    async def _recover(self, error: KubeError) -> None:
        self._failures += 1
        status = error.status if isinstance(error, ApiError) else 0
        if status in (400, 404, 410, 504):
            # 504 is also how a server restored from a backup refuses a version from its future.
            self._version = ""
        self._trusted = False
        self._sink.failed(error)
        # The first few tries are quick even after a refusal: new CRDs and RBAC rules take a moment to apply.
        if status in _REFUSED:
            await asyncio.sleep(backoff(2 * self._failures + 1, longest=_REFUSED_WAIT))
        else:
            await asyncio.sleep(backoff(self._failures, error, longest=5.0))

    async def _watch(self) -> bool:
        """Follow one stream to its end. False when the server or our rights do not allow a watch."""
        seconds = math.ceil(self._window * self._stretch * random.uniform(1.0, 1.25))
        opening = self._opening
        self._opening = nullcontext
        try:
            async with opening():
                stream = await self._client.watch(
                    self._type, self._namespace, self._version, full=self._full, seconds=seconds
                )
        except ApiError as error:
            if error.status in (403, 405):
                return False
            raise
        opened = time.monotonic()
        version = self._version
        try:
            ended = await self._consume(stream, opened + seconds + min(5.0, self._window))
        except KubeError as error:
            self._sink.restarted()
            # Expiry is routine and the list starts at once, unless it is the version of a list just made.
            if isinstance(error, ApiError) and error.status == 410 and time.monotonic() - self._listed_at > _SETTLE:
                self._failures = 0
                return True
            raise
        finally:
            stream.close()

        lasted = time.monotonic() - opened
        if not ended or lasted < seconds - _SETTLE:
            self._stretch = 1
            self._sink.restarted()
        else:
            self._sink.alive()
        if self._version != version or (ended and lasted > _SETTLE):
            self._failures = 0
        elif self._failures + 1 >= _EMPTY_WATCH_LIMIT:
            # Watches open but deliver nothing; a list may still get through.
            self._version = ""
            raise KubeError(f"watches of {self._type.plural} keep being cut or falling silent", transient=True)
        else:
            self._failures += 1
            await asyncio.sleep(backoff(self._failures))
        return True

    async def _consume(self, stream: Stream, deadline: float) -> bool:
        """Deliver events. Return True if the stream ended, False if it outlasted the deadline."""
        self._stretch = min(2 * self._stretch, _IDLE_STRETCH)
        settled = time.monotonic() + _SETTLE
        partial = bytearray()
        handled = 0
        while (now := time.monotonic()) < deadline:
            if not self._trusted and now >= settled:
                self._trusted = True
                self._sink.resumed()
            chunk = await stream.read((deadline if self._trusted else settled) - now)
            if chunk is None:
                continue
            if not chunk:
                return True
            *lines, rest = chunk.split(b"\n")
            if lines and partial:
                lines[0] = bytes(partial) + lines[0]
                partial.clear()
            partial += rest
            if len(partial) > _LONGEST_LINE:
                self._version = ""
                raise unexpected()
            for line in filter(None, lines):
                self._deliver(line)
                handled += 1
                if handled % _BURST == 0:
                    await asyncio.sleep(0)
        return False

    def _deliver(self, line: bytes) -> None:
        # Whatever goes wrong with an event, watching on from before it would only meet it again.
        self._version = ""
        event = decode(line, _Event)
        if event.type == "ERROR":
            raise decode(msgspec.json.encode(event.object), Status).error()
        try:
            version = event.object["metadata"]["resourceVersion"]
        except (KeyError, TypeError):
            raise unexpected() from None
        if event.type != "BOOKMARK":
            self._stretch = 1
            (self._sink.deleted if event.type == "DELETED" else self._sink.changed)(event.object)
        self._version = version
        self._sink.alive()
