"""Who may read the status API: whoever Kubernetes would let list Teardowns."""

import asyncio
import hashlib
import ipaddress
import re
import time

from aiohttp import web
from kubernetes_asyncio.client import (
    AuthenticationV1Api,
    AuthorizationV1Api,
    V1ResourceAttributes,
    V1SubjectAccessReview,
    V1SubjectAccessReviewSpec,
    V1TokenReview,
    V1TokenReviewSpec,
)

from orchestrator.daemon.api.shapes import Refusal
from orchestrator.daemon.logs import log
from orchestrator.engine.resources import TEARDOWNS
from orchestrator.kube.client import Client
from orchestrator.kube.errors import KubeError
from orchestrator.kube.typed import api_client

_BEARER = re.compile(r"(?i:bearer) +([!-~]+) *")
_CACHED_FOR = 10.0
_CACHED_AT_MOST = 1000
# Anyone who can reach the port can cause a review, so only so many are sent, and only so many wait.
_REVIEWS_AT_ONCE = 4
_WAITING_AT_MOST = 100
_TIMEOUT = 10.0


def require_privacy(request: web.Request) -> None:
    """Raises Refusal unless the connection uses TLS or loopback."""
    if not request.secure:
        peer = ipaddress.ip_address(request.remote or "0.0.0.0")
        if not (getattr(peer, "ipv4_mapped", None) or peer).is_loopback:
            raise Refusal(403, "without the tls setting only loopback is answered; use kubectl port-forward")


class Authorizer:
    def __init__(self, client: Client) -> None:
        self._authentication = AuthenticationV1Api(api_client(client.urgent()))
        self._authorization = AuthorizationV1Api(api_client(client.urgent()))
        self._slots = asyncio.Semaphore(_REVIEWS_AT_ONCE)
        self._waiting = 0
        # By the token's hash: when the decision lapses, and the status and message of a refusal.
        self._decisions: dict[bytes, tuple[float, tuple[int, str] | None]] = {}

    async def check(self, request: web.Request) -> None:
        """Raises Refusal unless the token may list Teardowns. A token that cannot be checked is not let in."""
        if not (found := _BEARER.fullmatch(request.headers.get("Authorization", ""))):
            raise Refusal(401, "send a Kubernetes token in the header Authorization: Bearer TOKEN")
        key = hashlib.sha256(found[1].encode()).digest()
        if not self._is_cached(key):
            await self._review_and_cache(key, found[1])
        if refusal := self._decisions[key][1]:
            raise Refusal(*refusal)

    def _is_cached(self, key: bytes) -> bool:
        return key in self._decisions and time.monotonic() < self._decisions[key][0]

    async def _review_and_cache(self, key: bytes, token: str) -> None:
        if self._waiting >= _WAITING_AT_MOST:
            raise Refusal(429, "too many tokens are waiting to be checked")
        self._waiting += 1
        try:
            async with asyncio.timeout(_TIMEOUT), self._slots:
                if not self._is_cached(key):
                    refusal = await self._review(token)
                    self._decisions.pop(key, None)
                    self._decisions[key] = (time.monotonic() + _CACHED_FOR, refusal)
                    if len(self._decisions) > _CACHED_AT_MOST:
                        del self._decisions[next(iter(self._decisions))]
        except (KubeError, TimeoutError) as error:
            log.warning("cannot check a token", error=str(error) or "timed out")
            raise Refusal(503, "the hub could not be asked about the token; the daemon's log says why") from None
        finally:
            self._waiting -= 1

    async def _review(self, token: str) -> tuple[int, str] | None:
        identity = await self._authentication.create_token_review(V1TokenReview(spec=V1TokenReviewSpec(token=token)))
        if not (identity.status and identity.status.authenticated):
            return 401, "the hub does not accept this token; it may have expired"
        user = identity.status.user
        wanted = V1ResourceAttributes(verb="list", group=TEARDOWNS.group, resource=TEARDOWNS.plural)
        spec = V1SubjectAccessReviewSpec(
            user=user.username, uid=user.uid, groups=user.groups, extra=user.extra, resource_attributes=wanted
        )
        access = await self._authorization.create_subject_access_review(V1SubjectAccessReview(spec=spec))
        if not (access.status and access.status.allowed):
            return 403, f"{user.username} may not list {TEARDOWNS.plural}.{TEARDOWNS.group}"
        return None
