"""Describes the types that a cluster serves."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True, slots=True)
class ApiType:
    group: str
    version: str
    kind: str
    plural: str
    singular: str = ""
    short_names: tuple[str, ...] = ()
    namespaced: bool = True
    verbs: frozenset[str] = frozenset({"create", "delete", "get", "list", "patch", "update", "watch"})
    categories: tuple[str, ...] = ()

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str = "", name: str = "") -> str:
        """The URL path of an object or a collection. A cluster-scoped type ignores `namespace`."""
        root = f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        collection = f"{root}{scope}/{self.plural}"
        return f"{collection}/{quote(name, safe='')}" if name else collection


@dataclass(frozen=True, slots=True)
class Discovery:
    """`types` is in the server's priority order. A `stale` (group, version) may hold types that are not in it.

    `served` has every (group, version) that the server lists, preferred or not, stale ones included.
    """

    types: tuple[ApiType, ...]
    stale: frozenset[tuple[str, str]]
    served: frozenset[tuple[str, str]] = frozenset()
