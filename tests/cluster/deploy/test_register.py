"""`unwind register`: what it stores, and what it refuses. test_helm.py has a daemon work with the result."""

import base64
import json

from tests.cluster.deploy.site import DEPLOY, HOME
from tests.support import manifests as m
from tests.support.daemon import API_VERSION, register

REMOTE = m.named(API_VERSION, "RemoteCluster", "edge")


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

    kubectl("--context=edge", "-n", HOME, "delete", "secret,serviceaccount", "unwind-remote")
    kubectl("--context=edge", "apply", "-f", DEPLOY / "remote.yaml")
    assert "will switch" in registered("edge")
    assert stored()["clusters"][0]["cluster"]["server"] == address
    assert hub.api.get(REMOTE)["spec"]["hostRef"] == f"{daemon_ns}/cm/edge"
    assert stored()["users"] != first["users"]
