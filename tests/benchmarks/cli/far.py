"""A real cluster from a laptop: hundreds of CRDs, 10,000 ConfigMaps, and 50 ms for each round trip."""

import contextlib
import dataclasses
import json
import re
import resource
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import yaml

from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.benchmarks.applications import monitoring, shop
from tests.benchmarks.bench import Bench, header, row
from tests.benchmarks.distance import Distance
from tests.benchmarks.workloads import flat
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.charts import write_chart
from tests.support.cluster import create_namespace, install_crds
from tests.support.daemon import install_unwind

JOBS = ("one", "file", "namespace", "helm", "read", "many", "daemon")
_CONFIGMAPS, _MANY, _STOP_SECONDS = 10_000, 3000, 10
_REJECTED = re.compile(r'^apiserver_flowcontrol_rejected_requests_total\{.*"global-default".*\} (\S+)', re.M)


def run(options):
    """Pods stay Pending, so that only the tools' own time counts."""
    with Bench(node=False) as bench, Distance(bench.hub.port) as distance:
        crowd(bench.hub, options.crds)
        far = FarCluster(bench, distance, options)
        # The first lists start each type's cache in the server, and kubectl keeps discovery on disk.
        far.list_everything()
        bench.time(*far.kubectl, "api-resources")
        far.results.clear()
        for _ in range(options.runs):
            for job in options.jobs:
                getattr(far, job)()
        far.report()


def crowd(plane, crds):
    install_unwind(plane)
    install_crds(plane, *(m.crd(f"g{n // 10}.example.com", f"Kind{n}") for n in range(crds)))
    places = [create_namespace(plane, f"team-{n}") for n in range(20)]
    plane.api.create_all(m.configmap(f"c{n}", places[n % len(places)]) for n in range(_CONFIGMAPS))
    # Flow control exempts system:masters, but not her.
    plane.api.create(m.binding(plane.api.create(m.role("everything")), "alice"))


class FarCluster:
    """Each job sets its objects up for each tool in turn, and times the whole process."""

    def __init__(self, bench, distance, options):
        self.bench, self.api, self.distance, self.user = bench, bench.hub.api, distance, options.user
        self.results = defaultdict(list)
        context = dataclasses.replace(bench.hub.context(self.user), server=distance.url)
        self.kubeconfig = write_kubeconfig(bench.folder / "far", {"hub": context})
        env = ["env", f"KUBECONFIG={self.kubeconfig}"]
        self.kubectl, self.helm_command = [*env, binary("kubectl")], [*env, binary("helm")]
        self.versions = {name: [*env, *command] for name, command in bench.versions(options.baseline).items()}
        self.unwind = self.versions["unwind"]
        self.deleters = {"kubectl": [*self.kubectl, "delete"]}
        self.deleters |= {name: [*command, "delete", "--yes"] for name, command in self.versions.items()}

    def one(self):
        self.list_everything()
        for tool, delete in self.deleters.items():
            name = self.api.create(m.configmap(m.unique(), "team-0"))["metadata"]["name"]
            self.measure("one ConfigMap", tool, *delete, "-n", "team-0", f"cm/{name}")

    def file(self):
        for tool, delete in self.deleters.items():
            ns, file = self.install(shop)
            self.measure("`delete -f` of the shop", tool, *delete, "-f", file)
            assert not self.api.list("apps/v1", "Deployment", ns)
            if tool == "unwind":
                self.measure("`restore` of the shop", tool, *self.unwind, "restore", "last", "--yes")
                ns, file = self.install(shop, create=False)
                self.measure("`restore` of the shop", "kubectl apply", *self.kubectl, "apply", "-f", file)

    def namespace(self):
        for tool, delete in self.deleters.items():
            ns, _ = self.install(shop)
            self.measure("the shop's Namespace", tool, *delete, f"namespace/{ns}")

    def helm(self):
        uninstallers = {"helm": [*self.helm_command, "uninstall", "--wait"]}
        uninstallers |= {name: [*self.deleters[name], "--helm-release"] for name in self.versions}
        for tool, uninstall in uninstallers.items():
            ns = create_namespace(self.bench.hub)
            self.bench.time(binary("helm"), "install", "shop", write_chart(self.bench.folder / ns, *shop(ns)), "-n", ns)
            self.wait_for_pods(ns, shop(ns))
            self.measure("the shop's Helm release", tool, *uninstall, "shop", "-n", ns)

    def read(self):
        self.list_everything()
        ns, file = self.install(shop)
        for tool, unwind in self.versions.items():
            self.measure("`plan -f` of the shop", tool, *unwind, "plan", "-f", file)
            self.measure("`why`", tool, *unwind, "why", "-n", ns, "sa/cart", check=False)
            self.measure("`doctor`", tool, *unwind, "doctor", check=False)

    def many(self):
        for tool in self.versions:
            ns = create_namespace(self.bench.hub)
            self.api.create_all(flat(_MANY).manifests(ns))
            self.measure(f"{_MANY:,} ConfigMaps", tool, *self.deleters[tool], "-n", ns, "configmaps", "-l", "bench")

    def daemon(self):
        for tool, unwind in self.versions.items():
            with self.measuring("the daemon, until it leads", tool):
                daemon = self.bench.daemon(unwind, guard="Off")
                daemon.wait_for_log("leading", timeout=120)
                daemon.process.stop()

    def list_everything(self):
        hub = self.bench.hub
        given = {"url": self.distance.url, "token": hub.tokens[self.user], "authority": hub.authority.certificate}
        script = Path(__file__).parents[1] / "list_all_http2.py"
        self.measure("listing every type", "a bare script", sys.executable, script, stdin=json.dumps(given).encode())

    def install(self, application, create=True):
        ns = create_namespace(self.bench.hub)
        objects = application(ns)
        (file := self.bench.folder / f"{ns}.yaml").write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper))
        if create:
            self.api.create_all(objects)
            self.wait_for_pods(ns, objects)
        return ns, file

    def wait_for_pods(self, ns, objects):
        wanted = sum(obj.get("spec", {}).get("replicas", 0) for obj in objects)
        wait_for(lambda: len(self.api.list("v1", "Pod", ns)) == wanted, "the Pods")

    def measure(self, job, tool, *command, **options):
        with self.measuring(job, tool):
            self.bench.time(*command, **options)

    @contextlib.contextmanager
    def measuring(self, job, tool):
        self.distance.connected_at.clear()
        with self.bystander() as waits:
            cpu, began = _children_cpu(), time.perf_counter()
            yield
            seconds, cpu = time.perf_counter() - began, _children_cpu() - cpu
        connected_at = self.distance.connected_at
        self.results[job, tool].append((seconds, cpu, connected_at[0] - began, len(connected_at), max(waits)))

    @contextlib.contextmanager
    def bystander(self):
        """Yields how long the same user's other requests take meanwhile, from nearby."""
        waits, done = [], threading.Event()

        def ask():
            while not (waits and done.wait(0.1)):
                began = time.perf_counter()
                self.bench.hub.client(self.user).get(m.configmap("c0", "team-0"))
                waits.append(time.perf_counter() - began)

        (thread := threading.Thread(target=ask)).start()
        try:
            yield waits
        finally:
            done.set()
            thread.join()

    def report(self):
        header("Job", "Tool", "Seconds", "CPU seconds", "Connects after", "Connections", "Slowest other request")
        for (job, tool), trials in self.results.items():
            seconds, cpu, first, connections, wait = map(median, zip(*trials, strict=True))
            row(job, tool, f"{seconds:.2f}", f"{cpu:.2f}", f"{first:.2f}", f"{connections:.0f}", f"{wait:.2f}")
        rejected = sum(map(float, _REJECTED.findall(self.api.request("GET", "/metrics")["text"])))
        print(f"\nAs {self.user}. Flow control rejected {rejected:.0f} of this user's requests.")


def run_stopping(options):
    """Deletes Namespaces whose Pods take 10 s to stop. Neither's order needs more than one such wait.

    Kubernetes then takes 5 s over the empty Namespace, which is the second wait of the chain.
    """
    with Bench() as bench, Distance(bench.hub.port) as distance:
        bench.hub.node.stop_seconds = _STOP_SECONDS
        bench.hub.api.create(m.binding(bench.hub.api.create(m.role("everything")), "alice"))
        bench.hub.api.create(m.configmap("c0", create_namespace(bench.hub, "team-0")))
        far = FarCluster(bench, distance, options)
        for application in (shop, monitoring):
            for tool, delete in far.deleters.items():
                ns, _ = far.install(application)
                wait_for(lambda ns=ns: _all_running(bench.hub.api, ns), "the Pods to run")
                far.measure(f"the Namespace of {application.__name__}", tool, *delete, f"namespace/{ns}")
        far.report()


def _all_running(api, ns):
    return all(pod["status"]["phase"] == "Running" for pod in api.list("v1", "Pod", ns))


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
