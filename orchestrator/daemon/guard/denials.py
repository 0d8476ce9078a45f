"""The one line that a denial gives: what holds the object, and the command to run."""

from enum import StrEnum
from typing import NamedTuple

from orchestrator.core.model.commands import kubectl, unwind
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE
from orchestrator.daemon.guard.hold_rules import HoldKind, Role, place

LONGEST = 1500
# Stands for a dependent that the denial may not name.
_ELSEWHERE = "from elsewhere"
# Also read back from notes, by whoever cannot see that cluster.
REMOTE = "Another cluster depends on it. "


class Verdict(StrEnum):
    """The first word of the line, which the policy and the webhook read. Weakest first."""

    MIRRORED = "Mirrored"  # a foreground cascade is let through
    ORDERED = "Ordered"  # the delete may be deferred
    NEEDED = "Needed"
    DATA = "Data"
    PROTECTED = "Protected"


class Hold(NamedTuple):
    verdict: Verdict
    text: str

    def __str__(self) -> str:
        return f"{self.verdict}: {self.text}"


_VERDICTS = {HoldKind.MIRRORED: Verdict.MIRRORED, HoldKind.DATA: Verdict.DATA, HoldKind.PROTECTED: Verdict.PROTECTED}


def describe(
    record: Record, role: Role, cause: HoldKind, subject: Record, witness: str, ordered: bool, remote: bool
) -> Hold:
    """`record` is held in `role` for the sake of `subject`. `witness` is empty where it may not be named."""
    verdict = _VERDICTS.get(cause, Verdict.ORDERED if ordered else Verdict.NEEDED)
    held, also = f"{record.ref} {_relation(record, role, subject)}{_state(cause, witness)}", REMOTE if remote else ""
    text = f"{held}. {also}{_advice(record, role, cause)}"
    # A role's name can be of any length and hold any character. A command that was cut or altered is worse than none.
    if len(text) > LONGEST or not text.isprintable():
        text = f"it {_state(cause, '')}. {also}Ask `unwind why` about it"
    return Hold(verdict, text)


def _relation(record: Record, role: Role, subject: Record) -> str:
    if role is Role.ITSELF:
        return ""
    verb = "owns" if role is Role.OWNER else "contains" if record.type.key == NAMESPACE else "defines"
    near = (record.cluster, place(record)) == (subject.cluster, place(subject))
    return f"{verb} {subject.ref}, which " if near else f"{verb} an object that "


def _state(cause: HoldKind, witness: str) -> str:
    if cause is HoldKind.PROTECTED:
        return f"is protected ({witness})" if witness else "is protected"
    if cause is HoldKind.DATA:
        return "is data with no consent to delete it"
    if cause is HoldKind.ORDERED:
        return "is deleted only in order"
    if cause is HoldKind.FINALIZER:
        return f"is needed to clear a finalizer {f'of {witness}' if witness else _ELSEWHERE}"
    return f"is needed {f'by {witness}' if witness else _ELSEWHERE}"


def _advice(record: Record, role: Role, cause: HoldKind) -> str:
    if cause is HoldKind.PROTECTED:
        return f"Run: {unwind('why', record.ref)}"
    if cause is HoldKind.MIRRORED:
        return f"Run: {kubectl('delete', record, '--cascade=foreground')}"
    if cause is HoldKind.DATA:
        return f"Run: {unwind('delete', record.ref, '--delete-data')}"
    flags = ("--with-dependents",) if role is Role.ITSELF and cause is not HoldKind.ORDERED else ()
    return f"Run: {unwind('delete', record.ref, *flags)}"
