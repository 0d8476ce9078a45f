"""Installs the guard in every cluster, and reports its state. Only the leader runs this."""

import asyncio
from functools import partial

from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.records import Record
from orchestrator.daemon.guard.admission import guard_name
from orchestrator.daemon.guard.certificate import secret_name
from orchestrator.daemon.guard.installer import Installer, failure
from orchestrator.daemon.guard.labeller import Labeller
from orchestrator.daemon.guard.specs import read_guarded_specs
from orchestrator.daemon.reconciler import reconcile_forever
from orchestrator.daemon.replica import GuardState, Replica
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.tasks import Tasks, listening, wait_for

_PAUSE = 0.2


async def run_guard(replica: Replica) -> None:
    """Gives each cluster a task of its own, so that a slow cluster delays no other."""
    clusters = replica.clusters
    instance = replica.settings.instance
    changed = asyncio.Event()
    workers: dict[Cluster, tuple[asyncio.Event, asyncio.Task[None]]] = {}
    names = (guard_name(instance), secret_name(instance))
    labeller = Labeller(replica, changed.set)

    def observe(old: Record | None, new: Record | None) -> None:
        if (record := new or old) is None or record.name in names:
            changed.set()

    with listening(clusters.graph.observers, observe):
        async with Tasks() as tasks:
            tasks.start(labeller.run())
            tasks.start(read_guarded_specs(clusters))
            while True:
                for cluster in workers.keys() - set(clusters.by_name.values()):
                    workers.pop(cluster)[1].cancel()
                    replica.guard.pop(cluster.name, None)
                for cluster in clusters.by_name.values():
                    if cluster not in workers:
                        due = asyncio.Event()
                        work = partial(_reconcile, replica, labeller, cluster, Installer(replica, cluster))
                        workers[cluster] = (due, tasks.start(reconcile_forever(work, due, _PAUSE)))
                    workers[cluster][0].set()
                await wait_for(changed)


async def _reconcile(replica: Replica, labeller: Labeller, cluster: Cluster, installer: Installer) -> bool:
    """Repairs one cluster's guard and reports its state. Returns False if a write failed."""
    await replica.clusters.settle()
    if replica.clusters.by_name.get(cluster.name) is not cluster:
        return True
    if cluster.view.contact is Contact.READY:
        replica.report_guard(cluster.name, _with_labels(await installer.repair(), labeller, cluster.name))
    elif cluster.name not in replica.guard:
        # Once a policy is known to be there, it stands whether or not Unwind can reach it.
        replica.report_guard(cluster.name, GuardState(False, "Unreachable", "the cluster has not been read"))
    return not installer.failed


def _with_labels(state: GuardState, labeller: Labeller, cluster: str) -> GuardState:
    if not state.guarded:
        return state
    if failures := labeller.failures.get(cluster):
        return failure("label an object", next(iter(failures.values())))
    return GuardState(True, state.reason, state.message or labeller.unverified.describe(cluster))
