"""The expiring token with which the hub reaches a cluster that `unwind register` added."""

import base64
import re
from contextlib import suppress

import msgspec
from msgspec import Struct, field

from orchestrator.kube.client import Client

# The ServiceAccount that deploy/remote.yaml creates.
ACCOUNT_NAMESPACE = "unwind-system"
ACCOUNT_NAME = "unwind-remote"
# On a RemoteCluster that `unwind register` made: the UID of that cluster's kube-system Namespace.
CLUSTER_UID = "unwind.dev/cluster-uid"

# An API server may grant less.
_LIFETIME = 30 * 86400
_JWT = re.compile(rb"eyJ[-\w]+\.(?P<claims>[-\w]+)\.[-\w]+")


class Token(Struct):
    """A token's claims. Nothing verifies them: they only say when to renew it."""

    issued_at: float = field(name="iat")
    expires_at: float = field(name="exp")
    text: bytes = b""

    @property
    def renew_at(self) -> float:
        return self.issued_at + (self.expires_at - self.issued_at) / 3


async def request_token(remote: Client) -> str:
    """Asks a remote cluster for a new token of Unwind's account there. Raises KubeError."""
    path = f"/api/v1/namespaces/{ACCOUNT_NAMESPACE}/serviceaccounts/{ACCOUNT_NAME}/token"
    request = {
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "spec": {"expirationSeconds": _LIFETIME},
    }
    return str((await remote.request("POST", path, request))["status"]["token"])


def find_token(kubeconfig: bytes) -> Token | None:
    """Returns the token in a kubeconfig, if it is one that expires."""
    if found := _JWT.search(kubeconfig):
        with suppress(ValueError, msgspec.MsgspecError):
            token = msgspec.json.decode(base64.urlsafe_b64decode(found["claims"] + b"=="), type=Token)
            token.text = found[0]
            return token
    return None
