"""Describes one HTTP exchange, in the same terms for HTTP/2 and HTTP/1.1.

Both report a network failure as an OSError. The transport above them owns retries, credentials and messages.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

Headers = tuple[tuple[str, str], ...]


@dataclass(slots=True, repr=False)
class Request:
    """`target` is a quoted path and query. `timeout` is the longest silence, in seconds.

    `check` runs with no await between it and the socket write that completes the request. If it raises, the server
    never gets a whole request, and the exception comes out unchanged.
    """

    method: str
    target: str
    headers: Headers
    timeout: float
    body: bytes | None = None
    check: Callable[[], None] | None = None


class Response(Protocol):
    status: int
    headers: Mapping[str, str]  # looked up in lower case

    async def read(self, timeout: float) -> bytes | None:
        """Returns the bytes that have arrived: none at the end, and None after `timeout` seconds of silence."""

    def close(self) -> None:
        """Frees the stream or the connection, whether or not the body was read to its end."""


class ConnectTimeout(TimeoutError):
    """No connection could be opened in time."""


class ProxyRefused(OSError):
    """The proxy would not connect to the server. The message holds no password."""
