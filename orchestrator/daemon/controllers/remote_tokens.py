"""Renews the tokens that `unwind register` stored, once a third of their life has passed."""

import asyncio
import base64

from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.references import InputError
from orchestrator.daemon.logs import log
from orchestrator.daemon.reconciler import reconcile_forever
from orchestrator.daemon.replica import Replica
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.remote_tokens import CLUSTER_UID, find_token, request_token
from orchestrator.engine.cache.remotes import read_spec
from orchestrator.engine.resources import SECRETS
from orchestrator.engine.tasks import listening, together
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError

_PAUSE = 1.0


async def renew_remote_tokens(replica: Replica) -> None:
    clusters = replica.clusters
    changed = asyncio.Event()

    async def reconcile() -> bool:
        await clusters.settle()
        await together(
            _attend(replica, clusters.by_name[name], remote)
            for name, remote in clusters.remotes.objects.items()
            if name in clusters.by_name and CLUSTER_UID in (remote["metadata"].get("annotations") or {})
        )
        # There are hours or days to spare, so a failure waits for the next regular pass.
        return True

    with listening(clusters.remotes.listeners, lambda _: changed.set()):
        try:
            await reconcile_forever(reconcile, changed, _PAUSE)
        finally:
            replica.tokens.clear()


async def _attend(replica: Replica, cluster: Cluster, remote: Object) -> None:
    """Renews one cluster's token if that is due, and logs a failure rather than raise it."""
    try:
        await _renew_if_due(replica, cluster, remote)
    except (KubeError, InputError) as error:
        log.warning("cannot renew the token", cluster=cluster.name, error=str(error))


async def _renew_if_due(replica: Replica, cluster: Cluster, remote: Object) -> None:
    hub = replica.clusters.hub.client
    source = read_spec(remote).kubeconfig_secret_ref
    secret = await hub.get(SECRETS, source.namespace, source.name) or {}
    kubeconfig = base64.b64decode((secret.get("data") or {}).get(source.key, ""))
    token = find_token(kubeconfig)
    replica.tokens[cluster.name] = token
    if token is None or cluster.view.contact is not Contact.READY:
        return
    # The clock that counts is the one that issued the token.
    if await cluster.client.server_time() < token.renew_at:
        return
    renewed = kubeconfig.replace(token.text, (await request_token(cluster.client)).encode())
    patch = {
        "metadata": {"resourceVersion": secret["metadata"]["resourceVersion"]},
        "data": {source.key: base64.b64encode(renewed).decode()},
    }
    await hub.patch(SECRETS, source.namespace, source.name, patch)
    replica.tokens[cluster.name] = find_token(renewed)
    log.info("token renewed", cluster=cluster.name)
