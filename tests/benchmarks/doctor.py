"""`unwind doctor` on a crowded cluster, against a bare script that lists every type's metadata once."""

import json
import sys
from pathlib import Path
from statistics import median

from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.support import manifests as m
from tests.support.cluster import create_namespace, install_crds

_OBJECTS, _CRDS, _NAMESPACES, _STUCK = 20_000, 200, 20, 300


def crowd(plane):
    """Creates 200 CRDs and 20,000 objects: half ConfigMaps, half finalized custom resources. Returns the latter."""
    crds = [m.crd(f"g{n // 10}.example.com", f"Kind{n}") for n in range(_CRDS)]
    install_crds(plane, *crds)
    places = [create_namespace(plane, f"team-{n}") for n in range(_NAMESPACES)]
    plane.api.create_all(m.configmap(f"c{n}", places[n % _NAMESPACES]) for n in range(_OBJECTS // 2))

    def resource(n):
        spec, place = crds[n % _CRDS]["spec"], places[n // _CRDS % _NAMESPACES]
        finalizers = [f"{spec['group']}/cleanup"]
        return m.manifest(f"{spec['group']}/v1", spec["names"]["kind"], f"r{n}", place, finalizers=finalizers, spec={})

    return plane.api.create_all(map(resource, range(_OBJECTS // 2)))


def time_listing(bench):
    """Returns the seconds that `list_all.py` takes."""
    hub = bench.hub
    given = {"url": hub.url, "token": hub.tokens["admin"], "authority": hub.authority.certificate}
    return bench.time(sys.executable, Path(__file__).with_name("list_all.py"), stdin=json.dumps(given).encode())


def run(options):
    with Bench() as bench:
        for obj in crowd(bench.hub)[:_STUCK]:
            bench.hub.api.delete(obj)
        time_listing(bench)
        command = (*UNWIND, "doctor", "--older-than", "0")
        pairs = [(time_listing(bench), bench.time(*command, check=False)) for _ in range(options.runs)]
    floor, doctor = map(median, zip(*pairs, strict=True))
    header("Listing", "`unwind doctor`", "Ratio")
    row(f"{floor:.2f} s", f"{doctor:.2f} s", f"{doctor / floor:.2f}")
