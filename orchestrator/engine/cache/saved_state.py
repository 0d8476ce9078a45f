"""Reads state that the daemon saved: compressed JSON in a ConfigMap, named after the object that it is about."""

import base64
import gzip
import zlib
from typing import TypeVar

import msgspec

from orchestrator.core.model.references import InputError
from orchestrator.engine.resources import CONFIG_MAPS
from orchestrator.kube.client import Client, Object
from orchestrator.kube.discovery import ApiType

# The format's version is in the key, so that a release never misreads what a later one wrote.
KEY = "v1.json.gz"

_T = TypeVar("_T")


def state_prefix(api: ApiType) -> str:
    return f"{api.kind.lower()}-"


def state_name(api: ApiType, owner: Object) -> str:
    return f"{state_prefix(api)}{owner['metadata']['uid']}"


async def load_state(client: Client, namespace: str, name: str, shape: type[_T]) -> _T | None:
    """Returns None if nothing was saved. Raises KubeError, or InputError for what cannot be read."""
    found = await client.get(CONFIG_MAPS, namespace, name)
    if found is None:
        return None
    try:
        return msgspec.json.decode(gzip.decompress(base64.b64decode(found["binaryData"][KEY])), type=shape)
    except (KeyError, OSError, EOFError, zlib.error, msgspec.MsgspecError) as error:
        # A tenant may read this, so it does not name the daemon's namespace.
        raise InputError(f"the daemon's configmap/{name} cannot be read: {error!r}") from None
