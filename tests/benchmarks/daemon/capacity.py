"""One daemon, with the guard on, starts on an ever larger cluster that it has guarded before."""

import statistics
import time

from orchestrator.core.model.records import HOLD_LABEL
from tests.benchmarks.bench import Bench, cpu_seconds, header, peak_mebibytes, row, share_of_a_core
from tests.benchmarks.daemon.copies import CopyingPlane, copy_name
from tests.benchmarks.daemon.probes import health, probing, webhook
from tests.cluster.daemon.guard.helpers import webhook_settings
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import install_unwind

_PER_NAMESPACE = 1000
_HEADS = _PER_NAMESPACE // 10
_IDLE_SECONDS = 30
_CHANGES = 1000


def run(options):
    with Bench(CopyingPlane, controllers=False) as bench:
        hub, settings = bench.hub, webhook_settings()
        install_unwind(hub)
        small = hub.api.create(m.namespace("small"))["metadata"]["name"]
        owner = hub.api.create(m.secret("owner", small))
        hub.api.create_all(m.configmap(f"part-{n}", small, owner=owner) for n in range(99))
        daemon, copies = bench.daemon(**settings), 1
        _fill(hub, copy_name(0))
        header(
            "Objects",
            "Leads in, s",
            "Holds checked in, s",
            "Slowest /healthz, webhook, ms",
            "Peak MiB",
            "Idle, % of a core",
            "100-object plan, ms",
            "CPU a change, ms",
        )
        for size in sorted(options.objects):
            daemon.process.stop()
            hub.copy_namespace(range(copies, copies := size // _PER_NAMESPACE))
            began, daemon = time.perf_counter(), bench.daemon(**settings)
            with probing(health(daemon), webhook(hub)) as answers:
                daemon.wait_for_log("leading", timeout=900)
                leads = time.perf_counter() - began
                wait_for(lambda daemon=daemon: share_of_a_core(daemon, 0.5) < 0.2, "the guard to rest", timeout=900)
                checked = time.perf_counter() - began - 0.5
            idle = share_of_a_core(daemon, _IDLE_SECONDS)
            plan = _plan_seconds(bench, f"{daemon.url}/api/v1/why?ref={small}/secret/owner")
            change = _change_seconds(bench, daemon, size)
            assert not daemon.logs("write"), "the copies were not held as the original is"
            assert len(daemon.logs("leading")) == 1, "it lost its Lease"
            start = (f"{leads:.1f}", f"{checked:.1f}", ", ".join(f"{each[-1]:.0f}" for each in answers))
            objects, peak = daemon.logs("synced")[0]["objects"], peak_mebibytes(daemon)
            row(f"{objects:,}", *start, f"{peak:.0f}", f"{idle:.2%}", f"{plan * 1000:.1f}", f"{change * 1000:.2f}")


def _fill(hub, ns):
    """Labelled ConfigMaps in families of ten. A family's head is needed by the next head, and so is held."""
    hub.api.create(m.namespace(ns))
    labels = {"app.kubernetes.io/name": "bench", "tier": "back"}
    heads = [m.configmap(f"head-{n}", ns, depends_on=n and f"cm/head-{n - 1}") for n in range(_HEADS)]
    heads = hub.api.create_all(heads)
    parts = ((f"{head['metadata']['name']}-{n}", head) for head in heads for n in range(9))
    hub.api.create_all(m.configmap(name, ns, owner=head, labels=labels) for name, head in parts)
    wait_for(lambda: len(hub.api.list("v1", "ConfigMap", ns, HOLD_LABEL)) >= _HEADS - 1, "holds")


def _plan_seconds(bench, url):
    """Each request plans the deletion afresh."""
    seconds = []
    for _ in range(21):
        began = time.perf_counter()
        bench.get(url)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def _change_seconds(bench, daemon, mark):
    before = cpu_seconds(daemon)
    for number in range(_CHANGES):
        part = m.configmap(f"head-{number % _HEADS}-{number % 9}", copy_name(0))
        bench.hub.api.patch(part, {"metadata": {"labels": {"change": f"{mark}-{number}"}}})
    bench.get(f"{daemon.url}/healthz")
    return (cpu_seconds(daemon) - before) / _CHANGES
