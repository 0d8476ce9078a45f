import asyncio
import contextlib
import json
import tempfile

import pytest
import yaml

from orchestrator.kube.client import Client
from orchestrator.kube.credentials import from_kubeconfig, from_secret
from orchestrator.kube.errors import ApiError, Unreachable
from orchestrator.sandbox.kubeconfig import kubeconfig_text
from tests.support.kube import connect, running, until
from tests.support.sandbox.certificates import Authority


async def whoami(client):
    return (await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews"))["status"]["userInfo"]


@pytest.fixture
def client_for(hub, tmp_path):
    @contextlib.asynccontextmanager
    async def client_for(user=None, cluster=None):
        config = yaml.safe_load(kubeconfig_text({"hub": hub.context()}))
        config["clusters"][0]["cluster"].update(cluster or {})
        if user:
            config["users"][0]["user"] = user
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        async with Client(await from_kubeconfig(str(tmp_path / "config"), None)) as client:
            yield client

    return client_for


async def test_a_client_certificate_from_a_secret_touches_no_folder(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    text = kubeconfig_text({"hub": hub.context(credentials=hub.authority.client("ann"))})
    async with Client(await from_secret(text.encode(), allowed_commands=[])) as client:
        assert (await whoami(client))["username"] == "ann"
        assert not list(tmp_path.iterdir())


async def test_a_plugin_is_asked_again_after_401_and_may_give_a_certificate(hub, client_for, tmp_path):
    grant = tmp_path / "grant"
    grant.write_text(json.dumps({"status": {"token": "expired"}}))
    async with client_for({"exec": {"command": "cat", "args": [str(grant)]}}) as client:
        pair = hub.authority.client("ann")
        grant.write_text(json.dumps({"status": {"clientCertificateData": pair.certificate, "clientKeyData": pair.key}}))
        assert {who["username"] for who in await asyncio.gather(*(whoami(client) for _ in range(8)))} == {"ann"}


async def test_a_wrong_token_is_401(client_for):
    async with client_for({"token": "wrong"}) as client:
        with pytest.raises(ApiError, match="401"):
            await whoami(client)


async def test_in_cluster_reads_a_rotated_token(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(hub.port))
    monkeypatch.setenv("UNWIND_SERVICE_ACCOUNT_DIR", str(tmp_path))
    (tmp_path / "ca.crt").write_text(hub.authority.certificate)
    (tmp_path / "token").write_text("expired")
    async with Client(await from_kubeconfig(None, None)) as client:
        (tmp_path / "token").write_text(hub.tokens["bob"])
        assert (await whoami(client))["username"] == "bob"


async def test_impersonation(hub, client_for):
    async with client_for({"token": hub.tokens["admin"], "as": "ann", "as-groups": ["a", "b"]}) as client:
        extra = {"example.com/scope": ["x", "y"]}
        assert await whoami(client.impersonating("zoë", ["c"], "7", extra)) == {
            "username": "zoë",
            "uid": "7",
            "groups": ["c", "system:authenticated"],
            "extra": extra,
        }
        assert await whoami(client) == {"username": "ann", "groups": ["a", "b", "system:authenticated"]}


async def test_the_servers_certificate_is_checked(client_for, tmp_path):
    async with client_for(cluster={"tls-server-name": "localhost"}) as client:
        assert await whoami(client)
    (tmp_path / "other.crt").write_text(Authority().certificate)
    other = {"certificate-authority-data": None, "certificate-authority": "other.crt"}
    for cluster in ({"tls-server-name": "other.invalid"}, other):
        async with client_for(cluster=cluster) as client:
            with pytest.raises(Unreachable, match="not trusted") as caught:
                await whoami(client)
            assert not caught.value.transient


async def test_proxy_url(hub, client_for):
    asked, closed = [], []

    async def pump(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).split()[:2])
        answers, upstream = await asyncio.open_connection("127.0.0.1", hub.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        async with running(pump(answers, writer)):
            await pump(reader, upstream)
        closed.append(True)

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy:
        async with client_for(cluster={"proxy-url": f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"}) as client:
            assert (await whoami(client))["username"] == "admin"
        await until(lambda: closed)
    assert asked == [[b"CONNECT", f"127.0.0.1:{hub.port}".encode()]]


async def test_calls_queued_for_a_frozen_server_fail_together(hub, monkeypatch):
    monkeypatch.setattr("orchestrator.kube.route.CONNECT_TIMEOUT", 0.3)
    monkeypatch.setattr("orchestrator.kube.retry._PATIENCE_UNANSWERED", 0.2)
    async with connect(hub, max_requests=1, timeout=1.23) as client, asyncio.timeout(30):
        with hub.frozen_api():
            errors = await asyncio.gather(*(whoami(client) for _ in range(500)), return_exceptions=True)
    assert {str(error) for error in errors} == {f"cannot reach {hub.url}: no answer in time"}
