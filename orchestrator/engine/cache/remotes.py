"""Reads a RemoteCluster and connects to it, for the CLI and the daemon alike."""

import base64
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from orchestrator.core.model.references import HUB, InputError, Ref, parse_ref
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.resources import SECRETS
from orchestrator.kube.client import Client, Object
from orchestrator.kube.credentials import from_secret
from orchestrator.kube.errors import CredentialsError


class SecretRef(Struct, frozen=True):
    namespace: str
    name: str
    key: str = "kubeconfig"

    @property
    def ref(self) -> Ref:
        return Ref("secret", self.name, self.namespace)


class RemoteSpec(Struct, frozen=True, rename="camel"):
    kubeconfig_secret_ref: SecretRef
    host_ref: str = ""

    @property
    def host(self) -> Ref | None:
        return parse_ref(self.host_ref) if self.host_ref else None


def read_spec(remote: Object) -> RemoteSpec:
    """Raises InputError."""
    name = remote["metadata"]["name"]
    try:
        spec = msgspec.convert(remote.get("spec"), RemoteSpec)
    except msgspec.ValidationError as error:
        raise InputError(f"the spec of RemoteCluster {name} is wrong: {error}") from None
    if spec.host:
        check_host(name, spec.host)
    return spec


def check_host(cluster: str, host: Ref) -> None:
    if cluster == HUB:
        raise InputError("the hub cannot have a host: run Unwind against the cluster that holds the host object")
    if host.cluster == cluster:
        raise InputError(f"the host of cluster {cluster} cannot be inside it: {host}")


def apply_spec(cluster: Cluster, remote: Object) -> SecretRef:
    """Tell the cluster about its host and its Secret, and return the latter. Raises InputError."""
    spec = read_spec(remote)
    seen = bool(spec.host_ref) and (remote.get("status") or {}).get("hostSeen") == spec.host_ref
    cluster.host_seen = seen or (cluster.host_seen and cluster.host == spec.host)
    cluster.host = spec.host
    cluster.secret = spec.kubeconfig_secret_ref.ref
    return spec.kubeconfig_secret_ref


async def connect_remote(
    hub: Client, cluster: Cluster, source: SecretRef, allowed_commands: Sequence[str], known: bytes | None = None
) -> bytes:
    """Connect with the Secret's kubeconfig, unless it is the `known` one, and return it. Raises KubeError."""
    secret = await hub.get(SECRETS, source.namespace, source.name)
    if secret is None:
        raise CredentialsError(f"{source.ref} does not exist")
    if source.key not in (secret.get("data") or {}):
        raise CredentialsError(f"{source.ref} has no key {source.key!r}")
    kubeconfig = base64.b64decode(secret["data"][source.key])
    if kubeconfig != known:
        try:
            cluster.connect(await from_secret(kubeconfig, allowed_commands=allowed_commands))
        except CredentialsError as error:
            raise CredentialsError(f"{source.ref}: {error}", transient=error.transient) from None
    return kubeconfig
