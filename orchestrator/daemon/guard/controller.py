"""Keeps the guard in every cluster, and reports where it stands. Only the leader does."""

import asyncio

from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.records import Record
from orchestrator.daemon.guard.admission import guard_name
from orchestrator.daemon.guard.certificate import secret_name
from orchestrator.daemon.guard.installer import Installer, failure
from orchestrator.daemon.guard.labeller import Labeller
from orchestrator.daemon.replica import GuardState, Replica
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.tasks import Tasks, wait_for

_SHORTEST_PAUSE = 0.2
_AFTER_FAILURE = 5.0
_AT_LEAST_EVERY = 3600.0  # the certificate ages without any event


async def run_guard(replica: Replica) -> None:
    clusters, instance, changed = replica.clusters, replica.settings.instance, asyncio.Event()
    kept: dict[Cluster, tuple[asyncio.Event, asyncio.Task[None]]] = {}
    names = (guard_name(instance), secret_name(instance))

    def observe(old: Record | None, new: Record | None) -> None:
        if (record := new or old) is None or record.name in names:
            changed.set()

    labeller = Labeller(replica, changed.set)
    clusters.graph.observers.append(observe)
    try:
        async with Tasks() as tasks:
            tasks.start(labeller.run())
            while True:
                for cluster in kept.keys() - set(clusters.by_name.values()):
                    kept.pop(cluster)[1].cancel()
                    replica.guard.pop(cluster.name, None)
                for cluster in clusters.by_name.values():
                    if cluster not in kept:
                        waker = asyncio.Event()
                        kept[cluster] = (waker, tasks.start(_keep(replica, cluster, labeller, waker)))
                    kept[cluster][0].set()
                await wait_for(changed)
    finally:
        clusters.graph.observers.remove(observe)


async def _keep(replica: Replica, cluster: Cluster, labeller: Labeller, waker: asyncio.Event) -> None:
    """One cluster, in a task of its own, so that a slow one delays no other."""
    installer = Installer(replica, cluster)
    while True:
        await replica.clusters.settle()
        if replica.clusters.by_name.get(cluster.name) is not cluster:
            return
        if cluster.view.contact is Contact.READY:
            replica.report_guard(cluster.name, _with_labels(await installer.repair(), labeller, cluster.name))
        elif cluster.name not in replica.guard:
            # Once a policy is known to be there, it stands whether or not Unwind can reach it.
            replica.report_guard(cluster.name, GuardState(False, "Unreachable", "the cluster has not been read"))
        await asyncio.sleep(_SHORTEST_PAUSE)
        await wait_for(waker, _AFTER_FAILURE if installer.failed else _AT_LEAST_EVERY)


def _with_labels(state: GuardState, labeller: Labeller, cluster: str) -> GuardState:
    if not state.guarded:
        return state
    if failures := labeller.failures.get(cluster):
        return failure("label an object", next(iter(failures.values())))
    return GuardState(True, state.reason, state.message or labeller.doubts.describe(cluster))
