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
        floor, *others = map(median, zip(*turns, strict=True))
        header("Command", "Seconds", "Ratio")
        for name, seconds in zip(("listing", *versions), (floor, *others), strict=True):
            row(name, f"{seconds:.2f}", f"{seconds / floor:.2f}")
        with hanging_conversion(bench.hub, "team-1"):
            seconds = median(delete() for _ in range(options.runs))
            row("unwind, as a conversion webhook hangs", f"{seconds:.2f}", f"{seconds / floor:.2f}")
