"""Keeps the API server's own connections on loopback.

An APIService or a webhook makes the API server dial a URL, or whatever a Service resolves to. Its egress selector
sends all such connections to the proxy here, which only ever connects to 127.0.0.1.
"""

import contextlib
import selectors
import socket
import socketserver
import threading
from pathlib import Path

# An EndpointSlice may not hold a loopback address, but it may hold this name.
LOOPBACK_NAME = "sandbox.localhost"


def loopback_port(target: str) -> int | None:
    """The port of a HOST:PORT on this machine, or None for any other host."""
    host, _, port = target.rpartition(":")
    return int(port) if host in ("localhost", "127.0.0.1", LOOPBACK_NAME) else None


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        with contextlib.suppress(OSError):
            request = self.rfile.readline().decode().split()
            while self.rfile.readline().strip():
                pass
            port = loopback_port(request[1]) if request else None
            if port is None:
                self.wfile.write(b"HTTP/1.1 403 The sandbox dials only loopback\r\n\r\n")
                return
            with socket.create_connection(("127.0.0.1", port)) as backend:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                backend.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                _relay(self.connection, backend)


def _relay(one: socket.socket, other: socket.socket) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(one, selectors.EVENT_READ, (one, other))
        selector.register(other, selectors.EVENT_READ, (other, one))
        while True:
            for key, _ in selector.select():
                source, sink = key.data
                if not (data := source.recv(65536)):
                    return
                sink.sendall(data)


class EgressProxy:
    """An HTTP CONNECT proxy on a Unix socket."""

    def __init__(self, path: Path) -> None:
        self._server = socketserver.ThreadingUnixStreamServer(str(path), _Tunnel)
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=[0.2], name="egress proxy", daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
