"""Writes the status of Unwind's own objects."""

from datetime import UTC, datetime
from typing import Any

from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.executor.errors import is_missing
from orchestrator.kube.client import Object
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import KubeError

_LONGEST = 1000


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def brief(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."


def condition(obj: Object, type: str, holds: bool, reason: str, message: str = "") -> dict[str, Any]:
    """Builds a condition. It keeps its transition time for as long as its status stays the same."""
    fields = {"type": type, "status": str(holds)}
    earlier = [each for each in (obj.get("status") or {}).get("conditions", ()) if fields.items() <= each.items()]
    return fields | {
        "reason": str(reason),
        "message": brief(message),
        "lastTransitionTime": earlier[0]["lastTransitionTime"] if earlier else now(),
        "observedGeneration": obj["metadata"]["generation"],
    }


async def write_status(replica: Replica, api: ApiType, obj: Object, status: dict[str, Any]) -> bool:
    """Writes a status, and returns whether the object now has it. A failure is logged, for the caller to retry."""
    if obj.get("status") == status:
        return True
    hub = replica.clusters.hub
    metadata = obj["metadata"]
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": metadata["uid"]},
        {"op": "add", "path": "/status", "value": status},
    ]
    try:
        written = await hub.client.patch(
            api, metadata.get("namespace", ""), metadata["name"], patch, subresource="status"
        )
    except KubeError as error:
        if not is_missing(error):
            log.warning("cannot write status", ref=f"{api.kind.lower()}/{key_of(obj)}", error=str(error))
        return False
    hub.cache_own_response(api, written)
    return True
