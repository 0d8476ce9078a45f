"""What Pods that come and go in a Namespace cost the CLI that tears it down."""

import contextlib
import resource
import threading
from statistics import median

from orchestrator.sandbox.errors import ApiError
from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.benchmarks.workloads import WORKLOADS
from tests.support import manifests as m
from tests.support.cluster import create_namespace

_EVERY = 0.05
_ALIVE = 10


def run(options):
    with Bench() as bench:
        turns = [(_teardown(bench, False), _teardown(bench, True)) for _ in range(options.runs)]
    header("A Namespace of 10,000 in ten layers", "Seconds", "CPU seconds")
    for name, trials in zip(("quiet", "20 new Pods a second"), zip(*turns, strict=True), strict=True):
        row(name, *(f"{median(each):.2f}" for each in zip(*trials, strict=True)))


def _teardown(bench, churning):
    api, ns, over = bench.hub.api, create_namespace(bench.hub), threading.Event()
    api.create_all(WORKLOADS["large"].manifests(ns))

    def churn():
        pods = []
        # A terminating Namespace refuses new Pods.
        with contextlib.suppress(ApiError):
            while churning and not over.wait(_EVERY):
                pods.append(api.create(m.pod(m.unique(), ns)))
                if len(pods) > _ALIVE:
                    api.delete(pods.pop(0))

    (thread := threading.Thread(target=churn)).start()
    before = _cpu_of_children()
    try:
        return bench.time(*UNWIND, "delete", f"namespace/{ns}", "--yes"), _cpu_of_children() - before
    finally:
        over.set()
        thread.join()


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
