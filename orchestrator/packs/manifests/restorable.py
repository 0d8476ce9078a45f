"""What Kubernetes needs for a deleted object to come back: its manifest, who creates it, and what comes first."""

from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache

from orchestrator.core.model.fields import find, first
from orchestrator.core.model.records import GUARD_NOTES, Record
from orchestrator.core.model.references import NAMESPACE, GroupKind
from orchestrator.core.model.stamps import ANCHOR_ANNOTATION
from orchestrator.packs.adoption import STALE, adopt, release, without_history
from orchestrator.packs.kubernetes.basics import ROOT_CA
from orchestrator.packs.kubernetes.kinds import ADMISSION, CLAIM, CONFIG_MAP, SECRET, SERVICE_ACCOUNT, VOLUME
from orchestrator.packs.manifests.withholding import Manifest, drop

_SNAPSHOTS = "snapshot.storage.k8s.io"
_ACCOUNT_NAME = 'metadata.annotations["kubernetes.io/service-account.name"]'
_REGISTERED = {("", "Node"), ("storage.k8s.io", "CSINode"), ("storage.k8s.io", "VolumeAttachment")}
# No controller acts for these, whatever a child's ownerReference says.
_INERT_OWNERS = {"ConfigMap", "Secret", "Namespace", "ServiceAccount"}
# The field in which a volume names the claim that it is bound to.
BINDINGS = {VOLUME: "claimRef", (_SNAPSHOTS, "VolumeSnapshotContent"): "volumeSnapshotRef"}
_TEARDOWNS = {("unwind.dev", "Teardown"), ("unwind.dev", "TeardownRequest")}


class Skip(StrEnum):
    """Why an object is not created again. These names are stored in backups."""

    CONTROLLED = "controlled"
    FINISHED = "finished"
    DESTROYED = "destroyed"


def restorable(record: Record, obj: Manifest, survives: bool, destroyed: bool) -> Manifest:
    """The manifest that creates `obj` again. It shares its parts with `obj`, and changes them.

    `survives` and `destroyed` are about what stands behind the object.
    """
    type, manifest = record.type, without_history(obj, _is_stale)
    release(type, manifest)
    if survives:
        adopt(type, manifest, obj)
    if type.key == NAMESPACE:
        manifest.pop("spec", None)
    elif type.key == CLAIM and destroyed:
        drop(manifest, "spec.volumeName")
    elif type.key == SECRET and obj.get("type") == "kubernetes.io/service-account-token":
        # The token dies with its account's UID, and the control plane fills in a new one.
        manifest.pop("data", None)
    elif type.group == _SNAPSHOTS and (content := first(obj, "status.boundVolumeSnapshotContentName")):
        manifest["spec"]["source"] = {"volumeSnapshotContentName": content}
    return manifest


def own_owners(obj: Manifest) -> list[Manifest]:
    """An object's ownerReferences, without those that Unwind added."""
    if not (owners := obj["metadata"].get("ownerReferences")):
        return []
    notes = (obj["metadata"].get("annotations") or {}).items()
    added = " ".join(text for key, text in notes if key == ANCHOR_ANNOTATION or key.startswith(GUARD_NOTES[1]))
    return [owner for owner in owners if owner["uid"] not in added]


def why_skip(record: Record, obj: Manifest, owners: list[Manifest], survives: bool, destroyed: bool) -> Skip | None:
    kind = record.type.key
    if destroyed and (kind == VOLUME or record.type.group == _SNAPSHOTS):
        return Skip.DESTROYED
    # Its controller would make a new resource, or a new password, in place of the one that is still there.
    irreplaceable = survives or (kind == SECRET and bool(obj.get("data")))
    if not irreplaceable and any(each.get("controller") and each["kind"] not in _INERT_OWNERS for each in owners):
        return Skip.CONTROLLED
    if kind in _REGISTERED or (kind == CONFIG_MAP and record.name in ROOT_CA):
        return Skip.CONTROLLED
    if kind == ("", "Endpoints") and record.manager == "kube-controller-manager":
        return Skip.CONTROLLED
    if kind in _TEARDOWNS:
        return Skip.FINISHED  # a new one would delete again
    if kind == ("batch", "Job"):
        ended = {"Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"}
        return Skip.FINISHED if ended.intersection(find(obj, "status.conditions[status=True].type")) else None
    return Skip.FINISHED if kind == ("", "Pod") and first(obj, "status.phase") in ("Succeeded", "Failed") else None


def kind_of(manifest: Manifest) -> GroupKind:
    return manifest["apiVersion"].rpartition("/")[0], manifest["kind"]


def prerequisites(manifest: Manifest) -> Iterator[tuple[GroupKind, str, str]]:
    """The kind, namespace and name of what must exist first, apart from its CRD."""
    if namespace := manifest["metadata"].get("namespace", ""):
        yield NAMESPACE, "", namespace
    # The control plane deletes a token that has no account.
    if manifest["kind"] == "Secret" and (account := first(manifest, _ACCOUNT_NAME)):
        yield SERVICE_ACCOUNT, namespace, str(account)


def comes_last(kind: GroupKind) -> bool:
    """Whether to restore this kind last. A webhook whose Pods are still starting would refuse the other objects."""
    return kind[0] == ADMISSION and kind[1].endswith("WebhookConfiguration")


def is_default_account(manifest: Manifest) -> bool:
    """Whether it is a `default` ServiceAccount, which the control plane usually creates before a restore can."""
    return kind_of(manifest) == SERVICE_ACCOUNT and manifest["metadata"]["name"] == "default"


@lru_cache(maxsize=4096)
def _is_stale(key: str) -> bool:
    return STALE.fullmatch(key) is not None
