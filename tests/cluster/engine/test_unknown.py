"""What Unwind cannot see never counts as gone, or as free of policies."""

import dataclasses
import socket
import sys
from itertools import dropwhile

import pytest

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.blind_spots import BlindSpots
from tests.support.commands import Runner
from tests.support.daemon import API_VERSION, install_unwind, register, teardown, wait_phase

HOLD = "example.com/hold"
DATA = {"unwind.dev/data": "true"}
PROTECT = {"metadata": {"annotations": {"unwind.dev/policy": "Protect"}}}


@pytest.fixture
def blind(hub):
    install_unwind(hub)
    with BlindSpots(hub) as blind:
        yield blind


@pytest.fixture
def hasty(kubeconfig):
    """The CLI, with a staleness bound and a discovery interval that a test can wait for."""
    code = (
        "from orchestrator.engine.cache import cluster; cluster.MAX_STALENESS = 1.0; cluster._DISCOVER_EVERY = 0.2;"
        "import orchestrator.__main__"
    )
    with Runner([sys.executable, "-c", code], kubeconfig) as runner:
        yield runner


def held(hub, ns, name, needs, kind=m.configmap):
    """A dependent that stays terminating until `release`."""
    return hub.api.create(kind(name, ns, depends_on=needs, finalizers=[HOLD]))


def wait_terminating(hub, obj):
    wait_for(lambda: "deletionTimestamp" in hub.api.get(obj)["metadata"], "the run to begin")


def release(hub, obj):
    hub.api.patch(obj, {"metadata": {"finalizers": None}})


def test_a_typo_fails_unless_it_is_expected(hub, ns, writes, unwind):
    hub.api.create(m.configmap("app", ns))

    assert f"namespace/{ns}x was not found" in unwind("delete", f"ns/{ns}x", "--yes", expect=1).stderr
    assert "--ignore-not-found" in unwind("plan", "-n", ns, "cm", "ap", "pp", expect=1).stderr
    unwind("delete", f"ns/{ns}x", "--yes", "--ignore-not-found")
    unwind("delete", "-n", ns, "cm", "-l", "matches=nothing", "--yes")
    assert "configmap/ap is already gone" in unwind("delete", "-n", ns, "cm", "ap", "app", "--yes").output
    assert [write.name for write in writes()] == ["app"]


def test_unreadable_policies_refuse(hub, ns, writes, unwind):
    install_unwind(hub)
    role = hub.api.create(m.role("tenant", ns, resources=["configmaps"]))
    hub.api.create_all([m.binding(role, "alice"), m.configmap("one", ns), m.configmap("db", ns, annotations=DATA)])

    def delete(name):
        return unwind("delete", "-n", ns, name, "--delete-data", "--yes", "--as", "alice", expect=3).output

    assert "its Namespace, whose policy covers it, cannot be read" in delete("cm/db")
    everyone = hub.api.get(m.named(f"{m.RBAC}/v1", "ClusterRoleBinding", "unwind-policy-reader"))
    hub.api.patch(everyone, {"subjects": []})
    try:
        assert "cannot read the DeletionPolicies" in delete("cm/one")
    finally:
        hub.api.patch(everyone, {"subjects": everyone["subjects"]})
    assert writes() == []


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *((source, "pvc/db") for source in ("namespaces", "deletionpolicies", "serviceaccounts")),
        ("namespaces", "sa/owner"),
    ],
)
def test_protect_counts_although_its_watch_is_silent(hub, ns, order, unwind, blind, tmp_path, source, target):
    """Protect comes from the Namespace, a rule or an owner. Deleting that owner takes the claim by cascade."""
    owner = hub.api.create(m.service_account("owner", ns))
    data = order.create(hub, m.pvc("db", ns, owner=owner, controller=True))
    app = held(hub, ns, "app", target)
    run = unwind.start(
        "delete", "-n", ns, target, "cm/app", "--delete-data", "--yes", kubeconfig=blind.kubeconfig(tmp_path)
    )
    wait_terminating(hub, app)
    wait_for(lambda: blind.is_watching(source), "the watch")

    blind.silence(source)
    if source == "deletionpolicies":
        rule = {"match": {"types": ["pvc"], "namespaces": [ns]}, "policy": "Protect"}
        hub.api.create(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))
    else:
        hub.api.patch(m.namespace(ns) if source == "namespaces" else owner, PROTECT)
    release(hub, app)

    assert run.wait() == 1
    assert "Protect" in run.output
    order.assert_untouched(data)


def test_harmless_objects_cost_no_further_read(hub, ns, unwind, blind, tmp_path):
    hub.api.create_all(m.configmap(f"plain-{n}", ns, labels={"app": "x"}) for n in range(100))

    unwind("delete", "-n", ns, "cm", "-l", "app=x", "--yes", kubeconfig=blind.kubeconfig(tmp_path))

    deleting = dropwhile(lambda call: call.method != "DELETE", blind.calls)
    paths = [call.path for call in deleting if not call.watch and call.path not in ("/api", "/apis")]
    *deletes, last_look = paths
    assert last_look == f"/api/v1/namespaces/{ns}/configmaps"
    assert sorted(deletes) == sorted(f"{last_look}/plain-{n}" for n in range(100))


def test_no_delete_rests_on_a_watch_that_has_been_silent_past_the_bound(hub, ns, order, hasty, blind, tmp_path):
    base = order.create(hub, m.configmap("base", ns))
    app = held(hub, ns, "app", "cm/base")
    run = hasty.start("delete", "-n", ns, "cm/base", "cm/app", "--yes", kubeconfig=blind.kubeconfig(tmp_path))
    wait_terminating(hub, app)
    wait_for(lambda: blind.is_watching("secrets"), "the watch")

    blind.silence("secrets")
    hub.api.create(m.secret("late", ns, depends_on="cm/base"))
    since = len(blind.calls)
    wait_for(lambda: sum(call.path == "/apis" for call in blind.calls[since:]) > 12, "the bound to pass")
    assert not any(call.path == "/api/v1/secrets" for call in blind.calls[since:]), "a waiting run lists nothing"
    release(hub, app)

    wait_for(lambda: "secret/late" in run.output or run.process.poll() is not None, "the dependent to be seen")
    order.assert_untouched(base)


def test_a_type_that_drops_out_of_discovery_is_not_deleted(hub, ns, order, hasty, blind, tmp_path):
    base = order.create(hub, m.configmap("base", ns))
    app = held(hub, ns, "app", "cm/base", m.service_account)
    order.track(hub, app)
    run = hasty.start("delete", "-n", ns, "cm/base", "sa/app", "--yes", kubeconfig=blind.kubeconfig(tmp_path))
    wait_terminating(hub, app)

    since = len(blind.calls)
    blind.unserved.add("serviceaccounts")
    blind.unlist("serviceaccounts")
    wait_for(
        lambda: sum(call.path == "/apis" for call in blind.calls[since:]) > 6 or run.process.poll() is not None,
        "discovery to be read again",
    )
    order.assert_untouched(base)

    blind.unserved.clear()
    blind.unlist()
    release(hub, app)
    assert run.wait() == 0
    order.assert_order(app, base)


def test_deleting_an_unreachable_remote_cluster_does_not_free_a_run(hub, edge, ns, edge_ns, daemon, order):
    needed = order.create(hub, m.configmap("needed", ns))
    edge.api.create(m.configmap("app", ns, depends_on="hub:cm/needed"))
    first = daemon()
    remote = register(hub, first.namespace, edge.context("unwind"))
    request = hub.api.create(teardown(f"{ns}/cm/needed", dependents="Wait"))
    wait_phase(hub, request, "Running")

    def is_held():
        blockers = hub.api.get(request)["status"].get("blockers", ())
        return any("no longer registered" in blocker["message"] for blocker in blockers)

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        nowhere = f"https://127.0.0.1:{reserved.getsockname()[1]}"
        register(hub, first.namespace, dataclasses.replace(edge.context("unwind"), server=nowhere))
        wait_for(lambda: "Unreachable" in str(hub.api.get(remote).get("status")), "the cluster to be lost")
        hub.api.delete(remote)
        wait_for(lambda: is_held() or not hub.api.find(needed), "the daemon to notice")
    order.assert_untouched(needed)

    first.process.stop()
    hub.api.patch(request, {"spec": {"retain": ["secrets"]}})
    daemon()
    wait_phase(hub, request, "Blocked")
    order.assert_untouched(needed)
    hub.api.patch(request, {"spec": {"ignoreClusters": ["edge"]}})
    wait_phase(hub, request, "Completed")
    order.wait_gone(needed)
