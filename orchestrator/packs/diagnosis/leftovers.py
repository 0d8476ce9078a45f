"""What deletions have left behind: volumes whose claim is gone, and the stamps of runs that never finished."""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.core.explain.causes import Cause, Why
from orchestrator.core.explain.findings import OBJECTS_LISTED
from orchestrator.core.explain.trash import TrashedVolume, TrashState, judge_trashed, list_trash
from orchestrator.core.graph.cross_namespace import is_beside
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl, unwind
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import Ref
from orchestrator.core.model.stamps import CopyStamp, KeptStamp
from orchestrator.packs.kubernetes.kinds import VOLUME


def leftovers(graph: Graph, records: list[Record]) -> Iterator[tuple[Cause, list[Record]]]:
    volumes: dict[tuple[str, bool], list[Record]] = defaultdict(list)
    stamped: dict[tuple[str, Ref], list[Record]] = defaultdict(list)
    for record in records:
        if record.health and record.type.key == VOLUME and not (record.terminating or _awaits_purge(graph, record)):
            volumes[record.cluster, bool(record.external and record.external.survives)].append(record)
        elif record.stamp and not (isinstance(record.stamp, KeptStamp) or record.terminating):
            stamped[record.cluster, record.stamp.target].append(record)
    for (_, retained), held in volumes.items():
        yield _released(min(held, key=lambda volume: volume.name), held, retained), held
    for (_, target), held in stamped.items():
        yield _unfinished(graph, target, held), held


def overdue_trash(graph: Graph, before: float) -> Iterator[tuple[Cause, list[Record]]]:
    """Yields, for each cluster, the volumes in the trash whose date had come by then."""
    overdue: dict[str, list[TrashedVolume]] = defaultdict(list)
    for volume in list_trash(graph, before):
        if volume.state is TrashState.DUE:
            overdue[volume.record.cluster].append(volume)
    for volumes in overdue.values():
        first = volumes[0]
        assert first.mark is not None
        message = f"{first.record.ref} was to stay in the trash until {first.mark.until}, and has not been erased"
        remedy = f"erase what is due: {unwind('purge')}"
        cause = Cause(first.record.ref, Why.TRASH_OVERDUE, message, remedy, culprit="trash")
        yield cause, [each.record for each in volumes]


def _awaits_purge(graph: Graph, volume: Record) -> bool:
    judged = judge_trashed(graph, volume, now=0)
    return judged is not None and judged.state is TrashState.WAITING


def _released(volume: Record, volumes: list[Record], retained: bool) -> Cause:
    disk = f"its disk {volume.external.name}" if volume.external and volume.external.name else "its disk"
    message = f"{volume.ref} is {volume.health}: its claim is gone, and {disk}"
    if retained:
        message += " stays, since its reclaim policy is Retain"
        remedy = f"bind it again or, to remove it and keep a record of the disk: {_delete(volumes)}"
    else:
        message += " has not been erased"
        remedy = f"if this lasts, see what its driver reports: {kubectl('describe', volume)}"
    return Cause(volume.ref, Why.RELEASED, message, remedy, culprit=f"released {retained}")


def _unfinished(graph: Graph, target: Ref, parts: list[Record]) -> Cause:
    """Whoever may annotate an object can write a stamp, so the remedy names nothing outside that object's namespace."""
    first = min(parts, key=lambda part: part.ref)
    rest = {}
    for part in parts:
        owner = graph.records.get(part.stamp.owner_id(part.cluster)) if part.stamp else None
        remaining = owner if owner and is_beside(owner, part) and not isinstance(part.stamp, CopyStamp) else part
        rest[remaining.id] = remaining
    message = f"{first.ref} has the annotation of a deletion of {target}, which has not finished"
    remedy = f"if that deletion is no longer under way, finish it: {_delete(list(rest.values()))}"
    return Cause(first.ref, Why.UNFINISHED_RUN, message, remedy, culprit=f"run {target}")


def _delete(records: list[Record]) -> str:
    return unwind("delete", *sorted(record.ref for record in records)[:OBJECTS_LISTED])
