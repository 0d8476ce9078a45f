"""Records Kubernetes Events."""

import re

from orchestrator.daemon.controllers.status import brief, now
from orchestrator.engine.resources import NAMESPACES, kind_of
from orchestrator.kube.client import Client, Object
from orchestrator.kube.discovery import ApiType

_EVENTS = ApiType("", "v1", "Event", "events")


async def record_event(client: Client, api: ApiType, metadata: Object, type: str, reason: str, message: str) -> None:
    """Raises KubeError. A Namespace's Event goes inside it, where its users can read it."""
    name = metadata["name"]
    namespace = name if kind_of(api) == kind_of(NAMESPACES) else metadata.get("namespace", "")
    about = {"apiVersion": api.api_version, "kind": api.kind, "name": name, "uid": metadata["uid"]}
    event = {
        "metadata": {"generateName": f"{re.sub('[^a-z0-9]', '-', name[:200].lower()).lstrip('-') or 'event'}-"},
        "involvedObject": about | {"namespace": namespace},
        "type": type,
        "reason": reason,
        "message": brief(message),
        "source": {"component": "unwind"},
        "firstTimestamp": now(),
        "lastTimestamp": now(),
        "count": 1,
    }
    # The Events of cluster-scoped objects live in `default`.
    await client.create(_EVENTS, namespace or "default", event)
