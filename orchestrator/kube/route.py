"""Opens connections to one server: directly, or through an HTTP, HTTPS or SOCKS5 proxy."""

import asyncio
import base64
import functools
import ssl
from collections.abc import Callable
from typing import cast

from yarl import URL

from orchestrator.kube.exchange import ConnectTimeout, ProxyRefused
from orchestrator.kube.proxy import SOCKS_SCHEMES

CONNECT_TIMEOUT = 5.0
_NEXT_ADDRESS_AFTER = 0.25


class Route:
    """Holds all that a connection depends on. A connection serves only requests that have the same Route."""

    def __init__(
        self, server: URL, server_name: str | None, proxy: URL | None, new_context: Callable[[], ssl.SSLContext]
    ) -> None:
        self.server = server
        self.server_name = server_name
        self.proxy = proxy
        self._new_context = new_context
        self.http2_context = new_context()
        self.http2_context.set_alpn_protocols(["h2", "http/1.1"])

    @functools.cached_property
    def http1_context(self) -> ssl.SSLContext:
        return self._new_context()

    async def connect(self, protocol: asyncio.Protocol, context: ssl.SSLContext | None) -> asyncio.Transport:
        """Connects `protocol` to the server, over TLS if there is a context. Raises OSError."""
        name = (self.server_name or self.server.raw_host) if context else None
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT):
                if self.proxy is None:
                    return await _connect(self.server, protocol, context, name)
                if self.proxy.scheme in SOCKS_SCHEMES:
                    return await self._through_socks(self.proxy, protocol, context, name)
                assert context is not None, "a plain HTTP request goes to the proxy itself, with no tunnel"
                return await self._through_tunnel(self.proxy, protocol, context, name)
        except TimeoutError:
            raise ConnectTimeout from None

    async def _through_socks(
        self, proxy: URL, protocol: asyncio.Protocol, context: ssl.SSLContext | None, name: str | None
    ) -> asyncio.Transport:
        """The proxy resolves the server's name."""
        from python_socks import ProxyError, ProxyType
        from python_socks.async_.asyncio import Proxy

        socks = Proxy(ProxyType.SOCKS5, proxy.host or "", proxy.port or 1080, proxy.user, proxy.password, rdns=True)
        try:
            tunnel = await socks.connect(self.server.raw_host or "", self.server.port or 0)
        except ProxyError as error:
            raise ProxyRefused(f"the proxy refused: {error}") from None
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_connection(lambda: protocol, sock=tunnel, ssl=context, server_hostname=name)
        return transport

    async def _through_tunnel(
        self, proxy: URL, protocol: asyncio.Protocol, context: ssl.SSLContext, name: str | None
    ) -> asyncio.Transport:
        """As in client-go, an HTTPS proxy is verified by the cluster's own certificate authority."""
        answer = _ProxyAnswer()
        proxy_context = self.http1_context if proxy.scheme == "https" else None
        tunnel = await _connect(proxy, answer, proxy_context, proxy.raw_host if proxy_context else None)
        try:
            tunnel.write(_connect_request(self.server, proxy))
            status = await answer.status
            if status != "200":
                raise ProxyRefused(f"the proxy answered {status if status.isdecimal() else 'with something not HTTP'}")
            upgrade = asyncio.get_running_loop().start_tls(tunnel, protocol, context, server_hostname=name)
            transport = cast(asyncio.Transport, await upgrade)
        except BaseException:
            tunnel.abort()
            raise
        protocol.connection_made(transport)
        return transport


class _ProxyAnswer(asyncio.Protocol):
    """Reads the status of the reply to CONNECT. The server says nothing more until our TLS handshake begins."""

    _LONGEST = 2**16

    def __init__(self) -> None:
        self.status: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._head = b""

    def data_received(self, data: bytes) -> None:
        self._head += data
        if not self.status.done() and (b"\r\n\r\n" in self._head or len(self._head) > self._LONGEST):
            self.status.set_result(self._head.partition(b" ")[2][:3].decode("latin-1"))

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.status.done():
            self.status.set_exception(ConnectionResetError())


async def _connect(
    url: URL, protocol: asyncio.Protocol, context: ssl.SSLContext | None, name: str | None
) -> asyncio.Transport:
    transport, _ = await asyncio.get_running_loop().create_connection(
        lambda: protocol,
        url.raw_host or "",
        url.port or 0,
        ssl=context,
        server_hostname=name,
        happy_eyeballs_delay=_NEXT_ADDRESS_AFTER,
    )
    return transport


def _connect_request(server: URL, proxy: URL) -> bytes:
    address = f"{server.host_subcomponent}:{server.port}"
    lines = [f"CONNECT {address} HTTP/1.1", f"Host: {address}"]
    if proxy.user:
        login = base64.b64encode(f"{proxy.user}:{proxy.password or ''}".encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {login}")
    return "\r\n".join([*lines, "", ""]).encode()
