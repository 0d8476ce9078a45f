"""A TCP relay on loopback that stands for a Service: it can be pointed at another replica, or go silent."""

import contextlib
import select
import socket
import socketserver
import threading


class Relay(socketserver.ThreadingTCPServer):
    """New connections go to `port`. While `stalled`, bytes are dropped and nothing is closed."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.stalled = port, False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, _):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as upstream:
            other = {request: upstream, upstream: request}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                if not self.stalled:
                    other[source].sendall(data)
