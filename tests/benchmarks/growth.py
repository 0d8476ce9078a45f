"""What ten times the objects, or ten times the depth, costs `unwind plan`."""

import statistics
import sys

from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.benchmarks.workloads import chains, layers
from tests.support.cluster import create_namespace

_SHAPES = {
    "1,000 in ten layers": layers(100),
    "10,000 in ten layers": layers(1000),
    "a chain of 500": chains(1, 500),
    "a chain of 5,000": chains(1, 5000),
}
# A child's peak counts that of the process that started it, so a small one has to.
_WEIGH = """
import pathlib, resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True)
pathlib.Path(sys.argv[1]).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
"""


def run(options):
    header("Plan of", "Seconds", "Peak MiB")
    for name, workload in _SHAPES.items():
        with Bench() as bench:
            ns, peak = create_namespace(bench.hub), bench.folder / "peak"
            bench.hub.api.create_all(workload.manifests(ns))
            command = (sys.executable, "-c", _WEIGH, peak, *UNWIND, "plan", "-n", ns, "configmaps", "-l", "bench")
            seconds = statistics.median(bench.time(*command) for _ in range(options.runs))
            row(name, f"{seconds:.2f}", f"{int(peak.read_text()) / 1024:.0f}")
