"""Queues notifications and POSTs them in order. Nothing ever waits for the receiver.

The URL is a credential, so no log line or error quotes it.
"""

import asyncio
import time
from collections import Counter
from pathlib import Path

import aiohttp
import msgspec
import tenacity

from orchestrator.daemon.logs import log
from orchestrator.daemon.notifications.messages import Notification, body_of

RESULTS = ("sent", "failed", "dropped")

_MOST_QUEUED = 1000
_GIVE_UP_AFTER = 3600.0
_TIMEOUT = aiohttp.ClientTimeout(total=10)


class _NotDelivered(Exception):
    """One attempt failed."""


class _Rejected(_NotDelivered):
    """The receiver refused the notification, and would again."""


class Outbox:
    """`results` counts the notifications sent and dropped, and the attempts that failed."""

    def __init__(self, url_file: str) -> None:
        self.results: Counter[str] = Counter()
        self._url_file = url_file
        self._queue: asyncio.Queue[tuple[Notification, float]] = asyncio.Queue(_MOST_QUEUED)

    def put(self, notification: Notification) -> None:
        if not self._url_file:
            return
        try:
            self._queue.put_nowait((notification, time.monotonic() + _GIVE_UP_AFTER))
        except asyncio.QueueFull:
            self._drop(notification, f"{_MOST_QUEUED} are already waiting")

    async def run(self) -> None:
        async with aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as session:
            while True:
                notification, deadline = await self._queue.get()
                retrying = tenacity.AsyncRetrying(
                    retry=tenacity.retry_if_exception(lambda error: type(error) is _NotDelivered),
                    wait=tenacity.wait_exponential(max=60),
                    stop=tenacity.stop_after_delay(deadline - time.monotonic()),
                    reraise=True,
                )
                try:
                    await retrying(self._attempt, session, notification)
                except _NotDelivered as error:
                    self._drop(notification, str(error))

    async def _attempt(self, session: aiohttp.ClientSession, notification: Notification) -> None:
        try:
            await _post(session, _read_url(self._url_file), notification)
        except _NotDelivered as error:
            self.results["failed"] += 1
            log.warning("cannot notify", ref=notification.ref, error=str(error))
            raise
        self.results["sent"] += 1

    def _drop(self, notification: Notification, why: str) -> None:
        self.results["dropped"] += 1
        log.warning("notification dropped", ref=notification.ref, about=notification.event, error=why)


def _read_url(path: str) -> str:
    """Reads the file anew for each attempt, so that a changed Secret needs no restart."""
    try:
        words = Path(path).read_text("utf-8-sig").split()
    except OSError as error:
        raise _NotDelivered(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise _NotDelivered(f"{path} is not UTF-8 text") from None
    if len(words) != 1 or not words[0].startswith(("https://", "http://")):
        raise _NotDelivered(f"{path} must hold one URL that begins with https:// or http://, and nothing else")
    return words[0]


async def _post(session: aiohttp.ClientSession, url: str, notification: Notification) -> None:
    body = msgspec.json.encode(body_of(notification))
    try:
        async with session.post(
            url, data=body, headers={"Content-Type": "application/json"}, allow_redirects=False
        ) as response:
            status = response.status
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise _NotDelivered(f"the receiver did not answer ({type(error).__name__})") from None
    if status >= 300:
        may_pass = status in (408, 429) or status >= 500
        raise (_NotDelivered if may_pass else _Rejected)(f"the receiver answered {status}")
