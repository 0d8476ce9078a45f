"""Chooses the proxy for a server as client-go does, and connects through a SOCKS5 one."""

import ipaddress
import ssl
import urllib.request
from typing import Any

import aiohttp
from yarl import URL

SOCKS_SCHEMES = ("socks5", "socks5h")


def is_loopback(url: URL) -> bool:
    return any(_matches(url, entry) for entry in ("127.0.0.0/8", "::1")) or url.host == "localhost"


def environment_proxy(url: URL) -> str | None:
    """Return HTTPS_PROXY or HTTP_PROXY, unless the server is on this machine or in NO_PROXY."""
    proxies = urllib.request.getproxies()
    direct = is_loopback(url) or any(_matches(url, entry.strip().lower()) for entry in proxies.get("no", "").split(","))
    return None if direct else proxies.get(url.scheme)


def _matches(url: URL, entry: str) -> bool:
    """An entry is `*`, an address, a range, a domain, or `.domain` or `*.domain` for its subdomains alone."""
    host, name = url.host or "", entry.removesuffix(f":{url.port}")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(name.strip("[]"), strict=False)
    except ValueError:
        return name in ("*", host) or (bool(name) and host.endswith("." + name.removeprefix("*").removeprefix(".")))


class Connector(aiohttp.TCPConnector):
    """Adds SOCKS5 to aiohttp's proxies. The proxy resolves the server's name."""

    async def _create_proxy_connection(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> Any:
        proxy, host = req.proxy, req.url.raw_host or ""
        if proxy is None or proxy.scheme not in SOCKS_SCHEMES:
            return await super()._create_proxy_connection(req, *args, **kwargs)
        from python_socks import ProxyError, ProxyType
        from python_socks.async_.asyncio import Proxy

        socks = Proxy(ProxyType.SOCKS5, proxy.host or "", proxy.port or 1080, proxy.user, proxy.password, rdns=True)
        tls: Any = {"ssl": req.ssl, "server_hostname": req.server_hostname or host} if req.is_ssl() else {}
        try:
            tunnel = await socks.connect(host, req.port or 0)
            return await self._loop.create_connection(self._factory, sock=tunnel, **tls)
        except ProxyError as error:
            raise OSError(-1, f"the proxy refused: {error}") from None
        except ssl.CertificateError as error:
            raise aiohttp.ClientConnectorCertificateError(req.connection_key, error) from None
