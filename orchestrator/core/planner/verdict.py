"""Says whether an object may go. The planner, the guard and a drain all ask here, so they cannot disagree."""

from enum import Enum, auto

from msgspec import Struct

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.policy_types import POLICY_ANNOTATION, Level, Policy, Ruling
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import External, Problem, Record
from orchestrator.core.planner.policy import Policies


class VerdictStatus(Enum):
    """Strongest first. An object has the first that applies."""

    PROTECTED = auto()
    UNREADABLE = auto()  # a policy that may cover it cannot be understood, and may have meant Protect
    KEPT = auto()  # the object stays, or what is behind it does
    NEEDS_CONSENT = auto()
    FREE = auto()


class InvalidPolicy(Struct, frozen=True):
    """A policy that cannot be understood, and the object that has it."""

    record: Record
    problem: Problem

    def __str__(self) -> str:
        return f"{self.record.ref}: {self.problem.message}"


class Verdict(Struct, frozen=True):
    status: VerdictStatus
    ruling: Ruling | None = None
    invalid: tuple[InvalidPolicy, ...] = ()

    @property
    def forbids(self) -> bool:
        """Whether no flag can let the object go."""
        return self.status is VerdictStatus.PROTECTED or self.status is VerdictStatus.UNREADABLE

    @property
    def by_policy(self) -> bool:
        """Whether someone asked to keep the object or its data. A provider's own setting does not count."""
        return self.forbids or (self.ruling is not None and self.ruling.policy > Policy.DELETE)

    @property
    def retains(self) -> bool:
        """Whether the object itself is to stay."""
        return self.ruling is not None and self.ruling.policy is Policy.RETAIN


_FREE = Verdict(VerdictStatus.FREE)


def verdict(policies: Policies, record: Record, *, lost: External | None = None, built_in: bool = True) -> Verdict:
    """Judges one object.

    `lost` is data that a run would destroy with it, where the object alone does not show that. Without `built_in`,
    the protection that every system Namespace and Unwind's own installation have does not count.
    """
    ruling = policies.ruling(record) if built_in else policies.users_ruling(record)
    if not (ruling or lost or record.problems or record.external or record.is_unknown):
        return _FREE
    policy = ruling.policy if ruling else Policy.DELETE
    if policy is Policy.PROTECT:
        return Verdict(VerdictStatus.PROTECTED, ruling)
    if invalid := _invalid_policies(policies, record):
        return Verdict(VerdictStatus.UNREADABLE, ruling, invalid)
    if policy is Policy.RETAIN:
        return Verdict(VerdictStatus.KEPT, ruling)
    if not lost and (record.is_data or record.is_unknown) and (retain := policies.inheritance.inherited(record).retain):
        return Verdict(VerdictStatus.KEPT, retain)
    fate = policies.fate(record)
    if lost or fate.destroys:
        return Verdict(VerdictStatus.FREE if policies.consents(record) else VerdictStatus.NEEDS_CONSENT, ruling)
    return Verdict(VerdictStatus.KEPT if fate.survives or fate.unswitchable else VerdictStatus.FREE, ruling)


def how_to_unprotect(record: Record, ruling: Ruling) -> str:
    """Returns the way to lift a protection, where the object itself carries it."""
    if ruling.level is Level.OBJECT and not (ruling.marker or ruling.approval):
        return f"to let it go: {kubectl('annotate', record, POLICY_ANNOTATION + '-')}"
    return ruling.approval


def _invalid_policies(policies: Policies, record: Record) -> tuple[InvalidPolicy, ...]:
    """Returns the object's own invalid policies, and those of each object whose Protect would cover it."""
    found = [InvalidPolicy(record, problem) for problem in record.problems if problem.reason is Reason.INVALID_POLICY]
    for source in policies.protectors(record):
        found += [InvalidPolicy(source, problem) for problem in source.problems if problem.is_policy_typo]
    return tuple(found)
