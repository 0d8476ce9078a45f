"""Keeps the API server's own connections on loopback.

An APIService or a webhook makes the API server dial whatever a Service resolves to. Its egress selector sends
all such connections to the gate here, which only ever connects to 127.0.0.1. Webhooks registered by URL do not
pass the selector; they obey the proxy variables, which Go ignores for loopback and which name a closed port.
"""

import contextlib
import json
import select
import socket
import socketserver
import threading
from pathlib import Path


def loopback_port(target: str) -> int | None:
    """The port of a HOST:PORT on this machine, or None for any other host."""
    host, _, port = target.rpartition(":")
    return int(port) if host in ("localhost", "127.0.0.1") else None


def reserve_port() -> socket.socket:
    """Hold a free loopback port. It refuses connections until a server that sets SO_REUSEPORT listens on it."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    # Set after the bind, or the kernel could pick a port that another reservation shares.
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    return holder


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
                self._relay({self.connection: backend, backend: self.connection})

    @staticmethod
    def _relay(peers: dict[socket.socket, socket.socket]) -> None:
        while True:
            for source in select.select(list(peers), [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                peers[source].sendall(data)


class Gate:
    """Start the API server with `flag` and `environment`."""

    def __init__(self, folder: Path) -> None:
        path = str(folder / "egress.sock")
        self._server = socketserver.ThreadingUnixStreamServer(path, _Tunnel)
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=[0.2], name="egress gate", daemon=True).start()
        self._closed_port = reserve_port()
        proxy = f"http://127.0.0.1:{self._closed_port.getsockname()[1]}"
        self.environment = {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": ".svc"}
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": path}}}
        settings = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        }
        (folder / "egress.json").write_text(json.dumps(settings))
        self.flag = f"--egress-selector-config-file={folder / 'egress.json'}"

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._closed_port.close()
