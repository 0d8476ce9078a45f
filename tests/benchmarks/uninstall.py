"""Uninstalling one release, with Unwind and with helm in turn."""

import statistics

from orchestrator.sandbox.binaries import binary
from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.support import manifests as m
from tests.support.charts import write_chart

_OBJECTS = 1000
_COMMANDS = {
    "unwind delete --helm-release": lambda: [*UNWIND, "delete", "--yes", "--helm-release"],
    "helm uninstall": lambda: [binary("helm"), "uninstall"],
}


def run(options):
    seconds = {name: [] for name in _COMMANDS}
    with Bench() as bench:
        bench.hub.api.create(m.namespace("shop"))
        chart = write_chart(bench.folder / "chart", *(m.configmap(f"c{n}", "shop") for n in range(_OBJECTS)))
        for _ in range(options.runs):
            for name, command in _COMMANDS.items():
                bench.time(binary("helm"), "install", "web", chart, "-n", "shop")
                seconds[name].append(bench.time(*command(), "web", "-n", "shop"))
                assert len(bench.hub.api.list("v1", "ConfigMap", "shop")) == 1
                assert not bench.hub.api.list("v1", "Secret", "shop")
    header(f"A release of {_OBJECTS:,} ConfigMaps", "Median seconds", "Range")
    for name, times in seconds.items():
        row(name, f"{statistics.median(times):.2f}", f"{min(times):.2f} to {max(times):.2f}")
