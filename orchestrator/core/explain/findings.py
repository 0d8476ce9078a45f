"""What `unwind doctor` reports: one finding for each root cause, however many objects it holds."""

from collections.abc import Collection
from enum import StrEnum
from heapq import nsmallest

from msgspec import Struct

from orchestrator.core.explain.causes import Cause, Why
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record

OBJECTS_LISTED = 20


class FindingStage(StrEnum):
    """These names are public. Findings are listed in this order."""

    STUCK = "Stuck"
    WILL_STICK = "WillStick"
    LEFT_BEHIND = "LeftBehind"


class Finding(Struct, frozen=True):
    stage: FindingStage
    reason: Why | Reason
    cluster: str
    ref: str  # the object at fault or, if there is none, one of the affected objects
    message: str
    remedy: str
    leaks: str  # what abandoning `ref` would leave behind
    count: int  # how many objects it holds or has left behind
    objects: tuple[str, ...]  # the first few of them, those stuck the longest first
    since: float | None  # seconds since the epoch at which the first of them began to terminate
    created: str | None = None  # of what was left behind: the creationTimestamp of the oldest


class Report(Struct, frozen=True):
    findings: tuple[Finding, ...]
    unchecked: tuple[str, ...]  # what could not be seen


def make_finding(stage: FindingStage, cluster: str, cause: Cause, records: Collection[Record]) -> Finding:
    first = nsmallest(OBJECTS_LISTED, records, key=lambda r: (not r.terminating, r.deleted_at, r.namespace, r.name))
    refs, since = tuple(record.ref for record in first), first[0].deleted_at if first else None
    left = records if stage is FindingStage.LEFT_BEHIND else ()
    created = min((record.created for record in left if record.created), default=None)
    described = (cause.ref, cause.message, cause.remedy, cause.leaks)
    return Finding(stage, cause.reason, cluster, *described, len(records), refs, since, created)
