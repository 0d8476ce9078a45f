"""The mark on a volume in the trash: a volume that a run set to Retain, and that is to be erased after a date."""

import hashlib

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.model.links import Tag
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import InputError
from orchestrator.core.model.times import format_date, parse_date, parse_duration

TRASH_ANNOTATION = "unwind.dev/trash"
# Offered by every volume that has the annotation.
TRASHED: Tag = ("trashed",)
# What a refusal and the terminal offer.
SUGGESTED_DURATION = "7d"


class TrashMark(Struct, frozen=True):
    """The checksum covers the other fields and the volume's UID, so an edited or copied mark erases nothing."""

    run: str  # as `unwind restore` takes it
    until: str
    claim: str  # the UID of the claim that the run deletes
    checksum: str = ""

    @property
    def due_at(self) -> float:
        return parse_date(self.until)

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    def for_volume(self, uid: str) -> "TrashMark":
        """Returns this mark with the checksum that it must have on that volume."""
        covered = msgspec.json.encode([uid, self.run, self.until, self.claim])
        return replace(self, checksum=hashlib.sha256(covered).hexdigest()[:16])


class Reclaim(Struct, frozen=True):
    """A fact on each PersistentVolume: what happens to it once its claim has gone."""

    erases: bool  # its reclaim policy is Delete
    claim: str  # the UID of the claim that it is or was bound to
    claim_name: str  # NAMESPACE/NAME
    is_released: bool
    mark: TrashMark | None  # None too if the annotation is not what a run wrote

    @property
    def is_trashed(self) -> bool:
        """Whether a run has marked it, and no other claim has had it since."""
        return self.mark is not None and self.mark.claim == self.claim


def new_mark(volume: Record, claim: Record, run: str, due_at: float) -> TrashMark:
    return TrashMark(run, format_date(due_at), claim.uid).for_volume(volume.uid)


def read_mark(text: str, uid: str) -> TrashMark | None:
    """Returns the mark in a volume's annotation, unless someone has changed it."""
    try:
        mark = msgspec.json.decode(text, type=TrashMark)
        parse_date(mark.until)
    except (msgspec.MsgspecError, InputError, RecursionError):
        return None
    return mark if mark == mark.for_volume(uid) else None


def check_trash(duration: str, backup: str) -> None:
    """Raises InputError unless a run with this backup can keep volumes in the trash for this long."""
    if not parse_duration(duration):
        raise InputError("the time in the trash must be more than zero")
    if backup != "WithSecrets":
        raise InputError("the trash needs a whole backup, from which `unwind restore` gets the claims and their keys")


def is_trashed(volume: Record) -> bool:
    reclaim = volume.fact(Reclaim)
    return reclaim is not None and reclaim.is_trashed
