"""What sync waves cost the planner, in this process."""

import statistics
import timeit

from tests.benchmarks.bench import header, row
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Applied

_SHAPES = {
    "2,000 in one wave": (2000, 1),
    "2,000 in five waves": (2000, 5),
    "20,000 in five waves": (20_000, 5),
}


def run(options):
    header("Plan of an Application", "Seconds")
    for name, shape in _SHAPES.items():
        row(name, f"{_seconds(*shape, options.runs):.3f}")


def _seconds(count, waves, runs):
    objects = [m.configmap(f"c{n}", "shop", annotations=p.in_wave(n % waves)) for n in range(count)]
    world = Applied(*objects, application := p.application("all", "argocd", *objects))
    return statistics.median(timeit.repeat(lambda: world.plan(application), "gc.enable()", number=1, repeat=runs))
