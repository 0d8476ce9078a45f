"""`unwind register`: give the hub an expiring token of the account that deploy/remote.yaml made in another cluster.

The caller's own credentials only request that token. They are never stored.
"""

import asyncio
import base64
from contextlib import suppress

import msgspec

from orchestrator.cli.connection import split_cluster
from orchestrator.cli.credentials import credentials_for, hub_credentials
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import ClusterFlags
from orchestrator.cli.output.terminal import OUT
from orchestrator.core.model.fields import first
from orchestrator.core.model.references import InputError, parse_ref
from orchestrator.daemon.replica import OWN_LABELS
from orchestrator.engine.cache.remote_tokens import ACCOUNT_NAME, ACCOUNT_NAMESPACE, CLUSTER_UID, request_token
from orchestrator.engine.cache.remotes import check_host
from orchestrator.engine.resources import CONFIG_MAPS, LEASES, NAMESPACES, REMOTE_CLUSTERS, SECRETS
from orchestrator.kube.client import Client, Object
from orchestrator.kube.credentials import from_secret
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.kube.loader import Loader

_ROLES = ApiType("rbac.authorization.k8s.io", "v1", "Role", "roles")
# What --server said, so that registering again for a new token does not go back to the context's address.
_SERVER = "unwind.dev/server"
_TIMEOUT = 30.0
_POLL_EVERY = 0.2


async def register(access: ClusterFlags, cluster: str, namespace: str, server: str | None, host: str | None) -> Exit:
    name, context = split_cluster(cluster)
    if server is not None and not server.startswith("https://"):
        raise InputError("--server must begin with https://")
    if host is not None:
        check_host(name, parse_ref(host))
    own = await credentials_for(access, context)
    async with Client(await hub_credentials(access)) as hub, Client(own, name=name) as remote:
        identity = await _identity(remote)
        earlier = await _earlier_registration(hub, namespace, name, identity)
        server = server or first(earlier, f'metadata.annotations["{_SERVER}"]')
        kubeconfig = _kubeconfig(name, own.loader, server, await _new_token(remote, context), await _authority(remote))
        credentials = await from_secret(kubeconfig, allowed_commands=())
        # A cluster that the daemon has never read blocks every deletion, so test the token first if we can reach it.
        if server is None and not own.loader.cluster.proxy_url:
            async with Client(credentials, name=name, list_first=True) as daemon:
                await _check_token(daemon)

        source = {"namespace": namespace, "name": f"cluster-{name}"}
        data = {"kubeconfig": base64.b64encode(kubeconfig).decode()}
        secret = {"metadata": source | {"labels": OWN_LABELS}, "data": data}
        await hub.apply(SECRETS, namespace, source["name"], secret)
        host = host or first(earlier, "spec.hostRef")
        spec = {"kubeconfigSecretRef": source} | ({"hostRef": host} if host else {})
        metadata = {"name": name, "annotations": {CLUSTER_UID: identity} | ({_SERVER: server} if server else {})}
        await hub.apply(REMOTE_CLUSTERS, "", name, {"metadata": metadata, "spec": spec})
        OUT.line(f"registered {name} at {credentials.server}, with credentials in {namespace}/secret/{source['name']}")
        if _readiness(earlier).get("status") == "True":
            # Its status goes on saying Ready of the old credentials until the daemon has tried these.
            OUT.line("the daemon will switch to them; `kubectl get remoteclusters` shows whether they work")
        elif await _has_daemon(hub, namespace):
            await _wait_until_read(hub, name, _readiness(earlier))
        else:
            OUT.line("no daemon is running to renew its token, which expires; if it does, register the cluster again")
    return Exit.DONE


async def _identity(client: Client) -> str:
    return str(first(await client.get(NAMESPACES, "", "kube-system", full=False), "metadata.uid"))


async def _earlier_registration(hub: Client, namespace: str, name: str, identity: str) -> Object:
    """Return the cluster's RemoteCluster, if any. Refuse a second name for it, or a name that another cluster has."""
    if identity == await _identity(hub):
        raise Stop(Exit.REFUSED, f"cluster {name} is the hub itself; name the hub's context with --context")
    try:
        remotes = [remote async for page in hub.list(REMOTE_CLUSTERS, full=True) for remote in page.items]
    except ApiError as error:
        if error.status != 404:
            raise
        raise Stop(Exit.REFUSED, f"Unwind is not installed on the hub, {hub.server}") from None
    if await hub.get(NAMESPACES, "", namespace, full=False) is None:
        raise Stop(Exit.REFUSED, f"the hub has no namespace {namespace}; name the daemon's with --namespace")
    earlier: Object = {}
    for remote in remotes:
        other = remote["metadata"]["name"]
        same = remote["metadata"].get("annotations", {}).get(CLUSTER_UID) == identity
        if other == name and not same:
            raise Stop(Exit.REFUSED, f"RemoteCluster {name} exists and may be another cluster; delete it first")
        if same and other != name:
            raise Stop(Exit.REFUSED, f"that cluster is already registered as {other}")
        earlier = remote if same else earlier
    return earlier


async def _new_token(remote: Client, context: str) -> str:
    """Requests the daemon's token. Refuses a cluster in which the daemon could not renew it."""
    if await remote.get(_ROLES, ACCOUNT_NAMESPACE, ACCOUNT_NAME, full=False) is None:
        message = f"context {context} has no account for Unwind that may renew its token"
        raise Stop(Exit.REFUSED, f"{message}: apply deploy/remote.yaml there first")
    return await request_token(remote)


async def _authority(remote: Client) -> bytes:
    """Returns the certificate authority that the cluster gives its own Pods."""
    published = await remote.get(CONFIG_MAPS, "kube-system", "kube-root-ca.crt")
    return str(first(published, 'data["ca.crt"]') or "").encode()


def _kubeconfig(name: str, own: Loader, server: str | None, token: str, published_authority: bytes) -> bytes:
    """Build the daemon's kubeconfig. It does not inherit the caller's proxy-url or insecure-skip-tls-verify."""
    address = own.cluster
    cluster: Object = {"server": server or address.server}
    cluster["certificate-authority-data"] = base64.b64encode(published_authority).decode()
    if not (server or address.insecure_skip_tls_verify):
        authority = base64.b64encode(own.authority).decode()
        cluster |= {"certificate-authority-data": authority, "tls-server-name": address.tls_server_name}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
    return msgspec.json.encode(config)


async def _check_token(daemon: Client) -> None:
    try:
        await _identity(daemon)
    except KubeError as error:
        hint = "if that address is a gateway, give the API server's own with --server"
        raise Stop(Exit.REFUSED, f"Unwind's token does not work at {daemon.server}: {error}; {hint}") from None


async def _has_daemon(hub: Client, namespace: str) -> bool:
    leases = [lease async for page in hub.list(LEASES, namespace, full=True) for lease in page.items]
    return any(first(lease, "spec.holderIdentity") for lease in leases)


def _readiness(remote: Object | None) -> Object:
    return first(remote, "status.conditions[type=Ready]") or {}


async def _wait_until_read(hub: Client, name: str, stale: Object) -> None:
    """Wait for the Ready condition, ignoring a failure that was reported before the new credentials were written."""
    ready = stale
    with suppress(TimeoutError):
        async with asyncio.timeout(_TIMEOUT):
            while (ready := _readiness(await hub.get(REMOTE_CLUSTERS, "", name))).get("status") != "True":
                if ready and ready != stale:
                    break
                await asyncio.sleep(_POLL_EVERY)
    if ready.get("status") != "True":
        why = ready.get("message") or "it has not reported yet, and holds everything until it has."
        remedy = f"Register it again with --server, or undo this with `kubectl delete remotecluster {name}`"
        raise Stop(Exit.FAILED, f"the daemon has not read cluster {name}: {why} {remedy}")
    OUT.line(f"the daemon has read {name}")
