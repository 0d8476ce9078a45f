"""Spreads requests over as few HTTP/2 connections as the server's limit on streams allows."""

import asyncio
import contextlib
import math
from dataclasses import dataclass

from orchestrator.kube.exchange import Request, Response
from orchestrator.kube.http2 import Http2Connection, NotProcessed
from orchestrator.kube.route import Route

# What the API server allows on one connection, and the most that is used. A server may say that it allows fewer.
_STREAM_LIMIT = 100
_MOST_SPARE_STREAMS = 150
_RESENDS = 20


class Http2Declined(Exception):
    """The server, or a gateway before it, speaks only HTTP/1.1. The request was not sent."""


@dataclass(eq=False)
class _Member:
    """A connection of the pool, which may still be opening."""

    connection: Http2Connection
    opening: asyncio.Task[OSError | None]
    waiting: int = 0  # the requests that wait for it to open

    @property
    def load(self) -> int:
        return self.connection.load + self.waiting

    @property
    def room(self) -> int:
        connection = self.connection
        return 0 if connection.retired else max(0, min(connection.stream_limit, _STREAM_LIMIT) - self.load)


class Http2Pool:
    """`round_trip` is the quickest answer so far, in seconds, or infinite before the first."""

    def __init__(self, route: Route) -> None:
        self.round_trip = math.inf
        self._route = route
        self._members: list[_Member] = []
        self._stream_limit = _STREAM_LIMIT

    @property
    def is_open(self) -> bool:
        return not all(member.connection.closed for member in self._members)

    async def send(self, request: Request) -> Response:
        """Returns once the response's headers have arrived. Raises OSError or Http2Declined."""
        for _ in range(_RESENDS):
            with contextlib.suppress(NotProcessed):
                return await self._send_once(request)
        return await self._send_once(request)

    def retire(self) -> None:
        """Closes each open connection once its streams have ended."""
        for member in self._members:
            if member.opening.done():
                member.connection.retire()

    async def close(self) -> None:
        for member in self._members:
            member.opening.cancel()
            member.connection.close()
        await asyncio.gather(*(member.opening for member in self._members), return_exceptions=True)

    async def _send_once(self, request: Request) -> Response:
        member = self._choose()
        connection = member.connection
        if not member.opening.done():
            await self._wait_until_open(member)
        try:
            return await connection.send(request)
        finally:
            self.round_trip = min(self.round_trip, connection.round_trip)
            self._stream_limit = min(connection.stream_limit, _STREAM_LIMIT)

    async def _wait_until_open(self, member: _Member) -> None:
        member.waiting += 1
        try:
            await asyncio.wait([member.opening])
        finally:
            member.waiting -= 1
        if member.opening.cancelled():
            raise ConnectionResetError
        if error := member.opening.result():
            raise error
        if member.connection.declined:
            raise Http2Declined

    def _choose(self) -> _Member:
        """Returns the oldest connection that has room.

        A new one takes two round trips to open, so a busy pool opens it before the others are full.
        """
        self._members = [each for each in self._members if not (each.connection.closed and each.opening.done())]
        usable = [member for member in self._members if member.room]
        load = sum(member.load for member in self._members if not member.connection.retired)
        if sum(member.room for member in usable) <= min(load // 2, _MOST_SPARE_STREAMS):
            usable.append(self._add())
        return usable[0]

    def _add(self) -> _Member:
        connection = Http2Connection(self._route.server.host_port_subcomponent or "", self._stream_limit)
        member = _Member(connection, asyncio.create_task(self._open(connection)))
        self._members.append(member)
        return member

    async def _open(self, connection: Http2Connection) -> OSError | None:
        try:
            await self._route.connect(connection, self._route.http2_context)
        except OSError as error:
            connection.close()
            return error
        return None
