"""A loopback proxy before one real API server. The caller decides what goes wrong."""

import asyncio
import contextlib
import json
import re
import secrets
import time

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from orchestrator.sandbox.kubeconfig import encoded
from tests.faults.network.calls import Call
from tests.support.gateway import Gateway

_PASSED_ON = ("Accept", "Content-Type", "If-None-Match", "User-Agent", "Impersonate-")
_PASSED_BACK = ("Content-Type", "ETag", "Retry-After")
_LATECOMER = re.compile(rb'"(s\d+-late-\w+)"')


class Dropped(Exception):
    """The connection is reset with no reply."""


def refusal(code, reason, **headers):
    return web.json_response(_status(code, reason), status=code, headers=headers)


def _status(code, reason):
    return {
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": "injected",
    }


class Watch:
    """One open watch."""

    def __init__(self, request, response):
        self.path, self.silent = request.path, False
        self._transport, self._response = request.transport, response

    def cut(self):
        self._transport.abort()

    async def cut_in_mid_event(self):
        with contextlib.suppress(OSError, RuntimeError):  # it has just ended
            await self._response.write(b'{"type":"DELETED","object":{"metad')
        self._transport.close()

    async def expire(self):
        with contextlib.suppress(OSError, RuntimeError):
            await self._response.write(
                json.dumps({"type": "ERROR", "object": _status(410, "Expired")}).encode() + b"\n"
            )
        self._transport.close()


class Proxy:
    """`await tamper(call, forward)` gives each reply, or raises Dropped. Only the present `token` is honoured.

    `shown` has (caller, name) for each object added mid-run that a reply or an event has carried.
    It speaks plain HTTP/1.1. With `http2`, a `gateway` stands before it.
    """

    def __init__(self, api, tamper, http2=False):
        self.token = secrets.token_hex(8)
        self.watches, self.shown, self.log = set(), set(), []
        self._api, self._tamper = api, tamper
        self.gateway = Gateway("", api.plane.authority) if http2 else None

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._serve, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.cluster = {"server": url}  # its entry in a kubeconfig
        if self.gateway:
            self.gateway.upstream = url
            await self.gateway.__aenter__()
            authority = encoded(self._api.plane.authority.certificate)
            self.cluster = {"server": self.gateway.url, "certificate-authority-data": authority}
        return self

    async def __aexit__(self, *_):
        if self.gateway:
            await self.gateway.__aexit__()
        await self._runner.cleanup()

    async def _serve(self, request):
        outcome = "abandoned"
        try:
            caller = request.headers.get("Authorization", "").removeprefix("Bearer ").rpartition(".")[0]
            body, watch = await request.read(), "watch" in request.query
            call = Call(self._api.name, request.method, request.path, body, watch, caller)
            try:
                response = await self._tamper(call, lambda: self._forward(request, call))
                outcome = response.status
            except Dropped:
                outcome = "dropped"
                raise
            finally:
                if call.write or (outcome not in (200, 201, 304) and not call.watch):
                    text = f"{caller} {call.cluster} {call.write or call.method} {call.path}: {outcome}"
                    self.log.append((time.monotonic(), text))
        except (Dropped, aiohttp.ClientError, OSError):
            if request.transport:
                request.transport.abort()
            raise asyncio.CancelledError from None
        self._show(call, getattr(response, "body", b""))
        return response

    async def _forward(self, request, call):
        headers = CIMultiDict(each for each in request.headers.items() if each[0].startswith(_PASSED_ON))
        headers.pop("Accept-Encoding", None)
        # Any other token goes on as it is, so the refusal is the API server's own.
        given = request.headers.get("Authorization", "")
        headers["Authorization"] = f"Bearer {self._api.plane.tokens['unwind']}" if given.endswith(self.token) else given
        url = URL(self._api.plane.url + request.raw_path, encoded=True)
        for key, selector in call.selectors.items():
            url = url.update_query({key: ",".join(filter(None, (url.query.get(key), selector)))})
        async with self._api.session.request(call.method, url, headers=headers, data=call.body or None) as reply:
            headers = {name: reply.headers[name] for name in _PASSED_BACK if name in reply.headers}
            if not call.watch or reply.status != 200:
                return web.Response(status=reply.status, headers=headers, body=await reply.read())
            response = web.StreamResponse(headers=headers)
            await response.prepare(request)
            await self._relay(call, reply, response, Watch(request, response))
            return response

    async def _relay(self, call, reply, response, watch):
        self.watches.add(watch)
        try:
            with contextlib.suppress(aiohttp.ClientPayloadError):
                # Whole events, so that an injected one never lands inside another.
                async for line in reply.content:
                    if not watch.silent:
                        await response.write(line)
                        self._show(call, line)
                if not watch.silent:
                    return
            if watch.silent:
                await asyncio.Event().wait()
            raise Dropped
        finally:
            self.watches.discard(watch)

    def _show(self, call, data):
        if isinstance(data, bytes) and b"-late-" in data:
            self.shown.update((call.caller, name.decode()) for name in _LATECOMER.findall(data))
