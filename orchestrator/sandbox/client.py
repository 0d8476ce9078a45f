"""A small synchronous Kubernetes client. Objects are plain dicts, and a manifest also serves as an address."""

import contextlib
import http.client
import json
import selectors
import socket
import ssl
from collections import deque
from collections.abc import Sequence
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

    def apply(self, obj: Object, field_manager: str = "sandbox") -> Object:
        """Forced server-side apply. Unlike `create`, it is not held for 2 s when the CRD is under 5 s old."""
        query = urlencode({"fieldManager": field_manager, "force": "true"})
        return self.request("PATCH", f"{self.path(obj)}?{query}", obj, "application/apply-patch+yaml")

    def get(self, obj: Object) -> Object:
        return self.request("GET", self.path(obj))

    def find(self, obj: Object) -> Object | None:
        """Get the object, or return None if it does not exist."""
        try:
            return self.get(obj)
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    def patch(
        self, obj: Object, patch: Object | Objects, subresource: str = "", field_manager: str = "sandbox"
    ) -> Object:
        """A dict is a merge patch, a list a JSON patch."""
        path = f"{self.path(obj)}/{subresource}".rstrip("/") + "?" + urlencode({"fieldManager": field_manager})
        return self.request(
            "PATCH", path, patch, f"application/{'merge' if isinstance(patch, dict) else 'json'}-patch+json"
        )

    def set_finalizers(self, obj: Object, finalizers: Sequence[str], field_manager: str = "sandbox") -> None:
        # The list is replaced whole, so the patch must fail if `obj` is stale.
        metadata = {"finalizers": finalizers, "resourceVersion": obj["metadata"]["resourceVersion"]}
        self.patch(obj, {"metadata": metadata}, field_manager=field_manager)

    def list(self, api_version: str, kind: str, namespace: str | None = None) -> Objects:
        items: Objects = self.request("GET", self._collection(api_version, kind, namespace))["items"]
        return items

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
