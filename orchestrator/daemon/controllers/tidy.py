"""Deletes finished Teardowns and requests when their time is up, and the checkpoints that requests leave behind."""

import asyncio
from datetime import UTC, datetime

from orchestrator.core.model.links import identify, in_namespace
from orchestrator.core.model.references import HUB
from orchestrator.daemon.controllers.teardown_rules import seconds_to_live
from orchestrator.daemon.controllers.teardown_status import Phase, is_finished
from orchestrator.daemon.logs import log, warn_on
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import is_selected, selector
from orchestrator.daemon.source import source_of
from orchestrator.engine.cache.saved_state import state_prefix
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import CONFIG_MAPS, REQUESTS, kind_of, teardown_type
from orchestrator.engine.tasks import listening, wait_for
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError

_PAUSE = 0.5
_RETRY_AFTER = 5.0
# The clock may jump.
_LOOK_AT_LEAST_EVERY = 60.0


async def tidy_teardowns(replica: Replica) -> None:
    changed = asyncio.Event()

    def notice(key: str) -> None:
        if (teardown := replica.teardowns.objects.get(key)) is None or is_finished(teardown):
            changed.set()

    with listening(replica.teardowns.listeners, notice):
        while True:
            try:
                seconds = await _delete_outlived(replica)
                await _delete_stray_checkpoints(replica)
            except KubeError as error:
                log.warning("cannot tidy up", error=str(error))
                seconds = _RETRY_AFTER
            await asyncio.sleep(_PAUSE)
            await wait_for(changed, seconds - _PAUSE)


async def _delete_outlived(replica: Replica) -> float:
    """Deletes what is due, going on after a failure, and returns the seconds until the next one is due."""
    mine = selector(replica.settings.teardown_selector)
    soonest = _LOOK_AT_LEAST_EVERY
    for key in list(replica.teardowns.objects):
        teardown = replica.teardowns.objects.get(key)
        left = seconds_to_live(teardown, datetime.now(UTC)) if teardown else None
        if teardown is None or left is None or not is_selected(mine, teardown):
            continue
        if left > 0 and not _was_needless(teardown):
            soonest = min(soonest, left)
            continue
        api = teardown_type(teardown)
        metadata = teardown["metadata"]
        with warn_on(KubeError, "cannot delete it after its time to live", teardown=key):
            where = (metadata["name"], metadata["uid"], metadata.get("namespace", ""))
            await delete_own(replica.clusters.hub.client, api, *where)
    return soonest


def _was_needless(teardown: Object) -> bool:
    """Whether a finished Teardown is a deferred delete that made no write, as its object was deleted without it."""
    status = teardown["status"]
    return source_of(teardown).is_deferred_delete and status["phase"] == Phase.COMPLETED and "startedAt" not in status


async def _delete_stray_checkpoints(replica: Replica) -> None:
    """Deletes the checkpoints of requests that are gone. An ownerReference cannot do so across namespaces."""
    hub = replica.clusters.hub
    graph = replica.clusters.graph
    prefix = state_prefix(REQUESTS)
    saved = {
        identify(HUB, record.name.removeprefix(prefix)): record
        for record in graph.tagged(in_namespace(HUB, replica.settings.namespace))
        if record.type.key == kind_of(CONFIG_MAPS) and record.name.startswith(prefix)
    }
    if all(id in graph.records for id in saved) or hub.informer(kind_of(REQUESTS)) is None:
        return
    # The watch on requests may be behind the one on ConfigMaps.
    pages = hub.client.list(REQUESTS)
    present = {identify(HUB, each["metadata"]["uid"]) async for page in pages for each in page.items}
    for id in saved.keys() - present:
        await delete_own(hub.client, CONFIG_MAPS, saved[id].name, saved[id].uid, saved[id].namespace)
