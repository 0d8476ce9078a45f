"""Planning a Namespace of 5,000 custom resources, whose specs must all be read."""

from tests.benchmarks.bench import Bench, header, row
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
    with Bench() as bench:
        versions = bench.versions(options.baseline)
        header("Custom resources", *versions)
        install_crds(bench.hub, m.crd("bench.example.com", "Widget"))
        for label, finalizers in (("plain", None), ("finalized", ["bench.example.com/cleanup"])):
            ns = create_namespace(bench.hub)
            widgets = [
                m.manifest("bench.example.com/v1", "Widget", f"w{number}", ns, spec=_SPEC, finalizers=finalizers)
                for number in range(_OBJECTS)
            ]
            bench.hub.api.create_all(widgets)
            words = ("plan", f"namespace/{ns}", "--delete-data")
            seconds = bench.in_turns(versions.values(), *words, runs=options.runs)
            row(f"{_OBJECTS:,} {label}", *(f"{each:.2f}" for each in seconds))
