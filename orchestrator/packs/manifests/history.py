"""Takes out of an object whatever belongs to its old life: status, server-set metadata, and bindings."""

import re
from collections.abc import Callable
from functools import lru_cache

from orchestrator.core.model.fields import find
from orchestrator.core.model.references import GroupKind
from orchestrator.packs.kubernetes.kinds import POD
from orchestrator.packs.manifests.withholding import Manifest

JOB = ("batch", "Job")

# Labels and annotations that describe the old object's life. A new object must not inherit them.
_STALE = re.compile(
    r"""unwind\.dev/(run|own-run|undo|anchor|restoring|held.*) | (held|mirrored)\.unwind\.dev/.*
      | deployment\.kubernetes\.io/revision | deprecated\.daemonset\.template\.generation
      | (batch\.kubernetes\.io/)?controller-uid
      | pv\.kubernetes\.io/(bind-completed|bound-by-controller) | volume\.kubernetes\.io/selected-node
      | snapshot\.storage\.kubernetes\.io/volumesnapshot-being-(deleted|created)
      | kubernetes\.io/service-account\.uid
      | crossplane\.io/(external-create-.*|in-use) | usage\.crossplane\.io/.* | services\.k8s\.aws/adopted
      | cnrm\.cloud\.google\.com/(mutable-but-unreadable-fields|observed-secret-versions)
      | serviceoperator\.azure\.com/(resource-id|poller-.*|latest-reconciled-generation|operator-namespace|owner-.*)
    """,
    re.VERBOSE,
)


def kind_of(manifest: Manifest) -> GroupKind:
    return manifest["apiVersion"].rpartition("/")[0], manifest["kind"]


@lru_cache(maxsize=4096)
def is_stale(key: str) -> bool:
    return _STALE.fullmatch(key) is not None


def without_history(obj: Manifest, is_left_out: Callable[[str], bool] = is_stale) -> Manifest:
    """Returns an object without its status, and with no metadata but its name, labels and annotations.

    The result shares its other fields with `obj`.
    """
    old = obj["metadata"]
    metadata = {key: old[key] for key in ("name", "namespace", "generateName") if old.get(key)}
    for key in ("labels", "annotations"):
        if kept := {name: value for name, value in (old.get(key) or {}).items() if not is_left_out(name)}:
            metadata[key] = kept
    return {key: value for key, value in obj.items() if key not in ("status", "operation")} | {"metadata": metadata}


def unschedule(manifest: Manifest) -> None:
    """Removes a Pod's node, and the selector that the control plane made from a Job's UID."""
    spec = manifest.get("spec") or {}
    kind = kind_of(manifest)
    if kind == POD:
        spec.pop("nodeName", None)
        spec.pop("ephemeralContainers", None)
    elif kind == JOB and not spec.get("manualSelector"):
        spec.pop("selector", None)
        for labels in find(spec, "template.metadata.labels"):
            for key in list(filter(is_stale, labels)):
                del labels[key]
