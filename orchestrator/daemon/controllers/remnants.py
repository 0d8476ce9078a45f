"""Keeps each Remnant's status true: whether its object is still there, back again, or gone."""

import asyncio

from orchestrator.core.model.records import Record
from orchestrator.daemon.controllers.status import write_status
from orchestrator.daemon.replica import Replica
from orchestrator.engine.executor.remnants import State, read_remnant, state_of
from orchestrator.engine.resources import REMNANTS
from orchestrator.engine.tasks import wait_for

_PAUSE = 0.5
_AFTER_FAILURE = 5.0


async def report_remnants(replica: Replica) -> None:
    clusters, changed = replica.clusters, asyncio.Event()
    names: set[str] = set()

    def observe(old: Record | None, new: Record | None) -> None:
        record = new or old
        if record is None or (not (old and new) and (record.name in names or record.type.kind == REMNANTS.kind)):
            changed.set()

    clusters.graph.observers.append(observe)
    try:
        while True:
            await clusters.settle()
            remnants = [(remnant, read_remnant(remnant)) for remnant in replica.remnants.objects.values()]
            names = {spec.object.name for _, spec in remnants}
            states = [(remnant, state_of(clusters.graph, spec)) for remnant, spec in remnants]
            # Another instance, or this one later, may know better.
            due = [(remnant, state) for remnant, state in states if state is not State.UNKNOWN]
            written = [await write_status(replica, REMNANTS, remnant, {"state": state.value}) for remnant, state in due]
            await asyncio.sleep(_PAUSE)
            await wait_for(changed, None if all(written) else _AFTER_FAILURE)
    finally:
        clusters.graph.observers.remove(observe)
