"""State that outgrows a status: compressed JSON in a ConfigMap, which goes with the object that it is about."""

import asyncio
import base64
import gzip
import zlib
from typing import TypeVar

import msgspec

from orchestrator.core.model.references import InputError
from orchestrator.daemon.replica import OWN_LABELS, Replica
from orchestrator.kube.client import Object
from orchestrator.kube.discovery import ApiType

CONFIG_MAPS = ApiType("", "v1", "ConfigMap", "configmaps")

# The format's version is in the key, so that a release never misreads what a later one wrote.
_KEY = "v1.json.gz"
_LARGEST = 1_000_000

_T = TypeVar("_T")


class ConfigMapStore:
    def __init__(self, replica: Replica, api: ApiType, owner: Object) -> None:
        metadata = owner["metadata"]
        self._replica, self._namespace = replica, replica.settings.namespace
        self._name = f"{api.kind.lower()}-{metadata['uid']}"
        self._owner = {
            "apiVersion": api.api_version,
            "kind": api.kind,
            "name": metadata["name"],
            "uid": metadata["uid"],
        }
        self._stored = b""

    async def load(self, shape: type[_T]) -> _T | None:
        """None if nothing was saved. Raises KubeError, or InputError for what cannot be read."""
        found = await self._replica.client.get(CONFIG_MAPS, self._namespace, self._name)
        if found is None:
            return None
        try:
            self._stored = gzip.decompress(base64.b64decode(found["binaryData"][_KEY]))
            return msgspec.json.decode(self._stored, type=shape)
        except (KeyError, OSError, EOFError, zlib.error, msgspec.MsgspecError) as error:
            raise InputError(f"{self._namespace}/configmap/{self._name} cannot be read: {error!r}") from None

    async def save(self, value: object) -> None:
        """Writes only what has changed. Raises KubeError, or InputError for what is too large."""
        data = msgspec.json.encode(value, order="deterministic")
        if data == self._stored:
            return
        if len(packed := await asyncio.to_thread(gzip.compress, data, 6, mtime=0)) > _LARGEST:
            raise InputError("too many objects to remember in one ConfigMap (about 40,000)")
        body = {
            "metadata": {"name": self._name, "labels": OWN_LABELS, "ownerReferences": [self._owner]},
            "binaryData": {_KEY: base64.b64encode(packed).decode()},
        }
        await self._replica.clusters.hub.client.apply(CONFIG_MAPS, self._namespace, self._name, body)
        self._stored = data
