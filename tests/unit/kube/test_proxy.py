import asyncio
import base64
import contextlib
import ssl

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from orchestrator.kube.client import Client
from orchestrator.kube.errors import Unreachable
from tests.support.gateway import Gateway
from tests.support.kube import until
from tests.support.kubeconfigs import SECRET, encoded, https_server, kubeconfig
from tests.support.sandbox.certificates import Authority


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [
        *((entry, True) for entry in ("*", "other.invalid, *", "*.corp.invalid", ".corp.invalid", "CORP.invalid")),
        ("*.corp.invalid:6443", True),
        *((entry, False) for entry in ("", ",", "*.corp.invalid:443", "*.api.corp.invalid", "orp.invalid", "::/0")),
    ],
)
async def test_no_proxy_is_read_as_client_go_reads_it(load, monkeypatch, no_proxy, direct):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:2")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert ((await load(kubeconfig(cluster={"server": "https://api.corp.invalid:6443"}))).proxy is None) is direct


async def pump(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(2**16):
            writer.write(data)


@pytest.fixture
async def socks(tmp_path):
    """Yields a cluster behind a SOCKS5 proxy that wants ann's password, and the names that the proxy was asked for."""
    authority, asked = Authority(), []

    async def version(request):
        return web.json_response({"major": "1"})

    async def tunnel(reader, writer):
        async def field(skip):
            return await reader.readexactly((await reader.readexactly(skip + 1))[-1])

        with contextlib.closing(writer):
            await field(1)
            writer.write(b"\5\2")
            if (await field(1), await field(0)) != (b"ann", b"p@ss"):
                return writer.write(b"\1\1")
            writer.write(b"\1\0")
            asked.append((await field(4), int.from_bytes(await reader.readexactly(2))))
            answers, upstream = await asyncio.open_connection("127.0.0.1", port)
            writer.write(b"\5\0\0\1" + bytes(6))
            return await asyncio.gather(pump(answers, writer), pump(reader, upstream))

    async with (
        https_server(version, authority.server("inner.invalid"), tmp_path) as port,
        await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy,
    ):
        cluster = {
            "server": f"https://localhost:{port}",
            "tls-server-name": "inner.invalid",
            "certificate-authority-data": encoded(authority.certificate),
            "proxy-url": f"socks5://ann:p%40ss@127.0.0.1:{proxy.sockets[0].getsockname()[1]}",
        }
        yield cluster, asked


async def test_requests_share_one_socks5_tunnel(load, socks):
    cluster, asked = socks
    async with Client(await load(kubeconfig(cluster=cluster))) as client:
        assert [await client.request("GET", "/version") for _ in range(3)] == [{"major": "1"}] * 3
    # The first tunnel only showed that this server does not speak HTTP/2.
    assert [f"https://{host.decode()}:{port}" for host, port in asked] == [cluster["server"]] * 2


async def test_a_socks5_failure_names_the_cause_and_no_password(load, socks):
    cluster, _ = socks
    wrong_password = {"proxy-url": cluster["proxy-url"].replace("p%40ss", SECRET)}
    for change, cause in (({"tls-server-name": "other.invalid"}, "not trusted"), (wrong_password, "the proxy refused")):
        async with Client(await load(kubeconfig(cluster=cluster | change))) as client:
            with pytest.raises(Unreachable, match=cause) as caught:
                await client.urgent().request("GET", "/version")
        assert SECRET not in str(caught.value)


@pytest.mark.parametrize("http2", [True, False])
@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_both_protocols_go_through_a_connect_proxy(load, tmp_path, scheme, http2):
    authority = Authority()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.server().write(tmp_path, "proxy"))

    async def version(request):
        return web.json_response({"path": request.path})

    async def tunnel(reader, writer):
        with contextlib.closing(writer):
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(f"CONNECT 127.0.0.1:{port} HTTP/1.1\r\n".encode())
            if b"Proxy-Authorization: Basic " + base64.b64encode(b"ann:p@ss") not in head:
                return writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            answers, upstream = await asyncio.open_connection("127.0.0.1", port)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return await asyncio.gather(pump(answers, writer), pump(reader, upstream))

    before = asyncio.all_tasks()
    async with (
        https_server(version, authority.server(), tmp_path) as http1_port,
        RawTestServer(version) as plain,
        Gateway(f"http://127.0.0.1:{plain.port}", authority) as gateway,
        await asyncio.start_server(tunnel, "127.0.0.1", 0, ssl=tls if scheme == "https" else None) as proxy,
    ):
        port = URL(gateway.url).port if http2 else http1_port
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        cluster = {
            "server": f"https://127.0.0.1:{port}/k8s/clusters/c-1",
            "certificate-authority-data": encoded(authority.certificate),
            "proxy-url": f"{scheme}://ann:p%40ss@{address}",
        }
        async with Client(await load(kubeconfig(cluster=cluster))) as client:
            assert await client.request("GET", "/version") == {"path": "/k8s/clusters/c-1/version"}
        cluster["proxy-url"] = f"{scheme}://ann:{SECRET}@{address}"
        async with Client(await load(kubeconfig(cluster=cluster))) as client:
            with pytest.raises(Unreachable, match=r"through its proxy: the proxy answered 407$"):
                await client.urgent().request("GET", "/version")
    await until(lambda: asyncio.all_tasks() <= before)
