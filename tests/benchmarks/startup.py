"""How long the CLI takes to answer."""

import statistics

from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.support import manifests as m
from tests.support.cluster import create_namespace


def run(options):
    header("Command", "Seconds")
    with Bench() as bench:
        ns = create_namespace(bench.hub)
        objects = [m.deployment("web", ns, 3), m.service("web", ns), m.secret("key", ns), m.service_account("web", ns)]
        bench.hub.api.create_all([*objects, *(m.configmap(f"settings-{n}", ns) for n in range(10))])
        for name, arguments in (("--help", ["--help"]), ("plan namespace/small", ["plan", f"namespace/{ns}"])):
            seconds = [bench.time(*UNWIND, *arguments) for _ in range(max(5, options.runs))]
            row(f"`unwind {name}`", f"{statistics.median(seconds):.2f}")
