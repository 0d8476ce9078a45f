"""A real Prometheus scrapes real replicas: the dashboard's queries return data, and each alert fires on its fault."""

import json
import re
import socket
import urllib.request
from urllib.parse import urlencode

import pytest
import yaml

from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.processes import ProcessGroup
from tests.cluster.daemon.api.reader import Reader
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import register, teardown, wait_phase
from tests.support.paths import ROOT

ALERTS = ROOT / "deploy" / "alerts.yaml"
DASHBOARD = json.loads((ROOT / "grafana" / "dashboard.json").read_text())


class Prometheus:
    """It has the project's rules with no `for`, and with a Teardown counted as stuck after three seconds."""

    def __init__(self, group, replicas):
        rules = yaml.safe_load(ALERTS.read_text().replace("> 1800", "> 3"))
        for rule in rules["groups"][0]["rules"]:
            rule.pop("for", None)
        targets = [{"targets": [r.url.removeprefix("http://") for r in replicas], "labels": {"namespace": "ops"}}]
        settings = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["rules.json"],
            "scrape_configs": [{"job_name": "unwind", "static_configs": targets}],
        }
        (group.folder / "rules.json").write_text(json.dumps(rules))
        (group.folder / "prometheus.yml").write_text(json.dumps(settings))
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            self._address = f"127.0.0.1:{reserved.getsockname()[1]}"
        group.start("prometheus", [binary("prometheus"), f"--web.listen-address={self._address}"])
        wait_for(lambda: "ready to receive web requests" in group.log("prometheus").read_text(), "Prometheus")

    def ask(self, path, **query):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self._address}/api/v1/{path}?{urlencode(query)}") as response:
            return json.load(response)["data"]

    def values(self, expression):
        found = self.ask("query", query=expression)["result"]
        return [float(each["value"][1]) for each in found if each["value"][1] != "NaN"]

    def wait_values(self, expression, holds=bool):
        """A scrape that takes too long leaves its replica's series out until the next one."""
        wait_for(lambda: holds(self.values(expression)), expression)

    def wait_firing(self, *expected):
        """Until exactly these fire, each given as its name and its `cluster`, `reason` and `job`."""

        def firing():
            alerts = [alert for alert in self.ask("alerts")["alerts"] if alert["state"] == "firing"]
            assert "error expanding template" not in str(alerts)
            keys = ("alertname", "cluster", "reason", "job")
            return {" ".join(alert["labels"][key] for key in keys if key in alert["labels"]) for alert in alerts}

        try:
            wait_for(lambda: firing() == set(expected))
        except TimeoutError:
            assert firing() == set(expected)


@pytest.fixture
def processes():
    with ProcessGroup() as group:
        yield group


def test_the_dashboard_has_data_and_each_alert_fires(hub, edge, ns, edge_ns, daemon, processes):
    first, second = (
        daemon(stuckAfterSeconds=2, guard="Enforce", leaseSeconds=12),
        daemon(guard="Enforce", until="synced", backupMebibytes=0.0001),
    )
    prometheus = Prometheus(processes, [first, second])
    wait_for(lambda: prometheus.values("sum(unwind_cluster_guarded)") == [1], "the guard")
    prometheus.wait_firing()

    # On the edge the daemon may read, and so cannot install the guard.
    edge.api.create(m.binding(edge.api.create(m.role(m.unique(), verbs=["get", "list", "watch"])), "bob"))
    register(hub, first.namespace, edge.context("bob"))
    unguarded = "UnwindClusterUnguarded edge unwind"
    prometheus.wait_firing(unguarded)

    hub.api.create_all([m.configmap("done", ns), m.configmap("slow", ns, finalizers=["example.com/never"])])
    hub.api.create(m.configmap("db", ns))
    edge.api.create(m.configmap("web", ns, depends_on="hub:cm/db"))
    hub.api.create_all([m.configmap("needed", ns), m.configmap("needy", ns, depends_on="cm/needed")])
    wait_phase(hub, hub.api.create(teardown(f"{ns}/cm/done")), "Completed")
    wait_phase(hub, hub.api.create(teardown(f"{ns}/cm/needy", approval="Manual")), "AwaitingApproval")
    stalled, blocked = (hub.api.create(teardown(f"{ns}/cm/{name}")) for name in ("slow", "db"))
    stuck = ("UnwindTeardownStuck hub ControllerGone unwind", "UnwindTeardownStuck edge OutsideDependent unwind")
    prometheus.wait_firing(unguarded, *stuck, "UnwindObjectsStuck hub ControllerGone unwind")
    found = Reader(first.url, hub.tokens["admin"]).get("findings")["findings"]
    assert (found[0]["stage"], found[0]["objects"]) == ("Stuck", [f"{ns}/configmap/slow"])

    panels = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
    queries = {}
    for panel in panels:
        for target in panel["targets"]:
            expression = target["expr"].replace("$cluster", "(hub|edge)").replace("$__rate_interval", "1m")
            # A fallback to zero would hide a misspelt name.
            for name in re.findall(r"unwind_\w+", expression):
                prometheus.wait_values(name)
            prometheus.wait_values(expression)
            queries[panel["title"]] = expression
    prometheus.wait_values(queries["Oldest wait"], lambda values: values and values[0] > 3)
    for title in ("Blocked Teardowns", "Leaders", "Unguarded clusters", "Root causes of stuck objects"):
        prometheus.wait_values(queries[title], lambda values: values == [1])
    prometheus.wait_values(queries["Where and why"], lambda values: len(values) == 2)
    prometheus.wait_values('max(unwind_holds{cluster="hub"}) >= 1')
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", DASHBOARD["templating"]["list"][1]["query"]).groups()
    assert prometheus.ask(f"label/{label}/values", **{"match[]": metric}) == ["edge", "hub"]

    manual = (ROOT / "docs" / "monitoring.md").read_text()
    for name in re.findall(r"^# TYPE (unwind_(?!process)\w+)", Reader(first.url).text("/metrics"), re.MULTILINE):
        assert f"`{name}`" in manual
    for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]:
        assert f"### {rule['alert']}\n" in manual

    waited = Reader(first.url).metric("unwind_oldest_wait_seconds", cluster="hub")
    first.process.stop()
    second.wait_for_log("leading")
    successor = Reader(second.url)
    wait_for(lambda: successor.metric("unwind_cluster_guarded"), "the new leader to be at work")
    assert successor.metric("unwind_oldest_wait_seconds", cluster="hub") > waited

    for request in (stalled, blocked):
        hub.api.delete(request)
    too_large = hub.api.create(teardown(f"{ns}/cm/needy"))
    wait_phase(hub, too_large, "Blocked")
    hub.api.delete(too_large)
    unsaved = "UnwindBackupFailing unwind"
    register(hub, first.namespace, "not a kubeconfig", name="lost")
    unreachable = "UnwindClusterUnreachable lost unwind"
    prometheus.wait_firing(unsaved, unguarded, unreachable, "UnwindClusterUnguarded lost unwind")

    lease = m.named("coordination.k8s.io/v1", "Lease", "unwind", first.namespace)
    hub.api.patch(lease, {"spec": {"holderIdentity": "nobody", "leaseDurationSeconds": 3600}})
    prometheus.wait_firing(unsaved, unreachable, "UnwindNoLeader unwind")
    second.process.kill()
    prometheus.wait_firing(unsaved, "UnwindNoLeader")
