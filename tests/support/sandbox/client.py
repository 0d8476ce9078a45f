"""The sandbox's client, with the calls that only tests make."""

import contextlib
import http.client
import json
import socket
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from orchestrator.sandbox import client
from orchestrator.sandbox.client import Object, Objects
from orchestrator.sandbox.errors import ApiError


class Watch:
    """One watch request. Iterating gives (event type, object); `close` ends it from any thread."""

    def __init__(self, connection: http.client.HTTPSConnection, response: http.client.HTTPResponse) -> None:
        self._connection = connection
        self._socket = connection.sock
        self._response = response
        self._socket.settimeout(None)

    def __iter__(self) -> Iterator[tuple[str, Object]]:
        with contextlib.closing(self._connection):
            while (line := self._response.readline()).endswith(b"\n"):
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]

    def close(self) -> None:
        # Below the TLS layer, whose state belongs to the reading thread.
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


class Client(client.Client):
    def create_all(self, objects: Iterable[Object]) -> Objects:
        """Create in parallel; the results keep the order given."""
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(self.create, objects))

    def delete(self, obj: Object, propagation: str = "Background", grace: int | None = None) -> None:
        """Ask for deletion and do not wait. An object that is already gone is no error."""
        try:
            self.request("DELETE", self.path(obj), {"propagationPolicy": propagation, "gracePeriodSeconds": grace})
        except ApiError as error:
            if error.status != 404:
                raise

    def list(self, api_version: str, kind: str, namespace: str | None = None, labels: str = "") -> Objects:
        return self.snapshot(api_version, kind, namespace, labels)[0]

    def snapshot(
        self, api_version: str, kind: str, namespace: str | None = None, labels: str = ""
    ) -> tuple[Objects, str]:
        """Return a list and the resourceVersion to watch it from."""
        query = urlencode({"labelSelector": labels})
        reply = self.request("GET", f"{self._collection(api_version, kind, namespace)}?{query}")
        items = [{"apiVersion": api_version, "kind": kind, **item} for item in reply["items"]]
        return items, reply["metadata"]["resourceVersion"]

    def watch(self, api_version: str, kind: str, namespace: str | None = None, *, since: str) -> Watch:
        query = urlencode({"watch": "true", "resourceVersion": since, "allowWatchBookmarks": "true"})
        return Watch(*self._send("GET", f"{self._collection(api_version, kind, namespace)}?{query}"))

    def revision(self) -> int:
        """The store's present revision. One etcd holds every type, so all resourceVersions compare with it."""
        return int(self.request("GET", "/api/v1/namespaces?limit=1")["metadata"]["resourceVersion"])
