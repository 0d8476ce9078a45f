"""Manifests that adopt what a run left behind, in this cluster or another, through each provider's own mechanism.

No manifest holds Secret data. One that had to lose a field says so in `unwind.dev/withheld` and is switched off,
since a controller that applied it as it stands would erase the very values that are missing.
"""

import copy
import json
import re
from collections.abc import Iterator
from typing import Any

from orchestrator.core.model.fields import find, first
from orchestrator.core.model.records import Record

WITHHELD_ANNOTATION = "unwind.dev/withheld"

Manifest = dict[str, Any]

# Labels and annotations that describe the old object's life, or that hold a whole copy of it.
_STALE = re.compile(
    r"""unwind\.dev/(run|undo|anchor|held.*) | (held|mirrored)\.unwind\.dev/.*
      | .*last-applied.* | kapp\.k14s\.io/original.* | objectset\.rio\.cattle\.io/applied
      | deployment\.kubernetes\.io/revision | (batch\.kubernetes\.io/)?controller-uid
      | pv\.kubernetes\.io/(bind-completed|bound-by-controller) | volume\.kubernetes\.io/selected-node
      | crossplane\.io/(external-create-.*|composite|claim-name(space)?|composition-resource-name|in-use)
      | usage\.crossplane\.io/.* | services\.k8s\.aws/adopted
      | cnrm\.cloud\.google\.com/(mutable-but-unreadable-fields|observed-secret-versions)
      | serviceoperator\.azure\.com/(resource-id|poller-.*|latest-reconciled-generation|operator-namespace|owner-.*)
      | kustomize\.toolkit\.fluxcd\.io/name(space)? | argocd\.argoproj\.io/tracking-id
    """,
    re.VERBOSE,
)
_ACK_IDENTIFIER = re.compile(r"name|id|.*(Identifier|ID|Name|ARN|URL)")
_SENSITIVE = re.compile(r"password|secret|token|privatekey", re.IGNORECASE)
_INLINE_VALUES = {
    "helm.crossplane.io": ("spec.forProvider.values", "spec.forProvider.set"),
    "helm.m.crossplane.io": ("spec.forProvider.values", "spec.forProvider.set"),
    "helm.toolkit.fluxcd.io": ("spec.values", "spec.postRenderers"),
    "kustomize.toolkit.fluxcd.io": ("spec.postBuild.substitute", "spec.patches"),
    "argoproj.io": tuple(
        f"{spec}.{source}.helm.{field}"
        for spec in ("spec", "spec.template.spec")
        for source in ("source", "sources[*]")
        for field in ("values", "valuesObject", "parameters")
    ),
}


def adoption_manifest(record: Record, obj: Manifest) -> Manifest:
    """`obj` is the full object, with apiVersion and kind. It is not changed."""
    manifest = _cleaned(obj)
    group = record.type.group
    if group.endswith(".services.k8s.aws"):
        _adopt_ack(manifest, obj)
    elif group.endswith(".cnrm.cloud.google.com"):
        _adopt_config_connector(manifest, obj)
    elif group.endswith(".azure.com"):
        _adopt_azure(manifest, obj)
    elif group == "snapshot.storage.k8s.io" and record.type.kind == "VolumeSnapshotContent":
        _adopt_snapshot(manifest, obj)
    elif group in ("", "batch"):
        _release(record.type.kind, manifest.get("spec") or {})
    # Crossplane needs nothing more: it adopts by crossplane.io/external-name, which the manifest keeps.

    withheld = [path for path in _INLINE_VALUES.get(group, ()) if _drop(manifest, path)]
    withheld.extend(_withhold_secrets(manifest, "", inline=group.endswith(".cnrm.cloud.google.com")))
    if withheld:
        _annotate(manifest, WITHHELD_ANNOTATION, ", ".join(withheld))
        _switch_off(record, manifest)
    return manifest


def adoptable_secret(obj: Manifest) -> Manifest:
    """A kept connection Secret, data included. Crossplane takes over one that has its type and no controller."""
    return {**_cleaned(obj), "apiVersion": "v1", "kind": "Secret"}


def _cleaned(obj: Manifest) -> Manifest:
    old = obj["metadata"]
    metadata = {key: old[key] for key in ("name", "namespace") if old.get(key)}
    for key in ("labels", "annotations"):
        if kept := {name: value for name, value in (old.get(key) or {}).items() if not _STALE.fullmatch(name)}:
            metadata[key] = kept
    body = {key: copy.deepcopy(value) for key, value in obj.items() if key not in ("status", "operation")}
    return {**body, "metadata": metadata}


def _adopt_ack(manifest: Manifest, obj: Manifest) -> None:
    """Each kind reads its own identifier from the fields and ignores the rest. `adopt` never creates anything."""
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
        _annotate(manifest, "services.k8s.aws/region", region)
    _annotate(manifest, "services.k8s.aws/adoption-policy", "adopt")
    _annotate(manifest, "services.k8s.aws/adoption-fields", json.dumps(fields, sort_keys=True))


def _adopt_config_connector(manifest: Manifest, obj: Manifest) -> None:
    """With no resourceID it acquires by the object's name, and some kinds have no such field."""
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
    """A content that still named its volume would take a new snapshot."""
    spec = manifest.setdefault("spec", {})
    spec["deletionPolicy"] = "Retain"
    if handle := first(obj, "status.snapshotHandle"):
        spec["source"] = {"snapshotHandle": handle}
    if snapshot := spec.get("volumeSnapshotRef"):
        spec["volumeSnapshotRef"] = {key: snapshot[key] for key in ("namespace", "name") if key in snapshot}


def _release(kind: str, spec: Manifest) -> None:
    if kind == "PersistentVolume":
        spec["persistentVolumeReclaimPolicy"] = "Retain"
        # Without a UID the volume is free again; with the name, no stranger's claim can bind its data.
        if claim := spec.get("claimRef"):
            spec["claimRef"] = {key: claim[key] for key in ("namespace", "name") if key in claim}
    elif kind == "Service" and spec.get("clusterIP") != "None":
        spec.pop("clusterIP", None)
        spec.pop("clusterIPs", None)
    elif kind == "Pod":
        spec.pop("nodeName", None)
    elif kind == "Job" and not spec.get("manualSelector"):
        spec.pop("selector", None)
        for labels in find(spec, "template.metadata.labels"):
            for key in [key for key in labels if _STALE.fullmatch(key)]:
                del labels[key]


def _withhold_secrets(node: Any, path: str, *, inline: bool) -> Iterator[str]:
    """Empties every Secret at or below `node`. `inline` also takes Config Connector's `password: {value: ...}`."""
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield from _withhold_secrets(item, f"{path}[{index}]", inline=inline)
    elif isinstance(node, dict):
        prefix = f"{path}." if path else ""
        if node.get("kind") == "Secret":
            yield from (prefix + key for key in ("data", "stringData") if node.pop(key, None))
            for annotations in find(node, "metadata.annotations"):
                for key in [key for key in annotations if _STALE.fullmatch(str(key))]:
                    del annotations[key]
        for key, value in list(node.items()):
            if inline and isinstance(value, dict) and "value" in value and _SENSITIVE.search(key):
                del node[key]
                yield prefix + key
            else:
                yield from _withhold_secrets(value, prefix + key, inline=inline)


def _switch_off(record: Record, manifest: Manifest) -> None:
    if "crossplane" in record.type.categories or record.type.group.endswith(".crossplane.io"):
        _annotate(manifest, "crossplane.io/paused", "true")
    elif record.type.group.endswith(".toolkit.fluxcd.io"):
        manifest["spec"]["suspend"] = True
    elif record.type.group == "argoproj.io":
        _drop(manifest, "spec.syncPolicy.automated")
        _drop(manifest, "spec.template.spec.syncPolicy.automated")


def _drop(manifest: Manifest, path: str) -> bool:
    parent, _, key = path.rpartition(".")
    dropped = [holder.pop(key, None) for holder in find(manifest, parent) if isinstance(holder, dict)]
    return any(dropped)


def _annotate(manifest: Manifest, key: str, value: str) -> None:
    manifest["metadata"].setdefault("annotations", {})[key] = value
