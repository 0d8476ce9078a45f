"""Chooses the proxy for a server as client-go does."""

import ipaddress
import os

from yarl import URL

SOCKS_SCHEMES = ("socks5", "socks5h")


def is_loopback(url: URL) -> bool:
    return any(_matches(url, entry) for entry in ("127.0.0.0/8", "::1")) or url.host == "localhost"


def environment_proxy(url: URL) -> str | None:
    """Returns HTTPS_PROXY or HTTP_PROXY, unless the server is on this machine or in NO_PROXY."""
    exempt = (entry.strip().lower() for entry in _variable("NO_PROXY").split(","))
    if is_loopback(url) or any(_matches(url, entry) for entry in exempt):
        return None
    return _variable(f"{url.scheme.upper()}_PROXY") or None


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _matches(url: URL, entry: str) -> bool:
    """An entry is `*`, an address, a range, a domain, or `.domain` or `*.domain` for its subdomains alone."""
    host = url.host or ""
    name = entry.removesuffix(f":{url.port}")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(name.strip("[]"), strict=False)
    except ValueError:
        return name in ("*", host) or (bool(name) and host.endswith("." + name.removeprefix("*").removeprefix(".")))
