"""`unwind register`: what it stores, and what it refuses. test_helm.py has a daemon work with the result."""

import base64
import json
import time

import pytest

from tests.cluster.daemon.api.reader import Reader
from tests.cluster.daemon.expiry.test_expiry import skewed_daemon  # noqa: F401
from tests.cluster.deploy.site import DEPLOY, HOME
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import wait_gone
from tests.support.daemon import API_VERSION, register, teardown, wait_phase

REMOTE = m.named(API_VERSION, "RemoteCluster", "edge")
DAY = 86400


def test_register(hub, edge, daemon_ns, daemon, unwind, kubectl, kubeconfig, writes):
    def registered(*args, expect=0):
        return unwind("register", "--namespace", daemon_ns, *args, expect=expect).output

    def refused(*args, expect=3):
        writes.reset()
        output = registered(*args, expect=expect)
        assert writes() == []
        return output

    def stored():
        return json.loads(base64.b64decode(hub.api.get(m.secret("cluster-edge", daemon_ns))["data"]["kubeconfig"]))

    assert "other than hub" in refused("hub=edge", expect=2)
    assert "its contexts: edge, hub" in refused("egde", expect=2)
    assert "is the hub itself" in refused("edge=hub")
    assert "apply deploy/remote.yaml" in refused("edge")
    kubectl("--context=edge", "apply", "-f", DEPLOY / "remote.yaml")
    assert "no namespace nowhere" in refused("edge", "--namespace", "nowhere")
    by_hand = register(hub, daemon_ns, edge.context("unwind"))
    assert "may be another cluster" in refused("edge")
    hub.api.delete(by_hand)

    hub.api.create(m.configmap("edge", daemon_ns))
    daemon(kubeconfig=kubeconfig(user="operator"))
    # A wrong address: the edge's certificate authority did not sign for the hub.
    failed = registered("edge", "--server", hub.url, "--host", f"{daemon_ns}/cm/edge", expect=1)
    assert "not trusted" in failed
    assert "kubectl delete remotecluster edge" in failed

    address = f"https://localhost:{edge.port}"
    output, first = registered("edge", "--server", address), stored()
    assert "the daemon has read edge" in output
    assert first["users"][0]["user"]["token"] not in output
    assert edge.tokens["unwind"] not in str(first)
    assert "already registered as edge" in refused("again=edge")

    kubectl("--context=edge", "-n", HOME, "delete", "serviceaccount", "unwind-remote")
    kubectl("--context=edge", "apply", "-f", DEPLOY / "remote.yaml")
    assert "will switch" in registered("edge")
    assert stored()["clusters"][0]["cluster"]["server"] == address
    assert hub.api.get(REMOTE)["spec"]["hostRef"] == f"{daemon_ns}/cm/edge"
    assert stored()["users"] != first["users"]


def test_the_token_expires_and_is_renewed_and_one_that_0_2_0_stored_keeps_working(
    hub,
    edge,
    edge_ns,
    unwind,
    kubectl,
    skewed_daemon,  # noqa: F811
):
    running, jump = skewed_daemon
    secret = m.secret("cluster-edge", running.namespace)
    reader = Reader(running.url)

    def kubeconfig():
        return json.loads(base64.b64decode(hub.api.get(secret)["data"]["kubeconfig"]))

    def look_again():
        hub.api.patch(REMOTE, {"metadata": {"annotations": {"example.com/poke": m.unique()}}})

    def assert_works():
        name = edge.api.create(m.configmap(m.unique(), edge_ns))["metadata"]["name"]
        wait_phase(hub, hub.api.create(teardown(f"edge:{edge_ns}/cm/{name}")), "Completed")

    wait_gone(edge, m.namespace(HOME))
    kubectl("--context=edge", "apply", "-f", DEPLOY / "remote.yaml")
    unwind("register", "--namespace", running.namespace, "edge")
    first = kubeconfig()
    expiry = wait_for(lambda: reader.metric("unwind_cluster_token_expiry_timestamp_seconds", cluster="edge"), "a date")
    assert expiry == pytest.approx(time.time() + 30 * DAY, abs=600)
    assert edge.api.list("v1", "Secret", HOME) == []

    jump(0, 11 * DAY)
    look_again()
    running.wait_for_log("token renewed")
    jump(0, 0)
    assert kubeconfig()["users"] != first["users"] and kubeconfig()["clusters"] == first["clusters"]
    wait_for(lambda: len(running.logs("connecting")) > 1, "the new token to be taken up")
    assert_works()

    annotations = {"kubernetes.io/service-account.name": "unwind-remote"}
    legacy = m.manifest("v1", "Secret", "unwind-remote", HOME, annotations=annotations)
    edge.api.create(legacy | {"type": "kubernetes.io/service-account-token"})
    token = wait_for(lambda: edge.api.get(legacy).get("data", {}).get("token"), "a token that never expires")
    first["users"][0]["user"]["token"] = base64.b64decode(token).decode()
    hub.api.patch(secret, {"stringData": {"kubeconfig": json.dumps(first)}})
    look_again()
    wait_for(lambda: "token_expiry_timestamp_seconds{" not in reader.text("/metrics"), "its date to be dropped")
    assert_works()
    assert kubeconfig() == first
