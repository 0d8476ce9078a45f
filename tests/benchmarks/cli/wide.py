"""What ten times the input costs on many shapes of cluster, in this process."""

import gc
import time
import tracemalloc
from functools import partial

from orchestrator.core.model.references import HUB
from orchestrator.core.model.request import DRAIN, Request, Target
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.packs.catalogue import catalogue_packs
from orchestrator.packs.diagnosis.doctor import examine
from orchestrator.packs.loading import built_in_packs
from tests.benchmarks.bench import header, row
from tests.benchmarks.cli.packs import read_and_plan
from tests.benchmarks.workloads import layers
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support import volumes
from tests.unit.packs.ecosystem.landscape import Applied
from tests.unit.packs.world import terminating

_SIZES, _PACK_SIZES = (500, 5000), (200, 2000)
_WORST = 3


def _widget(name, namespace):
    return m.manifest("acme.io/v1", "Widget", name, namespace, finalizers=["acme.io/cleanup"])


def _team(name):
    """The contents of a Namespace: an operator, its rights and its Widget."""
    account, role = m.service_account("operator", name), m.role("operator", name, groups=["acme.io"])
    operator = m.deployment("operator", name, pod_spec={"serviceAccountName": "operator"})
    return [account, role, m.binding(role, account), operator, _widget("widget", name)]


def _namespaces(size):
    places = [m.namespace(f"team-{n}") for n in range(size // 5)]
    world = Applied(*places, *(obj for place in places for obj in _team(place["metadata"]["name"])))
    return lambda: world.plan(*places)


def _bindings(size):
    """One Namespace, whose every account is bound to a ClusterRole of its own, for an API group of its own."""
    accounts = [m.service_account(f"account-{n}", "shop") for n in range(size // 4)]
    roles = [m.role(f"role-{n}", groups=[f"g{n}.acme.io" if n else "acme.io"]) for n in range(size // 4)]
    widgets = [_widget(f"widget-{n}", "shop") for n in range(size // 4)]
    operator = m.deployment("operator", "shop", pod_spec={"serviceAccountName": "account-0"})
    world = Applied(
        shop := m.namespace("shop"), operator, *accounts, *roles, *map(m.binding, roles, accounts), *widgets
    )
    return lambda: world.plan(shop, *roles)


def _shared_role(size):
    """Many Namespaces bind one ClusterRole, as they do `edit`."""
    role, places = m.role("edit"), [m.namespace(f"team-{n}") for n in range(size // 5)]
    objects = []
    for place in places:
        account, _, binding, *rest = _team(place["metadata"]["name"])
        objects += [account, binding | {"roleRef": m.binding(role, account)["roleRef"]}, *rest]
    world = Applied(role, *places, *objects)
    return lambda: world.plan(*places)


def _flux(size):
    """A Kustomization of Kustomizations, each with ten objects."""
    groups = [[m.configmap(f"c{n}-{each}", "shop") for each in range(10)] for n in range(size // 10)]
    apps = [p.kustomization(f"app-{n}", "flux-system", *group) for n, group in enumerate(groups)]
    root = p.kustomization("root", "flux-system", *apps)
    world = Applied(root, *apps, *(obj for group in groups for obj in group))
    return lambda: world.plan(root)


def _kapp_groups(size):
    world = Applied(shop := m.namespace("shop"), *layers(size // 10).manifests("shop", for_kapp=True))
    return lambda: world.plan(shop)


def _drain(size):
    world = Applied(m.namespace("shop"), *volumes.driver("kube-system"))
    for n in range(size // 3):
        claim = world.add(m.pvc(f"data-{n}", "shop", {"volumeName": f"disk-{n}"}))
        world.add(volumes.volume(f"disk-{n}", claim), m.deployment(f"db-{n}", "shop", pod_spec=volumes.mounting(claim)))
    return lambda: make_plan(world.graph, Request((Target(HUB, DRAIN, name=HUB),), delete_data=True))


def _doctor(size):
    places = [terminating(m.namespace(f"team-{n}")) for n in range(size // 5)]
    widgets = (terminating(_widget(f"widget-{n}", f"team-{n // 4}")) for n in range(4 * len(places)))
    world = Applied(*places, *widgets)
    return lambda: examine(world.graph, float("inf"))


SHAPES = {
    "Namespaces, each with an operator": _namespaces,
    "ClusterRoleBindings": _bindings,
    "RoleBindings of one ClusterRole": _shared_role,
    "Flux inventories": _flux,
    "kapp change groups": _kapp_groups,
    "a drain of volumes": _drain,
    "doctor, with everything stuck": _doctor,
}


def run(options):
    header("Shape", *(f"CPU seconds for {size:,}" for size in _SIZES), "Time", "Memory")
    for name, shape in SHAPES.items():
        _print(name, *_growth(shape, _SIZES, options.runs))
    print()
    _sweep_packs(options.runs)


def _sweep_packs(runs):
    """Prints the packs whose time grows most, and the one whose memory does."""
    packs = (*built_in_packs(), *catalogue_packs())
    rows = [(pack.name, *_growth(partial(read_and_plan, pack), _PACK_SIZES, runs)) for pack in packs]
    header(f"The worst of {len(packs)} packs", *(f"CPU seconds for {size:,}" for size in _PACK_SIZES), "Time", "Memory")
    slowest, heaviest = sorted(rows, key=lambda each: -each[3])[:_WORST], max(rows, key=lambda each: each[4])
    for each in dict.fromkeys((*slowest, heaviest)):
        _print(*each)


def _growth(shape, sizes, runs):
    """Returns the seconds at each size, and the ratios of time and of memory."""
    (small, light), (large, heavy) = (_cost(shape(size), runs) for size in sizes)
    return small, large, large / small, heavy / light


def _print(name, small, large, time_ratio, memory_ratio):
    row(name, f"{small:.3f}", f"{large:.3f}", f"{time_ratio:.1f}x", f"{memory_ratio:.1f}x")


def _cost(work, runs):
    """Returns the least CPU time, and the peak memory."""
    seconds = []
    for _ in range(runs):
        gc.collect()
        began = time.process_time()
        work()
        seconds.append(time.process_time() - began)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak
