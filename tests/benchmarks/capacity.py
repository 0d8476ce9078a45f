"""One daemon, with the guard on, at a tenth of the size and then at full size."""

import statistics
import time

from orchestrator.core.model.records import HOLD_LABEL
from tests.benchmarks.bench import Bench, cpu_seconds, header, peak_mebibytes, row, share_of_a_core
from tests.benchmarks.workloads import layers
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.daemon import install_unwind, teardown, wait_phase

_PER_NAMESPACE = 1000
_HEADS = _PER_NAMESPACE // 10
_IDLE_SECONDS = 60
_CHANGES = 1000


def run(options):
    with Bench() as bench:
        hub = bench.hub
        install_unwind(hub)
        small = create_namespace(hub)
        owner = hub.api.create(m.secret("owner", small))
        hub.api.create_all(m.configmap(f"part-{n}", small, owner=owner) for n in range(99))
        header("Objects", "Synced in, s", "Peak MiB", "Idle, % of a core", "100-object plan, ms", "CPU a change, ms")
        namespaces = []
        for size in (options.objects // 10, options.objects):
            while len(namespaces) * _PER_NAMESPACE < size:
                namespaces.append(_fill(hub))
            began, daemon = time.perf_counter(), bench.daemon()
            daemon.wait_for_log("leading", timeout=600)
            synced, objects = time.perf_counter() - began, daemon.logs("synced")[0]["objects"]
            _wait_for_holds(hub, namespaces)
            idle = share_of_a_core(daemon, _IDLE_SECONDS)
            plan = _plan_seconds(bench, f"{daemon.url}/api/v1/why?ref={small}/secret/owner")
            change = _change_seconds(bench, daemon, namespaces[0], size)
            row(f"{objects:,}", f"{synced:.1f}", f"{peak_mebibytes(daemon):.0f}", f"{idle:.2%}", _ms(plan), _ms(change))
            if size < options.objects:
                daemon.process.stop()
        _fairness(hub)


def _fill(hub):
    """Labelled ConfigMaps in families of ten. A family's head is needed by the next head, and so is held."""
    ns, labels = create_namespace(hub), {"app.kubernetes.io/name": "bench", "tier": "back"}
    heads = [m.configmap(f"head-{n}", ns, depends_on=n and f"cm/head-{n - 1}") for n in range(_HEADS)]
    heads = hub.api.create_all(heads)
    parts = ((f"{head['metadata']['name']}-{n}", head) for head in heads for n in range(9))
    hub.api.create_all(m.configmap(name, ns, owner=head, labels=labels) for name, head in parts)
    return ns


def _wait_for_holds(hub, namespaces):
    for ns in namespaces:
        wait_for(lambda ns=ns: len(hub.api.list("v1", "ConfigMap", ns, HOLD_LABEL)) >= _HEADS - 1, "holds", timeout=600)


def _plan_seconds(bench, url):
    """Each request plans the deletion afresh."""
    seconds = []
    for _ in range(21):
        began = time.perf_counter()
        bench.get(url)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds)


def _change_seconds(bench, daemon, namespace, mark):
    before = cpu_seconds(daemon)
    for number in range(_CHANGES):
        part = m.configmap(f"head-{number % _HEADS}-{number % 9}", namespace)
        bench.hub.api.patch(part, {"metadata": {"labels": {"change": f"{mark}-{number}"}}})
    bench.get(f"{daemon.url}/healthz")
    return (cpu_seconds(daemon) - before) / _CHANGES


def _fairness(hub):
    def submit(workload):
        ns = create_namespace(hub)
        hub.api.create_all(workload.manifests(ns))
        return teardown({"namespace": ns, "type": "cm", "selector": {"matchLabels": {"bench": "yes"}}})

    def seconds(request):
        began = time.perf_counter()
        wait_phase(hub, hub.api.create(request), "Completed", timeout=600)
        return time.perf_counter() - began

    alone = seconds(submit(layers(2, 5)))
    small, huge = submit(layers(2, 5)), submit(layers(1000))
    began = time.perf_counter()
    hub.api.create(huge)
    wait_for(lambda: hub.api.get(huge).get("status", {}).get("gone"), "the huge Teardown to begin", timeout=600)
    beside, left = seconds(small), hub.api.get(huge)["status"]["remaining"]
    wait_phase(hub, huge, "Completed", timeout=600)
    print(f"\nA Teardown of 10 objects: {alone:.2f} s alone, and {beside:.2f} s beside one of 10,000,", end=" ")
    print(f"which then had {left:,} to go and took {time.perf_counter() - began:.1f} s in all.")


def _ms(seconds):
    return f"{seconds * 1000:.2f}"
