"""A way to a real API server on which watches fall silent and types vanish, for tests that are not async."""

import asyncio
import contextlib
import dataclasses
import threading

from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.faults.api import Api
from tests.faults.network.proxy import Proxy, refusal
from tests.faults.network.view import DISCOVERY, narrow


class BlindSpots(contextlib.AbstractContextManager):
    """Requests for the resources in `unserved` get 404. `calls` has every request."""

    def __init__(self, plane):
        self.unserved, self.calls = set(), []
        self._plane, self._unlisted = plane, ()
        self._ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()))

    def __enter__(self):
        self._thread.start()
        assert self._ready.wait(30)
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def kubeconfig(self, folder):
        context = dataclasses.replace(self._plane.context("unwind"), server=self._proxy.cluster["server"])
        return write_kubeconfig(folder / "proxied", {"hub": context})

    def is_watching(self, *resources):
        return set(resources) <= {watch.path.rpartition("/")[2] for watch in list(self._proxy.watches)}

    def silence(self, *resources):
        """The open watches of these resources deliver nothing more."""
        for watch in list(self._proxy.watches):
            watch.silent |= watch.path.rpartition("/")[2] in resources

    def unlist(self, *resources):
        """Discovery leaves out these resources, and no others."""
        self._unlisted = resources

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        async with Api(self._plane) as api, Proxy(api, self._tamper) as self._proxy:
            self._ready.set()
            await self._stop.wait()

    async def _tamper(self, call, forward):
        self.calls.append(call)
        if call.path.rpartition("/")[2] in self.unserved:
            return refusal(404, "NotFound")
        response = await forward()
        if call.path in DISCOVERY:
            narrow(response, lambda _, resource: resource not in self._unlisted)
        return response
