"""Reading a RemoteCluster: where its credentials are, and which object is its host."""

import base64
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from orchestrator.core.model.references import HUB, InputError, Ref, parse_ref
from orchestrator.engine.resources import SECRETS
from orchestrator.kube.client import Client, Object
from orchestrator.kube.credentials import Credentials, from_secret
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


async def read_kubeconfig(hub: Client, source: SecretRef) -> bytes:
    """Raises KubeError."""
    secret = await hub.get(SECRETS, source.namespace, source.name)
    if secret is None:
        raise CredentialsError(f"{source.ref} does not exist")
    if source.key not in (secret.get("data") or {}):
        raise CredentialsError(f"{source.ref} has no key {source.key!r}")
    return base64.b64decode(secret["data"][source.key])


async def load_credentials(kubeconfig: bytes, source: SecretRef, allowed_commands: Sequence[str]) -> Credentials:
    try:
        return await from_secret(kubeconfig, allowed_commands=allowed_commands)
    except CredentialsError as error:
        raise CredentialsError(f"{source.ref}: {error}", transient=error.transient) from None
