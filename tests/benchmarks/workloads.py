"""Graphs of ConfigMaps, annotated for Unwind or for kapp."""

from dataclasses import dataclass, field

from tests.support import manifests as m

FINALIZER = "example.com/slow"


@dataclass(frozen=True)
class Workload:
    needs: dict[str, list[str]]  # each object comes before those that it needs
    delays: dict[str, float] = field(default_factory=dict)  # how long each finalizer takes

    def critical_path(self, seconds):
        """The longest chain, given how long each object takes."""
        begins = dict.fromkeys(self.needs, 0)
        for name, needed in self.needs.items():
            for other in needed:
                begins[other] = max(begins[other], begins[name] + seconds[name])
        return max(begins[name] + seconds[name] for name in self.needs)

    def manifests(self, namespace, for_kapp=False):
        common = {"labels": {"bench": "yes"}, "finalizers": [FINALIZER] if self.delays else None}
        order = self._kapp_order if for_kapp else self._unwind_order
        return [m.configmap(name, namespace, **common, **order(name)) for name in reversed(self.needs)]

    def _unwind_order(self, name):
        return {"depends_on": ", ".join(f"cm/{other}" for other in self.needs[name])}

    def _kapp_order(self, name):
        rules = {
            f"kapp.k14s.io/change-rule.{number}": f"delete before deleting {other}"
            for number, other in enumerate(self.needs[name])
        }
        return {"annotations": {"kapp.k14s.io/change-group": name, **rules}}


def flat(size):
    return Workload({f"o{n}": [] for n in range(size)})


def layers(width, depth=10):
    """Each object needs two in the next layer."""

    def below(layer, n):
        return [f"l{layer + 1}-{(n + step) % width}" for step in (0, 1)] if layer + 1 < depth else []

    return Workload({f"l{layer}-{n}": below(layer, n) for layer in range(depth) for n in range(width)})


def chains(count, depth, slow=0.05):
    """Finalizers of 0.05 s, but for one in each chain, at differing depths."""
    places = [(chain, link) for chain in range(count) for link in range(depth)]
    needs = {f"c{c}-{n}": [f"c{c}-{n + 1}"] if n + 1 < depth else [] for c, n in places}
    return Workload(needs, {f"c{c}-{n}": slow if n == c % depth else 0.05 for c, n in places})


WORKLOADS = {
    "flat": flat(1000),
    "layers": layers(100),
    "skewed": chains(20, 5, slow=2),
    "chain": chains(1, 50),
    "deep": chains(1, 500),
    "large": layers(1000),
}
