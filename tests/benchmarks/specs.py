"""Planning a Namespace of 5,000 custom resources, whose specs must all be read."""

import argparse
import os
import statistics
import tempfile

from orchestrator.sandbox.binaries import cache_folder
from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.support import manifests as m
from tests.support.cluster import create_namespace, install_crds

_OBJECTS = 5000
_SPEC = {
    "replicas": 2,
    "secretRef": {"name": "credentials", "key": "token"},
    "endpoints": [{"port": "metrics", "interval": "30s", "tls": {"insecure": False}}] * 3,
    "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
}


def run(options):
    commands = {"this": UNWIND, **({"baseline": [options.baseline, *UNWIND[1:]]} if options.baseline else {})}
    header("Custom resources", *(f"Seconds, {name}" for name in commands))
    with Bench() as bench:
        install_crds(bench.hub, m.crd("bench.example.com", "Widget"))
        for label, finalizers in (("plain", None), ("finalized", ["bench.example.com/cleanup"])):
            ns = create_namespace(bench.hub)
            widgets = [
                m.manifest("bench.example.com/v1", "Widget", f"w{number}", ns, spec=_SPEC, finalizers=finalizers)
                for number in range(_OBJECTS)
            ]
            bench.hub.api.create_all(widgets)
            # From the scratch folder, so that each Python finds its own package and not the working directory's.
            words = ("plan", f"namespace/{ns}", "--delete-data")
            turns = [
                [bench.time("env", "-C", bench.folder, *command, *words) for command in commands.values()]
                for _ in range(options.runs)
            ]
            row(f"{_OBJECTS:,} {label}", *(f"{statistics.median(times):.2f}" for times in zip(*turns, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="runs to take a median of")
    parser.add_argument("--baseline", metavar="PYTHON", help="a Python that has another version installed")
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"UNWIND_SANDBOX_CACHE": str(cache_folder()), "HOME": home}
        run(parser.parse_args())
