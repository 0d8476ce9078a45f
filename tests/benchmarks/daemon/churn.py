"""What changes cost a running Teardown: new Pods in a large Namespace, and dependents that go one by one."""

import time
from contextlib import contextmanager

from tests.benchmarks.bench import Bench, cpu_seconds, header, row
from tests.benchmarks.daemon.probes import health, probing
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.daemon import install_unwind, teardown, wait_phase

_OBJECTS = 20_000
_PODS = 100


def run(_options):
    with Bench() as bench:
        install_unwind(bench.hub)
        daemon = bench.daemon()
        daemon.wait_for_log("leading")
        header("Dependents waited for", "Seconds", "CPU seconds")
        for count in (100, 1000):
            row(f"{count:,}", *(f"{seconds:.2f}" for seconds in _wait_for_dependents(bench.hub, daemon, count)))
        print()
        _new_pods(bench.hub, daemon)


def _wait_for_dependents(hub, daemon, count):
    ns = create_namespace(hub)
    hub.api.create_all(m.configmap(f"base-{n}", ns, labels={"bench": "yes"}) for n in range(count))
    dependents = hub.api.create_all(m.configmap(f"user-{n}", ns, depends_on=f"cm/base-{n}") for n in range(count))
    bases = {"namespace": ns, "type": "cm", "selector": {"matchLabels": {"bench": "yes"}}}
    wait_phase(hub, request := hub.api.create(teardown(bases, dependents="Wait")), "Running")
    began, cpu = time.perf_counter(), cpu_seconds(daemon)
    for dependent in dependents:
        hub.api.delete(dependent)
    wait_phase(hub, request, "Completed", timeout=600)
    return time.perf_counter() - began, cpu_seconds(daemon) - cpu


def _new_pods(hub, daemon):
    """A finalizer keeps the run open. The Pods' cost includes the plan that takes them in."""
    ns = create_namespace(hub)
    hub.api.create_all(m.configmap(f"inert-{n}", ns) for n in range(_OBJECTS))
    held = hub.api.create(m.configmap("held", ns, finalizers=["example.com/bench"]))
    header("In a Namespace of 20,000", "Slowest /healthz, ms", "CPU, ms")
    with _measure(daemon, "the first plan"):
        wait_phase(hub, request := hub.api.create(teardown(f"namespace/{ns}")), "Running", timeout=600)
    with _measure(daemon, f"each of {_PODS} new Pods, 20 a second", _PODS):
        for number in range(_PODS):
            hub.api.create(m.pod(f"pod-{number}", ns))
            time.sleep(0.05)
        wait_for(lambda: hub.api.get(request)["status"]["remaining"] > _PODS, "a plan with the Pods", timeout=600)
    with _measure(daemon, "the rest, up to the Namespace's DELETE"):
        hub.api.patch(held, {"metadata": {"finalizers": None}})
        namespace = m.manifest("v1", "Namespace", ns)
        wait_for(lambda: "deletionTimestamp" in hub.api.get(namespace)["metadata"], "the DELETE", timeout=600)


@contextmanager
def _measure(daemon, name, times=1):
    cpu = cpu_seconds(daemon)
    with probing(health(daemon)) as (answers,):
        yield
    row(name, f"{answers[-1]:.0f}", f"{(cpu_seconds(daemon) - cpu) / times * 1000:.0f}")
