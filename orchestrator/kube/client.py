"""The Kubernetes verbs for one cluster, over plain dicts."""

import asyncio
import builtins
import copy
import email.utils
import enum
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlencode

import msgspec

from orchestrator.kube.credentials import Credentials, impersonation
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import ApiError, CredentialsError, KubeError
from orchestrator.kube.exchange import Headers
from orchestrator.kube.replies import Reply, decode, unexpected
from orchestrator.kube.slots import Slots
from orchestrator.kube.transport import Call, Permit, Stream, Transport

Object = dict[str, Any]

PAGE_SIZE = 500
_REPLY_BYTES = 8 * 2**20
FIELD_MANAGER = "unwind"

_JSON = "application/json"
_METADATA = f"application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{_JSON}"
_METADATA_LIST = f"application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{_JSON}"
_MANAGED = f"?fieldManager={FIELD_MANAGER}"
_REFUSED = (403, 405)
# Reviews are POSTs that store nothing, and a standby needs them to serve its API.
_REVIEWS = ("/apis/authentication.k8s.io/", "/apis/authorization.k8s.io/")


class Paused(Exception):
    """Raised by a fence: the write waits for `resumed`, and is then checked again."""

    def __init__(self, resumed: asyncio.Event) -> None:
        self.resumed = resumed


class DeleteOutcome(enum.Enum):
    GONE = "gone"
    PENDING = "pending"
    ABSENT = "absent"  # it had gone before the request came


@dataclass(frozen=True, slots=True)
class Page:
    items: list[Object]
    version: str


class _ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next: str = msgspec.field(default="", name="continue")


class _List(msgspec.Struct):
    items: list[msgspec.Raw] | None
    metadata: _ListMeta = msgspec.field(default_factory=_ListMeta)


class _DeletedMeta(msgspec.Struct, rename="camel"):
    uid: str = ""
    finalizers: list[str] | None = None
    deletion_grace_period_seconds: int | None = None


class _Deleted(msgspec.Struct):
    kind: str
    metadata: _DeletedMeta = msgspec.field(default_factory=_DeletedMeta)


class Client:
    """Use as an async context manager.

    `fence`, and a call's own `permit`, run immediately before every attempt of a write reaches the socket. Whatever
    they raise, but for Paused, comes out of the call unchanged, and that attempt is not sent. `on_retry` sees each
    error that is about to be retried. `timeout` is the longest silence that a request puts up with. `list_first` is for
    an account that may list but not get: see `get`.
    """

    def __init__(
        self,
        credentials: Credentials,
        *,
        name: str = "hub",
        max_requests: int | None = None,
        fence: Permit | None = None,
        on_retry: Callable[[KubeError], None] | None = None,
        timeout: float = 35.0,
        list_first: bool = False,
    ) -> None:
        self.name = name
        self.fence = fence
        self._root = self
        self._timeout = timeout
        self._list_first = list_first
        self._transport = Transport(credentials, max_requests, on_retry)
        # Lists leave a quarter of the slots free, so a sweep of 1,000 types never queues ahead of a DELETE.
        self._lists = Slots(lambda: max(1, self.width * 3 // 4))
        self._impersonation = credentials.impersonation
        self._urgent = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.close()

    @property
    def server(self) -> str:
        return self._transport.credentials.server

    @property
    def width(self) -> int:
        """How many requests may be in flight: `max_requests` if given, or up to six times that if the server is far."""
        return self._transport.width

    def report_retries(self, on_retry: Callable[[KubeError], None]) -> None:
        self._transport.on_retry = on_retry

    def rotate(self, credentials: Credentials) -> None:
        """Use other credentials from the next request on. Open watches keep the old ones."""
        self._transport.credentials = credentials
        self._impersonation = credentials.impersonation

    def impersonating(
        self,
        user: str,
        groups: Sequence[str] = (),
        uid: str | None = None,
        extra: Mapping[str, Sequence[str]] | None = None,
    ) -> Self:
        """A view that acts as someone else. It shares this client's pools, cap and fence, and needs no closing."""
        if not user:
            raise CredentialsError("cannot impersonate a user with no name")
        view = copy.copy(self)
        view._impersonation = impersonation(user, groups, uid, extra)
        return view

    def urgent(self) -> Self:
        """A view for probes and the Lease: outside the request cap, any 429 pause and the fence, with no retries."""
        view = copy.copy(self)
        view._urgent = True
        return view

    async def get(self, type: ApiType, namespace: str, name: str, *, full: bool = True) -> Object | None:
        """Reads one object. Returns None only when the API server says that this very object does not exist.

        A GET and a list by name need different rights, so if one is forbidden it tries the other.
        """
        first, second = (self._list_one, self._get_one) if self._list_first else (self._get_one, self._list_one)
        try:
            return await first(type, namespace, name, full)
        except ApiError as error:
            if error.status not in _REFUSED:
                raise
            refusal = error
        try:
            return await second(type, namespace, name, full)
        except ApiError as error:
            raise (refusal if error.status in _REFUSED else error) from None

    async def _list_one(self, type: ApiType, namespace: str, name: str, full: bool) -> Object | None:
        _object_path(type, namespace, name)  # refuses what a GET would; with no namespace, a list would search them all
        query = _query({"fieldSelector": name_selector(name)})
        reply = await self.send("GET", type.path(namespace) + query, accept=_JSON if full else _METADATA_LIST)
        for item in reply.decode(_List).items or ():
            found = decode(item, Object)
            # An aggregated API server may ignore the selector.
            if (found.get("metadata") or {}).get("name") == name:
                # The items of a built-in type's list do not say what they are.
                return _typed(type, found)
        return None

    async def _get_one(self, type: ApiType, namespace: str, name: str, full: bool) -> Object | None:
        try:
            reply = await self.send("GET", _object_path(type, namespace, name), accept=_JSON if full else _METADATA)
        except ApiError as error:
            if is_absent(error, name):
                return None
            raise
        return _object(reply)

    async def list(
        self, type: ApiType, namespace: str = "", *, full: bool = False, selector: str = "", fields: str = ""
    ) -> AsyncIterator[Page]:
        """Yield one consistent snapshot, in at least one page. If it expires part-way, a transient 410 is raised.

        The server prepares each reply while the caller works on the one before. etcd counts all the remaining keys
        for every reply, so a long list asks for ever more at a time, and all the more if each costs a long round trip.
        """
        path = _collection_path(type, namespace)

        async def fetch(limit: int, after: str = "") -> Reply:
            query = {"limit": str(limit), "labelSelector": selector, "fieldSelector": fields, "continue": after}
            return await self.send("GET", path + _query(query), accept=_JSON if full else _METADATA_LIST)

        # Only the first page queues. The later ones come one after another, so they decide when a sweep ends.
        async with self._lists:
            reply = await fetch(PAGE_SIZE)
        seen = 0
        while True:
            found = reply.decode(_List)
            items = found.items or []
            after = found.metadata.next
            seen += len(items)
            affordable = _REPLY_BYTES * len(items) // len(reply.body)
            limit = max(PAGE_SIZE, min(int(seen * self._transport.widening / 2), affordable))
            ahead = asyncio.create_task(fetch(limit, after)) if after else None
            try:
                for start in range(0, len(items) or 1, PAGE_SIZE):
                    await asyncio.sleep(0)  # lets the request go out, and other tasks run
                    objects = [decode(each, Object) for each in items[start : start + PAGE_SIZE]]
                    yield Page(objects, found.metadata.resource_version)
                if ahead is None:
                    return
                reply = await ahead
            finally:
                if ahead:
                    ahead.cancel()

    async def watch(self, type: ApiType, namespace: str, version: str, *, full: bool, seconds: int) -> Stream:
        """Open one watch, which the server ends after `seconds`. The caller closes it; most callers want `follow`."""
        query = {"watch": "1", "allowWatchBookmarks": "1", "resourceVersion": version, "timeoutSeconds": str(seconds)}
        headers = (("Accept", _JSON if full else _METADATA), *self._impersonation)
        target = _collection_path(type, namespace) + _query(query)
        return await self._transport.stream(Call("GET", target, headers, min(self._timeout, 10.0)))

    async def delete(
        self,
        type: ApiType,
        namespace: str,
        name: str,
        *,
        uid: str,
        version: str | None = None,
        propagation: str,
        permit: Permit | None = None,
    ) -> DeleteOutcome:
        """Delete the object with this UID. Another UID or version is a 409; a 404 is ABSENT, as `get` judges it."""
        # With a body the server ignores the query string, so every option is here.
        options = {
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": propagation,
            "preconditions": {"uid": uid, "resourceVersion": version} if version else {"uid": uid},
        }
        if not uid:
            raise KubeError(f"refusing to delete {type.plural}/{name} without its UID")
        path = _object_path(type, namespace, name)
        try:
            reply = await self.send("DELETE", path, options, accept=_METADATA, permit=permit)
        except ApiError as error:
            if is_absent(error, name):
                return DeleteOutcome.ABSENT
            raise
        deleted = reply.decode(_Deleted)
        meta = deleted.metadata
        if deleted.kind != "Status" and not meta.uid:
            raise unexpected()
        # A Namespace keeps its finalizers in its spec.
        is_namespace = not type.group and type.plural == "namespaces"
        waits = reply.status == 202 or is_namespace or meta.finalizers or meta.deletion_grace_period_seconds
        return DeleteOutcome.PENDING if waits else DeleteOutcome.GONE

    async def patch(
        self,
        type: ApiType,
        namespace: str,
        name: str,
        patch: Object | builtins.list[Any],
        *,
        subresource: str = "",
        full: bool = True,
        permit: Permit | None = None,
    ) -> Object:
        """A dict is a merge patch, a list a JSON patch."""
        target = _object_path(type, namespace, name, subresource) + _MANAGED
        form = "application/merge-patch+json" if isinstance(patch, dict) else "application/json-patch+json"
        accept = _JSON if full else _METADATA
        return _object(await self.send("PATCH", target, patch, content_type=form, accept=accept, permit=permit))

    async def create(self, type: ApiType, namespace: str, body: Object, *, permit: Permit | None = None) -> Object:
        """When a reply is lost, the retry may find the first attempt's object and raise 409 AlreadyExists."""
        target = _collection_path(type, namespace) + _MANAGED
        return _object(await self.send("POST", target, _typed(type, body), permit=permit))

    async def replace(
        self,
        type: ApiType,
        namespace: str,
        name: str,
        body: Object,
        *,
        subresource: str = "",
        permit: Permit | None = None,
    ) -> Object:
        target = _object_path(type, namespace, name, subresource) + _MANAGED
        return _object(await self.send("PUT", target, _typed(type, body), permit=permit))

    async def apply(
        self, type: ApiType, namespace: str, name: str, body: Object, *, permit: Permit | None = None
    ) -> Object:
        """Server-side apply, taking over any field that another manager holds."""
        target = f"{_object_path(type, namespace, name)}{_MANAGED}&force=true"
        form = "application/apply-patch+yaml"
        return _object(await self.send("PATCH", target, _typed(type, body), content_type=form, permit=permit))

    async def wall_time(self) -> float:
        """Return the earlier of this machine's time and the API server's, so that one fast clock ages nothing."""
        return min(await self.server_time(), time.time())

    async def server_time(self) -> float:
        """Return the API server's clock, in whole seconds since the epoch."""
        reply = await self.send("GET", "/version")
        try:
            return email.utils.parsedate_to_datetime(reply.date).timestamp()
        except ValueError:
            raise unexpected() from None

    async def request(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        *,
        params: Mapping[str, str] | None = None,
        timeout: float | None = None,
        permit: Permit | None = None,
    ) -> Object:
        """Make any other JSON call, such as a review or /version."""
        reply = await self.send(method, path + _query(params or {}), body, timeout=timeout, permit=permit)
        return reply.decode(Object)

    async def send(
        self,
        method: str,
        target: str,
        body: object = None,
        *,
        accept: str = _JSON,
        content_type: str = _JSON,
        headers: Headers = (),
        timeout: float | None = None,
        permit: Permit | None = None,
    ) -> Reply:
        """Make one call and leave its reply undecoded. `target` is a path and query, already quoted."""
        headers = (("Accept", accept), *self._impersonation, *headers)
        call = Call(method, target, headers, timeout or self._timeout, urgent=self._urgent)
        if method != "GET":
            # The checks run as the body is written, so every write has one.
            call.body = msgspec.json.encode({} if body is None else body)
            call.headers += (("Content-Type", content_type),)
            fence = None if self._urgent or target.startswith(_REVIEWS) else self._root._check_fence
            call.checks = tuple(check for check in (permit, fence) if check is not None)
        while True:
            try:
                return await self._transport.fetch(call)
            except Paused as paused:
                await paused.resumed.wait()
                call.tried_since = None

    def _check_fence(self) -> None:
        if self.fence is not None:
            self.fence()


def name_selector(name: str) -> str:
    """Returns the field selector that matches one name."""
    return "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)


def _segment(text: str, what: str) -> str:
    """Refuse a name that would address something else. Quoting is not enough: the server unquotes, then splits."""
    if text in ("", ".", "..") or "/" in text or "%" in text:
        raise KubeError(f"{text!r} is not a valid {what}")
    return text


def _collection_path(type: ApiType, namespace: str) -> str:
    return type.path(namespace and _segment(namespace, "namespace"))


def _object_path(type: ApiType, namespace: str, name: str, subresource: str = "") -> str:
    # With no name, a DELETE would take the whole collection.
    path = type.path(_segment(namespace, "namespace") if type.namespaced else "", _segment(name, "name"))
    return f"{path}/{subresource}" if subresource else path


def _query(params: Mapping[str, str]) -> str:
    query = urlencode({key: value for key, value in params.items() if value})
    return f"?{query}" if query else ""


def _typed(type: ApiType, body: Object) -> Object:
    return {"apiVersion": type.api_version, "kind": type.kind, **body}


def _object(reply: Reply) -> Object:
    found = reply.decode(Object)
    if "metadata" not in found:
        raise unexpected()
    return found


def is_absent(error: ApiError, name: str) -> bool:
    """Whether the API server itself says that this very object does not exist."""
    return error.status == 404 and error.reason == "NotFound" and error.name == name
