"""Asks a daemon twenty times a second, while something else is measured."""

import base64
import contextlib
import http.client
import json
import ssl
import threading
import time
import uuid
from urllib.parse import urlsplit

from tests.cluster.daemon.guard.helpers import WEBHOOK
from tests.support import manifests as m
from tests.support import wait_for


@contextlib.contextmanager
def probing(*probes, pause=0.05):
    """Yields a list for each probe. When the block ends, it has each answer's milliseconds, the slowest last."""
    done, samples = threading.Event(), [[] for _ in probes]

    def ask(probe, milliseconds):
        while not done.is_set():
            began = time.perf_counter()
            probe()
            milliseconds.append(1000 * (time.perf_counter() - began))
            done.wait(pause)
        milliseconds.sort()

    threads = [threading.Thread(target=ask, args=each, daemon=True) for each in zip(probes, samples, strict=True)]
    for thread in threads:
        thread.start()
    try:
        yield samples
        assert all(thread.is_alive() for thread in threads), "a probe failed"
    finally:
        done.set()
        for thread in threads:
            thread.join()


def health(daemon):
    """Returns a probe of `/healthz`. Like the kubelet's, it connects anew each time."""
    address = urlsplit(daemon.url).netloc

    def ask():
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            connection.request("GET", "/healthz")
            assert connection.getresponse().status == 200

    return ask


def webhook(hub):
    """Returns a probe that asks the webhook about an object that nothing holds, over one kept connection."""
    connection, path = connect_to_webhook(hub)
    body = review(hub.api.get(m.namespace("default")))

    def ask():
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        return json.load(connection.getresponse())["response"]

    def answers():
        with contextlib.suppress(OSError):
            return ask()
        return connection.close()

    wait_for(answers, "the webhook to answer")
    return ask


def connect_to_webhook(hub):
    client = wait_for(lambda: hub.api.find(WEBHOOK), "the webhook")["webhooks"][0]["clientConfig"]
    url, tls = urlsplit(client["url"]), ssl.create_default_context(cadata=base64.b64decode(client["caBundle"]).decode())
    return http.client.HTTPSConnection(url.hostname, url.port, context=tls), url.path


def review(obj):
    """Returns the body of an AdmissionReview for deleting an object of the core group."""
    request = {
        "uid": str(uuid.uuid4()),
        "operation": "DELETE",
        "kind": {"group": "", "version": "v1", "kind": obj["kind"]},
        "resource": {"group": "", "version": "v1", "resource": f"{obj['kind'].lower()}s"},
        "userInfo": {"username": "admin", "groups": ["system:masters"]},
        "oldObject": obj,
    }
    return json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).encode()
