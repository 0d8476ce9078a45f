"""RemoteClusters: their credentials, and what they hold while out of reach."""

import dataclasses
import socket
import sys

import yaml

from orchestrator.sandbox.kubeconfig import kubeconfig_text
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import condition, register, teardown, wait_phase


def wait_ready(hub, remote, reason):
    return wait_for(lambda: (ready := condition(hub, remote, "Ready")).get("reason") == reason and ready, reason)


def with_user(plane, user):
    config = yaml.safe_load(kubeconfig_text({"edge": plane.context()}))
    config["users"][0]["user"] = user
    return yaml.safe_dump(config)


def test_a_secret_runs_no_command_reads_no_file_and_can_be_rotated(hub, edge, edge_ns, daemon, order, unwind, tmp_path):
    ran, token = tmp_path / "ran", tmp_path / "token"
    token.write_text(edge.tokens["unwind"])
    running = daemon()
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    plugin |= {"args": ["-c", f"open({str(ran)!r}, 'w')"], "interactiveMode": "Never"}

    remote = register(hub, running.namespace, with_user(edge, {"exec": plugin}))
    assert "It holds everything" in wait_ready(hub, remote, "NoCredentials")["message"]
    assert "--cluster edge=CONTEXT" in unwind("plan", "ns/none", expect=3).output
    register(hub, running.namespace, with_user(edge, {"tokenFile": str(token)}))
    wait_for(lambda: "tokenFile" in condition(hub, remote, "Ready")["message"], "the file to be refused")
    assert not ran.exists()

    register(hub, running.namespace, edge.context(credentials="expired"))
    wait_for(lambda: "401" in wait_ready(hub, remote, "Unreachable")["message"], "the token to be refused")
    target = order.create(edge, m.configmap("one", edge_ns))
    request = hub.api.create(teardown(f"edge:{edge_ns}/cm/one"))
    wait_phase(hub, request, "Blocked")
    register(hub, running.namespace, edge.context("unwind"))
    wait_phase(hub, request, "Completed")
    order.wait_gone(target)
    assert edge.tokens["unwind"] not in running.process.output


def test_a_lost_cluster_holds_what_it_was_known_to_need_across_a_restart(
    hub, edge, ns, edge_ns, daemon, order, kubectl
):
    needed, free = (order.create(hub, m.configmap(name, ns)) for name in ("needed", "free"))
    app = order.create(edge, m.configmap("app", ns, depends_on="hub:cm/needed"))
    first = daemon()
    remote = register(hub, first.namespace, edge.context("unwind"))
    shelf = m.configmap(f"remotecluster-{remote['metadata']['uid']}", first.namespace)
    wait_for(lambda: hub.api.find(shelf), "the cluster to be remembered")
    first.process.stop()

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        nowhere = f"https://127.0.0.1:{reserved.getsockname()[1]}"
        register(hub, first.namespace, dataclasses.replace(edge.context("unwind"), server=nowhere))
        held, going = (hub.api.create(teardown(f"{ns}/cm/{name}", dependents="Wait")) for name in ("needed", "free"))
        daemon()
        wait_phase(hub, going, "Completed")
        order.wait_gone(free)
        assert f"edge:{ns}/configmap/app" in wait_phase(hub, held, "Running")["notes"][0]
        assert "last known" in wait_ready(hub, remote, "Unreachable")["message"]
        edge.api.delete(app)
        order.assert_untouched(needed)

    register(hub, first.namespace, edge.context("unwind"))
    wait_phase(hub, held, "Completed")
    order.assert_order(app, needed)


def test_a_cluster_holds_nothing_once_its_host_is_gone(
    hub, private_plane, ns, daemon, order, writes, unwind, slow_finalizer
):
    hosted = private_plane("hosted", controllers=False)
    host = order.create(hub, m.configmap("cluster", ns))
    base = order.create(hub, m.configmap("base", ns))
    slow = [slow_finalizer(hosted, "default", 0.3)]
    user = order.create(hosted, m.configmap("user", "default", depends_on=f"hub:{ns}/cm/base", finalizers=slow))
    hosted.api.create_all(m.configmap(f"inert-{n}", "default") for n in range(20))
    first = daemon()
    remote = register(hub, first.namespace, hosted.context("unwind"), "hosted", hostRef=f"{ns}/cm/cluster")

    wait_phase(hub, hub.api.create(teardown(f"{ns}/cm/cluster")), "Completed")
    order.assert_order(user, host)
    assert [write.name for write in writes(hosted)] == ["user"]
    assert unwind("plan", "hosted:default/cm/inert-0", "-o", "json").json()["steps"]
    hosted.stop_api()
    wait_ready(hub, remote, "HostGone")

    first.process.stop()
    daemon()
    wait_phase(hub, hub.api.create(teardown(f"{ns}/cm/base")), "Completed")
    order.wait_gone(base)


def test_instances_share_the_work_and_still_honour_what_the_other_keeps(hub, edge, ns, daemon, order):
    owner = order.create(hub, m.configmap("owner", ns))
    key = order.create(hub, m.secret("key", ns, owner=owner))
    theirs = teardown(f"{ns}/cm/owner", retain=["secrets"])
    theirs["metadata"]["labels"] = {"shard": "eu"}
    hub.api.create(theirs)
    us = daemon(instance="us", teardownSelector="shard!=eu", clusterSelector="shard=us")
    register(hub, us.namespace, edge.context("unwind"))

    status = wait_phase(hub, hub.api.create(teardown(f"{ns}/cm/owner")), "Completed")
    assert "does not read them: edge" in status["notes"][0]
    order.wait_gone(owner)
    order.assert_untouched(key)
    assert "status" not in hub.api.get(theirs)

    daemon(instance="eu", teardownSelector="shard=eu")
    wait_phase(hub, theirs, "Completed")
