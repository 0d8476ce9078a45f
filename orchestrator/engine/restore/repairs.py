"""The patches that a restore makes to objects that exist. No I/O.

Each changes only what the run itself changed, or what a restore has yet to finish.
"""

from collections.abc import Mapping

from orchestrator.core.model.patches import UNDO_ANNOTATION, as_merge_patch, combined, contains_patch, merged
from orchestrator.core.model.stamps import ANCHOR_ANNOTATION, SPARE_ANNOTATION, STAMP_ANNOTATION
from orchestrator.core.model.trash import TRASH_ANNOTATION
from orchestrator.engine.backup.format import BackupEntry
from orchestrator.engine.backup.managers import handed_back
from orchestrator.kube.client import Object

# On an object that was created ahead of its owner or its claim, until it is linked. It holds the UID that it had.
RESTORING_ANNOTATION = "unwind.dev/restoring"
_OWN_ANNOTATIONS = (
    STAMP_ANNOTATION,
    SPARE_ANNOTATION,
    UNDO_ANNOTATION,
    ANCHOR_ANNOTATION,
    RESTORING_ANNOTATION,
    TRASH_ANNOTATION,
)

# The UID that each of an object's owners has now, by the one that it had. An owner that is not there is left out.
NewUids = Mapping[str, str]


def is_same(entry: BackupEntry, obj: Object) -> bool:
    """Whether an object is the saved one, or was made in its place by the run or by a restore that is not finished."""
    annotations = obj["metadata"].get("annotations") or {}
    stamp = annotations.get(STAMP_ANNOTATION, "")
    stamped = obj["metadata"]["uid"] in stamp and any(owner["uid"] in stamp for owner in entry.owners)
    return stamped or entry.uid in (obj["metadata"]["uid"], annotations.get(RESTORING_ANNOTATION))


def owners_now(entry: BackupEntry, new_uids: NewUids) -> list[Object]:
    return [owner | {"uid": new_uids[owner["uid"]]} for owner in entry.owners if owner["uid"] in new_uids]


def repair_patch(entry: BackupEntry, obj: Object, new_uids: NewUids) -> Object:
    """Takes back switches and stamps, and links an object to its owners."""
    patch: Object = {}
    for change in reversed(entry.changes):
        if contains_patch(obj, change.applied) and not contains_patch(obj, change.back):
            patch = combined(patch, as_merge_patch(obj, change.back))
    # While an owner is missing, Unwind's annotations let a later restore, or a resumed run, finish the job.
    has_all_owners = len(new_uids) == len(entry.owners)
    annotations = (obj["metadata"].get("annotations") or {}) if has_all_owners else {}
    present = obj["metadata"].get("ownerReferences") or []
    owners = _relinked(present, owners_now(entry, new_uids), {annotations.get(ANCHOR_ANNOTATION, ""), *new_uids})
    if owners != present:
        patch = combined(patch, {"metadata": {"ownerReferences": owners or None}})
    if ours := annotations.keys() & _OWN_ANNOTATIONS:
        patch = combined(patch, {"metadata": {"annotations": dict.fromkeys(ours)}})
    return patch


def _relinked(present: list[Object], wanted: list[Object], old_uids: set[str]) -> list[Object]:
    """Returns the ownerReferences with the wanted ones in place of the old. A newer controller keeps its place."""
    stale = old_uids - {owner["uid"] for owner in wanted}
    owners = [owner for owner in present if owner["uid"] not in stale]
    for owner in wanted:
        displaced = owner.get("controller") and any(each.get("controller") for each in owners)
        if not displaced and all(each["uid"] != owner["uid"] for each in owners):
            owners.append(owner)
    return owners


def managers_patch(entry: BackupEntry, obj: Object, new_uids: NewUids) -> Object:
    """Gives the fields that Unwind has written back to the managers that had them."""
    live = obj["metadata"].get("managedFields") or []
    managers = handed_back(entry.managers, live, new_uids)
    # The API server ignores an empty list. A list of one empty entry clears them all.
    return {} if managers == live else {"metadata": {"managedFields": managers or [{}]}}


def fill_patch(manifest: Object, obj: Object) -> Object:
    """Gives a blank object the fields that it lacks, and changes none that it has."""
    return {
        key: fill_patch(value, obj[key]) if key in obj else value
        for key, value in manifest.items()
        if key not in obj or (isinstance(value, dict) and merged(value, obj[key]) != obj[key])
    }
