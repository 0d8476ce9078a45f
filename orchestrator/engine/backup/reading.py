"""Reads a whole backup, and checks it for damage before it is used."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from orchestrator.core.model.fields import first
from orchestrator.core.model.references import HUB, Ref
from orchestrator.engine.backup.format import (
    MANIFESTS,
    RECEIPT,
    Damaged,
    Entry,
    Fate,
    Identity,
    Manifests,
    Receipt,
    Store,
    decode,
)
from orchestrator.kube.client import Object
from orchestrator.packs.manifests.restorable import kind_of
from orchestrator.packs.manifests.withholding import WITHHELD_ANNOTATION

_Text = Annotated[str, Meta(min_length=1)]


class _Metadata(Struct):
    name: _Text
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Manifest(Struct, rename="camel"):
    api_version: _Text
    kind: _Text
    metadata: _Metadata


class Saved(Struct):
    cluster: str
    entry: Entry
    manifest: Object | None  # None if it could not be read, or someone has taken it out
    with_secrets: bool = False


class Backup(Struct):
    clusters: dict[str, Identity] = {}
    objects: dict[str, Saved] = {}  # by reference
    files: int = 0


async def read_receipt(store: Store) -> Receipt | None:
    """Raises Damaged or StoreError."""
    data = await store.read_receipt()
    return None if data is None else decode(data, Receipt, f"{store.location}/{RECEIPT}")


async def read_backup(store: Store, files: int = 0) -> Backup:
    """`files` is how many the receipt counts. Raises Damaged or StoreError."""
    found = await store.read_manifests()
    names = {int(match[1]): name for name in found if (match := MANIFESTS.fullmatch(name))}
    # If no file is left, the backup has expired and is not damaged.
    backup = Backup(files=max([files, *names]) if names else 0)
    for number in range(1, backup.files + 1):
        if number not in names:
            raise Damaged(
                f"{store.location} is damaged: file {number} of its {backup.files} files of manifests is missing"
            )
        where = f"{store.location}/{names[number]}"
        _add(backup, decode(found[names[number]], Manifests, where), where)
    return backup


def ref_of(manifest: Object, cluster: str) -> str:
    (group, kind), metadata = kind_of(manifest), manifest["metadata"]
    type = f"{kind.lower()}.{group}" if group else kind.lower()
    return str(Ref(type, metadata["name"], metadata.get("namespace", ""), "" if cluster == HUB else cluster))


def _add(backup: Backup, file: Manifests, where: str) -> None:
    cluster = file.unwind.cluster.name
    backup.clusters[cluster] = file.unwind.cluster
    manifests = {}
    for manifest in (*file.held_back, *file.items):
        try:
            msgspec.convert(manifest, _Manifest)
        except msgspec.ValidationError as error:
            raise Damaged(f"{where} is damaged: in one of its manifests, {error}") from None
        manifests[ref_of(manifest, cluster)] = manifest
    if strangers := manifests.keys() - {entry.ref for entry in file.unwind.objects}:
        raise Damaged(f"{where} has a manifest for {min(strangers)}, which is not among its `unwind.objects`")
    for entry in file.unwind.objects:
        with_secrets = file.unwind.with_secrets and entry.fate is not Fate.KEPT
        saved, earlier = Saved(cluster, entry, manifests.get(entry.ref), with_secrets), backup.objects.get(entry.ref)
        backup.objects[entry.ref] = _better(earlier, saved) if earlier else saved


def _better(earlier: Saved, later: Saved) -> Saved:
    if earlier.entry.uid != later.entry.uid:
        # Something made it again while the run went on, perhaps blank.
        # If that was the run, putting back a kept Secret, only the earlier entry has its owners.
        is_news = later.entry.fate is not Fate.KEPT or later.entry.changes or later.entry.owners
        return later if earlier.entry.fate is Fate.KEPT and is_news else earlier
    if earlier.with_secrets and WITHHELD_ANNOTATION in (first(later.manifest, "metadata.annotations") or ()):
        # The run was resumed without its secret values.
        return replace(earlier, entry=replace(later.entry, skip=earlier.entry.skip))
    return later
