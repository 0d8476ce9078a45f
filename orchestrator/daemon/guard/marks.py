"""What the guard writes on users' objects, as merge patches. No I/O.

Each instance has its own annotations, and the one label stays for as long as any instance has a hold. Every value
begins with the object's UID, because labels and annotations get copied.
"""

from collections.abc import Collection, Sequence

from orchestrator.core.model.denial_reasons import Denial, is_remote
from orchestrator.core.model.records import GUARD_NOTES, HOLD_LABEL, Record
from orchestrator.kube.client import Object

HELD, MIRRORED = GUARD_NOTES


def read_note(record: Record, key: str) -> str:
    return next((text for each, text in record.guard_notes if each == key), "")


def held_from_elsewhere(record: Record, instance: str) -> bool:
    """Whether another instance holds it for a dependent in another cluster, which this instance may not see."""
    return any(key != HELD + instance and is_remote(text) for key, text in record.guard_notes)


def hold_patch(record: Record, instance: str, denial: Denial) -> Object:
    notes = {HELD + instance: f"{record.uid} {denial}"}
    return {"metadata": {"labels": {HOLD_LABEL: record.uid}, "annotations": notes}}


def release_patch(record: Record, instance: str) -> Object | None:
    """Removes this instance's hold. Returns None if it has none."""
    holders = {key for key, _ in record.guard_notes if key.startswith(HELD)}
    metadata: Object = {"annotations": {HELD + instance: None}} if HELD + instance in holders else {}
    if record.held and holders <= {HELD + instance}:
        metadata["labels"] = {HOLD_LABEL: None}
    return {"metadata": metadata} if metadata else None


def mirror_patch(metadata: Object, instance: str, keep: Collection[str], add: Sequence[Object]) -> Object:
    """Sets the mirrored owners. `keep` has the UIDs of those that stay, and `add` has new ownerReferences."""
    key = MIRRORED + instance
    owners = metadata.get("ownerReferences") or []
    dropped = _mirrored(metadata, key) - set(keep)
    uids = sorted({*keep, *(owner["uid"] for owner in add)})
    return {
        "metadata": {
            "annotations": {key: " ".join((metadata["uid"], *uids)) if uids else None},
            "ownerReferences": [*(owner for owner in owners if owner["uid"] not in dropped), *add] or None,
        }
    }


def unguard_patch(metadata: Object, instance: str | None) -> Object | None:
    """Removes every mark of one instance, or with None of all instances, including marks that were copied."""
    annotations = metadata.get("annotations") or {}
    every = [key for key in annotations if key.startswith(GUARD_NOTES)]
    mine = [key for key in every if instance in (None, key.partition("/")[2])]
    patch: Object = {"annotations": dict.fromkeys(mine)} if mine else {}
    others = (annotations[key] for key in every if key.startswith(HELD) and key not in mine)
    if HOLD_LABEL in (metadata.get("labels") or {}) and not any(text.startswith(metadata["uid"]) for text in others):
        patch["labels"] = {HOLD_LABEL: None}
    if dropped := {uid for key in mine if key.startswith(MIRRORED) for uid in _mirrored(metadata, key)}:
        patch["ownerReferences"] = [o for o in metadata.get("ownerReferences") or () if o["uid"] not in dropped] or None
    return {"metadata": patch} if patch else None


def _mirrored(metadata: Object, key: str) -> set[str]:
    uid, _, owners = (metadata.get("annotations") or {}).get(key, "").partition(" ")
    return set(owners.split()) if uid == metadata["uid"] else set()
