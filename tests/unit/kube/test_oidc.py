import base64
import json
import time

import pytest
import yaml
from aiohttp import web

from orchestrator.kube.credentials import from_kubeconfig
from orchestrator.kube.errors import CredentialsError
from tests.support.kubeconfigs import encoded, https_server, kubeconfig, token
from tests.support.sandbox.certificates import Authority


def jwt(seconds):
    # The name encodes to characters that only URL-safe base64 has.
    claims = json.dumps({"name": "???>>>", "exp": int(time.time()) + seconds})
    return f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.c2ln"


def oidc(config):
    return kubeconfig({"auth-provider": {"name": "oidc", "config": config}})


@pytest.fixture
async def issuer(tmp_path):
    """Accepts each refresh token once, as Dex does. Yields a provider config whose ID token has expired."""
    authority, valid = Authority(), ["first", "second", "third"]

    async def answer(request):
        if request.path == "/.well-known/openid-configuration":
            return web.json_response({"token_endpoint": str(request.url.with_path("/token"))})
        if dict(await request.post()) != {"grant_type": "refresh_token", "refresh_token": valid[0]}:
            return web.json_response({"error": "invalid_grant"}, status=400)
        del valid[0]
        return web.json_response({"id_token": jwt(120), "refresh_token": valid[0]})

    async with https_server(answer, authority.server(), tmp_path) as port:
        yield {
            "client-id": "cli",
            "id-token": jwt(-1),
            "refresh-token": "first",
            "idp-issuer-url": f"https://127.0.0.1:{port}",
            "idp-certificate-authority-data": encoded(authority.certificate),
        }


async def test_an_expired_token_is_refreshed_once_and_saved_for_kubectl(load, issuer, tmp_path):
    fresh = await token(await load(oidc(issuer)))
    assert fresh != issuer["id-token"]
    assert await token(await from_kubeconfig(str(tmp_path / "config"), None)) == fresh
    expected = oidc(issuer | {"id-token": fresh, "refresh-token": "second"})
    assert yaml.safe_load((tmp_path / "config").read_text()) == yaml.safe_load(expected)
    assert (tmp_path / "config").stat().st_mode & 0o777 == 0o600


async def test_tokens_that_expire_during_a_run_share_one_refresh(load, issuer, tmp_path, monkeypatch):
    old = jwt(30)
    both = [await load(oidc(issuer | {"id-token": old})) for _ in range(2)]
    assert await token(both[0]) == old
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60)
    assert await token(both[0]) == await token(both[1]) != old
    assert "refresh-token: second" in (tmp_path / "config").read_text()


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("refresh-token", "revoked", "the issuer refused; log in again"),
        ("refresh-token", None, "'refresh-token' is missing"),
        ("idp-certificate-authority-data", None, "not trusted"),
    ],
)
async def test_a_failed_refresh_names_the_cause_and_leaves_the_file(load, issuer, tmp_path, field, value, cause):
    text = oidc({key: each for key, each in (issuer | {field: value}).items() if each})
    with pytest.raises(CredentialsError, match=cause):
        await load(text)
    assert (tmp_path / "config").read_text() == text
    assert {path.name for path in tmp_path.iterdir()} == {"config", "server.crt", "server.key"}
