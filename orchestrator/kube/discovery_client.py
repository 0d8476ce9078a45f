"""Asks a cluster which types it serves, through aggregated discovery."""

import asyncio
import math
import time

import msgspec

from orchestrator.kube.client import Client
from orchestrator.kube.discovery import ApiType, Discovery
from orchestrator.kube.errors import KubeError

_ACCEPT = ",".join(
    [f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")]
    + ["application/json"]
)
# Discovery is served from memory and is the first contact, so a hung cluster is noticed here.
_SILENCE = 5.0
_PREFETCH_LASTS = 2.0


class _Kind(msgspec.Struct):
    kind: str = ""


class _Resource(msgspec.Struct, rename="camel"):
    resource: str
    response_kind: _Kind | None = None
    scope: str = ""
    singular_resource: str = ""
    short_names: tuple[str, ...] | None = None
    verbs: frozenset[str] | None = None
    categories: tuple[str, ...] | None = None


class _Version(msgspec.Struct):
    version: str
    resources: list[_Resource] | None = None
    freshness: str = ""


class _Name(msgspec.Struct):
    name: str = ""


class _Group(msgspec.Struct):
    metadata: _Name = msgspec.field(default_factory=_Name)
    versions: list[_Version] | None = None


class _Document(msgspec.Struct):
    kind: str
    items: list[_Group] | None = None


class DiscoveryClient:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._lock = asyncio.Lock()
        self._etags: dict[str, str] = {}
        self._groups: dict[str, list[_Group]] = {"/api": [], "/apis": []}
        self._discovery = Discovery((), frozenset())
        self._prefetched_at = -math.inf
        self._prefetch_error: KubeError | None = None

    async def prefetch(self) -> None:
        """Asks the server ahead of time. The next `refresh` takes this answer or its error, if it comes soon enough."""
        self._prefetched_at = time.monotonic()
        async with self._lock:
            try:
                await self._fetch_all()
            except KubeError as error:
                self._prefetch_error = error

    async def refresh(self) -> Discovery:
        """Asks the server again. While nothing has changed, the result is the same object."""
        is_prefetched = time.monotonic() < self._prefetched_at + _PREFETCH_LASTS
        self._prefetched_at = -math.inf
        async with self._lock:
            if not is_prefetched:
                await self._fetch_all()
            elif self._prefetch_error:
                raise self._prefetch_error
            return self._discovery

    async def _fetch_all(self) -> None:
        results = await asyncio.gather(*map(self._fetch, self._groups), return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise result

    async def _fetch(self, path: str) -> None:
        etag = self._etags.get(path)
        headers = (("If-None-Match", etag),) if etag else ()
        reply = await self.client.send("GET", path, accept=_ACCEPT, headers=headers, timeout=_SILENCE)
        if reply.status == 304:
            return
        document = reply.decode(_Document)
        if document.kind != "APIGroupDiscoveryList":
            raise KubeError(f"{self.client.server} offers no aggregated discovery; Kubernetes 1.27 or later does")
        self._groups[path] = document.items or []
        self._etags[path] = reply.etag
        discovery = _summarise([group for groups in self._groups.values() for group in groups])
        if discovery != self._discovery:
            self._discovery = discovery


def _summarise(groups: list[_Group]) -> Discovery:
    """Reduces aggregated discovery to one version of each type, and lists the stale and the served versions."""
    types: dict[tuple[str, str], ApiType] = {}
    stale = set()
    for entry in groups:
        group = entry.metadata.name
        # Versions come most preferred first; a stale one supplies only what no current one does.
        for version in sorted(entry.versions or (), key=lambda version: version.freshness == "Stale"):
            if version.freshness == "Stale":
                stale.add((group, version.version))
            for resource in version.resources or ():
                kind = resource.response_kind.kind if resource.response_kind else ""
                if kind and (group, resource.resource) not in types:
                    types[group, resource.resource] = ApiType(
                        group,
                        version.version,
                        kind,
                        resource.resource,
                        resource.singular_resource or kind.lower(),
                        resource.short_names or (),
                        resource.scope == "Namespaced",
                        resource.verbs or frozenset(),
                        resource.categories or (),
                    )
    served = frozenset((group.metadata.name, version.version) for group in groups for version in group.versions or ())
    return Discovery(tuple(types.values()), frozenset(stale), served)
