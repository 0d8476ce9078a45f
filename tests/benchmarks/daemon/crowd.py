"""Many Teardowns at once: 400 that finish together against 100, and 500 previews that expire beside a tenant."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.bench import Bench, cpu_seconds, header, row
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.daemon import API_VERSION, install_unwind, teardown, wait_phase
from tests.support.install import request_objects

_PREVIEWS = 500


def run_together(_):
    header("Teardowns", "Seconds to begin", "CPU seconds", "Seconds to finish", "CPU seconds")
    with Bench() as bench:
        daemon = _daemon(bench)
        results = {count: _together(bench.hub, daemon, count) for count in (100, 400)}
    row("ratio", *(f"{large / small:.1f}x" for small, large in zip(*results.values(), strict=True)))


def _together(hub, daemon, count):
    """Each Teardown waits on one ConfigMap's finalizer, and then all the finalizers are cleared."""
    ns = create_namespace(hub)
    held = hub.api.create_all(m.configmap(f"cm-{n}", ns, finalizers=["example.com/hold"]) for n in range(count))
    teardowns = [teardown(f"{ns}/cm/cm-{n}") for n in range(count)]
    figures = _timed(daemon, '"verb": "delete"', count, lambda: hub.api.create_all(teardowns))
    # Each reports once more when it has stalled, and that belongs to neither figure.
    wait_for(lambda: "waiting" in hub.api.get(teardowns[-1]).get("status", {}), "the runs to rest", timeout=600)

    def release():
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda obj: hub.api.patch(obj, {"metadata": {"finalizers": None}}), held))

    figures += _timed(daemon, '"phase": "Completed"', count, release)
    row(count, *(f"{figure:.2f}" for figure in figures))
    return figures


def _timed(daemon, line, count, act):
    """Returns the wall and CPU seconds from `act` until the daemon has logged `count` more such lines."""
    wanted, cpu, began = daemon.process.output.count(line) + count, cpu_seconds(daemon), time.perf_counter()
    act()
    wait_for(lambda: daemon.process.output.count(line) >= wanted, line, timeout=600)
    return time.perf_counter() - began, cpu_seconds(daemon) - cpu


def run_expiry(_):
    with Bench(controller_qps=500) as bench:
        hub, daemon = bench.hub, _daemon(bench, expiriesPerMinute=_PREVIEWS)
        _enable_requests(hub)
        names = [f"preview-{n}" for n in range(_PREVIEWS)]
        hub.api.create_all(map(m.namespace, names))
        hub.api.create_all(m.secret("password", name) for name in names)
        hub.api.create_all(m.deployment("app", name, depends_on="secret/password") for name in names)
        shop = create_namespace(hub, "shop")
        account, role = map(hub.api.create, (m.service_account("ci", shop), m.role("ci", shop)))
        hub.api.create(m.binding(role, account))
        alone = statistics.median(_request(hub, shop) for _ in range(3))

        rule = {"match": {"types": ["namespaces"], "names": ["preview-*"]}, "expire": {"after": "0s", "notice": "1s"}}
        hub.api.create(m.manifest(API_VERSION, "DeletionPolicy", "previews", spec={"rules": [rule]}))
        began, cpu, requests = time.perf_counter(), cpu_seconds(daemon), []
        header("Previews", "Seconds", "Daemon's CPU seconds", "Requests", "Median", "Slowest", "Alone")
        for stage, line in (
            ("all terminating", '"verb": "delete", "ref": "namespace/preview-'),
            ("all gone", '"phase": "Completed"'),
        ):
            while sum(line in each and "expiry-" in each for each in daemon.process.output.split("\n")) < _PREVIEWS:
                requests.append(_request(hub, shop))
                time.sleep(0.5)
            spent = (time.perf_counter() - began, cpu_seconds(daemon) - cpu)
            took = (statistics.median(requests), max(requests), alone)
            row(stage, *(f"{s:.0f}" for s in spent), len(requests), *(f"{s:.2f}" for s in took))
        assert not [each for each in hub.api.list("v1", "Namespace") if each["metadata"]["name"] in names]


def _enable_requests(hub):
    """Requests run only once the chart's admission policy has been in force for a moment."""
    for obj in request_objects():
        hub.api.apply(obj)
    time.sleep(3)


def _request(hub, ns):
    """Returns the seconds that a tenant's request for two ConfigMaps takes, from its creation until it is Completed."""
    first = hub.api.create(m.configmap(m.unique(), ns))["metadata"]["name"]
    second = hub.api.create(m.configmap(m.unique(), ns, depends_on=f"cm/{first}"))["metadata"]["name"]
    spec = {"serviceAccountName": "ci", "targets": [{"ref": f"cm/{name}"} for name in (first, second)]}
    began = time.perf_counter()
    wait_phase(hub, hub.api.create(m.manifest(API_VERSION, "TeardownRequest", first, ns, spec=spec)), "Completed")
    return time.perf_counter() - began


def _daemon(bench, **settings):
    install_unwind(bench.hub)
    create_namespace(bench.hub, "unwind-system")
    daemon = bench.daemon(**settings)
    daemon.wait_for_log("leading")
    return daemon
