"""Picks the protocol for a server: HTTP/2 where the TLS handshake agrees on it, and otherwise HTTP/1.1."""

import math
from typing import TYPE_CHECKING
from weakref import WeakSet

from orchestrator.kube.exchange import Request, Response
from orchestrator.kube.http2_pool import Http2Declined, Http2Pool
from orchestrator.kube.route import Route

if TYPE_CHECKING:
    from orchestrator.kube.http1 import Http1Pool


class Pools:
    """Keeps the connections to one cluster. A new client certificate is a new Route, with connections of its own."""

    def __init__(self) -> None:
        self.closed = False
        self._http2: dict[Route, Http2Pool] = {}
        self._http1: Http1Pool | None = None
        self._declined: WeakSet[Route] = WeakSet()
        self._latest: Http2Pool | None = None

    @property
    def round_trip(self) -> float:
        """The seconds that the quickest answer over HTTP/2 took, or 0 if there was none."""
        seconds = self._latest.round_trip if self._latest else math.inf
        return seconds if seconds < math.inf else 0.0

    async def send(self, route: Route, request: Request) -> Response:
        """Returns once the response's headers have arrived. Raises OSError."""
        if route.server.scheme == "https" and route not in self._declined:
            try:
                return await self._http2_pool(route).send(request)
            except Http2Declined:
                self._declined.add(route)
        return await self._http1_pool().send(route, request)

    async def close(self) -> None:
        self.closed = True
        for http2 in self._http2.values():
            await http2.close()
        if self._http1:
            await self._http1.close()

    def _http2_pool(self, route: Route) -> Http2Pool:
        if route not in self._http2:
            for old in self._http2.values():
                old.retire()
            self._http2 = {each: pool for each, pool in self._http2.items() if pool.is_open}
            self._latest = self._http2[route] = Http2Pool(route)
        return self._http2[route]

    def _http1_pool(self) -> "Http1Pool":
        if self._http1 is None:
            from orchestrator.kube.http1 import Http1Pool  # aiohttp takes 0.1 s to import

            self._http1 = Http1Pool()
        return self._http1
