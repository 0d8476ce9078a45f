"""Loads one context of a kubeconfig, or the Pod's service account, with kubernetes-asyncio."""

import contextlib
import math
import os
import time
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec

from orchestrator.kube import oidc
from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.kubeconfig import Cluster, Kubeconfig, User, parse
from orchestrator.kube.library import SERVICE_TOKEN_FILENAME, ConfigException, InClusterConfigLoader, KubeConfigLoader
from orchestrator.kube.plugin import is_allowed, run_plugin
from orchestrator.kube.tls import read_pem

_REREAD_FILES = 60.0


class Loader(KubeConfigLoader):
    """The library resolves the context, picks the way to log in, and reads tokens and certificates.

    After `load`, `token` is the Authorization header, and it and the PEM fields are good until `expires`.
    """

    _cluster: Any
    _user: Any

    def __init__(self, config: Kubeconfig, context: str, *, trusted: bool = True) -> None:
        self._names = config.check_context(context)
        lists = {f"{kind}s": list(entries.values()) for kind, entries in config.entries.items()}
        super().__init__(lists, context, config_base_path=None)
        self.context, self.namespace, self._trusted = context, self._names.namespace or "default", trusted
        self.cluster = msgspec.convert(self._cluster.value, Cluster)
        self.user = msgspec.convert(self._user.value if self._user else {}, User)

    async def load(self) -> None:
        if self.user.auth_provider and self.provider != "oidc":
            raise CredentialsError(f"auth-provider {self.provider!r} is not supported; use an exec credential plugin")
        self.token, self.expires = "", time.time() + _REREAD_FILES
        try:
            # `load_and_set` would write the client key to a temporary file, and keep it until the process ends.
            self.authority = self._pem(self._cluster, "certificate-authority")
            self.certificate = self._pem(self._user, "client-certificate")
            self.key = self._pem(self._user, "client-key")
            await self._load_authentication()
        except OSError as error:
            raise CredentialsError(f"cannot read {error.filename}: {error.strerror}") from None
        except ValueError:
            raise CredentialsError("the token file is not text, or its path is malformed") from None

    def _pem(self, section: Any, field: str) -> bytes:
        return read_pem(section, field, self._get_base_path(section.path)) if section else b""

    async def load_from_exec_plugin(self) -> bool:
        plugin, cluster = self.user.exec, self.cluster
        assert plugin
        if os.sep in plugin.command:
            plugin.command = os.path.join(self._get_base_path(self._user.path), plugin.command)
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
        return True

    async def _load_oid_token(self) -> str:
        # The library misreads a token whose claims hold `-` or `_`, and gives up on one five minutes early.
        provider = self.user.auth_provider
        assert provider
        if not provider.config or oidc.expiry(provider.config) - oidc.EXPIRY_MARGIN <= time.time():
            provider.config = await oidc.refresh(Path(self._user.path), self._names.user or "")
        self.token, self.expires = f"Bearer {provider.config['id-token']}", oidc.expiry(provider.config)
        return self.token


def service_account_loader() -> Loader:
    """Use the Pod's service account. Its token is read again as the kubelet rotates it."""
    folder = Path(os.environ.get("UNWIND_SERVICE_ACCOUNT_DIR") or Path(SERVICE_TOKEN_FILENAME).parent)
    token, namespace = str(folder / "token"), ""
    found: Any = SimpleNamespace(api_key={})
    try:
        InClusterConfigLoader(token, str(folder / "ca.crt")).load_and_set(found)
    except (ConfigException, OSError, ValueError) as error:
        raise CredentialsError(f"not running in a cluster with a service account: {error}") from None
    with contextlib.suppress(FileNotFoundError):
        namespace = (folder / "namespace").read_text().strip()
    document = {
        "clusters": [{"name": "pod", "cluster": {"server": found.host, "certificate-authority": found.ssl_ca_cert}}],
        "users": [{"name": "pod", "user": {"tokenFile": token}}],
        "contexts": [{"name": "", "context": {"cluster": "pod", "user": "pod", "namespace": namespace}}],
    }
    config = Kubeconfig()
    config.merge(document, "the service account")
    return Loader(config, "")


def secret_loader(data: bytes, allowed_commands: Sequence[str]) -> Loader:
    """Refuse whatever in an untrusted kubeconfig would reach into this machine. Nothing is read or run before that."""
    source, config = "the Secret's kubeconfig", Kubeconfig()
    config.merge(parse(data, source, max_aliased=0), source)
    contexts = list(config.entries["context"])
    loader = Loader(config, config.current or (contexts[0] if len(contexts) == 1 else ""), trusted=False)
    cluster, user = loader.cluster, loader.user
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
