"""Claims and volumes: where the data is, what erases it, and what must be there to do so."""

import re

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.denial_reasons import BY_POLICY, denial_reason
from orchestrator.core.model.fields import Check
from orchestrator.core.model.links import Link, Relation, Strength, Tag, identify
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.records import External, Record, Trait
from orchestrator.core.model.references import GroupKind
from orchestrator.core.model.trash import TRASH_ANNOTATION, TRASHED, Reclaim, read_mark
from orchestrator.packs.kubernetes.finalizers import Duty, await_operator
from orchestrator.packs.kubernetes.kinds import CLAIM, CSI_DRIVER, SECRET, STORAGE_CLASS, VOLUME
from orchestrator.packs.kubernetes.workloads import claim_series_tag, driver_tag
from orchestrator.packs.metadata import operator_finalizers
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_RETAIN = Switch(
    Purpose.ORPHAN, "set the volume's reclaim policy to Retain", {"spec": {"persistentVolumeReclaimPolicy": "Retain"}}
)
_STILL_UNBOUND = Switch(Purpose.ORPHAN, "check that it has no volume", {}, (Check("spec.volumeName", "absent"),))
# With one of these, the object stays until the disk is erased, whichever is deleted first.
_ERASE_FINALIZERS = {"external-provisioner.volume.kubernetes.io/finalizer", "kubernetes.io/pv-controller"}
# The finalizers that a driver's sidecars clear start with one of these.
_SIDECAR_FINALIZERS = (
    "external-attacher/",
    "external-provisioner.volume.kubernetes.io/",
    "snapshot.storage.kubernetes.io/volumesnapshotcontent-",
)
# Without these the volume cannot be mounted again. One may be its encryption key.
_MOUNT_SECRETS = ("nodeStageSecretRef", "nodePublishSecretRef")
_DELETION_SECRET = "volume.kubernetes.io/provisioner-deletion-secret-"
# The topology keys that name one node, such as kubernetes.io/hostname and topology.topolvm.io/node.
_NODE_KEY = re.compile(r"/(hostname|node|nodename|nodeid)$")


def _bound_tag(cluster: str, claim_uid: str) -> Tag:
    return ("volume-of", cluster, claim_uid)


def bound_data(record: Record, what: str, kind: GroupKind, name: str = "") -> External:
    """Returns the data behind a claim or snapshot that is bound to an object of type `kind`."""
    guarded = record.held and any(denial_reason(note) in BY_POLICY for _, note in record.guard_notes)
    return External(what, name, data=True, bound_to=kind, guarded=guarded)


def _claim(draft: Draft) -> None:
    record = draft.record
    record.external = External("volume", data=True, orphan=_STILL_UNBOUND)
    # A new volume names its claim before the claim names it.
    record.stored_in = _bound_tag(record.cluster, record.uid)
    # A Pod also owns the claim that a StatefulSet drops as it scales down, whose name ends with the Pod's instead.
    if any(record.name.startswith(f"{pod}-") for pod in draft.texts("metadata.ownerReferences[kind=Pod].name")):
        draft.traits.add(Trait.SCRATCH)
    if volume := draft.text("spec.volumeName"):
        record.external = bound_data(record, "volume", VOLUME, volume)
        draft.need(VOLUME, volume, "is bound to it", "", Strength.VITAL, enforced=True)
        # Order only: a volume that stays is still detached by its driver.
        draft.need(VOLUME, volume, "is bound to it", "", Strength.HINT, deep=True, enforced=True)
    elif source := draft.maps("spec.dataSourceRef") or draft.maps("spec.dataSource"):
        # Until it is bound, its data exists only in the claim or snapshot that it is made from.
        kind = (source[0].get("apiGroup") or "", source[0]["kind"])
        reason = "is yet to be filled from it"
        draft.need(kind, source[0]["name"], reason, source[0].get("namespace"), Strength.VITAL)
    series, _, ordinal = record.name.rpartition("-")
    if ordinal.isdecimal():
        draft.tags.append(claim_series_tag(record.cluster, record.namespace, series))
    draft.need(STORAGE_CLASS, draft.text("spec.storageClassName"), "its storage class", "")


def _volume(draft: Draft) -> None:
    record = draft.record
    # Set first, so that a volume which cannot be read further still counts as data.
    record.external = External("volume", data=True, orphan=_RETAIN)
    policy = draft.text("spec.persistentVolumeReclaimPolicy")
    phase = draft.text("status.phase")
    claim = draft.text("spec.claimRef.uid")
    erased = policy == "Delete"
    nodes = _pinned_nodes(draft)
    record.health = phase if phase in ("Released", "Failed") else ""
    record.external = External(
        "volume",
        draft.text("spec.csi.volumeHandle") or draft.text("spec[*].path"),
        data=not (erased and record.health),
        survives="its reclaim policy is Retain" if policy == "Retain" else "",
        orphan=_RETAIN,
        survives_by_default=True,
        on_node=bool(nodes or draft.maps("spec.local") or draft.maps("spec.hostPath")),
    )
    draft.links += (Link(Relation.STORED_IN, _node_tag(record.cluster, node), "it is on its disk") for node in nodes)
    if claim:
        draft.tags.append(_bound_tag(record.cluster, claim))
    if claim and erased:
        draft.part_of(identify(record.cluster, claim), "its reclaim policy is Delete", CLAIM)
    provisioner = draft.annotations.get("pv.kubernetes.io/provisioned-by", "")
    if provisioner and erased and claim and phase != "Failed" and _ERASE_FINALIZERS.isdisjoint(record.finalizers):
        draft.traits.add(Trait.PASSIVE)
    draft.need(STORAGE_CLASS, draft.text("spec.storageClassName"), "its storage class", "")
    reclaim = _read_reclaim(draft, erased)
    need_driver(draft, draft.text("spec.csi.driver", provisioner), erased or reclaim.is_trashed, _DELETION_SECRET)


def _read_reclaim(draft: Draft, erased: bool) -> Reclaim:
    """Records what happens to a volume once its claim has gone, and whether it is in the trash."""
    annotation = draft.annotations.get(TRASH_ANNOTATION)
    reclaim = Reclaim(
        erases=erased,
        claim=draft.text("spec.claimRef.uid"),
        claim_name=f"{draft.text('spec.claimRef.namespace')}/{draft.text('spec.claimRef.name')}".strip("/"),
        is_released=bool(draft.record.health),
        mark=read_mark(annotation, draft.record.uid) if annotation else None,
    )
    draft.facts.append(reclaim)
    if annotation is not None:
        draft.tags.append(TRASHED)
    if reclaim.is_trashed and reclaim.is_released and not erased:
        erase = kubectl("patch", draft.record, "-p", '{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}')
        draft.note("it is in the trash, and deleting it ends the undo but leaves its disk", f"to erase that: {erase}")
    return reclaim


def _pinned_nodes(draft: Draft) -> list[str]:
    """Returns the nodes that a volume's affinity names one by one. A zone or a region names none."""
    terms = draft.maps("spec.nodeAffinity.required.nodeSelectorTerms[*].matchExpressions[*]")
    pins = (term for term in terms if term.get("operator") == "In" and _NODE_KEY.search(term.get("key", "")))
    return [node for pin in pins for node in pin.get("values") or ()]


def _node_tag(cluster: str, node: str) -> Tag:
    return ("node", cluster, node)


def _node(draft: Draft) -> None:
    record = draft.record
    hostname = record.labels.get("kubernetes.io/hostname", record.name)
    draft.tags += (_node_tag(record.cluster, record.name), _node_tag(record.cluster, hostname))


def need_driver(draft: Draft, driver: str, erased: bool, deletion_secret: str) -> None:
    """Adds needs for a storage driver and its Secrets. `deletion_secret` is the prefix of two annotations."""
    strength = Strength.VITAL if erased or operator_finalizers(draft.record) else Strength.USES
    if driver:
        draft.need(CSI_DRIVER, driver, "its storage driver", "", strength)
        tag = driver_tag(draft.record.cluster, driver)
        draft.links.append(Link(Relation.NEEDS, tag, f"runs its driver {driver}", strength=strength, deep=True))
    if driver and strength is Strength.VITAL:
        await_operator(draft, Duty(driver, driver=True))
    secrets = {key: value for csi in draft.maps("spec.csi") for key, value in csi.items() if key.endswith("SecretRef")}
    secrets[deletion_secret] = {key: draft.annotations.get(deletion_secret + key) for key in ("name", "namespace")}
    for field, secret in secrets.items():
        how = Strength.VITAL if field in _MOUNT_SECRETS else strength
        draft.need(SECRET, secret.get("name"), "its driver's credentials", secret.get("namespace") or "", how)


def driver_behind(record: Record, duty: Duty) -> str:
    """Returns the storage driver that does a duty, itself or through one of its sidecars, if any does."""
    if duty.driver:
        return duty.name
    if not duty.name.startswith(_SIDECAR_FINALIZERS):
        return ""
    drivers = (link.to[-1] for link in record.links if link.to == driver_tag(record.cluster, str(link.to[-1])))
    return str(next(drivers, ""))


def _storage_class(draft: Draft) -> None:
    draft.need(CSI_DRIVER, draft.text("provisioner"), "its provisioner", "", Strength.HINT)


def _attachment(draft: Draft) -> None:
    draft.need(VOLUME, draft.text("spec.source.persistentVolumeName"), "attaches it", "", Strength.HINT)
    if driver := draft.text("spec.attacher"):
        tag = driver_tag(draft.record.cluster, driver)
        draft.links.append(Link(Relation.NEEDS, tag, f"runs its driver {driver}", strength=Strength.VITAL, deep=True))


ADAPTERS = (
    Adapter(_claim, Types(groups=("",), kinds=("PersistentVolumeClaim",)), body=True),
    Adapter(_volume, Types(groups=("",), kinds=("PersistentVolume",)), body=True),
    Adapter(_node, Types(groups=("",), kinds=("Node",))),
    Adapter(_storage_class, Types(groups=("storage.k8s.io",), kinds=("StorageClass",)), body=True),
    Adapter(_attachment, Types(groups=("storage.k8s.io",), kinds=("VolumeAttachment",)), body=True),
)
