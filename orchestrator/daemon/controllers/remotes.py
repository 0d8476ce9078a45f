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
    clusters = replica.clusters
    async with Tasks() as tasks:
        followers = _Followers(replica, tasks)
        with (
            listening(clusters.remotes.listeners, followers.remote_changed),
            listening(clusters.graph.observers, followers.observe_secrets),
        ):
            for name in list(clusters.remotes.objects):
                followers.remote_changed(name)
            await asyncio.Event().wait()


class _Followers:
    """Runs one task for each RemoteCluster that this instance reads."""

    def __init__(self, replica: Replica, tasks: Tasks) -> None:
        self._replica = replica
        self._clusters = replica.clusters
        self._tasks = tasks
        self._mine = selector(replica.settings.cluster_selector)
        self._wakers: dict[str, asyncio.Event] = {}

    def remote_changed(self, name: str) -> None:
        if name in self._wakers:
            self._wakers[name].set()
        elif self._wanted(name):
            # The cluster is added at once, so that no run goes on as if nothing there needed its objects.
            self._wakers[name] = asyncio.Event()
            self._tasks.start(self._follow(self._clusters.add(name)))

    def observe_secrets(self, old: Record | None, new: Record | None) -> None:
        """Wakes the task of each cluster whose kubeconfig is in a Secret that has changed."""
        if new and new.type.key == SECRET and new.cluster == HUB:
            for name, waker in self._wakers.items():
                secret = self._clusters.by_name[name].secret
                if secret and (secret.namespace, secret.name) == (new.namespace, new.name):
                    waker.set()

    def _wanted(self, name: str) -> Object | None:
        remote = self._clusters.remotes.objects.get(name)
        return remote if remote and name != HUB and is_selected(self._mine, remote) else None

    async def _follow(self, cluster: Cluster) -> None:
        """Keeps a cluster connected while it is registered or in use, and then removes it."""
        replica = self._replica
        name = cluster.name
        if remote := self._wanted(name):
            await recall(replica, cluster, remote)
        kubeconfig = await self._keep_connected(cluster)
        del self._wakers[name]
        outlives = replica.elector.leading and not self._clusters.graph.is_losing_host(name)
        removal = GuardRemoval(cluster, replica.settings.instance)
        # This comes first, as it stops the guard from putting back what is removed.
        self._clusters.remove(name)
        if outlives:
            await _unguard(replica, removal, kubeconfig)

    async def _keep_connected(self, cluster: Cluster) -> bytes | None:
        """Connects again after each change or failure. Returns the last kubeconfig that was read."""
        kubeconfig = None
        failures = 0
        while (remote := self._wanted(cluster.name)) or _is_in_use(self._replica, cluster):
            try:
                if remote:
                    kubeconfig = await self._connect(cluster, remote, kubeconfig)
                failures = 0
            except (InputError, KubeError) as error:
                if not failures:
                    log.warning("no credentials", cluster=cluster.name, error=str(error))
                cluster.lacks_credentials(str(error))
                failures += 1
            seconds = backoff(failures + 3, longest=30) if failures or not remote else None
            await wait_for(self._wakers[cluster.name], seconds)
        return kubeconfig

    async def _connect(self, cluster: Cluster, remote: Object, known: bytes | None) -> bytes | None:
        source = apply_spec(cluster, remote)
        self._clusters.mark_views_stale()
        allowed = self._replica.settings.allowed_commands
        kubeconfig = await connect_remote(self._replica.client, cluster, source, allowed, known)
        if kubeconfig != known:
            log.info("connecting", cluster=cluster.name)
        return kubeconfig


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
    records = replica.clusters.graph.records
    prefix = f"{cluster.name}/"
    remaining = (id for run in replica.runs.values() if run.writes.made for id in run.state.remaining)
    return cluster.view.contact is Contact.READY and any(id.startswith(prefix) and id in records for id in remaining)
