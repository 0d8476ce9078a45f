"""Where a cluster is and who we are there, kept fresh."""

import asyncio
import base64
import contextlib
import ipaddress
import math
import os
import ssl
import time
import urllib.request
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from yarl import URL

from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.kubeconfig import Cluster, User, read_files, read_secret
from orchestrator.kube.plugin import Grant, run_plugin
from orchestrator.kube.tls import tls_context

Headers = tuple[tuple[str, str], ...]

_SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount"
_REREAD_FILES = 60.0
_EXPIRY_MARGIN = 10.0
# However many requests fail at once, a plugin runs about this often at most.
_REFRESH_GAP = 1.0


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Auth:
    """What one request presents. A plugin can replace the client certificate, so the TLS context belongs here."""

    headers: Headers
    ssl: ssl.SSLContext


class Credentials:
    def __init__(self, cluster: Cluster, user: User, namespace: str = "default", *, trusted: bool = True) -> None:
        url = _address(cluster.server, "server")
        local = _is_loopback(url.host or "")
        if url.scheme == "http" and not local and (user.token or user.token_file or user.exec or user.password):
            raise CredentialsError(f"server {url.origin()} is not https, so credentials would travel in the clear")
        if url.user or url.password:
            raise CredentialsError("the server address may not hold a user name or password")
        if cluster.insecure_skip_tls_verify and (cluster.certificate_authority or cluster.certificate_authority_data):
            raise CredentialsError("the cluster sets both a certificate authority and insecure-skip-tls-verify")
        proxy = cluster.proxy_url or (None if local else _environment_proxy(url))

        self.server = str(url.with_query(None).with_fragment(None)).rstrip("/")
        self.namespace = namespace
        self.context = ""
        self.server_name = cluster.tls_server_name or None
        self.proxy = _address(proxy, "proxy") if proxy else None
        self.compress = not (local or cluster.disable_compression)
        self.impersonation = impersonation(user.as_user or "", user.as_groups or (), user.as_uid, user.as_user_extra)

        self._cluster, self._user, self._trusted = cluster, user, trusted
        self._lock = asyncio.Lock()
        self._auth: Auth | None = None
        self._pem: tuple[bytes, bytes, bytes] | None = None
        self._expires = -math.inf
        self._rejected_at = -math.inf
        self._failure = ""
        self._failed_at = -math.inf

    async def auth(self) -> Auth:
        """The current headers and TLS context, refreshed first if they have expired or were rejected."""
        if self._auth is None or time.time() >= self._expires:
            async with self._lock:
                if self._auth is None or time.time() >= self._expires:
                    self._auth = await self._refresh()
        return self._auth

    def reject(self, auth: Auth) -> None:
        """The server answered 401 to `auth`. Many requests may say so; one refresh serves them all."""
        if auth is self._auth and time.monotonic() - self._rejected_at >= _REFRESH_GAP:
            self._rejected_at = time.monotonic()
            self._expires = -math.inf

    async def _refresh(self) -> Auth:
        if time.monotonic() - self._failed_at >= _REFRESH_GAP:
            try:
                return await self._load()
            except CredentialsError as error:
                self._failure, self._failed_at = str(error), time.monotonic()
        # What has worked once may well work again.
        raise CredentialsError(self._failure, transient=self._auth is not None)

    async def _load(self) -> Auth:
        cluster, user = self._cluster, self._user
        authority = _material(
            cluster.certificate_authority_data, cluster.certificate_authority, "certificate-authority"
        )
        certificate = _material(user.client_certificate_data, user.client_certificate, "client-certificate")
        key = _material(user.client_key_data, user.client_key, "client-key")
        token = _text(user.token_file, "token file") if user.token_file else user.token or _provider_token(user)
        expires = time.time() + _REREAD_FILES
        if user.exec and not (token or certificate or user.password):
            grant = await run_plugin(user.exec, _cluster_info(cluster, authority), trusted=self._trusted)
            token, expires = grant.token or "", _expiry(grant)
            certificate, key = (grant.client_certificate_data or "").encode(), (grant.client_key_data or "").encode()

        headers: Headers = ()
        if token := token.strip():
            if not (token.isascii() and token.isprintable()):
                raise CredentialsError("the token holds a line break or another character that no token can")
            headers = (("Authorization", f"Bearer {token}"),)
        elif user.password:
            pair = base64.b64encode(f"{user.username or ''}:{user.password}".encode()).decode()
            headers = (("Authorization", f"Basic {pair}"),)

        pem = (authority, certificate, key)
        # Connections are pooled by context, so an unchanged one is kept.
        if self._auth is not None and pem == self._pem:
            context = self._auth.ssl
        else:
            context = tls_context(*pem, verify=not cluster.insecure_skip_tls_verify)
        self._pem, self._expires = pem, expires
        return Auth(headers, context)


async def from_kubeconfig(path: str | None, context: str | None, *, impersonate: str | None = None) -> Credentials:
    """Credentials as kubectl would find them, the Pod's service account included."""
    config = read_files(path)
    if path or context or config.contexts or "KUBERNETES_SERVICE_HOST" not in os.environ:
        if not config.sources:
            looked = os.environ.get("KUBECONFIG") or "~/.kube/config"
            raise CredentialsError(f"no kubeconfig at {looked}; name one with --kubeconfig or KUBECONFIG")
        cluster, user, namespace = config.select(context)
    else:
        cluster, user, namespace = _service_account()
    if impersonate:
        # The kubeconfig's groups would give the named user rights that are not theirs.
        user.as_user, user.as_groups, user.as_uid, user.as_user_extra = impersonate, None, None, None
    credentials = Credentials(cluster, user, namespace)
    credentials.context = context or config.current
    return await _loaded(credentials)


async def in_cluster() -> Credentials:
    """The Pod's service account. Its token is read again as the kubelet rotates it."""
    return await _loaded(Credentials(*_service_account()))


async def from_secret(data: bytes, *, allowed_commands: Sequence[str]) -> Credentials:
    """A kubeconfig that someone else wrote: it reads no local file, and runs only a command line that is allowed.

    Each allowed command is a whole line, such as `AWS_PROFILE=* aws eks get-token --cluster-name *`.
    """
    return await _loaded(Credentials(*read_secret(data, allowed_commands), trusted=False))


def impersonation(
    user: str, groups: Sequence[str], uid: str | None, extra: Mapping[str, Sequence[str]] | None
) -> Headers:
    """The headers that make a request act as `user`."""
    headers = [("Impersonate-User", user)] if user else []
    headers += [("Impersonate-Group", group) for group in groups]
    headers += [("Impersonate-Uid", uid)] if uid else []
    for key, values in (extra or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if headers and not user:
        raise CredentialsError("impersonating a group, UID or extra field needs a user too")
    if not all(value.isprintable() for _, value in headers):
        raise CredentialsError("a name to impersonate holds a control character")
    return tuple(headers)


async def _loaded(credentials: Credentials) -> Credentials:
    await credentials.auth()
    return credentials


def _service_account() -> tuple[Cluster, User, str]:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    if not host:
        raise CredentialsError("not running in a cluster: KUBERNETES_SERVICE_HOST is not set")
    port = os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    folder = Path(os.environ.get("UNWIND_SERVICE_ACCOUNT_DIR") or _SERVICE_ACCOUNT_DIR)
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    namespace = _text(str(folder / "namespace"), "namespace file") if (folder / "namespace").exists() else ""
    cluster = Cluster(server=server, certificate_authority=str(folder / "ca.crt"))
    return cluster, User(token_file=str(folder / "token")), namespace or "default"


def _address(text: str | None, what: str) -> URL:
    text = (text or "").strip()
    default = "https" if what == "server" else "http"
    with contextlib.suppress(ValueError):
        url = URL(text if "://" in text else f"{default}://{text}")
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    raise CredentialsError(f"the cluster's {what} is not an http:// or https:// address")


def _within(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network.strip(), strict=False)
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    return host == "localhost" or _within(host, "127.0.0.0/8") or _within(host, "::1")


def _environment_proxy(url: URL) -> str | None:
    """HTTPS_PROXY and NO_PROXY, with the address ranges that kubectl accepts in the latter."""
    proxies = urllib.request.getproxies()
    host = url.host or ""
    in_range = any(_within(host, network) for network in proxies.get("no", "").split(","))
    return None if in_range or urllib.request.proxy_bypass(f"{host}:{url.port}") else proxies.get(url.scheme)


def _read(path: str, what: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise CredentialsError(f"cannot read {what} {path}: {error.strerror}") from None


def _text(path: str, what: str) -> str:
    return _read(path, what).decode("utf-8-sig", "replace").strip()


def _material(data: str | None, path: str | None, what: str) -> bytes:
    if not data:
        return _read(path, what) if path else b""
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise CredentialsError(f"{what}-data in the kubeconfig is not base64") from None


def _provider_token(user: User) -> str:
    provider = user.auth_provider
    if provider is None:
        return ""
    if provider.name == "oidc" and (token := (provider.config or {}).get("id-token")):
        return str(token)
    raise CredentialsError(f"auth-provider {provider.name!r} is not supported; use an exec credential plugin")


def _cluster_info(cluster: Cluster, authority: bytes) -> dict[str, Any]:
    extensions = {entry.name: entry.extension for entry in cluster.extensions or ()}
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": authority,
        "proxy-url": cluster.proxy_url,
        "config": extensions.get("client.authentication.k8s.io/exec"),
    }
    return {key: value for key, value in info.items() if value}


def _expiry(grant: Grant) -> float:
    if grant.expiration_timestamp is None:
        return math.inf
    return max(grant.expiration_timestamp.timestamp() - _EXPIRY_MARGIN, time.time() + _REFRESH_GAP)
