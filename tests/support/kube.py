"""For the tests of orchestrator.kube: clients, and a relay that breaks the way to a real API server."""

import asyncio
import contextlib
import dataclasses
import re
import ssl
import time

from orchestrator.kube.client import Client
from orchestrator.kube.credentials import from_secret
from orchestrator.kube.discovery import ApiType
from orchestrator.sandbox.kubeconfig import kubeconfig_text
from tests.support.gateway import Gateway

CONFIGMAPS = ApiType("", "v1", "ConfigMap", "configmaps")

_REQUEST = re.compile(rb"[A-Z]+ \S+ HTTP/1\.1")


@contextlib.asynccontextmanager
async def connect(plane, user="unwind", *, through=None, **options):
    context = plane.context(user)
    if through:
        context = dataclasses.replace(context, server=through.url)
    credentials = await from_secret(kubeconfig_text({"test": context}).encode(), allowed_commands=[])
    async with Client(credentials, **options) as client:
        yield client


@contextlib.asynccontextmanager
async def running(coroutine):
    async with asyncio.TaskGroup() as group:
        task = group.create_task(coroutine)
        yield task
        task.cancel()


async def until(condition, timeout=30):
    async with asyncio.timeout(timeout):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def reply(status, body="", *headers):
    head = [f"HTTP/1.1 {status} Fault", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*head, "", body]).encode()


class Relay:
    """Plain HTTP in, TLS out, byte for byte. `requests` has the time and first line of each request.

    Each request takes one entry of `faults`: None to pass, a `reply` to send instead, "hang", or "lose" to drop the
    connection once the server has answered. `default` applies when there are none left, and to the requests whose
    first line does not begin with `only`. With `http2`, a `gateway` stands before it.
    """

    def __init__(self, plane, http2=False, **gateway):
        self.faults, self.requests, self.default = [], [], None
        self.only = ""
        self._plane = plane
        self._links = {}
        self.gateway = Gateway("", plane.authority, **gateway) if http2 else None

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        if self.gateway:
            self.gateway.upstream = self.url
            self.url = (await self.gateway.__aenter__()).url
        return self

    async def __aexit__(self, *_):
        if self.gateway:
            await self.gateway.__aexit__()
        self._server.close()
        self.cut()
        await until(lambda: not self._links)

    def cut(self):
        for writer in self._links:
            writer.transport.abort()

    def silence(self):
        """Open connections stay open and deliver nothing more."""
        self._links.update(dict.fromkeys(self._links, "hang"))

    async def _serve(self, reader, writer):
        self._links[writer] = None
        tls = ssl.create_default_context(cadata=self._plane.authority.certificate)
        with contextlib.suppress(OSError):
            answers, upstream = await asyncio.open_connection("127.0.0.1", self._plane.port, ssl=tls)
            async with running(self._answer(answers, writer)):
                await self._ask(reader, writer, upstream)
            upstream.transport.abort()
        writer.close()
        del self._links[writer]

    async def _ask(self, reader, writer, upstream):
        with contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                if line := _REQUEST.match(data):
                    self.requests.append((time.monotonic(), line[0].decode()))
                    is_faulty = self.faults and line[0].decode().startswith(self.only)
                    self._links[writer] = self.faults.pop(0) if is_faulty else self.default
                fault = self._links[writer]
                if fault in (None, "lose"):
                    upstream.write(data)
                elif line and fault != "hang":
                    writer.write(fault)

    async def _answer(self, answers, writer):
        with contextlib.suppress(OSError):
            while (data := await answers.read(2**16)) and self._links[writer] != "lose":
                if self._links[writer] is None:
                    writer.write(data)
        writer.close()
