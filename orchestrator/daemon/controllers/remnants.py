"""Writes each Remnant's status: whether its object is still there, back again, or gone."""

import asyncio

from orchestrator.core.model.records import Record
from orchestrator.daemon.controllers.status import write_status
from orchestrator.daemon.reconciler import reconcile_forever
from orchestrator.daemon.replica import Replica
from orchestrator.engine.executor.remnants import RemnantState, read_remnant, state_of
from orchestrator.engine.resources import REMNANTS
from orchestrator.engine.tasks import listening

_PAUSE = 0.5


async def report_remnants(replica: Replica) -> None:
    clusters, changed = replica.clusters, asyncio.Event()
    names: set[str] = set()

    def observe(old: Record | None, new: Record | None) -> None:
        """Asks for a new pass when a change may alter some Remnant's status."""
        record = new or old
        if record is None or (not (old and new) and (record.name in names or record.type.kind == REMNANTS.kind)):
            changed.set()
        elif names and new and new.external and not new.namespace and (old is None or old.tags != new.tags):
            changed.set()  # a volume or a snapshot's content may have been bound again

    async def reconcile() -> bool:
        nonlocal names
        await clusters.settle()
        remnants = [(remnant, read_remnant(remnant)) for remnant in replica.remnants.objects.values()]
        names = {spec.object.name for _, spec in remnants}
        states = [(remnant, state_of(clusters.graph, spec)) for remnant, spec in remnants]
        # Another instance may see a cluster that this one cannot, so Unknown is never written.
        due = [(remnant, {"state": state.value}) for remnant, state in states if state is not RemnantState.UNKNOWN]
        return all([await write_status(replica, REMNANTS, *each) for each in due])

    with listening(clusters.graph.observers, observe):
        await reconcile_forever(reconcile, changed, _PAUSE)
