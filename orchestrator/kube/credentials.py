"""Holds a cluster's address and our identity there, and renews the identity when it expires or is rejected."""

import asyncio
import contextlib
import functools
import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from yarl import URL

from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.exchange import Headers
from orchestrator.kube.kubeconfig import read_files
from orchestrator.kube.loader import Loader, secret_loader, service_account_loader
from orchestrator.kube.oidc import EXPIRY_MARGIN
from orchestrator.kube.proxy import SOCKS_SCHEMES, environment_proxy, is_loopback
from orchestrator.kube.route import Route
from orchestrator.kube.tls import tls_context

# However many requests fail at once, a plugin runs about this often at most.
_REFRESH_GAP = 1.0


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Auth:
    """Holds what identifies one request: its headers, and the client certificate in its route."""

    headers: Headers
    route: Route


class Credentials:
    def __init__(self, loader: Loader) -> None:
        cluster = loader.cluster
        user = loader.user
        url = _address(cluster.server or "", "server", ("https", "http"))
        local = is_loopback(url)
        has_secret = user.token or user.token_file or user.exec or user.password or user.auth_provider
        if url.scheme == "http" and not local and has_secret:
            raise CredentialsError(f"server {url.origin()} is not https, so credentials would travel in the clear")
        if url.user or url.password:
            raise CredentialsError("the server address may not hold a user name or password")
        if cluster.insecure_skip_tls_verify and (cluster.certificate_authority or cluster.certificate_authority_data):
            raise CredentialsError("the cluster sets both a certificate authority and insecure-skip-tls-verify")
        proxy = cluster.proxy_url or environment_proxy(url)

        self.server = str(url.with_query(None).with_fragment(None)).rstrip("/")
        self.loader = loader
        self.namespace = loader.namespace
        self.context = loader.context
        self.proxy = _address(proxy, "proxy", ("http", "https", *SOCKS_SCHEMES)) if proxy else None
        self.compress = not (local or cluster.disable_compression)
        self.impersonation = impersonation(user.as_user or "", user.as_groups or (), user.as_uid, user.as_user_extra)

        # The seconds that any request but a watch may take. None leaves the defaults, and 0 sets no limit.
        self.request_timeout: float | None = None

        self._lock = asyncio.Lock()
        self._auth: Auth | None = None
        self._pem: tuple[bytes, bytes, bytes] | None = None
        self._expires = -math.inf
        self._rejected_at = -math.inf
        self._failure = ""
        self._failed_at = -math.inf

    async def auth(self) -> Auth:
        """Returns the headers and the route, refreshed first if they have expired or were rejected."""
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
                self._failure = str(error)
                self._failed_at = time.monotonic()
        # Credentials that loaded before may load again, so the caller should retry.
        raise CredentialsError(self._failure, transient=self._auth is not None)

    async def _load(self) -> Auth:
        loader = self.loader
        await loader.load()
        scheme, _, token = loader.token.partition(" ")
        token = token.removeprefix("\ufeff").strip()
        if not (token.isascii() and token.isprintable()):
            raise CredentialsError("the token holds a line break or another character that no token can")
        pem = (loader.authority, loader.certificate, loader.key)
        # Connections are pooled by route, so an unchanged one is kept.
        if self._auth is not None and pem == self._pem:
            route = self._auth.route
        else:
            new_context = functools.partial(tls_context, *pem, verify=not loader.cluster.insecure_skip_tls_verify)
            route = Route(URL(self.server), loader.cluster.tls_server_name or None, self.proxy, new_context)
        self._pem = pem
        self._expires = max(loader.expires - EXPIRY_MARGIN, time.time() + _REFRESH_GAP)
        return Auth((("Authorization", f"{scheme} {token}"),) if token else (), route)


async def from_kubeconfig(
    path: str | None,
    context: str | None,
    *,
    impersonate: str | None = None,
    groups: Sequence[str] = (),
    uid: str | None = None,
) -> Credentials:
    """Find credentials as kubectl does. With no kubeconfig, a Pod uses its service account."""
    config = read_files(path)
    if not (path or context or config.contexts) and "KUBERNETES_SERVICE_HOST" in os.environ:
        loader = service_account_loader()
    elif config.sources:
        loader = Loader(config.select(context or config.current))
    else:
        looked = os.environ.get("KUBECONFIG") or "~/.kube/config"
        raise CredentialsError(f"no kubeconfig at {looked}; name one with --kubeconfig or KUBECONFIG")
    if impersonate or groups or uid:
        # The kubeconfig's groups would give the named user rights that are not theirs.
        user = loader.user
        user.as_user = impersonate
        user.as_groups = list(groups)
        user.as_uid = uid
        user.as_user_extra = None
    return await _loaded(loader)


async def from_secret(data: bytes, *, allowed_commands: Sequence[str]) -> Credentials:
    """Load a kubeconfig that someone else wrote. It reads no local file, and runs only an allowed command line."""
    return await _loaded(secret_loader(data, allowed_commands))


def impersonation(
    user: str, groups: Sequence[str], uid: str | None, extra: Mapping[str, Sequence[str]] | None
) -> Headers:
    """Return the headers that make a request act as `user`."""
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


async def _loaded(loader: Loader) -> Credentials:
    credentials = Credentials(loader)
    await credentials.auth()
    return credentials


def _address(text: str, what: str, schemes: Sequence[str]) -> URL:
    """Parse an address. The first of `schemes` is the default."""
    with contextlib.suppress(ValueError):
        url = URL(text.strip() if "://" in text else f"{schemes[0]}://{text.strip()}")
        if url.scheme in schemes and url.host and url.port != 0:
            return url
    raise CredentialsError(f"the cluster's {what} is not an {' or '.join(f'{each}://' for each in schemes)} address")
