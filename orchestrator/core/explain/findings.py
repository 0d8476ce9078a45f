"""What `unwind doctor` reports: one finding for each root cause, however many objects it holds."""

from dataclasses import dataclass, field
from enum import StrEnum
from heapq import nsmallest

from msgspec import Struct

from orchestrator.core.explain.causes import Cause, Why
from orchestrator.core.model.links import Id
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record

OBJECTS_LISTED = 20


class FindingStage(StrEnum):
    """These names are public. Findings are listed in this order."""

    STUCK = "Stuck"
    WILL_STICK = "WillStick"
    LEFT_BEHIND = "LeftBehind"


class Finding(Struct, frozen=True, rename="camel"):
    stage: FindingStage
    reason: Why | Reason
    cluster: str
    ref: str  # the object at fault or, if there is none, one of the affected objects
    message: str
    remedy: str
    leaks: str  # what abandoning `ref` would leave behind
    count: int  # how many objects it holds or has left behind
    objects: tuple[str, ...]  # the first few of them: those stuck the longest, and last those that are `waiting`
    since: float | None  # seconds since the epoch at which the first of them began to terminate
    created: str | None = None  # of what was left behind: the creationTimestamp of the oldest
    waiting: int = 0  # how many of the objects only wait for the others, and go by themselves once those have
    at_risk: int = 0  # how many more objects, which nobody has deleted yet, would stick for the same reason
    id: str = ""  # stays the same for as long as the root cause does


class Report(Struct, frozen=True):
    findings: tuple[Finding, ...]
    unchecked: tuple[str, ...]  # what could not be seen


@dataclass
class Group:
    """The objects behind one root cause. `direct` are those that it holds without another object in between."""

    stage: FindingStage
    cluster: str
    cause: Cause
    records: dict[Id, Record] = field(default_factory=dict)
    direct: dict[Id, Record] = field(default_factory=dict)
    at_risk: set[Id] = field(default_factory=set)
    finalizers: set[str] = field(default_factory=set)  # of all the causes that it stands for


def make_finding(group: Group, listed: int | None) -> Finding:
    """The finding names the first `listed` objects, or all."""
    cause = group.cause
    records = group.records.values()

    def position(record: Record) -> tuple[bool, bool, float, str, str]:
        is_waiting = record.id not in group.direct
        return (is_waiting, not record.terminating, record.deleted_at or 0, record.namespace, record.name)

    left = records if group.stage is FindingStage.LEFT_BEHIND else ()
    return Finding(
        group.stage,
        cause.reason,
        group.cluster,
        cause.ref,
        cause.message,
        cause.remedy,
        cause.leaks,
        count=len(records),
        objects=tuple(record.ref for record in nsmallest(listed or len(records), records, key=position)),
        since=min((record.deleted_at for record in records if record.deleted_at is not None), default=None),
        created=min((record.created for record in left if record.created), default=None),
        waiting=len(group.records.keys() - group.direct.keys()),
        at_risk=len(group.at_risk),
        id=f"{group.cluster} {cause.key}",
    )
