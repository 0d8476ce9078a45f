"""A loopback HTTP server that records the notifications which it is sent."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import wait_for


class Receiver(contextlib.ExitStack):
    """It answers with `status`, once `answering` is set. `bodies` has what it accepted, and `paths` every path."""

    def __enter__(self):
        self.bodies, self.paths = [], []
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                receiver.paths.append(self.path)
                receiver.answering.wait()
                status = receiver.status if self.headers["Content-Type"] == "application/json" else 415
                if status == 200:
                    receiver.bodies.append(body)
                with contextlib.suppress(ConnectionError):
                    self.send_response(status)
                    self.send_header("Location", "/elsewhere")
                    self.send_header("Content-Length", "0")
                    self.end_headers()

            def log_message(self, *_):
                pass

        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.callback(server.shutdown)
        self.callback(self.answering.set)
        self.url = f"http://127.0.0.1:{server.server_port}/services/s3cr3t"
        return self

    def wait(self, event, target):
        """The first body about this event and target."""

        def received():
            found = (b for b in list(self.bodies) if b["unwind"]["event"] == event and target in b["unwind"]["targets"])
            return next(found, None)

        return wait_for(received, f"{event} of {target}")
