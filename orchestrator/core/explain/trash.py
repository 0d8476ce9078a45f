"""Says of each volume in the trash whether a purge may erase it. `purge`, the daemon and `doctor` all ask here."""

from enum import StrEnum

from msgspec import Struct

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB
from orchestrator.core.model.request import Request, Target
from orchestrator.core.model.trash import TRASH_ANNOTATION, TRASHED, Reclaim, TrashMark
from orchestrator.core.planner.checks.visibility import DELETION_POLICY
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.verdict import verdict


class TrashState(StrEnum):
    WAITING = "Waiting"  # its date has not come
    DUE = "Due"
    ERASING = "Erasing"  # its driver has been told to erase it
    SPARED = "Spared"  # no purge erases it as things stand


class TrashedVolume(Struct, frozen=True):
    record: Record
    claim: str  # NAMESPACE/NAME
    mark: TrashMark | None
    state: TrashState
    reason: str = ""  # why it is spared


def list_trash(graph: Graph, now: float) -> list[TrashedVolume]:
    """Judges every volume that has the trash's annotation. The one that is due soonest comes first."""
    judged = [judge_trashed(graph, record, now) for record in graph.tagged(TRASHED)]
    return sorted(filter(None, judged), key=lambda each: (each.mark.until if each.mark else "", each.record.ref))


def judge_trashed(graph: Graph, volume: Record, now: float) -> TrashedVolume | None:
    """Returns None for an object that is not in the trash."""
    reclaim = volume.fact(Reclaim)
    if reclaim is None or TRASHED not in volume.tags:
        return None
    mark = reclaim.mark
    if reclaim.is_trashed and reclaim.is_released and reclaim.erases:
        return TrashedVolume(volume, reclaim.claim_name, mark, TrashState.ERASING)
    if reason := _why_not_in_trash(volume, reclaim) or _why_kept(graph, volume):
        return TrashedVolume(volume, reclaim.claim_name, mark, TrashState.SPARED, reason)
    is_due = mark is not None and mark.due_at <= now
    return TrashedVolume(volume, reclaim.claim_name, mark, TrashState.DUE if is_due else TrashState.WAITING)


def _why_not_in_trash(volume: Record, reclaim: Reclaim) -> str:
    """Returns why a volume with the trash's mark does not count as being in the trash, or "" if it does."""
    if reclaim.mark is None:
        return f"its annotation {TRASH_ANNOTATION} was edited, or was written for another PersistentVolume"
    if not reclaim.is_trashed:
        return "it is bound or reserved again"
    if not reclaim.is_released:
        return "its claim has not gone"
    return "someone is deleting the PersistentVolume" if volume.terminating else ""


def _why_kept(graph: Graph, volume: Record) -> str:
    """Returns whatever would refuse a run that erased the volume."""
    if any(graph.clusters[name].contact is not Contact.READY for name in (HUB, volume.cluster)):
        return "its cluster, or the one that holds the DeletionPolicies, cannot be read"
    if gap := graph.clusters[HUB].gap(DELETION_POLICY, ""):
        return f"the DeletionPolicies, which may protect it, cannot be read: {gap.message}"
    edges = EdgeCache(graph, Request((Target(volume.cluster, volume.type, name=volume.name),)))
    policies = Policies(edges, {})
    judged = verdict(policies, volume)
    if judged.by_policy:
        return str(judged.invalid[0]) if judged.invalid else f"it has {judged.ruling}"
    if unmet := [each for each in volume.problems if each.reason and policies.in_force(each.when_deleting)]:
        return unmet[0].message
    if dependent := next((edge.source for edge in edges.of(volume).dependents), None):
        return f"{dependent.ref} needs it"
    return ""
