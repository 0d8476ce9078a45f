"""A small synchronous Kubernetes client. Objects are plain dicts, and a manifest also serves as an address."""

import contextlib
import http.client
import json
import selectors
import socket
import ssl
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote, urlencode

from orchestrator.sandbox.errors import ApiError

Object = dict[str, Any]
Objects = list[Object]

# What a call may raise while the server is down or refusing.
FAILURES = (ApiError, OSError, http.client.HTTPException)


def named(api_version: str, kind: str, name: str, namespace: str | None = None) -> Object:
    """Build a manifest that holds only the type and name, to address an object."""
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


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


class Client:
    """Talks to one loopback API server as one user. Safe to share between threads."""

    def __init__(self, port: int, authority: str, token: str) -> None:
        self._port = port
        self._tls = ssl.create_default_context(cadata=authority)
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": "sandbox"}
        self._idle: deque[http.client.HTTPSConnection] = deque()
        self._types: dict[tuple[str, str], Object] = {}

    def create(self, obj: Object) -> Object:
        return self.request("POST", self._collection_of(obj), obj)

    def create_all(self, objects: Iterable[Object]) -> Objects:
        """Create in parallel; the results keep the order given."""
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(self.create, objects))

    def apply(self, obj: Object, field_manager: str = "sandbox") -> Object:
        """Forced server-side apply. Unlike `create`, it is not held for 2 s when the CRD is under 5 s old."""
        query = urlencode({"fieldManager": field_manager, "force": "true"})
        return self.request("PATCH", f"{self.path(obj)}?{query}", obj, "application/apply-patch+yaml")

    def get(self, obj: Object) -> Object:
        return self.request("GET", self.path(obj))

    def find(self, obj: Object) -> Object | None:
        """Get the object, or return None if it does not exist."""
        with _unless_missing():
            return self.get(obj)
        return None

    def patch(
        self, obj: Object, patch: Object | Objects, subresource: str = "", field_manager: str = "sandbox"
    ) -> Object:
        """A dict is a merge patch, a list a JSON patch."""
        path = f"{self.path(obj)}/{subresource}".rstrip("/") + "?" + urlencode({"fieldManager": field_manager})
        return self.request(
            "PATCH", path, patch, f"application/{'merge' if isinstance(patch, dict) else 'json'}-patch+json"
        )

    def delete(self, obj: Object, propagation: str = "Background", grace: int | None = None) -> None:
        """Ask for deletion and do not wait. An object that is already gone is no error."""
        with _unless_missing():
            self.request("DELETE", self.path(obj), {"propagationPolicy": propagation, "gracePeriodSeconds": grace})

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

    def types(self, api_version: str) -> Sequence[Object]:
        """Return the types that one group version serves, without subresources."""
        types = [each for each in self.request("GET", group_path(api_version))["resources"] if "/" not in each["name"]]
        self._types.update({(api_version, each["kind"]): each for each in types})
        return types

    def path(self, obj: Object) -> str:
        return f"{self._collection_of(obj)}/{quote(obj['metadata']['name'], safe='')}"

    def request(self, method: str, path: str, body: object = None, content_type: str = "application/json") -> Object:
        """Send any request. A reply that is not JSON comes back as {"text": ...}."""
        connection, response = self._send(method, path, body, content_type)
        data = response.read()
        self._idle.append(connection)
        return _decode(response, data)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _collection_of(self, obj: Object) -> str:
        return self._collection(obj["apiVersion"], obj["kind"], obj["metadata"].get("namespace") or "default")

    def _collection(self, api_version: str, kind: str, namespace: str | None) -> str:
        if (api_version, kind) not in self._types:
            self.types(api_version)
        if not (found := self._types.get((api_version, kind))):
            raise ApiError(404, f"{api_version} has no kind {kind}")
        scope = f"/namespaces/{namespace}" if namespace and found["namespaced"] else ""
        return f"{group_path(api_version)}{scope}/{found['name']}"

    def _send(
        self, method: str, path: str, body: object = None, content_type: str = "application/json"
    ) -> tuple[http.client.HTTPSConnection, http.client.HTTPResponse]:
        connection = self._connection()
        payload = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        try:
            connection.request(method, path, payload, {**self._headers, "Content-Type": content_type})
            response = connection.getresponse()
        except BaseException:
            connection.close()
            raise
        if response.status < 400:
            return connection, response
        reply = _decode(response, response.read())
        self._idle.append(connection)
        if response.status == 404 and not reply.get("details", {}).get("name"):
            # The type itself is gone, and its CRD may come back with another scope or plural.
            self._types = {key: each for key, each in self._types.copy().items() if "/" not in key[0]}
        raise ApiError(response.status, reply.get("message") or reply.get("text", ""))

    def _connection(self) -> http.client.HTTPSConnection:
        with contextlib.suppress(IndexError):
            while True:
                connection = self._idle.pop()
                if connection.sock and not _readable(connection.sock):
                    return connection
                # An idle connection has something to read only when the server has closed it.
                connection.close()
        return http.client.HTTPSConnection("127.0.0.1", self._port, timeout=60, context=self._tls)


def _readable(sock: socket.socket) -> bool:
    with selectors.PollSelector() as selector:
        selector.register(sock, selectors.EVENT_READ)
        return bool(selector.select(0))


def _decode(response: http.client.HTTPResponse, data: bytes) -> Object:
    is_json = response.headers.get_content_type() == "application/json"
    reply: Object = json.loads(data) if is_json else {"text": data.decode()}
    return reply


@contextlib.contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise
