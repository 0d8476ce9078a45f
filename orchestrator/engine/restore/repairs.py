"""The patches that a restore makes to objects that exist. No I/O.

Each changes only what the run itself changed, or what an earlier restore left to do.
"""

from collections.abc import Callable

from orchestrator.core.model.fields import first
from orchestrator.core.model.patches import UNDO_ANNOTATION, combined, contains_patch, merged
from orchestrator.core.model.stamps import ANCHOR_ANNOTATION, SPARE_ANNOTATION, STAMP_ANNOTATION
from orchestrator.engine.backup.format import Entry
from orchestrator.kube.client import Object

# On an object that was created ahead of its owner, until it is linked. It holds the UID that the object had.
RESTORING_ANNOTATION = "unwind.dev/restoring"
_NOTES = (STAMP_ANNOTATION, SPARE_ANNOTATION, UNDO_ANNOTATION, ANCHOR_ANNOTATION, RESTORING_ANNOTATION)

# Gives the UID that an ownerReference must now have, or None if that owner is not there.
NewUid = Callable[[Object], str | None]


def is_same(entry: Entry, obj: Object) -> bool:
    """Whether an object is the saved one, or was made in its place by a restore or by the run."""
    notes = obj["metadata"].get("annotations") or {}
    stamp = notes.get(STAMP_ANNOTATION, "")
    stamped = obj["metadata"]["uid"] in stamp and any(owner["uid"] in stamp for owner in entry.owners)
    return stamped or entry.uid in (obj["metadata"]["uid"], notes.get(RESTORING_ANNOTATION))


def owners_now(entry: Entry, new_uid: NewUid) -> list[Object]:
    return [owner | {"uid": uid} for owner in entry.owners if (uid := new_uid(owner))]


def repair_patch(entry: Entry, obj: Object, new_uid: NewUid) -> Object:
    """Takes back switches and stamps, and links an object to its owners."""
    patch: Object = {}
    for change in reversed(entry.changes) if obj["metadata"]["uid"] == entry.uid else ():
        if contains_patch(obj, change.applied) and not contains_patch(obj, change.back):
            patch = combined(patch, change.back)
    notes, present = obj["metadata"].get("annotations") or {}, obj["metadata"].get("ownerReferences") or []
    wanted = owners_now(entry, new_uid)
    if len(wanted) < len(entry.owners):
        # The notes let a later restore, or a resumed run, finish the job.
        notes = {}
    stale = {notes.get(ANCHOR_ANNOTATION), *(owner["uid"] for owner in entry.owners if new_uid(owner))}
    owners = [owner for owner in present if owner["uid"] not in stale - {each["uid"] for each in wanted}]
    for owner in wanted:
        displaced = owner.get("controller") and any(each.get("controller") for each in owners)
        if not displaced and all(each["uid"] != owner["uid"] for each in owners):
            owners.append(owner)
    if owners != present:
        patch = combined(patch, {"metadata": {"ownerReferences": owners or None}})
    if ours := notes.keys() & _NOTES:
        patch = combined(patch, {"metadata": {"annotations": dict.fromkeys(ours)}})
    return patch


def release_patch(entry: Entry, obj: Object, field: str) -> Object:
    """Frees a volume from the claim that has gone, and keeps it reserved for a claim of that name."""
    stale = first(obj, f"spec.{field}.uid") == entry.bound_to
    return {"spec": {field: {"uid": None, "resourceVersion": None}}} if stale else {}


def fill_patch(manifest: Object, obj: Object) -> Object:
    """Gives a blank object the fields that it lacks, and changes none that it has."""
    return {
        key: fill_patch(value, obj[key]) if key in obj else value
        for key, value in manifest.items()
        if key not in obj or (isinstance(value, dict) and merged(value, obj[key]) != obj[key])
    }
