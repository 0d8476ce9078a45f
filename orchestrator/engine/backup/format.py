"""The files of a run, in any store. Every later release must open them: add fields, and change the meaning of none.

    receipt.json                      who asked for what, and each object's fate; rewritten as the run goes on
    manifests/CLUSTER/00001.json      objects as they were; numbered across clusters, and never rewritten
    manifests/CLUSTER/00001.json.age  the same, encrypted; a folder has this one, and may have both

A later file's copy of an object replaces an earlier one's. A new object under the same name does not, unless
someone other than the run deleted the earlier one.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from orchestrator.core.model.references import HUB, InputError, Ref
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError
from orchestrator.packs.manifests.history import kind_of
from orchestrator.packs.manifests.skipping import Skip

VERSION = 1
RECEIPT = "receipt.json"
MANIFESTS = re.compile(r"(?P<name>manifests/[^/]+/(?P<number>\d+)\.json)(\.age)?")
UNKNOWN = "unknown"
UNFINISHED = "unfinished"
# On the Remnant of an object whose finalizers `unwind abandon` removes. Its value is that object's UID.
ABANDONED_LABEL = "unwind.dev/abandoned"

_T = TypeVar("_T")


class StoreError(Exception):
    """A store cannot be read or written."""


@contextmanager
def as_store_error(doing: str) -> Iterator[None]:
    try:
        yield
    except (OSError, KubeError) as error:
        raise StoreError(f"cannot {doing}: {error.strerror if isinstance(error, OSError) else error}") from None


class Damaged(InputError):
    """A file is not what Unwind wrote, or one is missing."""


class Store(Protocol):
    """The files of one run. Each method raises StoreError."""

    location: str  # as `unwind restore` takes it

    async def write(self, name: str, data: bytes) -> None:
        """Returns once the file is durable. A reader sees the old file or the new one, never a part."""

    async def read_receipt(self) -> bytes | None: ...

    async def read_manifests(self) -> dict[str, bytes]:
        """Every file of manifests, by its name."""


class Fate(StrEnum):
    PENDING = "pending"  # it was still there when the receipt was written
    DELETED = "deleted"
    ORPHANED = "orphaned"  # deleted, while what is behind it survives
    KEPT = "kept"
    # Only a receipt has these.
    TERMINATING = "terminating"  # it had begun to go, and nothing could call that off
    TRASHED = "trashed"  # deleted, while its volume stays in the trash
    ABANDONED = "abandoned"  # it went because `unwind abandon` removed its finalizers
    GONE = "gone"  # someone else deleted it


class DeletedBy(StrEnum):
    RUN = "run"
    OTHERS = "others"
    UNKNOWN = "unknown"  # it began to go while no process followed the run


class _Stored(Struct, omit_defaults=True, rename="camel"):
    pass


class Outcome(_Stored, gc=False):
    """What became of one object."""

    ref: str
    uid: str
    fate: Fate
    time: datetime | None = None  # when it was seen to be gone
    reason: str = ""  # why it, or what is behind it, was kept
    destroys: str = ""  # the data that goes with it
    untouched: bool = False  # the run stopped before anything that it did could delete this object
    deleted_by: DeletedBy = DeletedBy.RUN  # of an object that has begun to go
    trashed: str = ""  # the reference of its volume, if that goes to the trash


class Summary(_Stored, omit_defaults=False):
    """A receipt without its objects."""

    version: int
    run: str
    targets: list[str]
    started_at: datetime
    server: str = ""  # the hub's
    teardown: str = ""
    requester: str = UNKNOWN
    approver: str = UNKNOWN
    options: dict[str, Any] = {}
    digest: str = ""
    result: str = UNFINISHED  # or done, kept, stopped, cancelled, expired, failed, submitted
    updated_at: datetime | None = None
    counts: dict[Fate, int] = {}
    backup: str = ""  # where the manifests are; empty if none were saved
    files: int = 0  # of manifests, at least
    key: str = ""  # the public half of the key that opens them, if they are encrypted
    restore: str = ""  # the command that undoes the run
    restored_at: datetime | None = None  # when `unwind restore` last began on it, for a run in a folder
    uid: str = ""  # the Teardown's
    destroyed: int = 0  # how many of the deleted objects took data with them
    summary: str = ""  # the result and the counts, in words
    restore_result: str = ""  # how the last restore ended: done or incomplete; empty if it was not seen to end
    resumed_at: datetime | None = None  # when `unwind delete` last went on with it

    @property
    def last_begun_at(self) -> datetime:
        return self.resumed_at or self.started_at


class Receipt(Summary):
    objects: list[Outcome] = []


class Identity(_Stored):
    """Tells one cluster from another."""

    name: str
    server: str
    uid: str = ""  # of its kube-system Namespace, where the caller may read that
    host: str = ""  # the object that it would go with

    def is_same(self, other: "Identity") -> bool:
        return self.uid == other.uid if self.uid and other.uid else self.server == other.server


class Reversal(_Stored):
    """A merge patch that the run applies, and the one that takes it back."""

    applied: dict[str, Any]
    back: dict[str, Any]


class BackupEntry(_Stored, gc=False):
    """What a restore must know of an object, beyond its manifest."""

    ref: str
    uid: str
    resource: str  # the type's plural
    order: int  # the lowest is created first
    fate: Fate  # as planned
    destroys: str = ""
    unexplained: bool = False  # it had a finalizer that no pack explains, which may have destroyed data
    skip: Skip | None = None
    unreadable: bool = False  # the caller could not read it, so there is no manifest
    owners: tuple[dict[str, Any], ...] = ()
    changes: tuple[Reversal, ...] = ()
    volume: str = ""  # the reference of the object that goes on holding its data
    bound_to: str = ""  # for that object, the UID of its claim
    managers: tuple[dict[str, Any], ...] = ()  # its managedFields
    secret_fields: tuple[str, ...] = ()  # the paths at which a pack says that it has secret values
    adopts: bool = False  # its manifest is known to take over what it left behind
    status: dict[str, Any] = {}  # the part of its status that it needs for that
    after: tuple[str, ...] = ()  # the ids of some objects that had to start going before it could


class Index(_Stored):
    version: int
    cluster: Identity
    objects: list[BackupEntry]
    with_secrets: bool = False


class Manifests(_Stored):
    """A Kubernetes List, so that kubectl can apply it. `held_back` has what kubectl must not create as it stands."""

    api_version: str
    kind: str
    unwind: Index
    items: list[Any]
    held_back: list[Any] = []


def manifests_name(cluster: str, number: int) -> str:
    return f"manifests/{cluster}/{number:05}.json"


def ref_of(manifest: Object, cluster: str) -> str:
    group, kind = kind_of(manifest)
    metadata = manifest["metadata"]
    type = f"{kind.lower()}.{group}" if group else kind.lower()
    return str(Ref(type, metadata["name"], metadata.get("namespace", ""), "" if cluster == HUB else cluster))


def now() -> datetime:
    return datetime.now(UTC)


def encode(document: Receipt | Manifests) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"


def decode(data: bytes, shape: type[_T], where: str) -> _T:
    """Raises Damaged. Editors change a file's encoding, so any that JSON allows is read."""
    try:
        document = json.loads(data)
        version = document.get("unwind", document).get("version")
        if version == VERSION:
            return msgspec.convert(document, shape)
    except (ValueError, AttributeError, RecursionError) as error:
        raise Damaged(f"{where} is damaged: {error}") from None
    if not isinstance(version, int):
        raise Damaged(f"{where} is damaged, or Unwind did not write it: it has no version number")
    raise Damaged(f"{where} has format version {version!r}, and this release reads {VERSION}: upgrade Unwind")
