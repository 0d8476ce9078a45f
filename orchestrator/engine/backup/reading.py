"""Reads a whole backup, and checks it for damage before it is used."""

from collections.abc import Container, Iterable
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from orchestrator.engine.backup.encryption import SUFFIX, KeyNeeded, decrypt
from orchestrator.engine.backup.format import (
    MANIFESTS,
    RECEIPT,
    BackupEntry,
    Damaged,
    Fate,
    Identity,
    Index,
    Manifests,
    Outcome,
    Receipt,
    Store,
    decode,
    ref_of,
)
from orchestrator.engine.backup.readable import Unplaced, with_edits
from orchestrator.engine.backup.summary import sum_up
from orchestrator.kube.client import Object
from orchestrator.packs.manifests.withholding import WITHHELD_ANNOTATION, withheld_fields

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
    entry: BackupEntry
    manifest: Object | None  # None if it could not be read, or someone has taken it out
    with_secrets: bool = False


class Backup(Struct):
    clusters: dict[str, Identity] = {}
    objects: dict[str, Saved] = {}  # by reference
    files: int = 0
    key_needed: str = ""  # why only the readable copies could be read


class _File(Struct):
    index: Index
    manifests: dict[str, Object]  # by reference


async def read_receipt(store: Store) -> Receipt | None:
    """Raises Damaged or StoreError."""
    data = await store.read_receipt()
    return None if data is None else parse_receipt(data, store.location)


def parse_receipt(data: bytes, location: str) -> Receipt:
    """Raises Damaged. An earlier release's receipt gets the summary that it lacks."""
    receipt = decode(data, Receipt, f"{location}/{RECEIPT}")
    sum_up(receipt)
    return receipt


async def read_backup(store: Store, files: int = 0, public_key: str = "", outcomes: Iterable[Outcome] = ()) -> Backup:
    """Reads every file. `files`, `public_key` and `outcomes` are the receipt's. Raises Damaged or StoreError."""
    deleted_by_others = {outcome.uid for outcome in outcomes if outcome.fate is Fate.GONE}
    found = await store.read_manifests()
    names = {int(match["number"]): match["name"] for name in found if (match := MANIFESTS.fullmatch(name))}
    # If no file is left, the backup has expired and is not damaged.
    backup = Backup(files=max([files, *names]) if names else 0)
    for number in range(1, backup.files + 1):
        if number not in names:
            raise Damaged(
                f"{store.location} is damaged: file {number} of its {backup.files} files of manifests is missing"
            )
        name = names[number]
        where = f"{store.location}/{name}"
        readable = _parse(found[name], where) if name in found else None
        try:
            whole = _decrypted(found.get(name + SUFFIX), where + SUFFIX, public_key)
        except KeyNeeded as error:
            if readable is None:
                raise
            whole = None
            backup.key_needed = str(error)
        _add(backup, _combined(whole, readable, where), deleted_by_others)
    return backup


def _decrypted(data: bytes | None, where: str, public_key: str) -> _File | None:
    return None if data is None else _parse(decrypt(data, where, public_key), where)


def _parse(data: bytes, where: str) -> _File:
    """Decodes one file of manifests, and checks them against its index. Raises Damaged."""
    file = decode(data, Manifests, where)
    manifests = {}
    for manifest in (*file.held_back, *file.items):
        try:
            msgspec.convert(manifest, _Manifest)
        except msgspec.ValidationError as error:
            raise Damaged(f"{where} is damaged: in one of its manifests, {error}") from None
        manifests[ref_of(manifest, file.unwind.cluster.name)] = manifest
    if strangers := manifests.keys() - {entry.ref for entry in file.unwind.objects}:
        raise Damaged(f"{where} has a manifest for {min(strangers)}, which is not among its `unwind.objects`")
    return _File(file.unwind, manifests)


def _combined(whole: _File | None, readable: _File | None, where: str) -> _File:
    """Returns a file's manifests as the user left the readable copy, with the values that only the whole one has."""
    if whole is None or readable is None:
        only = whole or readable
        assert only is not None
        return only
    manifests = dict(readable.manifests)
    for entry in whole.index.objects:
        if entry.ref not in manifests or entry.ref not in whole.manifests:
            continue
        try:
            manifests[entry.ref] = with_edits(entry, whole.manifests[entry.ref], manifests[entry.ref])
        except Unplaced:
            raise Damaged(
                f"in {where}, a list in {entry.ref} was edited so that its secret values have no clear place: "
                f"fill in {withheld_fields(manifests[entry.ref])}, and remove its annotation {WITHHELD_ANNOTATION}"
            ) from None
    return _File(whole.index, manifests)


def _add(backup: Backup, file: _File, deleted_by_others: Container[str]) -> None:
    """Adds one file's objects to the backup, keeping the better copy of any that was saved twice."""
    cluster = file.index.cluster.name
    backup.clusters[cluster] = file.index.cluster
    for entry in file.index.objects:
        with_secrets = file.index.with_secrets and entry.fate is not Fate.KEPT
        saved = Saved(cluster, entry, file.manifests.get(entry.ref), with_secrets)
        earlier = backup.objects.get(entry.ref)
        backup.objects[entry.ref] = _better(earlier, saved, deleted_by_others) if earlier else saved


def _better(earlier: Saved, later: Saved, deleted_by_others: Container[str] = ()) -> Saved:
    """Chooses between two copies that were saved under one name. `deleted_by_others` holds UIDs."""
    if earlier.entry.uid != later.entry.uid:
        if earlier.entry.uid in deleted_by_others and earlier.entry.fate is not Fate.KEPT:
            return later  # someone replaced it before the run got to it
        # Something made it again while the run went on, perhaps blank.
        # If that was the run, putting back a kept Secret, only the earlier entry has its owners.
        is_news = later.entry.fate is not Fate.KEPT or later.entry.changes or later.entry.owners
        return later if earlier.entry.fate is Fate.KEPT and is_news else earlier
    if earlier.with_secrets and later.manifest and withheld_fields(later.manifest):
        # The run was resumed without its secret values.
        return replace(earlier, entry=replace(later.entry, skip=earlier.entry.skip))
    return later
