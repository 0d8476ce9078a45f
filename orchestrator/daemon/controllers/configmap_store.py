"""Saves state that is too large for a status, as compressed JSON in a ConfigMap in the daemon's namespace."""

import asyncio
import base64
import gzip
from typing import Self, TypeVar

import msgspec

from orchestrator.core.model.references import InputError
from orchestrator.daemon.replica import OWN_LABELS, Replica
from orchestrator.engine.cache.saved_state import KEY, load_state, state_name
from orchestrator.engine.resources import CONFIG_MAPS
from orchestrator.kube.client import Object
from orchestrator.kube.discovery import ApiType

_LARGEST = 1_000_000

_T = TypeVar("_T")


def owner_reference(api: ApiType, owner: Object) -> Object:
    return {"apiVersion": api.api_version, "kind": api.kind} | {key: owner["metadata"][key] for key in ("name", "uid")}


class ConfigMapStore:
    def __init__(self, replica: Replica, name: str, *owners: Object) -> None:
        self._replica = replica
        self._namespace = replica.settings.namespace
        self._name = name
        self._owners = list(owners)
        self._stored = b""

    @classmethod
    def about(cls, replica: Replica, api: ApiType, owner: Object) -> Self:
        """Returns a store that is deleted with its owner: by the collector or, if namespaced, by `tidy_teardowns`."""
        return cls(replica, state_name(api, owner), *([] if api.namespaced else [owner_reference(api, owner)]))

    async def load(self, shape: type[_T]) -> _T | None:
        """Returns None if nothing was saved. Raises KubeError, or InputError for what cannot be read."""
        value = await load_state(self._replica.client, self._namespace, self._name, shape)
        self._stored = msgspec.json.encode(value, order="deterministic")
        return value

    async def save(self, value: object) -> None:
        """Writes only what has changed. Raises KubeError, or InputError for what is too large."""
        data = msgspec.json.encode(value, order="deterministic")
        if data == self._stored:
            return
        if len(packed := await asyncio.to_thread(gzip.compress, data, 6, mtime=0)) > _LARGEST:
            raise InputError("too many objects to remember in one ConfigMap (about 40,000)")
        body = {
            "metadata": {"name": self._name, "labels": OWN_LABELS, "ownerReferences": self._owners},
            "binaryData": {KEY: base64.b64encode(packed).decode()},
        }
        await self._replica.clusters.hub.client.apply(CONFIG_MAPS, self._namespace, self._name, body)
        self._stored = data
