"""A live HTTPS backend on loopback, for webhooks and APIServices."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.manifests import loopback_endpoints, manifest, unique


@contextlib.contextmanager
def https_backend(plane, answer, service=None):
    """Yield the port of a server that replies with `answer(path, body)`, all in JSON.

    The plane's authority signs its certificate. If a `service` is given, this server becomes its endpoint.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = json.dumps(answer(self.path, json.loads(body or "null"))).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    names = ["{name}.{namespace}.svc".format(**service["metadata"])] if service else []
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*plane.authority.server(*names).write(plane.folder, unique("backend")))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            if service:
                plane.api.apply(loopback_endpoints(service, server.server_port))
            yield server.server_port
        finally:
            server.shutdown()


def admission_reply(review, denial=None):
    """The answer to an AdmissionReview: allowed, unless there is a message to deny it with."""
    response = {"uid": review["request"]["uid"], "allowed": not denial, "status": {"message": denial}}
    return {"apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": response}


def delete_webhook(plane, name, resource, *, group="", service=None, port=None, **options):
    """A fail-closed webhook on DELETE, reached through `service`, or else by URL on a loopback port."""
    if service:
        target = {"service": {**{key: service["metadata"][key] for key in ("name", "namespace")}, "port": 443}}
    else:
        assert port, "name a Service, or the port of a backend"
        target = {"url": f"https://127.0.0.1:{port}/"}
    hook = {
        "name": f"{name}.example.com",
        "clientConfig": {**target, "caBundle": base64.b64encode(plane.authority.certificate.encode()).decode()},
        "rules": [{"operations": ["DELETE"], "apiGroups": [group], "apiVersions": ["*"], "resources": [resource]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return manifest(
        "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=[hook], **options
    )
