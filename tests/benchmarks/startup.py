"""How long the CLI takes to answer."""

from tests.benchmarks.bench import Bench, header, row
from tests.support import manifests as m
from tests.support.cluster import create_namespace


def run(options):
    with Bench() as bench:
        versions = bench.versions(options.baseline)
        header("Command", *versions)
        ns = create_namespace(bench.hub)
        objects = [m.deployment("web", ns, 3), m.service("web", ns), m.secret("key", ns), m.service_account("web", ns)]
        bench.hub.api.create_all([*objects, *(m.configmap(f"settings-{n}", ns) for n in range(10))])
        for name, arguments in (("--help", ["--help"]), ("plan namespace/small", ["plan", f"namespace/{ns}"])):
            seconds = bench.in_turns(versions.values(), *arguments, runs=max(5, options.runs))
            row(f"`unwind {name}`", *(f"{each:.2f}" for each in seconds))
