"""Connects kubernetes-asyncio's typed APIs to a Client, for the daemon's own Lease, Events and reviews.

The library builds each request and decodes each reply. The Client sends it, so that credentials, proxies, retries,
the fence and errors work as for any other call. The library takes 0.3 s to import, so only the daemon imports this.
"""

import copy
import functools
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from kubernetes_asyncio.client import ApiClient, Configuration

from orchestrator.kube.client import Client, Object
from orchestrator.kube.replies import unexpected


def api_client(client: Client) -> ApiClient:
    """Returns what `CoreV1Api` and its like take. It needs no closing, and its calls raise KubeError."""
    api = copy.copy(_unconnected())
    api.client = client
    return api


@dataclass
class _Response:
    """The part of the library's RESTResponse that it reads."""

    status: int
    data: bytes

    def getheader(self, name: str) -> None:
        return None


class _ApiClient(ApiClient):
    client: Client

    async def request(  # type: ignore[override]
        self, method: str, url: str, query_params: Any = None, body: Any = None, **_: Any
    ) -> _Response:
        target = f"{url}?{urlencode(query_params)}" if query_params else url
        reply = await self.client.send(method, target, body)
        # The library would turn a proxy's sign-in page into an empty object.
        if "kind" not in reply.decode(Object):
            raise unexpected()
        return _Response(reply.status, reply.body)


@functools.cache
def _unconnected() -> _ApiClient:
    """Makes one ApiClient for all to copy, since each new one would parse the system's root certificates."""
    api = _ApiClient(Configuration(host=""))
    api.configuration.host = ""
    api.rest_client.pool_manager.detach()
    return api
