"""Records Kubernetes Events."""

import re
from datetime import UTC, datetime

from kubernetes_asyncio.client import CoreV1Api, CoreV1Event, V1EventSource, V1ObjectMeta, V1ObjectReference

from orchestrator.daemon.controllers.status import brief
from orchestrator.engine.resources import NAMESPACES, kind_of
from orchestrator.kube.client import FIELD_MANAGER, Client, Object
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.typed import api_client


async def record_event(client: Client, api: ApiType, metadata: Object, type: str, reason: str, message: str) -> None:
    """Raises KubeError. A Namespace's Event goes inside it, where its users can read it."""
    name = metadata["name"]
    namespace = name if kind_of(api) == kind_of(NAMESPACES) else metadata.get("namespace", "")
    prefix = re.sub("[^a-z0-9]", "-", name[:200].lower()).lstrip("-") or "event"
    now = datetime.now(UTC).replace(microsecond=0)
    event = CoreV1Event(
        metadata=V1ObjectMeta(generate_name=f"{prefix}-"),
        involved_object=V1ObjectReference(
            api_version=api.api_version, kind=api.kind, namespace=namespace, name=name, uid=metadata["uid"]
        ),
        type=type,
        reason=reason,
        message=brief(message),
        source=V1EventSource(component="unwind"),
        first_timestamp=now,
        last_timestamp=now,
        count=1,
    )
    events = CoreV1Api(api_client(client))
    # The Events of cluster-scoped objects live in `default`.
    place = namespace or "default"
    # Nothing reads the reply, so it is not decoded.
    await events.create_namespaced_event(place, event, field_manager=FIELD_MANAGER, _preload_content=False)
