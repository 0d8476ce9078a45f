"""Keeps the daemon's clusters in step with the hub's RemoteClusters and their Secrets, in every replica."""

import asyncio

from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, InputError
from orchestrator.daemon.controllers.last_known import recall
from orchestrator.daemon.guard.removal import GuardRemoval, what_is_left
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import is_selected, selector
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.remotes import apply_spec, connect_remote
from orchestrator.engine.tasks import Tasks, listening, wait_for
from orchestrator.kube.client import Client, Object
from orchestrator.kube.credentials import from_secret
from orchestrator.kube.errors import KubeError
from orchestrator.kube.lease import NotLeader
from orchestrator.kube.retry import backoff
from orchestrator.packs.kubernetes.kinds import SECRET


async def follow_remotes(replica: Replica) -> None:
    clusters, mine = replica.clusters, selector(replica.settings.cluster_selector)
    allowed = replica.settings.allowed_commands
    wakers: dict[str, asyncio.Event] = {}

    def wanted(name: str) -> Object | None:
        remote = clusters.remotes.objects.get(name)
        return remote if remote and name != HUB and is_selected(mine, remote) else None

    def changed(name: str) -> None:
        if name in wakers:
            wakers[name].set()
        elif wanted(name):
            # The cluster is added at once, so that no run goes on as if nothing there needed its objects.
            wakers[name] = asyncio.Event()
            tasks.start(follow(clusters.add(name)))

    def observe(old: Record | None, new: Record | None) -> None:
        if new and new.type.key == SECRET and new.cluster == HUB:
            for name, waker in wakers.items():
                secret = clusters.by_name[name].secret
                if secret and (secret.namespace, secret.name) == (new.namespace, new.name):
                    waker.set()

    async def follow(cluster: Cluster) -> None:
        name, kubeconfig, failures = cluster.name, None, 0
        if remote := wanted(name):
            await recall(replica, cluster, remote)
        while (remote := wanted(name)) or _is_in_use(replica, cluster):
            try:
                if remote:
                    source, known = apply_spec(cluster, remote), kubeconfig
                    clusters.stir()
                    kubeconfig = await connect_remote(replica.client, cluster, source, allowed, known)
                    if kubeconfig != known:
                        log.info("connecting", cluster=name)
                failures = 0
            except (InputError, KubeError) as error:
                if not failures:
                    log.warning("no credentials", cluster=name, error=str(error))
                cluster.lacks_credentials(str(error))
                failures += 1
            await wait_for(wakers[name], backoff(failures + 3, longest=30) if failures or not remote else None)
        del wakers[name]
        outlives = replica.elector.leading and not clusters.graph.is_losing_host(name)
        removal = GuardRemoval(cluster, replica.settings.instance)
        # This comes first, as it stops the guard from putting back what is removed.
        clusters.remove(name)
        if outlives:
            await _unguard(replica, removal, kubeconfig)

    async with Tasks() as tasks:
        with listening(clusters.remotes.listeners, changed), listening(clusters.graph.observers, observe):
            for name in list(clusters.remotes.objects):
                changed(name)
            await asyncio.Event().wait()


async def _unguard(replica: Replica, removal: GuardRemoval, kubeconfig: bytes | None) -> None:
    """Take the guard out of a cluster that is no longer registered. Nothing would ever release its holds."""
    try:
        if removal.is_reachable and kubeconfig:
            credentials = await from_secret(kubeconfig, allowed_commands=replica.settings.allowed_commands)
            async with Client(credentials, name=removal.name, fence=replica.elector.fence, list_first=True) as client:
                await removal.run(client)
    except (KubeError, NotLeader) as error:
        removal.problems.append(repr(error))
    if removal.problems:
        log.warning("guard left", cluster=removal.name, error=removal.problems[0], remedy=what_is_left(removal.name))
    else:
        log.info("guard removed", cluster=removal.name, objects=len(removal.deleted), marks=len(removal.cleared))


def _is_in_use(replica: Replica, cluster: Cluster) -> bool:
    """Whether a run still has steps in the cluster. It may have deleted the RemoteCluster before finishing them."""
    records, prefix = replica.clusters.graph.records, f"{cluster.name}/"
    remaining = (id for run in replica.runs.values() if run.writes.made for id in run.state.remaining)
    return cluster.view.contact is Contact.READY and any(id.startswith(prefix) and id in records for id in remaining)
