"""500 CRDs and 20 RemoteClusters, while `/healthz` and the webhook are asked twenty times a second."""

import base64
import contextlib
import http.client
import json
import math
import ssl
import threading
import time
import uuid
from urllib.parse import urlsplit

from tests.benchmarks.bench import Bench, header, peak_mebibytes, row, share_of_a_core
from tests.cluster.daemon.guard.helpers import WEBHOOK, webhook_settings
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.daemon import condition, install_unwind, register, teardown, wait_phase
from tests.support.sandbox.plane import ControlPlane

_CRDS = 500
_REMOTES = 20
_IDLE_SECONDS = 30


def run(_):
    with Bench() as bench, ControlPlane("edge", audit=False) as edge:
        hub = bench.hub
        install_unwind(hub)
        home = create_namespace(hub, "unwind-system")
        daemon = bench.daemon(**webhook_settings())
        daemon.wait_for_log("leading")
        probes = {"/healthz": lambda url=daemon.url: bench.get(f"{url}/healthz"), "webhook": _reviewer(hub)}
        header("Stage", "Seconds", *(f"{name} p99, worst in ms" for name in probes))

        with _probing("500 CRDs are added", probes):
            definitions = [m.crd(f"g{n % 50}.example.com", f"Kind{n}") for n in range(_CRDS)]
            hub.api.create_all(definitions)
            last = m.manifest(f"g{(_CRDS - 1) % 50}.example.com/v1", f"Kind{_CRDS - 1}", "one", "default")
            wait_for(lambda: _applied(hub, last), "the last CRD to be served", timeout=600)
            request = teardown(f"default/{last['kind']}/one")
            wait_phase(hub, hub.api.create(request), "Completed", timeout=600)
        with _probing("20 RemoteClusters are added", probes):
            remotes = [register(hub, home, edge.context(), f"edge-{n}") for n in range(_REMOTES)]
            for remote in remotes:
                wait_for(lambda r=remote: condition(hub, r, "Ready").get("status") == "True", "Ready", timeout=600)
        with _probing("a Teardown runs in each", probes):
            targets = edge.api.create_all(m.configmap(f"one-{n}", "default") for n in range(_REMOTES))
            for request in hub.api.create_all(teardown(f"edge-{n}:default/cm/one-{n}") for n in range(_REMOTES)):
                wait_phase(hub, request, "Completed", timeout=600)
            assert not any(map(edge.api.find, targets))
        daemon.process.stop()
        daemon = bench.daemon(**_same_webhook(hub))
        probes["/healthz"] = lambda url=daemon.url: bench.get(f"{url}/healthz")
        probes["webhook"] = _reviewer(hub)
        with _probing("the daemon starts afresh", probes):
            daemon.wait_for_log("leading", timeout=600)
        time.sleep(10)
        idle = share_of_a_core(daemon, _IDLE_SECONDS)
        print(f"\nThen {peak_mebibytes(daemon):.0f} MiB at the peak, and {idle:.1%} of a core when idle.")


def _applied(hub, obj):
    with contextlib.suppress(Exception):
        return hub.api.apply(obj)
    return None


def _same_webhook(hub):
    address = urlsplit(hub.api.get(WEBHOOK)["webhooks"][0]["clientConfig"]["url"]).netloc
    return {"webhookListen": address, "webhookUrl": f"https://{address}"}


def _reviewer(hub):
    """Asks the webhook about an object that nothing holds, over one kept connection."""
    client = wait_for(lambda: hub.api.find(WEBHOOK), "the webhook")["webhooks"][0]["clientConfig"]
    url, tls = urlsplit(client["url"]), ssl.create_default_context(cadata=base64.b64decode(client["caBundle"]).decode())
    connection = http.client.HTTPSConnection(url.hostname, url.port, context=tls)
    request = {
        "uid": str(uuid.uuid4()),
        "operation": "DELETE",
        "kind": {"group": "", "version": "v1", "kind": "ServiceAccount"},
        "resource": {"group": "", "version": "v1", "resource": "serviceaccounts"},
        "userInfo": {"username": "admin"},
        "oldObject": hub.api.get(m.service_account("default", "default")),
    }
    body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})

    def ask():
        connection.request("POST", url.path, body, {"Content-Type": "application/json"})
        return json.load(connection.getresponse())["response"]

    def answers():
        with contextlib.suppress(OSError):
            return ask()
        return connection.close()

    wait_for(answers, "the webhook to answer")
    return ask


@contextlib.contextmanager
def _probing(stage, probes):
    done, began, seconds = threading.Event(), time.perf_counter(), {name: [] for name in probes}

    def probe(name):
        while True:
            asked = time.perf_counter()
            probes[name]()
            seconds[name].append(time.perf_counter() - asked)
            if done.wait(0.05):
                return

    threads = [threading.Thread(target=probe, args=[name], daemon=True) for name in probes]
    for thread in threads:
        thread.start()
    yield
    assert all(thread.is_alive() for thread in threads), "a probe failed"
    done.set()
    for thread in threads:
        thread.join()
    ranked = (sorted(samples) for samples in seconds.values())
    cells = (f"{each[math.ceil(0.99 * len(each)) - 1] * 1000:.0f}, {each[-1] * 1000:.0f}" for each in ranked)
    row(stage, f"{time.perf_counter() - began:.1f}", *cells)
