"""The readable copy of a file of manifests: what it leaves out, and how a user's edits to it are honoured. No I/O."""

from typing import Any

import msgspec
from msgspec.structs import replace

from orchestrator.core.model.patches import inverse_patch
from orchestrator.engine.backup.format import BackupEntry, Manifests, Reversal, encode, ref_of
from orchestrator.kube.client import Object
from orchestrator.packs.manifests.withholding import WITHHELD_ANNOTATION, withheld_fields, withhold


class Unplaced(Exception):
    """An edit leaves no telling where a withheld value belongs."""


def without_secret_values(data: bytes) -> bytes:
    """Rewrites a file of manifests without its secret values. A manifest that loses one is held back."""
    file = msgspec.json.decode(data, type=Manifests)
    entries = {entry.ref: entry for entry in file.unwind.objects}
    for manifest in (*file.items, *file.held_back):
        withhold_from(entries[ref_of(manifest, file.unwind.cluster.name)], manifest)
    items = [manifest for manifest in file.items if not withheld_fields(manifest)]
    held_back = [*file.held_back, *filter(withheld_fields, file.items)]
    return encode(replace(file, unwind=replace(file.unwind, with_secrets=False), items=items, held_back=held_back))


def withhold_from(entry: BackupEntry, manifest: Object) -> None:
    """Takes the secret values out of a manifest, and out of the patches that would take the run's changes back."""
    if withhold(manifest, entry.secret_fields):
        entry.changes = tuple(Reversal(each.applied, inverse_patch(manifest, each.applied)) for each in entry.changes)


def with_edits(entry: BackupEntry, whole: Object, edited: Object) -> Object:
    """Returns the whole manifest, changed as the user changed its readable copy. Raises Unplaced."""
    if edited == whole:
        return whole
    written = msgspec.json.decode(msgspec.json.encode(whole))
    withhold(written, entry.secret_fields)
    if edited == written:
        return whole
    if not withheld_fields(edited) or withheld_fields(whole):
        return edited
    manifest: Object = _merge(edited, written, whole)
    annotations = manifest["metadata"]["annotations"]
    del annotations[WITHHELD_ANNOTATION]
    return manifest


def _merge(edited: Any, written: Any, whole: Any) -> Any:
    """Gives `edited` the values that `whole` has and `written` lacks."""
    if written == whole:
        return edited
    if isinstance(edited, dict) and isinstance(written, dict) and isinstance(whole, dict):
        withheld = {key: value for key, value in whole.items() if key not in written}
        shared = edited.keys() & written.keys() & whole.keys()
        return withheld | edited | {key: _merge(edited[key], written[key], whole[key]) for key in shared}
    if isinstance(edited, list) and isinstance(written, list):
        return _merge_lists(edited, written, whole)
    return whole if edited == written else edited


def _merge_lists(edited: list[Any], written: list[Any], whole: list[Any]) -> list[Any]:
    """Returns the user's edited list with the left-out values put back. Raises Unplaced if one has no single place."""
    if edited == written:
        return whole
    merged = list(edited)
    for written_item, whole_item in zip(written, whole, strict=True):
        if written_item == whole_item:
            continue
        places = [index for index, item in enumerate(edited) if _identity(item) == _identity(written_item)]
        if len(places) != 1:
            raise Unplaced
        merged[places[0]] = _merge(edited[places[0]], written_item, whole_item)
    return merged


def _identity(item: Any) -> Any:
    """Kubernetes tells the items of most lists apart by name."""
    return item.get("name", item) if isinstance(item, dict) else item
