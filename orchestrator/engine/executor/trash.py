"""Puts a volume in the trash, and purges those whose date has come.

Each is one patch on one version of the volume, so a kill leaves nothing half done.
"""

import asyncio
import time
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from orchestrator.core.explain.trash import TrashedVolume, TrashState, judge_trashed
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.patches import combined
from orchestrator.core.model.pre_deletes import Change, Trash
from orchestrator.core.model.records import Record
from orchestrator.core.model.times import parse_duration
from orchestrator.core.model.trash import TRASH_ANNOTATION, Reclaim, new_mark
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.cache.fresh_reads import FreshReads
from orchestrator.engine.executor.errors import is_conflict, is_missing
from orchestrator.engine.executor.writes import Withdrawn, Writes
from orchestrator.engine.tasks import together
from orchestrator.kube.errors import KubeError

_ERASE = {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}
# A mark that ends at most so many seconds too soon is left as it is.
_MARK_LASTS = 60


class TrashClock:
    """Tells the later of this machine's time and an API server's, so that a slow clock shortens nobody's time."""

    def __init__(self) -> None:
        self._offsets: dict[str, float] = {}  # by cluster: its time, less the monotonic clock's
        self._lock = asyncio.Lock()

    async def now(self, cluster: Cluster) -> float:
        """Asks each cluster only once. Raises KubeError."""
        async with self._lock:
            if cluster.name not in self._offsets:
                self._offsets[cluster.name] = await cluster.client.server_time() - time.monotonic()
        return max(self._offsets[cluster.name] + time.monotonic(), time.time())


def dated_change(write: Trash, volume: Record, run: str, now: float) -> Change:
    """Returns the change that retains a volume and marks it. Its time in the trash counts from `now`."""
    mark = new_mark(volume, write.claim, run, now + parse_duration(write.duration))
    reclaim = volume.fact(Reclaim)
    earlier = reclaim.mark if reclaim and reclaim.is_trashed else None
    if earlier and mark.due_at - earlier.due_at < _MARK_LASTS:
        is_own = earlier.run == run and earlier.due_at <= mark.due_at
        # Two runs that each insisted on their own mark would overwrite each other's without end.
        mark = earlier if is_own or write.is_shared else mark
    patch = combined(write.switch.patch, {"metadata": {"annotations": {TRASH_ANNOTATION: mark.encode()}}})
    return Change(volume, replace(write.switch, patch=patch))


class Unpurged(NamedTuple):
    """Why a volume was not seen to be handed to its driver."""

    why: str
    is_certain: bool  # otherwise the reply to the patch was lost, and the volume may be erased after all


async def purge(clusters: ClusterSet, due: list[TrashedVolume], now: float) -> dict[str, Unpurged]:
    """Has each volume's driver erase it, if it is still due. Returns the others, by reference.

    Raises KubeError if the volumes' policies cannot be read afresh.
    """
    volumes = [each.record for each in due]
    await FreshReads(clusters).read_policies(volumes)
    await clusters.settle()
    left: dict[str, Unpurged] = {}

    async def erase(shown: Record) -> None:
        """Patches one volume so that it is erased, if it is still due. Otherwise notes in `left` why not."""
        writes = Writes(clusters)
        try:
            volume = _still_due(clusters, shown, now)
            permit = partial(_check_unchanged, clusters, volume, now)
            await writes.patch("purge", volume, _ERASE, "its time in the trash is up", permit, volume.version)
        except (Withdrawn, KubeError) as error:
            # A patch whose reply was lost is tried again, and then trips over its own effect.
            if not (writes.made and _is_erased(clusters.graph, shown, now)):
                left[shown.ref] = Unpurged(_why_not_purged(error), is_certain=not writes.made)

    await together(map(erase, volumes))
    return left


def _why_not_purged(error: Withdrawn | KubeError) -> str:
    if isinstance(error, Withdrawn):
        return "it is no longer due"
    return "it has just changed" if is_conflict(error) or is_missing(error) else str(error)


def _is_erased(graph: Graph, volume: Record, now: float) -> bool:
    """Whether the volume is seen to have gone, or to be with its driver."""
    latest = graph.records.get(volume.id)
    if latest is None:
        return graph.clusters[volume.cluster].can_see(volume.type.key, "")
    judged = judge_trashed(graph, latest, now)
    return judged is not None and judged.state is TrashState.ERASING


def _still_due(clusters: ClusterSet, volume: Record, now: float) -> Record:
    """Returns the volume as it is now. Raises Withdrawn unless it is due."""
    latest = clusters.graph.records.get(volume.id)
    judged = judge_trashed(clusters.graph, latest, now) if latest else None
    if judged is None or judged.state is not TrashState.DUE:
        raise Withdrawn
    return judged.record


def _check_unchanged(clusters: ClusterSet, volume: Record, now: float) -> None:
    if _still_due(clusters, volume, now).version != volume.version:
        raise Withdrawn
