"""What programs read in the guard's note on a held object: its first word, and one sentence. The rest is for people.

Notes are stored on users' objects and shared by instances of any release, so neither may be reworded.
"""

from enum import StrEnum
from typing import NamedTuple

_REMOTE_SENTENCE = "Another cluster depends on it. "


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


class Denial(NamedTuple):
    """A note, before it is stored."""

    reason: DenialReason
    cause: str
    advice: str
    remote: bool = False  # a dependent in another cluster holds the object

    @property
    def text(self) -> str:
        return f"{self.cause}. {_REMOTE_SENTENCE if self.remote else ''}{self.advice}"

    def __str__(self) -> str:
        return f"{self.reason}: {self.text}"


def is_remote(note: str) -> bool:
    """Whether a stored note was made from a Denial with `remote`."""
    return _REMOTE_SENTENCE in note
