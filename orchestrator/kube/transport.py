"""Sends HTTP requests to one cluster, with pools, a request cap, timeouts, and a last check before each write."""

import asyncio
import asyncio.sslproto
import contextlib
import functools
import math
import os
import resource
import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from yarl import URL

from orchestrator.kube.credentials import Auth, Credentials, Headers
from orchestrator.kube.errors import ApiError, KubeError, Unreachable
from orchestrator.kube.proxy import Connector
from orchestrator.kube.replies import Reply, api_error
from orchestrator.kube.retry import retry

Permit = Callable[[], None]

_CONNECT_TIMEOUT = 5.0
_TOTAL_TIMEOUT = 120.0
_WATCHES_OPENING = 16
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)

_T = TypeVar("_T")


@dataclass(slots=True, repr=False)
class Call:
    """`timeout` is the longest silence. An `urgent` call waits for no slot and no 429 pause, and is tried once."""

    method: str
    target: str
    headers: Headers
    timeout: float
    body: bytes | None = None
    content_type: str = "application/json"
    checks: tuple[Permit, ...] = ()
    urgent: bool = False


class _Stopped(Exception):
    """Wraps a check's exception, so that it is never retried."""

    def __init__(self, cause: Exception) -> None:
        self.cause = cause


class _CheckedBody(aiohttp.Payload):
    """Runs the checks with no await between them and the socket write.

    `write` is the only way to the bytes, and the server acts on no request until all of its stated length has come.
    So a write that aiohttp sends by any other road fails, and never goes out unchecked.
    """

    def __init__(self, body: bytes, content_type: str, checks: tuple[Permit, ...]) -> None:
        super().__init__(None, content_type=content_type)
        self.stopped: Exception | None = None
        self._body, self._checks = body, checks

    @property
    def size(self) -> int:
        return len(self._body)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("the body of a write can only be sent")

    async def write(self, writer: AbstractStreamWriter) -> None:
        try:
            for check in self._checks:
                check()
        except Exception as error:
            self.stopped = error
            raise RuntimeError("the write was stopped") from None
        await writer.write(self._body)


class Stream:
    """The body of an open watch."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def read(self, timeout: float) -> bytes | None:
        """Return the bytes that have arrived: none if the stream has ended, None after `timeout` seconds of silence."""
        try:
            async with asyncio.timeout(timeout):
                return await self._response.content.readany()
        except TimeoutError:
            return None
        except _NETWORK_ERRORS:
            return b""

    def close(self) -> None:
        # Unless the stream was read to its end, this closes the connection too.
        self._response.release()


class Transport:
    def __init__(
        self, credentials: Credentials, max_requests: int, on_retry: Callable[[KubeError], None] | None
    ) -> None:
        self.credentials = credentials
        self._on_retry = on_retry
        self._slots = asyncio.Semaphore(max_requests)
        # Open watches are not limited, but a thousand TLS handshakes at once would stall the event loop.
        self._opening = asyncio.Semaphore(_WATCHES_OPENING)
        self._paused_until = -math.inf
        self._outage: tuple[float, Unreachable] | None = None
        self._headers = (("User-Agent", "unwind"), ("Accept-Encoding", "gzip" if credentials.compress else "identity"))

    def open(self) -> None:
        _raise_connection_limits()
        self._requests, self._watches = _session(), _session()

    async def close(self) -> None:
        await self._requests.close()
        await self._watches.close()

    async def fetch(self, call: Call) -> Reply:
        return await self._with_retries(call, self._slots, self._fetch)

    async def stream(self, call: Call) -> Stream:
        return await self._with_retries(call, self._opening, self._stream)

    async def _with_retries(
        self, call: Call, slots: asyncio.Semaphore, exchange: Callable[[Call, Auth], Awaitable[_T]]
    ) -> _T:
        started = time.monotonic()

        async def attempt() -> _T:
            nonlocal started
            if call.urgent:
                return await self._authenticated(call, exchange)
            queued = time.monotonic()
            async with slots:
                # Time spent behind other calls is not time spent trying.
                started = time.monotonic()
                if self._outage and self._outage[0] > queued:
                    # Each queued call would otherwise sit out a connect timeout of its own, one batch after another.
                    started = queued
                    raise Unreachable(str(self._outage[1]))
                while (pause := self._paused_until - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                    started = time.monotonic()
                return await self._authenticated(call, exchange)

        try:
            try:
                return await attempt()
            except KubeError as error:
                if call.urgent or not error.transient:
                    raise
                first = error
            return await retry(attempt, first, time.monotonic() - started, self._on_retry)
        except _Stopped as stopped:
            cause = stopped.cause
        raise cause

    async def _authenticated(self, call: Call, exchange: Callable[[Call, Auth], Awaitable[_T]]) -> _T:
        auth = await self.credentials.auth()
        try:
            return await exchange(call, auth)
        except ApiError as error:
            if error.status != 401:
                raise
        self.credentials.reject(auth)
        return await exchange(call, await self.credentials.auth())

    async def _fetch(self, call: Call, auth: Auth) -> Reply:
        response = await self._begin(self._requests, call, auth, _timeouts(call.timeout))
        return await self._finish(response)

    async def _stream(self, call: Call, auth: Auth) -> Stream:
        try:
            async with asyncio.timeout(call.timeout):
                response = await self._begin(self._watches, call, auth, _timeouts(None))
                if response.status != 200:
                    await self._finish(response)
        except TimeoutError as error:
            raise self._unreachable(error) from None
        return Stream(response)

    async def _begin(
        self, session: aiohttp.ClientSession, call: Call, auth: Auth, timeouts: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        credentials = self.credentials
        if session.closed:
            raise Unreachable(f"the connection to {credentials.server} is closed", transient=False)
        body = None if call.body is None else _CheckedBody(call.body, call.content_type, call.checks)
        try:
            response = await session.request(
                call.method,
                URL(credentials.server + call.target, encoded=True),
                headers=self._headers + auth.headers + call.headers,
                data=body,
                ssl=auth.ssl,
                server_hostname=credentials.server_name,
                proxy=credentials.proxy,
                timeout=timeouts,
                allow_redirects=False,
            )
        except _NETWORK_ERRORS as error:
            if body is not None and body.stopped is not None:
                raise _Stopped(body.stopped) from None
            failure = self._unreachable(error)
            if isinstance(error, aiohttp.ConnectionTimeoutError):
                self._outage = (time.monotonic(), failure)
            raise failure from None
        self._outage = None
        return response

    async def _finish(self, response: aiohttp.ClientResponse) -> Reply:
        try:
            body = await response.read()
        except _NETWORK_ERRORS as error:
            raise self._unreachable(error) from None
        if response.status < 300 or response.status == 304:
            return Reply(response.status, body, response.headers.get("ETag", ""), response.headers.get("Date", ""))
        refused = api_error(response.status, response.reason or "", body, response.headers.get("Retry-After"))
        # A type whose cache is starting answers 429 as well, which says nothing about the server's load.
        if refused.status == 429 and "storage is (re)initializing" not in refused.message:
            pause = 1.0 if refused.retry_after is None else refused.retry_after
            self._paused_until = max(self._paused_until, time.monotonic() + pause)
        raise refused

    def _unreachable(self, error: Exception) -> Unreachable:
        """aiohttp's own messages are left out where they could hold a proxy's password or a reply's bytes."""
        server = self.credentials.server
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            why = getattr(error.certificate_error, "verify_message", "verification failed")
            return Unreachable(f"the certificate of {server} is not trusted: {why}", transient=False)
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
        if isinstance(cause, TimeoutError):
            why = "no answer in time"
        elif isinstance(cause, aiohttp.ClientHttpProxyError):
            why = f"the proxy answered {cause.status}"
        elif isinstance(cause, ssl.SSLError):
            why = f"TLS failed ({cause.reason})"
        elif isinstance(cause, OSError) and cause.errno:
            why = os.strerror(cause.errno) if cause.errno > 0 else str(cause.strerror)
        else:
            why = "the connection was lost"
        through = " through its proxy" if self.credentials.proxy else ""
        return Unreachable(f"cannot reach {server}{through}: {why}")


@functools.lru_cache(maxsize=16)
def _timeouts(silence: float | None) -> aiohttp.ClientTimeout:
    total = None if silence is None else max(silence, _TOTAL_TIMEOUT)
    return aiohttp.ClientTimeout(total=total, connect=_CONNECT_TIMEOUT, sock_read=silence, ceil_threshold=10)


def _session() -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(connector=Connector(limit=0), cookie_jar=aiohttp.DummyCookieJar())
    # aiohttp would send a DELETE again by itself when a pooled connection drops. It has no public switch for that.
    session._retry_connection = False
    return session


@functools.cache
def _raise_connection_limits() -> None:
    """A watch is a connection, and real clusters have over 1,000 types. Both settings are process-wide."""
    # asyncio gives every TLS connection a 256 KiB receive buffer.
    asyncio.sslproto.SSLProtocol.max_size = 32 * 1024
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65536 if hard == resource.RLIM_INFINITY else hard
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
