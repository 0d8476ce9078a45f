"""The patches that Unwind applies to an object before a deletion, and the annotation that says how to undo them.

They are merge patches, with one addition: the key `[2]` stands for that item of a list. So a patch can change one item
without holding the rest, which may be secret. `as_merge_patch` gives the form that the API server takes.
"""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from orchestrator.core.model.fields import Check

UNDO_ANNOTATION = "unwind.dev/undo"


class Purpose(StrEnum):
    ORPHAN = "orphan"  # make the external resource outlive the object
    LIFT = "lift"  # switch off deletion protection: needs consent, unless there is nothing to patch
    PREPARE = "prepare"  # a rule's own patch
    DETACH = "detach"  # stop a finalizer from deleting the object's parts
    PAUSE = "pause"  # stop a controller from acting on the object; taken back once it is terminating


class Switch(Struct, frozen=True):
    """A merge patch, and what must be seen on the object afterwards. The patch itself is always read back."""

    purpose: Purpose
    summary: str  # for the plan: "set spec.deletionPolicy to Orphan"
    patch: dict[str, Any]
    until: tuple[Check, ...] = ()
    timeout: float = 300
    blocks: bool = True  # whether the delete stays blocked if `until` times out
    when_deleting: tuple[str, ...] = ()  # only if one of these types is among the targets


class Undo(Struct, frozen=True, omit_defaults=True):
    """Stored on the object in the same write as its switch, so that any later run can finish or revert it."""

    switch: Switch
    patch: dict[str, Any]
    before: dict[str, list[str]] = {}  # what each `changed` check read before the patch


def contains_patch(document: Any, patch: Any) -> bool:
    """Whether applying a merge patch would change nothing."""
    if not isinstance(patch, dict):
        return bool(document == patch)
    current = _members(document)
    return all(contains_patch(current.get(key), value) for key, value in patch.items())


def inverse_patch(document: Any, patch: dict[str, Any]) -> dict[str, Any]:
    """The merge patch that returns the patched fields to what they are in `document`."""
    current = _members(document)
    return {
        key: inverse_patch(current.get(key), value) if isinstance(value, dict) else current.get(key)
        for key, value in patch.items()
    }


def merged(document: Any, patch: Any) -> Any:
    """The result of applying a merge patch."""
    if not isinstance(patch, dict):
        return patch
    if _changes_items(document, patch):
        return [merged(item, patch[key]) if key in patch else item for key, item in _members(document).items()]
    result = dict(document) if isinstance(document, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def as_merge_patch(document: Any, patch: Any) -> Any:
    """Returns the patch with the whole of each list whose items it changes. Send it for this version only."""
    if not isinstance(patch, dict) or _changes_items(document, patch):
        return merged(document, patch)
    current = _members(document)
    return {key: as_merge_patch(current.get(key), value) for key, value in patch.items()}


def item_key(index: int) -> str:
    return f"[{index}]"


def _members(document: Any) -> dict[str, Any]:
    """Returns a map's fields or a list's items, by the keys that a patch has for them."""
    if isinstance(document, list):
        return {item_key(index): item for index, item in enumerate(document)}
    return document if isinstance(document, dict) else {}


def _changes_items(document: Any, patch: dict[str, Any]) -> bool:
    return isinstance(document, list) and any(key.startswith("[") for key in patch)


def combined(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    """One merge patch that does what both do. Where they disagree, `other` wins."""
    both = {key for key in one.keys() & other.keys() if isinstance(one[key], dict) and isinstance(other[key], dict)}
    return one | other | {key: combined(one[key], other[key]) for key in both}
