"""What ten times the objects, or ten times the depth, costs `unwind plan`."""

import statistics

from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.benchmarks.workloads import chains, layers
from tests.support.cluster import create_namespace

_SHAPES = {
    "1,000 in ten layers": layers(100),
    "10,000 in ten layers": layers(1000),
    "a chain of 500": chains(1, 500),
    "a chain of 5,000": chains(1, 5000),
}


def run(options):
    header("Plan of", "Seconds", "Peak MiB")
    for name, workload in _SHAPES.items():
        with Bench() as bench:
            ns = create_namespace(bench.hub)
            bench.hub.api.create_all(workload.manifests(ns))
            command = (*UNWIND, "plan", "-n", ns, "configmaps", "-l", "bench")
            seconds, peak = map(
                statistics.median, zip(*(bench.weigh(*command) for _ in range(options.runs)), strict=True)
            )
            row(name, f"{seconds:.2f}", f"{peak:.0f}")
