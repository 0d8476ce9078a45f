"""Manifests that adopt what a run left behind, in this cluster or another, through each provider's own mechanism.

No manifest holds Secret data. One that had a field removed says so in `unwind.dev/withheld` and is paused,
since a controller that applied it as it stands would erase the very values that are missing.
"""

import copy
import json
import re
from collections.abc import Callable

from orchestrator.core.model.fields import find, first
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import Type
from orchestrator.packs.kubernetes.kinds import POD, VOLUME
from orchestrator.packs.manifests.withholding import WITHHELD_ANNOTATION, Manifest, annotate, drop, is_copy, withhold

_SNAPSHOT_CONTENT = ("snapshot.storage.k8s.io", "VolumeSnapshotContent")

# Labels and annotations that describe the old object's life. A new object must not inherit them.
STALE = re.compile(
    r"""unwind\.dev/(run|undo|anchor|restoring|held.*) | (held|mirrored)\.unwind\.dev/.*
      | deployment\.kubernetes\.io/revision | (batch\.kubernetes\.io/)?controller-uid
      | pv\.kubernetes\.io/(bind-completed|bound-by-controller) | volume\.kubernetes\.io/selected-node
      | kubernetes\.io/service-account\.uid
      | crossplane\.io/(external-create-.*|in-use) | usage\.crossplane\.io/.* | services\.k8s\.aws/adopted
      | cnrm\.cloud\.google\.com/(mutable-but-unreadable-fields|observed-secret-versions)
      | serviceoperator\.azure\.com/(resource-id|poller-.*|latest-reconciled-generation|operator-namespace|owner-.*)
    """,
    re.VERBOSE,
)
# Those that tie it to whatever managed it, which an adopting cluster does not have.
_MANAGED = re.compile(
    r"""crossplane\.io/(composite|claim-name(space)?|composition-resource-name)
      | kustomize\.toolkit\.fluxcd\.io/name(space)? | argocd\.argoproj\.io/tracking-id
    """,
    re.VERBOSE,
)
_ACK_IDENTIFIER = re.compile(r"name|id|.*(Identifier|ID|Name|ARN|URL)")


def adoption_manifest(record: Record, obj: Manifest) -> Manifest:
    """Returns the manifest that adopts `obj`, which must be the full object, with apiVersion and kind."""
    manifest = copy.deepcopy(without_history(obj, _stays_behind))
    adopt(record.type, manifest, obj)
    release(record.type, manifest)
    release_addresses(manifest)
    if record.type.key == VOLUME:
        manifest["spec"]["persistentVolumeReclaimPolicy"] = "Retain"
    elif record.type.key == _SNAPSHOT_CONTENT:
        manifest["spec"]["deletionPolicy"] = "Retain"
    if withheld := withhold(manifest):
        annotate(manifest, WITHHELD_ANNOTATION, ", ".join(withheld))
        _switch_off(record, manifest)
    return manifest


def adopt(type: Type, manifest: Manifest, obj: Manifest) -> None:
    """Makes `manifest` take over the resource behind `obj`, and not create another."""
    if type.group.endswith(".services.k8s.aws"):
        _adopt_ack(manifest, obj)
    elif type.group.endswith(".cnrm.cloud.google.com"):
        _adopt_config_connector(manifest, obj)
    elif type.group.endswith(".azure.com"):
        _adopt_azure(manifest, obj)
    elif type.key == _SNAPSHOT_CONTENT:
        _adopt_snapshot(manifest, obj)
    # Crossplane needs nothing more: it adopts by crossplane.io/external-name, which the manifest keeps.


def adoptable_secret(obj: Manifest) -> Manifest:
    """A kept connection Secret, data included. Crossplane takes over one that has its type and no controller."""
    return {**without_history(obj, _stays_behind), "apiVersion": "v1", "kind": "Secret"}


def without_history(obj: Manifest, is_stale: Callable[[str], bool]) -> Manifest:
    """Returns an object without its status, and with no metadata but its name and the keys that are not stale."""
    old = obj["metadata"]
    metadata = {key: old[key] for key in ("name", "namespace") if old.get(key)}
    for key in ("labels", "annotations"):
        if kept := {name: value for name, value in (old.get(key) or {}).items() if not is_stale(name)}:
            metadata[key] = kept
    return {key: value for key, value in obj.items() if key not in ("status", "operation")} | {"metadata": metadata}


def _stays_behind(key: str) -> bool:
    return bool(STALE.fullmatch(key) or _MANAGED.fullmatch(key) or is_copy(key))


def _adopt_ack(manifest: Manifest, obj: Manifest) -> None:
    """Sets ACK's adoption annotations. Each kind picks its own identifier from the fields; `adopt` never creates."""
    fields = {
        key: value
        for section in (obj.get("status"), obj.get("spec"))
        if isinstance(section, dict)
        for key, value in section.items()
        if isinstance(value, str) and _ACK_IDENTIFIER.fullmatch(key)
    }
    if arn := first(obj, "status.ackResourceMetadata.arn"):
        fields["arn"] = arn
    if region := first(obj, "status.ackResourceMetadata.region"):
        annotate(manifest, "services.k8s.aws/region", region)
    annotate(manifest, "services.k8s.aws/adoption-policy", "adopt")
    annotate(manifest, "services.k8s.aws/adoption-fields", json.dumps(fields, sort_keys=True))


def _adopt_config_connector(manifest: Manifest, obj: Manifest) -> None:
    """Sets resourceID if the status gives one. Otherwise Config Connector adopts by the object's name."""
    if reference := first(obj, "status.externalRef"):
        manifest.setdefault("spec", {}).setdefault("resourceID", str(reference).rpartition("/")[2])


def _adopt_azure(manifest: Manifest, obj: Manifest) -> None:
    """ASO adopts by azureName under the owner. The owner's object may be gone, so name it by its ARM ID."""
    arm_id = first(obj, "status.id") or first(obj, 'metadata.annotations["serviceoperator.azure.com/resource-id"]')
    parent = str(arm_id or "").split("/")[:-2]
    if parent[-2:-1] == ["providers"]:
        parent = parent[:-2]
    if parent and first(manifest, "spec.owner.name"):
        manifest["spec"]["owner"] = {"armId": "/".join(parent)}


def _adopt_snapshot(manifest: Manifest, obj: Manifest) -> None:
    """Points the content at its existing snapshot. If it still named its volume, it would take a new one."""
    spec = manifest.setdefault("spec", {})
    if handle := first(obj, "status.snapshotHandle"):
        spec["source"] = {"snapshotHandle": handle}
    if snapshot := spec.get("volumeSnapshotRef"):
        spec["volumeSnapshotRef"] = {key: snapshot[key] for key in ("namespace", "name") if key in snapshot}


def release(type: Type, manifest: Manifest) -> None:
    """Removes from a built-in object's spec what the control plane had bound it to."""
    spec = manifest.get("spec") or {}
    if type.key == VOLUME and (claim := spec.get("claimRef")):
        # Without a UID the volume is free again; with the name, no stranger's claim can bind its data.
        spec["claimRef"] = {key: claim[key] for key in ("apiVersion", "kind", "namespace", "name") if key in claim}
    elif type.key == POD:
        spec.pop("nodeName", None)
        spec.pop("ephemeralContainers", None)
    elif type.key == ("batch", "Job") and not spec.get("manualSelector"):
        spec.pop("selector", None)
        for labels in find(spec, "template.metadata.labels"):
            for key in [key for key in labels if STALE.fullmatch(key)]:
                del labels[key]


def release_addresses(manifest: Manifest) -> bool:
    """Lets a Service take any cluster IP. Returns whether it had one."""
    if (manifest["apiVersion"], manifest["kind"]) != ("v1", "Service") or first(manifest, "spec.clusterIP") == "None":
        return False
    drop(manifest, "spec.clusterIPs")
    return drop(manifest, "spec.clusterIP")


def _switch_off(record: Record, manifest: Manifest) -> None:
    if "crossplane" in record.type.categories or record.type.group.endswith(".crossplane.io"):
        annotate(manifest, "crossplane.io/paused", "true")
    elif record.type.group.endswith(".toolkit.fluxcd.io"):
        manifest["spec"]["suspend"] = True
    elif record.type.group == "argoproj.io":
        drop(manifest, "spec.syncPolicy.automated")
        drop(manifest, "spec.template.spec.syncPolicy.automated")
