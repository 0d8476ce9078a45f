"""Purges each volume in the trash once its date has come."""

import asyncio
import time

from orchestrator.core.explain.trash import TrashState, list_trash
from orchestrator.core.model.records import Record
from orchestrator.core.model.trash import TRASHED
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.trash import purge
from orchestrator.engine.tasks import listening, wait_for
from orchestrator.kube.errors import KubeError

_PAUSE = 1.0
_RETRY_AFTER = 10.0
# The clock may jump, and whatever spares a volume may go without a change to that volume.
_LOOK_AT_LEAST_EVERY = 60.0


async def purge_trash(replica: Replica) -> None:
    changed = asyncio.Event()

    def observe(_: Record | None, new: Record | None) -> None:
        if new and TRASHED in new.tags:
            changed.set()

    with listening(replica.clusters.graph.observers, observe):
        while True:
            try:
                seconds = await _purge_what_is_due(replica.clusters)
            except KubeError as error:
                log.warning("cannot purge the trash", error=str(error))
                seconds = _RETRY_AFTER
            await asyncio.sleep(_PAUSE)
            await wait_for(changed, seconds)


async def _purge_what_is_due(clusters: ClusterSet) -> float:
    """Returns the seconds until the trash needs another look."""
    if not clusters.graph.tagged(TRASHED):
        return _LOOK_AT_LEAST_EVERY
    now = await clusters.hub.client.wall_time()
    trash = list_trash(clusters.graph, now)
    due = [each for each in trash if each.state is TrashState.DUE]
    left = await purge(clusters, due, now) if due else {}
    for ref, (why, is_certain) in left.items():
        log.warning("cannot purge a volume" if is_certain else "cannot tell if a volume was purged", ref=ref, error=why)
    waits = [each.mark.due_at - time.time() for each in trash if each.mark and each.state is TrashState.WAITING]
    return max(0, min([_RETRY_AFTER if left else _LOOK_AT_LEAST_EVERY, *waits]))
