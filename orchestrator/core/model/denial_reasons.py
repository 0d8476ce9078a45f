"""The first word of the guard's note on a held object. Programs read only this word; the rest is for people."""

from enum import StrEnum


class DenialReason(StrEnum):
    """Weakest first."""

    MIRRORED = "Mirrored"  # a foreground cascade is let through
    ORDERED = "Ordered"  # the delete may be deferred
    NEEDED = "Needed"
    DATA = "Data"  # data without consent
    KEPT = "Kept"  # data that Retain or Orphan says must survive
    PROTECTED = "Protected"


BY_POLICY = frozenset({DenialReason.KEPT, DenialReason.PROTECTED})
_BY_WORD = {reason.value: reason for reason in DenialReason}


def denial_reason(note: str) -> DenialReason | None:
    return _BY_WORD.get(note.partition(":")[0])
