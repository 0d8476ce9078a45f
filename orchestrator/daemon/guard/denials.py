"""Writes the one line of a denial: what holds the object, and the command to run."""

from orchestrator.core.model.commands import kubectl, unwind
from orchestrator.core.model.denial_reasons import Denial, DenialReason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE
from orchestrator.daemon.guard.hold_rules import HeldAs, HoldKind, namespace_of

LONGEST = 1500
# Stands for a dependent that the denial may not name.
_ELSEWHERE = "from elsewhere"

_VERBS = {HeldAs.OWNER: "owns", HeldAs.STORE: "stores"}
_REASONS = {
    HoldKind.MIRRORED: DenialReason.MIRRORED,
    HoldKind.DATA: DenialReason.DATA,
    HoldKind.KEPT: DenialReason.KEPT,
    HoldKind.PROTECTED: DenialReason.PROTECTED,
}


def describe(
    record: Record, held_as: HeldAs, kind: HoldKind, subject: Record, source: str, ordered: bool, remote: bool
) -> Denial:
    """Explains why `record` is held for the sake of `subject`. `source` is empty if it may not be named."""
    reason = _REASONS.get(kind, DenialReason.ORDERED if ordered else DenialReason.NEEDED)
    held = f"{record.ref} {_relation(record, held_as, subject)}{_state(kind, source)}"
    denial = Denial(reason, held, _advice(record, held_as, kind, subject), remote)
    # A Role's name can be of any length and hold any character. A command that was cut or altered is worse than none.
    if len(denial.text) > LONGEST or not denial.text.isprintable():
        return Denial(reason, f"it {_state(kind, '')}", "Ask `unwind why` about it", remote)
    return denial


def _relation(record: Record, held_as: HeldAs, subject: Record) -> str:
    if held_as is HeldAs.ITSELF:
        return ""
    verb = _VERBS.get(held_as, "contains" if record.type.key == NAMESPACE else "defines")
    return f"{verb} {subject.ref}, which " if may_name(record, subject) else f"{verb} an object that "


def may_name(record: Record, subject: Record) -> bool:
    """Whether a denial may name `subject`. Whoever deletes `record` learns nothing of another namespace or cluster."""
    return (record.cluster, namespace_of(record)) == (subject.cluster, namespace_of(subject))


def _state(kind: HoldKind, source: str) -> str:
    if kind is HoldKind.PROTECTED:
        return f"is protected ({source})" if source else "is protected"
    if kind is HoldKind.KEPT:
        return f"is data that must survive ({source})" if source else "is data that must survive"
    if kind is HoldKind.DATA:
        return "is data with no consent to delete it"
    if kind is HoldKind.ORDERED:
        return "is deleted only in order"
    if kind is HoldKind.FINALIZER:
        return f"is needed to clear a finalizer {f'of {source}' if source else _ELSEWHERE}"
    return f"is needed {f'by {source}' if source else _ELSEWHERE}"


def _advice(record: Record, held_as: HeldAs, kind: HoldKind, subject: Record) -> str:
    if kind is HoldKind.PROTECTED:
        return f"Run: {unwind('why', record.ref)}"
    if kind is HoldKind.MIRRORED:
        return f"Run: {kubectl('delete', record, '--cascade=foreground')}"
    if kind is HoldKind.DATA and may_name(record, subject):
        return f"Run: {unwind('delete', record.ref, '--destroy', str(subject.type))}"
    flags = ("--with-dependents",) if held_as is HeldAs.ITSELF and kind in (HoldKind.NEEDED, HoldKind.FINALIZER) else ()
    return f"Run: {unwind('delete', record.ref, *flags)}"
