"""500 CRDs and 20 RemoteClusters, while `/healthz` and the webhook are asked twenty times a second."""

import contextlib
import math
import time

from tests.benchmarks.bench import Bench, header, peak_mebibytes, row, share_of_a_core
from tests.benchmarks.daemon.probes import health, probing, webhook
from tests.cluster.daemon.guard.helpers import webhook_settings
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
        daemon = bench.daemon(**(settings := webhook_settings()))
        daemon.wait_for_log("leading")
        probes = (health(daemon), webhook(hub))
        header("Stage", "Seconds", "/healthz p99, worst in ms", "webhook p99, worst in ms")

        with _stage("500 CRDs are added", probes):
            definitions = [m.crd(f"g{n % 50}.example.com", f"Kind{n}") for n in range(_CRDS)]
            hub.api.create_all(definitions)
            last = m.manifest(f"g{(_CRDS - 1) % 50}.example.com/v1", f"Kind{_CRDS - 1}", "one", "default")
            wait_for(lambda: _applied(hub, last), "the last CRD to be served", timeout=600)
            request = teardown(f"default/{last['kind']}/one")
            wait_phase(hub, hub.api.create(request), "Completed", timeout=600)
        with _stage("20 RemoteClusters are added", probes):
            remotes = [register(hub, home, edge.context(), f"edge-{n}") for n in range(_REMOTES)]
            for remote in remotes:
                wait_for(lambda r=remote: condition(hub, r, "Ready").get("status") == "True", "Ready", timeout=600)
        with _stage("a Teardown runs in each", probes):
            targets = edge.api.create_all(m.configmap(f"one-{n}", "default") for n in range(_REMOTES))
            for request in hub.api.create_all(teardown(f"edge-{n}:default/cm/one-{n}") for n in range(_REMOTES)):
                wait_phase(hub, request, "Completed", timeout=600)
            assert not any(map(edge.api.find, targets))
        daemon.process.stop()
        daemon = bench.daemon(**settings)
        with _stage("the daemon starts afresh", (health(daemon), webhook(hub))):
            daemon.wait_for_log("leading", timeout=600)
        time.sleep(10)
        idle = share_of_a_core(daemon, _IDLE_SECONDS)
        print(f"\nThen {peak_mebibytes(daemon):.0f} MiB at the peak, and {idle:.1%} of a core when idle.")


def _applied(hub, obj):
    with contextlib.suppress(Exception):
        return hub.api.apply(obj)
    return None


@contextlib.contextmanager
def _stage(name, probes):
    began = time.perf_counter()
    with probing(*probes) as answers:
        yield
    cells = (f"{each[math.ceil(0.99 * len(each)) - 1]:.0f}, {each[-1]:.0f}" for each in answers)
    row(name, f"{time.perf_counter() - began:.1f}", *cells)
