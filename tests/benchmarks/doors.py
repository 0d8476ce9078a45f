"""What ten times the cluster costs each API route and each command, on a real control plane."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import yaml

from tests.benchmarks.bench import UNWIND, Bench, header, row, share_of_a_core
from tests.benchmarks.daemon.probes import health, probing
from tests.support import manifests as m
from tests.support import volumes, wait_for
from tests.support.charts import stored_release
from tests.support.cluster import install_crds
from tests.support.daemon import API_VERSION, install_unwind, teardown, wait_phase

_TEAMS = (42, 420)
# In this order: the first route that shows a Teardown, or the whole graph, pays for the diagram that the others share.
_ROUTES = [
    "/metrics",
    "replica",
    "clusters",
    "teardowns",
    "teardowns?order=urgency&search=team",
    "teardowns/all",
    "teardowns/all/plan",
    "teardowns/all/review",
    "graph?teardown=all",
    "layout?teardown=all",
    "events?teardown=all",
    "teardowns/tidy/receipt",
    "remnants",
    "remnants?search=disk",
    "findings",
    "expiries",
    "graph",
    "layout",
    "objects?search=app",
    "object?id={role}",
    "why?ref=namespace/legacy",
    "why?ref=namespace/team-0&teardown=all",
]
_ALL = "namespaces -l team --delete-data"
# In this order too, and with the daemon stopped.
_COMMANDS = (
    "why namespace/legacy",
    "graph",
    f"plan {_ALL} -o json",
    f"plan {_ALL} --full",
    "plan --drain hub --delete-data",
    "plan --helm-release apps -n default",
    "plan -f {folder}/apps.yaml",
    "expiries",
    "remnants list",
    "remnants export",
    f"delete {_ALL} --submit --yes",
    "unguard",
    "abandon legacy/gadget/stuck-0 --alike --yes",
    "delete -f {folder}/apps.yaml --backup-secrets --yes",
    "restore last --dry-run=client",
    "history last",
    "history",
)
_HELM = {
    "labels": {"app.kubernetes.io/managed-by": "Helm"},
    "annotations": {"meta.helm.sh/release-name": "apps", "meta.helm.sh/release-namespace": "default"},
}
_VIEW = m.role("acme-view", groups=["acme.io"], verbs=["get", "list"])


def run(_options):
    (few, *small), (many, *large) = map(_measure, _TEAMS)
    header("Route", f"ms, {few:,} objects", f"ms, {many:,}", "Time", "Slowest `/healthz`, ms")
    for route, (before, _), (after, held) in zip(_ROUTES, small[0], large[0], strict=True):
        row(f"`{route}`", f"{1000 * before:.0f}", f"{1000 * after:.0f}", f"{after / before:.1f}x", f"{held:.0f}")
    print()
    header("Command", f"Seconds, {few:,} objects", f"Seconds, {many:,}", "Time", "Peak MiB", "Memory")
    for command, (before, light), (after, heavy) in zip(_COMMANDS, small[1], large[1], strict=True):
        ratios = f"{after / before:.1f}x", f"{heavy:.0f}", f"{heavy / light:.1f}x"
        row(f"`{command}`", f"{before:.2f}", f"{after:.2f}", *ratios)


def _measure(teams):
    """Returns the number of objects, the routes' figures and the commands' figures."""
    with Bench(controller_qps=500) as bench:
        _fill(bench, teams)
        daemon = _start_daemon(bench, teams)
        objects = json.loads(bench.get(f"{daemon.url}/api/v1/clusters"))["items"][0]["objects"]
        role = json.loads(bench.get(f"{daemon.url}/api/v1/objects?search=clusterrole.{m.RBAC}/acme-view"))["items"][0]
        routes = [_time_route(bench, daemon, route.format(role=role["id"])) for route in _ROUTES]
        daemon.process.process.terminate()
        daemon.process.process.wait()
        return objects, routes, [_time_command(bench, command) for command in _COMMANDS]


def _time_route(bench, daemon, route):
    """Returns the seconds until the answer, or a stream's first line, and the slowest `/healthz` meanwhile."""
    url = daemon.url + (route if route.startswith("/") else f"/api/v1/{route}")
    with probing(health(daemon), pause=0.005) as (milliseconds,):
        began = time.perf_counter()
        with bench.open(url) as response:
            assert response.readline()
        seconds = time.perf_counter() - began
    return seconds, max(milliseconds, default=0)


def _time_command(bench, command):
    words = command.format(folder=bench.folder).split()
    return bench.weigh("env", f"XDG_STATE_HOME={bench.folder}", *UNWIND, *words)


def _fill(bench, teams):
    api, names = bench.hub.api, [f"team-{n}" for n in range(teams)]
    install_unwind(bench.hub)
    install_crds(bench.hub, m.crd("acme.io", "Widget"), m.crd("legacy.io", "Gadget"))
    api.create_all(m.namespace(name, labels={"team": name}) for name in names)
    api.create_all([_VIEW, *map(m.namespace, ("unwind-system", "legacy"))])
    api.create_all([*volumes.driver("kube-system"), *_operator("acme", 1), *_operator("legacy", 0)])

    apps = [obj for name in names for obj in _app(name)]
    (bench.folder / "apps.yaml").write_text(yaml.dump_all(apps, Dumper=yaml.CSafeDumper))
    api.create_all([*apps, stored_release("apps", "default", *apps)])
    claims = api.create_all(m.pvc("data", name, {"volumeName": name}) for name in names)
    api.create_all(map(volumes.volume, names, claims))
    widgets = api.create_all(_custom("acme", "Widget", f"widget-{n}", name) for name in names for n in range(2))
    api.create_all(map(_remnant, widgets))
    api.create_all(_custom("legacy", "Gadget", f"stuck-{n}", "legacy") for n in range(2 * teams))
    api.create_all(m.configmap(f"old-{n}", "default", labels={"old": "yes"}) for n in range(teams))
    api.delete(m.namespace("legacy"))
    rule = {"match": {"types": ["namespaces", "deployments", "widgets"]}, "expire": {"after": "30d", "notice": "1d"}}
    api.create(m.manifest(API_VERSION, "DeletionPolicy", "expiry", spec={"rules": [rule]}))

    past = api.create_all(teardown(f"{name}/configmap/gone", name=f"past-{name}") for name in names)
    status = {"status": {"phase": "Completed", "finishedAt": past[-1]["metadata"]["creationTimestamp"]}}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda obj: api.patch(obj, status, "status"), past))
    _time_command(bench, "delete default/configmap/old-0 --yes")
    (first,) = (bench.folder / "unwind" / "runs").iterdir()
    for n in range(teams):
        shutil.copytree(first, first.with_name(f"{first.name[:-6]}00-{n:04x}"), dirs_exist_ok=True)


def _start_daemon(bench, teams):
    """Returns it at rest, with one Teardown completed, and those of all teams and of every tenth awaiting approval."""
    hub, daemon = bench.hub, bench.daemon(stuckAfterSeconds=0)
    old = {"namespace": "default", "type": "configmaps", "selector": {"matchLabels": {"old": "yes"}}}
    wait_phase(hub, hub.api.create(teardown(old, name="tidy")), "Completed")
    everyone = {"type": "namespaces", "selector": {"matchExpressions": [{"key": "team", "operator": "Exists"}]}}
    targets = {"all": everyone} | {f"team-{n}": f"namespace/team-{n}" for n in range(0, teams, 10)}
    waiting = (teardown(target, name=name, approval="Manual", deleteData=True) for name, target in targets.items())
    for obj in hub.api.create_all(waiting):
        wait_phase(hub, obj, "AwaitingApproval")
    wait_for(lambda: share_of_a_core(daemon, 2) < 0.1, "the daemon to come to rest")
    return daemon


def _app(namespace):
    account, role = m.service_account("app", namespace, **_HELM), m.role("app", namespace, groups=["batch"], **_HELM)
    viewer = m.binding(m.role("view", namespace), account, **_HELM) | {"roleRef": m.binding(_VIEW, account)["roleRef"]}
    service = m.service("app", namespace, **_HELM)
    service["spec"]["clusterIP"] = "None"
    pod_spec = {"serviceAccountName": "app", **volumes.mounting(m.pvc("data", namespace))}
    pod_spec["volumes"].append({"name": "settings", "configMap": {"name": "app"}})
    workload = m.deployment("app", namespace, 0, pod_spec, depends_on="secret/app", **_HELM)
    settings = m.configmap("app", namespace, **_HELM), m.secret("app", namespace, {"password": "made up"}, **_HELM)
    return [account, role, m.binding(role, account, **_HELM), viewer, service, *settings, workload]


def _operator(name, replicas):
    account, role = m.service_account(name, "kube-system"), m.role(name, groups=[f"{name}.io"])
    workload = m.deployment(f"{name}-operator", "kube-system", replicas, {"serviceAccountName": name})
    return [account, role, m.binding(role, account), workload]


def _custom(vendor, kind, name, namespace):
    spec = {"size": "small", "region": "north"}
    return m.manifest(f"{vendor}.io/v1", kind, name, namespace, finalizers=[f"{vendor}.io/cleanup"], spec=spec)


def _remnant(widget):
    """A Remnant of a team's first Widget, which was kept, or of one like its second, which was orphaned."""
    name, namespace, uid = (widget["metadata"][key] for key in ("name", "namespace", "uid"))
    spec = {"action": "Kept", "reason": "a rule says so"}
    if name != "widget-0":
        name, manifests = "orphan", [_custom("acme", "Widget", "orphan", namespace)]
        spec |= {"action": "Orphaned", "external": "disk", "externalName": f"disk-{uid}", "manifests": manifests}
    place = {"cluster": "hub", "group": "acme.io", "kind": "Widget", "namespace": namespace, "name": name, "uid": uid}
    spec |= {"ref": f"{namespace}/widget.acme.io/{name}", "object": place}
    return m.manifest(API_VERSION, "Remnant", f"{namespace}-{name}", spec=spec)
