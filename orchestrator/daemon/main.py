"""Starts in order: probes, the webhook, caches, the election, and then the work that only a leader does."""

import asyncio
import gc
import secrets
import socket
from collections.abc import Callable, Coroutine
from typing import Any

from orchestrator.daemon.api.metrics import Metrics
from orchestrator.daemon.api.server import serve_api
from orchestrator.daemon.controllers.backups import prune_backups, prune_tenants_backups
from orchestrator.daemon.controllers.clusters import report_clusters
from orchestrator.daemon.controllers.last_known import keep_last_known
from orchestrator.daemon.controllers.remnants import report_remnants
from orchestrator.daemon.controllers.remote_tokens import renew_remote_tokens
from orchestrator.daemon.controllers.remotes import follow_remotes
from orchestrator.daemon.controllers.teardowns import run_teardowns
from orchestrator.daemon.controllers.tidy import tidy_teardowns
from orchestrator.daemon.controllers.trash import purge_trash
from orchestrator.daemon.expiry.controller import run_expiries
from orchestrator.daemon.guard.controller import run_guard
from orchestrator.daemon.guard.webhook import serve_webhook
from orchestrator.daemon.logs import log
from orchestrator.daemon.notifications.teardowns import notify_of_teardowns
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import Settings
from orchestrator.daemon.source import source_of
from orchestrator.engine.cache.cluster import ClusterOptions
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.cache.store import ObjectStore
from orchestrator.engine.resources import NAMESPACES, REMNANTS, REQUESTS, TEARDOWNS
from orchestrator.engine.tasks import Tasks, listening, wait_for
from orchestrator.kube.client import Client
from orchestrator.kube.credentials import Credentials
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.kube.lease import Elector, NotLeader
from orchestrator.packs.loading import load_folders

_COLLECT_EVERY = 30.0
_CHECK_LEASE_EVERY = 0.2
_PACE = 0.002

_Duty = Callable[[Replica], Coroutine[Any, Any, None]]
_LEADERS_DUTIES: tuple[_Duty, ...] = (
    notify_of_teardowns,
    run_teardowns,
    tidy_teardowns,
    report_clusters,
    keep_last_known,
    renew_remote_tokens,
    report_remnants,
    prune_backups,
    prune_tenants_backups,
    purge_trash,
    run_expiries,
    run_guard,
)


async def serve(settings: Settings, credentials: Credentials) -> None:
    """Runs the daemon until cancelled. Cancelling stops the work first, and then hands the Lease over."""
    # Collections are more frequent than in the CLI, so that none keeps a probe waiting.
    gc.set_threshold(10_000, 5, 1000)
    packs = load_folders(settings.packs)
    async with Client(credentials, max_requests=settings.max_requests, list_first=True) as client:
        identity = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        elector = Elector(client, settings.namespace, settings.instance, identity, settings.lease_seconds)
        metrics = Metrics()
        options = ClusterOptions(max_requests=settings.max_requests, pace=_PACE, fence=elector.fence, list_first=True)
        clusters = ClusterSet(credentials, options, metrics, packs, settings.namespace)
        teardowns = clusters.store(
            REQUESTS, clusters.store(TEARDOWNS, ObjectStore(lambda each: not source_of(each).is_mirror))
        )
        replica = Replica(settings, clusters, client, elector, teardowns, clusters.store(REMNANTS))
        log.info("starting", identity=identity, server=credentials.server)
        async with clusters, Tasks() as tasks:
            tasks.start(replica.confinement.run())
            tasks.start(serve_api(replica, metrics))
            tasks.start(serve_webhook(replica))
            tasks.start(follow_remotes(replica))
            tasks.start(replica.outbox.run())
            await _until_synced(replica)
            tasks.start(_collect_cycles())
            changed = asyncio.Event()
            tasks.start(elector.run(lambda _: changed.set()))
            tasks.start(_report_lease_trouble(replica))
            await _lead_when_elected(replica, changed)


async def _until_synced(replica: Replica) -> None:
    clusters = replica.clusters
    changed = asyncio.Event()
    reported = ""
    with listening(clusters.listeners, changed.set):
        while not replica.synced:
            if (error := clusters.hub.view.error) != reported:
                log.warning("cannot read the hub", error=(reported := error))
            await wait_for(changed)
    await clusters.settle()
    log.info("synced", objects=len(clusters.graph.records), clusters=len(clusters.by_name))


async def _collect_cycles() -> None:
    """Collects garbage on a timer. With a large graph, Python would keep closed connections and runs for hours."""
    # What was there at the start is left out, which keeps each collection short.
    gc.freeze()
    while True:
        await asyncio.sleep(_COLLECT_EVERY)
        gc.collect()


async def _report_lease_trouble(replica: Replica) -> None:
    """Logs when trouble with the Lease keeps this replica from writing, and when that ends."""
    reported = ""
    while True:
        trouble = replica.elector.trouble
        if trouble != reported:
            reported = trouble
            if trouble:
                log.warning("cannot write", error=trouble)
                await _create_namespace(replica)
            else:
                log.info("the Lease works again")
        await asyncio.sleep(_CHECK_LEASE_EVERY)


async def _lead_when_elected(replica: Replica, changed: asyncio.Event) -> None:
    elector = replica.elector
    while True:
        while not elector.leading:
            await wait_for(changed, _CHECK_LEASE_EVERY)
        log.info("leading", identity=elector.identity)
        changed.clear()
        try:
            async with Tasks() as tasks:
                for duty in _LEADERS_DUTIES:
                    tasks.start(duty(replica))
                await changed.wait()
        except NotLeader:
            pass
        finally:
            replica.guard.clear()
            log.info("no longer leading", identity=elector.identity, reason=elector.lost_because or "it is stopping")


async def _create_namespace(replica: Replica) -> None:
    """Creates the daemon's Namespace if it is missing, as it may be when the daemon runs outside the cluster."""
    if isinstance(replica.elector.error, ApiError) and replica.elector.error.status == 404:
        try:
            await replica.client.create(NAMESPACES, "", {"metadata": {"name": replica.settings.namespace}})
        except KubeError as error:
            log.warning("cannot create the namespace", error=str(error))
