"""Teardowns with the guard on: a small one beside a large one, and the takeover from a leader that is killed."""

import random
import statistics
import time

from orchestrator.core.model.records import HOLD_LABEL
from tests.benchmarks.bench import Bench, cpu_seconds, header, row
from tests.benchmarks.daemon.probes import health, probing, webhook
from tests.benchmarks.workloads import layers
from tests.cluster.daemon.guard.helpers import webhook_settings
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.daemon import install_unwind, teardown, wait_phase

_TAKEOVERS = 7


def run(options):
    """Times are medians. The slowest answers and the count of leaders are the worst of any round."""
    header("Version", "10 alone, s", "Beside, s", "10,000, s", "CPU, s", "/healthz, ms", "Webhook, ms", "Leaders")
    with Bench() as bench:
        install_unwind(bench.hub)
        versions = bench.versions(options.baseline)
        turns = [[_round(bench, command) for command in versions.values()] for _ in range(options.runs)]
    for name, rounds in zip(versions, zip(*turns, strict=True), strict=True):
        columns = list(zip(*rounds, strict=True))
        times, worst = map(statistics.median, columns[:4]), map(max, columns[4:])
        row(name, *(f"{each:.2f}" for each in times), *(f"{each:.0f}" for each in worst))


def _round(bench, command):
    """A standby is ready to take the Lease, should the leader be too busy to renew it."""
    hub, leader = bench.hub, bench.daemon(command, **webhook_settings())
    leader.wait_for_log("leading")
    standby = bench.daemon(command)
    standby.wait_for_log("synced")
    alone = _seconds(hub, _prepare(hub, layers(2, 5)))
    small, large = _prepare(hub, layers(2, 5)), _prepare(hub, layers(1000))
    with probing(health(leader), webhook(hub)) as answers:
        began, cpu = time.perf_counter(), cpu_seconds(leader)
        hub.api.create(large)
        wait_for(lambda: hub.api.get(large).get("status", {}).get("gone"), "a start", timeout=600)
        beside = _seconds(hub, small)
        wait_phase(hub, large, "Completed", timeout=600)
        figures = (alone, beside, time.perf_counter() - began, cpu_seconds(leader) - cpu)
    leaders = len(leader.logs("leading") + standby.logs("leading"))
    standby.process.stop()
    leader.process.stop()
    return *figures, *(each[-1] for each in answers), leaders


def _prepare(hub, workload):
    """Creates the objects, waits for their holds, and returns a Teardown for them."""
    ns, needed = create_namespace(hub), set().union(*workload.needs.values())
    hub.api.create_all(workload.manifests(ns))
    free = f"bench,!{HOLD_LABEL}"
    wait_for(lambda: len(hub.api.list("v1", "ConfigMap", ns, free)) == len(workload.needs) - len(needed), timeout=600)
    return teardown({"namespace": ns, "type": "cm", "selector": {"matchLabels": {"bench": "yes"}}})


def _seconds(hub, request):
    began = time.perf_counter()
    wait_phase(hub, hub.api.create(request), "Completed", timeout=600)
    return time.perf_counter() - began


def run_takeover(_):
    """The leader is killed at a random moment between its renewals, while its Teardown waits on a finalizer."""
    seconds, rng = [], random.Random(0)
    with Bench() as bench:
        hub = bench.hub
        install_unwind(hub)
        leader = bench.daemon()
        leader.wait_for_log("leading")
        for _ in range(_TAKEOVERS):
            standby, ns = bench.daemon(), create_namespace(hub)
            standby.wait_for_log("synced")
            last = hub.api.create(m.configmap("last", ns))
            first = hub.api.create(m.configmap("first", ns, depends_on="cm/last", finalizers=["example.com/hold"]))
            hub.api.create(teardown(f"{ns}/cm/first", f"{ns}/cm/last"))
            wait_for(lambda first=first: "deletionTimestamp" in hub.api.get(first)["metadata"], "the first DELETE")
            time.sleep(rng.uniform(0, 2))
            leader.process.kill()
            began = time.perf_counter()
            hub.api.patch(first, {"metadata": {"finalizers": None}})
            wait_for(lambda last=last: not hub.api.find(last), "the standby's DELETE")
            seconds.append(time.perf_counter() - began)
            leader = standby
    header("From kill -9 to the standby's first DELETE", "Least, s", "Median, s", "Most, s")
    row(f"{_TAKEOVERS} takeovers", *(f"{pick(seconds):.2f}" for pick in (min, statistics.median, max)))
