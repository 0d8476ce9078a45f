"""Draining a cluster, and removing its RemoteCluster."""

import pytest

from tests.cluster.daemon.guard.helpers import BINDING, POLICY, PROTECT, is_held, wait_held
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import wait_gone
from tests.support.daemon import register, teardown, wait_phase


@pytest.fixture
def balancer(edge, edge_ns, order, slow_finalizer):
    def create(name):
        service = m.service(name, edge_ns, finalizers=[slow_finalizer(edge, edge_ns, 0.2, kind="Service")])
        service["spec"]["type"] = "LoadBalancer"
        return order.create(edge, service)

    return create


def test_a_drain_takes_only_what_holds_something_outside(
    hub, edge, edge_ns, balancer, order, writes, unwind, kubeconfig
):
    web, claim = balancer("web"), order.create(edge, m.pvc("data", edge_ns))
    mounts = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    db = order.create(edge, m.deployment("db", edge_ns, pod_spec=mounts))
    rest = [m.deployment("idle", edge_ns), m.configmap("notes", edge_ns, annotations=PROTECT)]
    rest = [order.create(edge, each) for each in (*rest, m.manifest("v1", "Node", edge_ns, finalizers=["a.io/b"]))]
    command = ("delete", "--drain", "edge", "--cluster", "edge", "--yes")

    assert "--destroy" in unwind(*command, expect=3).output
    assert "does not go with" in unwind(*command, "-n", edge_ns, expect=2).stderr
    assert f"{edge_ns}/configmap/notes would go with the cluster" in unwind(*command, "--delete-data", expect=3).prose
    assert writes() == []
    edge.api.delete(rest.pop(1))
    assert "Cluster edge is safe to destroy" in unwind(*command, "--delete-data").stdout
    order.assert_order(db, claim)
    order.wait_gone(web)
    order.assert_untouched(*rest)

    assert (
        "Cluster hub is safe to destroy" in unwind("delete", "--drain=hub", "--yes", kubeconfig=kubeconfig(edge)).stdout
    )


def test_the_daemon_drains_a_cluster_and_leaves_it_unguarded(hub, edge, edge_ns, balancer, order, daemon, unwind):
    running = daemon(guard="Enforce")
    remote, web = register(hub, running.namespace, edge.context("unwind")), balancer("web")
    status = wait_phase(hub, hub.api.create(teardown({"cluster": "edge", "drain": True})), "Completed")
    assert "safe to destroy" in status["message"]
    assert status["summary"].endswith("to delete")
    order.wait_gone(web)

    wait_held(edge, held := edge.api.create(m.configmap("notes", edge_ns, annotations=PROTECT)))
    submit = ("delete", "--drain", "edge", "--submit", "--yes", "-o", "json")
    assert "configmap/notes" in unwind(*submit, expect=3).json()["blockers"][0]["message"]
    blocked = hub.api.create(teardown({"cluster": "edge", "drain": True}))
    assert "configmap/notes" in wait_phase(hub, blocked, "Blocked")["message"]

    hub.api.delete(remote)
    running.wait_for_log("guard removed")
    assert not (edge.api.find(POLICY) or edge.api.find(BINDING) or is_held(edge, held))


def test_the_cli_removes_a_remote_cluster_with_no_daemon_running(hub, edge, edge_ns, daemon, unwind):
    if not hub.api.find(m.namespace("unwind-system")):
        hub.client("installer").create(m.namespace("unwind-system"))
    running = daemon(guard="Enforce", namespace="unwind-system")
    remote = register(hub, running.namespace, edge.context("unwind"))
    wait_held(edge, held := edge.api.create(m.configmap("notes", edge_ns, annotations=PROTECT)))
    saved = m.configmap(f"remotecluster-{remote['metadata']['uid']}", running.namespace)
    wait_for(lambda: hub.api.find(saved), "the daemon to save what it knows of the cluster")
    running.process.stop()

    assert "out of cluster edge" in unwind("delete", "remotecluster/edge", "--yes").stdout
    assert not (edge.api.find(POLICY) or edge.api.find(BINDING) or is_held(edge, held) or hub.api.find(saved))

    lost = register(hub, running.namespace, "not a kubeconfig", name="lost")
    assert "unwind unguard --context lost" in unwind("delete", "remotecluster/lost", "--yes").stdout
    wait_gone(hub, lost)
