"""Deleting one ConfigMap from a crowded cluster, against a bare script that lists every type's metadata once."""

from statistics import median

from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.benchmarks.doctor import crowd, time_listing
from tests.support import manifests as m
from tests.support.conversion import hanging_conversion


def run(options):
    with Bench() as bench:

        def delete(command=UNWIND):
            name = bench.hub.api.create(m.configmap(m.unique(), "team-0"))["metadata"]["name"]
            return bench.time(*command, "delete", "-n", "team-0", f"cm/{name}", "--yes")

        crowd(bench.hub)
        time_listing(bench)
        versions = bench.versions(options.baseline)
        turns = [(time_listing(bench), *map(delete, versions.values())) for _ in range(options.runs)]
        seconds = dict(zip(("listing", *versions), map(median, zip(*turns, strict=True)), strict=True))
        with hanging_conversion(bench.hub, "team-1"):
            seconds["unwind, as a conversion webhook hangs"] = median(delete() for _ in range(options.runs))
    header("Command", "Seconds", "Ratio")
    for name, each in seconds.items():
        row(name, f"{each:.2f}", f"{each / seconds['listing']:.2f}")
