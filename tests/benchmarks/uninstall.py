"""Uninstalling one large release, and a Namespace of small ones, with Unwind and with helm in turn."""

import dataclasses
import statistics

from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.benchmarks.distance import Distance
from tests.support import manifests as m
from tests.support.charts import write_chart
from tests.support.cluster import create_namespace

_OBJECTS = 1000
_RELEASES = 20
_COMMANDS = {
    "unwind delete --helm-release": lambda: [*UNWIND, "delete", "--yes", "--helm-release"],
    "helm uninstall": lambda: [binary("helm"), "uninstall"],
}


def run(options):
    seconds = {name: [] for name in _COMMANDS}
    with Bench() as bench:
        bench.hub.api.create(m.namespace("shop"))
        chart = write_chart(bench.folder / "chart", *(m.configmap(f"c{n}", "shop") for n in range(_OBJECTS)))
        for _ in range(options.runs):
            for name, command in _COMMANDS.items():
                bench.time(binary("helm"), "install", "web", chart, "-n", "shop")
                seconds[name].append(bench.time(*command(), "web", "-n", "shop"))
                assert len(bench.hub.api.list("v1", "ConfigMap", "shop")) == 1
                assert not bench.hub.api.list("v1", "Secret", "shop")
    header(f"A release of {_OBJECTS:,} ConfigMaps", "Median seconds", "Range")
    for name, times in seconds.items():
        row(name, f"{statistics.median(times):.2f}", f"{min(times):.2f} to {max(times):.2f}")


def _install_preview(bench):
    ns = create_namespace(bench.hub)
    for name in (f"app{number}" for number in range(_RELEASES)):
        account, role = m.service_account(name, ns), m.role(f"{ns}-{name}")
        server = m.deployment(name, ns, pod_spec={"serviceAccountName": name})
        objects = (account, role, m.binding(role, account), server, m.service(name, ns), m.secret(name, ns))
        bench.time(binary("helm"), "install", name, write_chart(bench.folder / ns / name, *objects), "-n", ns)
    return ns


def run_preview(options):
    header(f"A Namespace of {_RELEASES} releases", "Where", "Median seconds")
    with Bench() as bench, Distance(bench.hub.port) as distance:
        for where, url in (("nearby", bench.hub.url), ("50 ms away", distance.url)):
            context = dataclasses.replace(bench.hub.context(), server=url)
            kubeconfig = write_kubeconfig(bench.folder / "preview", {"hub": context})
            _time_preview(bench, where, ("env", f"KUBECONFIG={kubeconfig}"), options.runs)


def _time_preview(bench, where, env, runs):
    def with_unwind(ns):
        return bench.time(*env, *UNWIND, "delete", f"ns/{ns}", "--with-releases", "--yes")

    def with_kubectl(ns):
        return bench.time(*env, binary("kubectl"), "delete", "namespace", ns)

    def with_helm(ns):
        uninstalls = [bench.time(*env, binary("helm"), "uninstall", f"app{n}", "-n", ns) for n in range(_RELEASES)]
        return sum(uninstalls) + with_kubectl(ns)

    for name, delete in (("unwind delete --with-releases", with_unwind), ("helm, then kubectl", with_helm)):
        times = [delete(_install_preview(bench)) for _ in range(runs)]
        assert not bench.hub.api.list(f"{m.RBAC}/v1", "ClusterRole", None, "app.kubernetes.io/managed-by=Helm")
        row(name, where, f"{statistics.median(times):.2f}")
    row("kubectl, on an empty Namespace", where, f"{with_kubectl(create_namespace(bench.hub)):.2f}")
