"""Sends requests over HTTP/1.1, for a server or a gateway that does not speak HTTP/2. Each takes a connection."""

import asyncio
import asyncio.sslproto
import contextlib
import functools
import resource
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakValueDictionary

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from yarl import URL

from orchestrator.kube.exchange import ConnectTimeout, Request, Response
from orchestrator.kube.proxy import SOCKS_SCHEMES
from orchestrator.kube.route import CONNECT_TIMEOUT, Route


class Http1Pool:
    def __init__(self) -> None:
        _raise_connection_limits()
        self._connector = _Connector()
        self._session = aiohttp.ClientSession(
            connector=self._connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT, ceil_threshold=10),
        )
        # aiohttp would send a DELETE again by itself when a pooled connection drops. It has no public switch for that.
        self._session._retry_connection = False

    async def send(self, route: Route, request: Request) -> Response:
        """Returns once the response's headers have arrived. Raises OSError."""
        self._connector.routes[route.http1_context] = route
        body = None if request.body is None else _CheckedBody(request.body, request.check)
        try:
            async with asyncio.timeout(request.timeout):
                response = await self._session.request(
                    request.method,
                    URL(str(route.server.origin()) + request.target, encoded=True),
                    headers=request.headers,
                    data=body,
                    ssl=route.http1_context,
                    server_hostname=route.server_name,
                    proxy=route.proxy,
                    allow_redirects=False,
                )
        except (aiohttp.ClientError, OSError) as error:
            raise (body.stopped if body and body.stopped else _as_os_error(error)) from None
        return _Response(response)

    async def close(self) -> None:
        await self._session.close()


class _Response:
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers
        self._response = response

    async def read(self, timeout: float) -> bytes | None:
        try:
            async with asyncio.timeout(timeout) as silence:
                return await self._response.content.readany()
        except (aiohttp.ClientError, OSError) as error:
            if silence.expired():
                return None
            raise _as_os_error(error) from None

    def close(self) -> None:
        # Unless the body was read to its end, this closes the connection too.
        self._response.release()


class _CheckedBody(aiohttp.Payload):
    """Runs the check with no await between it and the socket write.

    `write` is the only way to the bytes, and the server acts on no request until all of its stated length has come.
    So a write that aiohttp sends by any other road fails, and never goes out unchecked.
    """

    def __init__(self, body: bytes, check: Callable[[], None] | None) -> None:
        super().__init__(None)
        self.stopped: Exception | None = None
        self._body = body
        self._check = check

    @property
    def size(self) -> int:
        return len(self._body)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("the body of a write can only be sent")

    async def write(self, writer: AbstractStreamWriter) -> None:
        try:
            if self._check:
                self._check()
        except Exception as error:
            self.stopped = error
            raise RuntimeError("the write was stopped") from None
        await writer.write(self._body)


class _Connector(aiohttp.TCPConnector):
    """Has the Route open each tunnel through a proxy, as it does for HTTP/2."""

    def __init__(self) -> None:
        super().__init__(limit=0)
        # By TLS context, which aiohttp passes along with each request and pools its connections by.
        self.routes: WeakValueDictionary[object, Route] = WeakValueDictionary()

    async def _create_proxy_connection(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Any:
        if not (req.is_ssl() or (req.proxy and req.proxy.scheme in SOCKS_SCHEMES)):
            return await super()._create_proxy_connection(req, *args, **kwargs)
        protocol = self._factory()
        route = self.routes[req.ssl]
        transport = await route.connect(protocol, route.http1_context if req.is_ssl() else None)
        return transport, protocol


def _as_os_error(error: Exception) -> OSError:
    """Drops aiohttp's own messages, which could hold a proxy's password or a reply's bytes."""
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return ConnectTimeout()
    if isinstance(error, aiohttp.ClientConnectorCertificateError) and isinstance(error.certificate_error, OSError):
        return error.certificate_error
    if isinstance(error, aiohttp.ClientConnectorError):
        return error.os_error
    return error if isinstance(error, OSError) else ConnectionResetError()


@functools.cache
def _raise_connection_limits() -> None:
    """Makes room for a connection for each of over 1,000 types' watches. Both settings are process-wide."""
    # asyncio gives every TLS connection a 256 KiB receive buffer.
    asyncio.sslproto.SSLProtocol.max_size = 32 * 1024
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65536 if hard == resource.RLIM_INFINITY else hard
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
