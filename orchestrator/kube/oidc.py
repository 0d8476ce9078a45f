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

import yaml

from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.kubeconfig import read_file
from orchestrator.kube.tls import read_pem, tls_context

EXPIRY_MARGIN = 10.0
_TIMEOUT = 30
# An issuer may accept a refresh token only once, and several contexts may share one user.
_refreshing = asyncio.Lock()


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
            # Opened first, so that the refresh token is not spent where its successor cannot be saved.
            with _replacing(file) as saved:
                reply = await _ask_issuer(config, file.parent)
                config["id-token"] = reply["id_token"]
                config["refresh-token"] = reply.get("refresh_token") or config["refresh-token"]
                yaml.safe_dump(document, saved, sort_keys=False)
            return config
        except KeyError as error:
            why = f"{error} is missing"
        except (ConnectionError, TimeoutError):
            why = "the issuer cannot be reached, or its certificate is not trusted"
        except (ValueError, TypeError):
            why = "the issuer refused; log in again"
        except OSError as error:
            why = f"cannot update {file}: {error.strerror}"
    raise CredentialsError(f"cannot refresh the OIDC token of user {user!r}: {why}")


async def _ask_issuer(config: dict[str, Any], folder: Path) -> Any:
    """Trades the refresh token for new tokens. Raises ValueError if the issuer refuses."""
    import aiohttp  # slow to import, and most commands never need it

    field = "idp-certificate-authority"
    authority = read_pem(field, config.get(f"{field}-data"), config.get(field), folder)
    client = base64.b64encode(f"{config['client-id']}:{config.get('client-secret', '')}".encode()).decode()
    grant = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    discovery = f"{str(config['idp-issuer-url']).rstrip('/')}/.well-known/openid-configuration"
    connector = aiohttp.TCPConnector(ssl=tls_context(authority, b"", b"", verify=True))
    try:
        async with (
            aiohttp.ClientSession(connector=connector, raise_for_status=True, trust_env=True) as session,
            asyncio.timeout(_TIMEOUT),
        ):
            async with session.get(discovery) as response:
                endpoint = (await response.json())["token_endpoint"]
            async with session.post(endpoint, data=grant, headers={"Authorization": f"Basic {client}"}) as response:
                return await response.json()
    except aiohttp.ClientResponseError:
        raise ValueError from None
    except aiohttp.ClientError:
        raise ConnectionError from None


@contextlib.contextmanager
def _replacing(file: Path) -> Iterator[IO[str]]:
    """Replace the file in one step, and only if the block succeeds. The new one is readable by its owner alone."""
    file = file.resolve()
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as new:
            yield new
        Path(new.name).replace(file)
