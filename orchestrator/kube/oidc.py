"""Refreshes the ID token of an `oidc` auth-provider, and saves it in the kubeconfig as kubectl does."""

import asyncio
import base64
import contextlib
import json
import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import aiohttp
import yaml

from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.kubeconfig import read_file
from orchestrator.kube.library import ConfigException, OpenIDRequestor
from orchestrator.kube.tls import read_pem, tls_context

EXPIRY_MARGIN = 10.0
_TIMEOUT = 30
# An issuer may accept a refresh token only once, and several contexts may share one user.
_refreshing = asyncio.Lock()


class _Issuer(OpenIDRequestor):
    def _get_connector(self) -> aiohttp.TCPConnector:
        # The library's own connector does not verify the issuer's certificate.
        return aiohttp.TCPConnector(ssl=tls_context(self._ssl_ca_cert or b"", b"", b"", verify=True))


def expiry(config: dict[str, Any]) -> float:
    """Return when the provider's ID token expires. Only the API server can judge one that does not say."""
    try:
        return float(json.loads(base64.urlsafe_b64decode(str(config["id-token"]).split(".")[1] + "=="))["exp"])
    except (LookupError, ValueError, TypeError):
        return math.inf if config.get("id-token") else -math.inf


async def refresh(file: Path, user: str) -> dict[str, Any]:
    """Return the user's provider config with a current ID token. kubectl may have put one in the file already."""
    async with _refreshing:
        try:
            document = read_file(file)
            entry = {each["name"]: each for each in document["users"]}[user]
            config: dict[str, Any] = entry["user"]["auth-provider"]["config"]
            if expiry(config) - EXPIRY_MARGIN > time.time():
                return config
            authority = read_pem(config, "idp-certificate-authority", str(file.parent))
            issuer = _Issuer(config["client-id"], config.get("client-secret", ""), config["idp-issuer-url"], authority)
            # Opened first, so that the refresh token is not spent where its successor cannot be saved.
            with _replacing(file) as saved:
                async with asyncio.timeout(_TIMEOUT):
                    reply = await issuer.refresh_token(config["refresh-token"])
                config["id-token"] = reply["id_token"]
                config["refresh-token"] = reply.get("refresh_token") or config["refresh-token"]
                yaml.safe_dump(document, saved, sort_keys=False)
            return config
        except KeyError as error:
            why = f"{error} is missing"
        except (aiohttp.ClientError, TimeoutError):
            why = "the issuer cannot be reached, or its certificate is not trusted"
        except (ConfigException, ValueError, TypeError):
            why = "the issuer refused; log in again"
        except OSError as error:
            why = f"cannot update {file}: {error.strerror}"
    raise CredentialsError(f"cannot refresh the OIDC token of user {user!r}: {why}")


@contextlib.contextmanager
def _replacing(file: Path) -> Iterator[IO[str]]:
    """Replace the file in one step, and only if the block succeeds. The new one is readable by its owner alone."""
    file = file.resolve()
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as new:
            yield new
        Path(new.name).replace(file)
