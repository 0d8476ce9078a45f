"""Claims and snapshots, and the volumes and contents that hold their data: how each pair is bound again.

A snapshot is to its content what a claim is to its volume, so "claim" and "holder" here stand for both.
"""

from typing import NamedTuple

from orchestrator.core.model.fields import Check, first
from orchestrator.core.model.patches import merged
from orchestrator.core.model.references import GroupKind
from orchestrator.packs.kubernetes.kinds import CLAIM, VOLUME
from orchestrator.packs.manifests.history import kind_of
from orchestrator.packs.manifests.withholding import Manifest, drop

SNAPSHOT = ("snapshot.storage.k8s.io", "VolumeSnapshot")
CONTENT = ("snapshot.storage.k8s.io", "VolumeSnapshotContent")

# While a content has this annotation, deleting it erases its snapshot at once, whether or not it is bound.
_BEING_DELETED = "snapshot.storage.kubernetes.io/volumesnapshot-being-deleted"
RELEASE_VOLUME = '{"spec":{"claimRef":{"uid":null,"resourceVersion":null}}}'
_CHOSEN_BY_KUBERNETES = "pv.kubernetes.io/bound-by-controller"
_PROVISIONED = ("volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner")


class Binding(NamedTuple):
    claim: GroupKind
    holder: GroupKind
    holder_name: str  # the path at which a claim asks for its holder
    claim_field: str  # the key in a holder's spec that names its claim
    policy_field: str  # the key in a holder's spec that says Retain or Delete
    bound: Check  # holds for a claim that has its data


_BINDINGS = (
    Binding(
        CLAIM,
        VOLUME,
        "spec.volumeName",
        "claimRef",
        "persistentVolumeReclaimPolicy",
        Check("status.phase", "in", ("Bound",)),
    ),
    Binding(
        SNAPSHOT,
        CONTENT,
        "spec.source.volumeSnapshotContentName",
        "volumeSnapshotRef",
        "deletionPolicy",
        Check("status.readyToUse", "in", ("true",)),
    ),
)
BY_CLAIM = {binding.claim: binding for binding in _BINDINGS}
BY_HOLDER = {binding.holder: binding for binding in _BINDINGS}


def holder_name(claim: Manifest) -> str:
    """Returns the name of the holder that an object asks for. It is empty for any other type."""
    binding = BY_CLAIM.get(kind_of(claim))
    return str(first(claim, binding.holder_name) or "") if binding else ""


def claim_uid(holder: Manifest) -> str:
    """Returns the UID of the claim that an object is bound to. It is empty for any other type."""
    binding = BY_HOLDER.get(kind_of(holder))
    return str(first(holder, f"spec.{binding.claim_field}.uid") or "") if binding else ""


def unbind(manifest: Manifest, obj: Manifest) -> None:
    """Makes the manifest of a claim or a holder find the data that `obj` had, and take no new snapshot."""
    kind = kind_of(manifest)
    if kind == SNAPSHOT and (content := first(obj, "status.boundVolumeSnapshotContentName")):
        ask_for_content(manifest, content)
    if kind == CONTENT and (handle := first(obj, "status.snapshotHandle")):
        manifest["spec"]["source"] = {"snapshotHandle": handle}
    if binding := BY_HOLDER.get(kind):
        # Without a UID the holder is free again; with the name, no stranger's claim can bind its data.
        drop(manifest, f"spec.{binding.claim_field}.uid")
        drop(manifest, f"spec.{binding.claim_field}.resourceVersion")


def ask_for_content(snapshot: Manifest, content: str) -> None:
    snapshot.setdefault("spec", {})["source"] = {"volumeSnapshotContentName": content}


def empty_claim(manifest: Manifest, obj: Manifest, volume_was_seen: bool) -> None:
    """Makes a claim whose data was given up ask for a new, empty volume, where that cannot get it someone else's.

    A claim goes on naming its volume if its author pinned it, or if that volume was made by hand and may have survived.
    """
    annotations = obj["metadata"].get("annotations") or {}
    was_provisioned = any(key in annotations for key in _PROVISIONED)
    takes_any_volume = was_provisioned or (volume_was_seen and _CHOSEN_BY_KUBERNETES in annotations)
    if takes_any_volume and drop(manifest, "spec.volumeName"):
        # The source may be gone, or would fill the volume with data of another time.
        drop(manifest, "spec.dataSource")
        drop(manifest, "spec.dataSourceRef")


def release_patch(holder: Manifest, old_claim_uid: str) -> Manifest:
    """Frees a holder from the claim that has gone, and keeps it reserved for a claim of that name."""
    if claim_uid(holder) != old_claim_uid:
        return {}
    patch: Manifest = {"spec": {BY_HOLDER[kind_of(holder)].claim_field: {"uid": None, "resourceVersion": None}}}
    if _BEING_DELETED in (holder["metadata"].get("annotations") or {}):
        patch["metadata"] = {"annotations": {_BEING_DELETED: None}}
    return patch


def retained(holder: Manifest) -> Manifest:
    result: Manifest = merged(holder, {"spec": {BY_HOLDER[kind_of(holder)].policy_field: "Retain"}})
    return result


def is_retained(holder: Manifest) -> bool:
    return bool(first(holder, f"spec.{BY_HOLDER[kind_of(holder)].policy_field}") == "Retain")


def was_cut_from_volume(content: Manifest) -> bool:
    """Whether a content names its volume. No new snapshot can bind such a one, and the field cannot be changed."""
    return kind_of(content) == CONTENT and first(content, "spec.source.volumeHandle") is not None


def successor_name(content: str) -> str:
    """Returns the name of the content that takes over from one that cannot be bound again."""
    return f"{content[:240]}-restored"


def successor(content: Manifest, handle: str) -> Manifest:
    """Returns a second content for the same stored snapshot. It is retained, so that deleting it erases nothing."""
    source = {"volumeHandle": None, "snapshotHandle": handle}
    metadata = {"name": successor_name(content["metadata"]["name"]), "annotations": {_BEING_DELETED: None}}
    spec = {"source": source, "volumeSnapshotRef": {"uid": None, "resourceVersion": None}}
    return retained(merged(content, {"metadata": metadata, "spec": spec}))
