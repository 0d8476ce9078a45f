"""The finalizer on a Teardown that changes objects before deleting them, so that cancelling it reverts the changes."""

from orchestrator.engine.resources import teardown_type
from orchestrator.kube.client import Client, Object

_FINALIZER = "unwind.dev/take-back"


def has_finalizer(teardown: Object) -> bool:
    return _FINALIZER in (teardown["metadata"].get("finalizers") or ())


async def set_finalizer(hub: Client, teardown: Object, wanted: bool) -> Object:
    """Adds or removes it, and returns the patched object. Raises KubeError if the finalizers have changed."""
    metadata = teardown["metadata"]
    finalizers = metadata.get("finalizers") or []
    changed = [*finalizers, _FINALIZER] if wanted else [each for each in finalizers if each != _FINALIZER]
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": metadata["uid"]},
        {"op": "test", "path": "/metadata/finalizers", "value": finalizers or None},
        {"op": "add", "path": "/metadata/finalizers", "value": changed},
    ]
    return await hub.patch(teardown_type(teardown), metadata.get("namespace", ""), metadata["name"], patch)
