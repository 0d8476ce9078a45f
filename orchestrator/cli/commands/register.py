"""`unwind register`: give the hub the token that deploy/remote.yaml made in another cluster.

The caller's own credentials only fetch that token. They are never stored.
"""

import asyncio
import base64
from contextlib import suppress

import msgspec

from orchestrator.cli.connection import credentials_for, hub_credentials, split_cluster
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import ClusterFlags
from orchestrator.cli.output.terminal import OUT
from orchestrator.core.model.fields import first
from orchestrator.core.model.references import InputError, parse_ref
from orchestrator.daemon.replica import OWN_LABELS
from orchestrator.engine.cache.remotes import check_host
from orchestrator.engine.resources import LEASES, NAMESPACES, REMOTE_CLUSTERS, SECRETS
from orchestrator.kube.client import Client, Object
from orchestrator.kube.credentials import from_secret
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.kube.loader import Loader

_TOKEN_SECRET = ("unwind-system", "unwind-remote")
# The UID of a cluster's kube-system Namespace, which no change of address or credentials alters.
_IDENTITY = "unwind.dev/cluster-uid"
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
        kubeconfig = _kubeconfig(name, own.loader, server, await _token_secret(remote, context))
        credentials = await from_secret(kubeconfig, allowed_commands=())
        # A cluster that the daemon has never read blocks every deletion, so test the token first if we can reach it.
        if server is None and not own.loader.cluster.proxy_url:
            async with Client(credentials, name=name) as daemon:
                await _check_token(daemon)

        source = {"namespace": namespace, "name": f"cluster-{name}"}
        data = {"kubeconfig": base64.b64encode(kubeconfig).decode()}
        secret = {"metadata": source | {"labels": OWN_LABELS}, "data": data}
        await hub.apply(SECRETS, namespace, source["name"], secret)
        host = host or first(earlier, "spec.hostRef")
        spec = {"kubeconfigSecretRef": source} | ({"hostRef": host} if host else {})
        metadata = {"name": name, "annotations": {_IDENTITY: identity} | ({_SERVER: server} if server else {})}
        await hub.apply(REMOTE_CLUSTERS, "", name, {"metadata": metadata, "spec": spec})
        OUT.line(f"registered {name} at {credentials.server}, with credentials in {namespace}/secret/{source['name']}")
        if _readiness(earlier).get("status") == "True":
            # Its status goes on saying Ready of the old credentials until the daemon has tried these.
            OUT.line("the daemon will switch to them; `kubectl get remoteclusters` shows whether they work")
        elif await _has_daemon(hub, namespace):
            await _wait_until_read(hub, name, _readiness(earlier))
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
        other, same = remote["metadata"]["name"], remote["metadata"].get("annotations", {}).get(_IDENTITY) == identity
        if other == name and not same:
            raise Stop(Exit.REFUSED, f"RemoteCluster {name} exists and may be another cluster; delete it first")
        if same and other != name:
            raise Stop(Exit.REFUSED, f"that cluster is already registered as {other}")
        earlier = remote if same else earlier
    return earlier


async def _token_secret(remote: Client, context: str) -> dict[str, str]:
    """Wait for the token controller to fill in the Secret, and return its data."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_TIMEOUT):
            while secret := await remote.get(SECRETS, *_TOKEN_SECRET):
                if "token" in secret.get("data", {}):
                    return dict(secret["data"])
                await asyncio.sleep(_POLL_EVERY)
    raise Stop(Exit.REFUSED, f"context {context} has no token for Unwind: apply deploy/remote.yaml there first")


def _kubeconfig(name: str, own: Loader, server: str | None, secret: dict[str, str]) -> bytes:
    """Build the daemon's kubeconfig. It does not inherit the caller's proxy-url or insecure-skip-tls-verify."""
    address = own.cluster
    cluster = {"server": server or address.server, "certificate-authority-data": secret.get("ca.crt")}
    if not (server or address.insecure_skip_tls_verify):
        authority = base64.b64encode(own.authority).decode()
        cluster |= {"certificate-authority-data": authority, "tls-server-name": address.tls_server_name}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": name, "user": {"token": base64.b64decode(secret["token"]).decode()}}],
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
