"""The one request layer: it limits, authenticates and retries each call, and turns every failure into a KubeError."""

import asyncio
import math
import os
import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from orchestrator.kube.credentials import Auth, Credentials
from orchestrator.kube.errors import ApiError, KubeError, Unreachable
from orchestrator.kube.exchange import ConnectTimeout, Headers, ProxyRefused, Request, Response
from orchestrator.kube.pools import Pools
from orchestrator.kube.replies import Reply, api_error
from orchestrator.kube.retry import with_retries
from orchestrator.kube.slots import Slots

Permit = Callable[[], None]

_TOTAL_TIMEOUT = 120.0
# Without `max_requests`: how many requests are in flight nearby. Over HTTP/2 they share connections and system calls.
_USUAL_WIDTH = 32
_MULTIPLEXED_WIDTH = 128
# `max_requests` keeps a server busy up to this round trip. Further away, most requests in flight are on the wire.
_NEAR = 0.008
# At the usual width, requests and opening watches stay under the 300 that flow control queues for one user.
_MOST_WIDENING = 6

_PHRASES = {status.value: status.phrase for status in HTTPStatus}

_T = TypeVar("_T")


@dataclass(slots=True, repr=False)
class Call:
    """`timeout` is the longest silence. An `urgent` call waits for no slot and no 429 pause, and is tried once."""

    method: str
    target: str
    headers: Headers
    timeout: float
    body: bytes | None = None
    checks: tuple[Permit, ...] = ()
    urgent: bool = False
    tried_since: float | None = None  # when its first attempt began

    def check(self) -> None:
        try:
            for check in self.checks:
                check()
        except Exception as error:
            raise _Stopped(error) from None

    def seconds_tried(self) -> float:
        return 0.0 if self.tried_since is None else time.monotonic() - self.tried_since


class _Stopped(Exception):
    """Wraps a check's exception, so that it is never retried or taken for a network failure."""

    def __init__(self, cause: Exception) -> None:
        self.cause = cause


class Stream:
    """The body of an open watch."""

    def __init__(self, response: Response) -> None:
        self._response = response

    async def read(self, timeout: float) -> bytes | None:
        """Returns the bytes that have arrived: none if the stream has ended, None after `timeout` s of silence."""
        try:
            return await self._response.read(timeout)
        except OSError:
            return b""

    def close(self) -> None:
        self._response.close()


class Transport:
    def __init__(
        self, credentials: Credentials, max_requests: int | None, on_retry: Callable[[KubeError], None] | None
    ) -> None:
        self.credentials = credentials
        self._max_requests = max_requests
        self.on_retry = on_retry
        self._pools = Pools()
        self._slots = Slots(lambda: self.width)
        # Open watches are not limited, but the server queues a watch like any request until it has begun.
        self._opening = Slots(lambda: max(1, self.width // 2))
        self._paused_until = -math.inf
        self._outage: tuple[float, Unreachable] | None = None
        self._headers = (("User-Agent", "unwind"), ("Accept-Encoding", "gzip" if credentials.compress else "identity"))

    @property
    def widening(self) -> float:
        """By what factor to ask for more at once, so that distance does not cap the rate. It is 1 nearby."""
        return min(max(1.0, self._pools.round_trip / _NEAR), _MOST_WIDENING)

    @property
    def width(self) -> int:
        """How many requests may be in flight."""
        if self._max_requests:
            return int(self._max_requests * self.widening)
        is_multiplexed = self._pools.round_trip > 0
        return max(_MULTIPLEXED_WIDTH, int(_USUAL_WIDTH * self.widening)) if is_multiplexed else _USUAL_WIDTH

    async def close(self) -> None:
        await self._pools.close()

    async def fetch(self, call: Call) -> Reply:
        return await self._with_retries(call, self._slots, self._fetch)

    async def stream(self, call: Call) -> Stream:
        return await self._with_retries(call, self._opening, self._stream)

    async def _with_retries(self, call: Call, slots: Slots, exchange: Callable[[Call, Auth], Awaitable[_T]]) -> _T:
        try:
            if call.urgent:
                return await self._authenticated(call, exchange)
            return await with_retries(partial(self._attempt, call, slots, exchange), call.seconds_tried, self.on_retry)
        except _Stopped as stopped:
            cause = stopped.cause
        raise cause

    async def _attempt(self, call: Call, slots: Slots, exchange: Callable[[Call, Auth], Awaitable[_T]]) -> _T:
        queued = time.monotonic()
        async with slots:
            if self._outage and self._outage[0] > queued:
                # Each queued call would otherwise sit out a connect timeout of its own, one batch after another.
                call.tried_since = call.tried_since or queued
                raise Unreachable(str(self._outage[1]))
            while (pause := self._paused_until - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(pause)
            call.tried_since = call.tried_since or time.monotonic()
            return await self._authenticated(call, exchange)

    async def _authenticated(self, call: Call, exchange: Callable[[Call, Auth], Awaitable[_T]]) -> _T:
        """Makes one attempt. After a 401 it renews the credentials, and makes one more."""
        auth = await self.credentials.auth()
        try:
            return await exchange(call, auth)
        except ApiError as error:
            if error.status != 401:
                raise
        self.credentials.reject(auth)
        return await exchange(call, await self.credentials.auth())

    async def _fetch(self, call: Call, auth: Auth) -> Reply:
        total = self.credentials.request_timeout
        silence = call.timeout if total is None else total or math.inf
        try:
            async with asyncio.timeout(max(silence, _TOTAL_TIMEOUT) if total is None else total or None):
                return await self._finish(await self._begin(call, auth, silence), silence)
        except OSError as error:
            raise self._unreachable(error) from None

    async def _stream(self, call: Call, auth: Auth) -> Stream:
        try:
            response = await self._begin(call, auth, call.timeout)
            if response.status != 200:
                await self._finish(response, call.timeout)
        except OSError as error:
            raise self._unreachable(error) from None
        return Stream(response)

    async def _begin(self, call: Call, auth: Auth, silence: float) -> Response:
        if self._pools.closed:
            raise Unreachable(f"the connection to {self.credentials.server} is closed", transient=False)
        target = auth.route.server.raw_path.rstrip("/") + call.target
        headers = self._headers + auth.headers + call.headers
        request = Request(call.method, target, headers, silence, call.body, call.check if call.checks else None)
        try:
            response = await self._pools.send(auth.route, request)
        except ConnectTimeout as error:
            self._outage = (time.monotonic(), self._unreachable(error))
            raise
        self._outage = None
        return response

    async def _finish(self, response: Response, silence: float) -> Reply:
        """Reads a response to its end, and raises ApiError if it is a refusal."""
        chunks = []
        try:
            while chunk := await response.read(silence):
                chunks.append(chunk)
        finally:
            response.close()
        if chunk is None:
            raise TimeoutError
        status = response.status
        headers = response.headers
        body = b"".join(chunks)
        if status < 300 or status == 304:
            return Reply(status, body, headers.get("etag", ""), headers.get("date", ""))
        refused = api_error(status, _PHRASES.get(status, ""), body, headers.get("retry-after"))
        # A type whose cache is starting answers 429 as well, which says nothing about the server's load.
        if refused.status == 429 and "storage is (re)initializing" not in refused.message:
            pause = 1.0 if refused.retry_after is None else refused.retry_after
            self._paused_until = max(self._paused_until, time.monotonic() + pause)
        raise refused

    def _unreachable(self, error: OSError) -> Unreachable:
        server = self.credentials.server
        if isinstance(error, ssl.SSLCertVerificationError):
            return Unreachable(f"the certificate of {server} is not trusted: {error.verify_message}", transient=False)
        through = " through its proxy" if self.credentials.proxy else ""
        return Unreachable(f"cannot reach {server}{through}: {_describe(error)}")


def _describe(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, ProxyRefused):
        return str(error)
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    return "the connection was lost"
