"""Loads the tokens and certificates of a kubeconfig's context, or of the Pod's service account."""

import base64
import contextlib
import math
import os
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from orchestrator.kube import oidc
from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.kubeconfig import AuthProvider, Cluster, Context, Exec, Kubeconfig, Selection, User, parse
from orchestrator.kube.plugin import is_allowed, run_plugin
from orchestrator.kube.tls import read_pem

_REREAD_FILES = 60.0


class Loader:
    """After `load`, `token` is the Authorization header, and it and the PEM fields are good until `expires`."""

    def __init__(self, selection: Selection, *, trusted: bool = True) -> None:
        self.context = selection.name
        self.namespace = selection.context.namespace or _pod_namespace() or "default"
        self.cluster = selection.cluster
        self.user = selection.user
        self._selection = selection
        self._trusted = trusted

    async def load(self) -> None:
        user = self.user
        self.token = ""
        self.expires = time.time() + _REREAD_FILES
        try:
            self._read_certificates()
            if user.auth_provider:
                await self._load_id_token(user.auth_provider)
            elif user.exec:
                await self._load_from_plugin(user.exec)
            else:
                self.token = self._static_token()
        except OSError as error:
            raise CredentialsError(f"cannot read {error.filename}: {error.strerror}") from None
        except ValueError:
            raise CredentialsError("the token file is not text, or a path in the kubeconfig is malformed") from None

    def _read_certificates(self) -> None:
        cluster = self.cluster
        user = self.user
        folder = self._selection.cluster_file.parent
        self.authority = read_pem(
            "certificate-authority", cluster.certificate_authority_data, cluster.certificate_authority, folder
        )
        folder = self._selection.user_file.parent
        self.certificate = read_pem("client-certificate", user.client_certificate_data, user.client_certificate, folder)
        self.key = read_pem("client-key", user.client_key_data, user.client_key, folder)

    def _static_token(self) -> str:
        user = self.user
        if user.token_file:
            return f"Bearer {(self._selection.user_file.parent / user.token_file).read_text('utf-8')}"
        if user.token:
            return f"Bearer {user.token}"
        if user.username and user.password:
            return f"Basic {base64.b64encode(f'{user.username}:{user.password}'.encode()).decode()}"
        return ""

    async def _load_from_plugin(self, plugin: Exec) -> None:
        cluster = self.cluster
        if os.sep in plugin.command and self._trusted:
            plugin = replace(plugin, command=str(self._selection.user_file.parent / plugin.command))
        extensions = {entry.name: entry.extension for entry in cluster.extensions or ()}
        info = {
            "server": cluster.server,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "certificate-authority-data": self.authority,
            "proxy-url": cluster.proxy_url,
            "config": extensions.get("client.authentication.k8s.io/exec"),
        }
        grant = await run_plugin(plugin, {key: value for key, value in info.items() if value}, trusted=self._trusted)
        self.token = f"Bearer {grant.token or ''}"
        self.certificate = (grant.client_certificate_data or "").encode()
        self.key = (grant.client_key_data or "").encode()
        self.expires = grant.expiration_timestamp.timestamp() if grant.expiration_timestamp else math.inf

    async def _load_id_token(self, provider: AuthProvider) -> None:
        if provider.name != "oidc":
            raise CredentialsError(f"auth-provider {provider.name!r} is not supported; use an exec credential plugin")
        if not provider.config or oidc.expiry(provider.config) - oidc.EXPIRY_MARGIN <= time.time():
            provider.config = await oidc.refresh(self._selection.user_file, self._selection.context.user or "")
        self.token = f"Bearer {provider.config['id-token']}"
        self.expires = oidc.expiry(provider.config)


def service_account_loader() -> Loader:
    """Uses the Pod's service account. Its token is read again as the kubelet rotates it."""
    # Slow to import, and needed only in a Pod.
    from kubernetes_asyncio.client import Configuration
    from kubernetes_asyncio.config import ConfigException
    from kubernetes_asyncio.config.incluster_config import InClusterConfigLoader

    folder = _account_folder()
    token_file = str(folder / "token")
    found = Configuration()
    try:
        InClusterConfigLoader(token_file, str(folder / "ca.crt")).load_and_set(found)
    except (ConfigException, OSError, ValueError) as error:
        raise CredentialsError(f"not running in a cluster with a service account: {error}") from None
    cluster = Cluster(server=found.host, certificate_authority=found.ssl_ca_cert)
    return Loader(Selection("", Context(), cluster, User(token_file=token_file)))


def _account_folder() -> Path:
    return Path(os.environ.get("UNWIND_SERVICE_ACCOUNT_DIR") or "/var/run/secrets/kubernetes.io/serviceaccount")


def _pod_namespace() -> str:
    """Returns the namespace that kubectl uses in a Pod when no context names one. It is empty outside a Pod."""
    folder = _account_folder()
    with contextlib.suppress(OSError):
        if os.environ.get("KUBERNETES_SERVICE_HOST") and (folder / "token").is_file():
            return os.environ.get("POD_NAMESPACE") or (folder / "namespace").read_text().strip()
    return ""


def secret_loader(data: bytes, allowed_commands: Sequence[str]) -> Loader:
    """Refuses whatever in an untrusted kubeconfig would reach into this machine. Nothing is read or run before that."""
    source = "the Secret's kubeconfig"
    config = Kubeconfig()
    config.merge(parse(data, source, max_aliased=0), source)
    only_context = config.contexts[0] if len(config.contexts) == 1 else ""
    loader = Loader(config.select(config.current or only_context), trusted=False)
    cluster = loader.cluster
    user = loader.user
    for name, value, instead in (
        ("certificate-authority", cluster.certificate_authority, "certificate-authority-data"),
        ("client-certificate", user.client_certificate, "client-certificate-data"),
        ("client-key", user.client_key, "client-key-data"),
        ("tokenFile", user.token_file, "token"),
        ("auth-provider", user.auth_provider, "token"),
    ):
        if value:
            raise CredentialsError(f"{source} may not use {name}, which can read a local file; use {instead}")
    if user.exec and not any(is_allowed(line, user.exec) for line in allowed_commands):
        raise CredentialsError(
            f"{source} runs {user.exec.command!r}, and no allowed command in the daemon's settings "
            "matches it with all of its arguments and environment variables"
        )
    return loader
