"""What is refused, with nothing written; and what a user with few rights can still do."""

import dataclasses
import socket

import pytest

from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import API_VERSION, install_unwind, register


@pytest.fixture
def nowhere():
    """The address of a loopback port that is ours and does not listen."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{reserved.getsockname()[1]}"


def reasons(result):
    return [(blocker["reason"], blocker["ref"].rpartition("/")[2]) for blocker in result.json()["blockers"]]


def test_each_refusal_writes_nothing(hub, ns, writes, unwind):
    hub.api.create_all(
        [
            m.configmap("a", ns, depends_on="cm/b"),
            m.configmap("b", ns, depends_on="cm/a"),
            m.configmap("bystander", ns, depends_on="cm/a"),
            m.configmap("garbled", ns, depends_on="cm/a/b/c"),
            m.configmap("data", ns, annotations={"unwind.dev/data": "true"}),
            m.configmap("precious", ns, annotations={"unwind.dev/policy": "Protect"}),
            m.configmap("base", ns),
            m.configmap("user", ns, depends_on="cm/base"),
        ]
    )
    names = ("a", "b", "bystander", "garbled", "data", "precious", "base")
    result = unwind("delete", "-n", ns, "cm", *names, "--yes", "-o", "json", expect=3)

    assert reasons(result) == [
        ("Cycle", "a"),
        ("DataWithoutConsent", "data"),
        ("InvalidDeclaration", "garbled"),
        ("OutsideDependent", "user"),
        ("Protected", "precious"),
    ]
    cycle, _, garbled, *_ = (blocker["message"] for blocker in result.json()["blockers"])
    assert f"{ns}/configmap/a, {ns}/configmap/b;" in cycle
    assert "unwind.dev/depends-on" in garbled
    assert ("Protected", "kube-system") in reasons(unwind("plan", "ns/kube-system", "-o", "json", expect=3))
    assert writes() == []

    unwind("delete", "-n", ns, "cm/base", "cm/data", "--ignore-dependent", "cm/user", "--delete-data", "--yes")
    assert sorted(write.name for write in writes()) == ["base", "data"]


def test_an_unreachable_cluster_refuses_until_it_is_ignored(hub, ns, writes, unwind, nowhere, tmp_path):
    hub.api.create(m.configmap("one", ns))
    dead = dataclasses.replace(hub.context("unwind"), server=nowhere)
    config = write_kubeconfig(tmp_path / "config", {"hub": hub.context("unwind"), "far": dead})

    def delete(*args, expect):
        return unwind("delete", "--cluster", "far=far", "--yes", *args, kubeconfig=config, expect=expect).output

    assert "--ignore-cluster far" in delete(f"{ns}/cm/one", expect=3)
    assert "cluster far cannot be read" in delete(f"far:{ns}/cm/one", "--ignore-cluster", "far", expect=3)
    assert "context far (" in unwind("plan", "ns/x", "--context", "far", kubeconfig=config, expect=3).output
    assert "serves a type 'pvcs'" in delete(f"{ns}/cm/one", "--retain", "pvcs", "--ignore-cluster", "far", expect=2)
    assert "cluster far cannot be read" in delete(f"{ns}/cm/one", "--host", f"far={ns}/cm/misspelt", expect=3)
    again = (f"{ns}/cm/host", "--host", f"far={ns}/cm/host", "--ignore-not-found")
    assert "gone with its host" in delete(*again, expect=0)
    assert writes() == []
    assert "far is out of reach" in delete(f"{ns}/cm/one", "--ignore-cluster", "far", expect=0)
    assert [write.name for write in writes()] == ["one"]


def test_a_tenant_tears_down_within_one_namespace(hub, ns, order, writes, unwind, kubeconfig, slow_finalizer):
    role = hub.api.create(m.role("tenant", ns, resources=["configmaps"]))
    reader = hub.api.create(m.role("reader", ns, resources=["secrets", "namespaces"], verbs=["get", "list", "watch"]))
    hub.api.create_all(m.binding(each, "alice") for each in (role, reader))
    db = order.create(hub, m.configmap("db", ns))
    app = order.create(hub, m.configmap("app", ns, depends_on="cm/db", finalizers=[slow_finalizer(hub, ns)]))
    data = order.create(hub, m.configmap("data", ns, annotations={"unwind.dev/data": "true"}))
    hub.api.create(m.secret("theirs", ns))
    hub.api.patch(m.namespace(ns), {"metadata": {"annotations": {"unwind.dev/policy": "Retain"}}})
    alice = kubeconfig(user="alice", namespace=ns)

    refused = unwind("delete", "cm/app", "secret/theirs", "--yes", "-o", "json", kubeconfig=alice, expect=3)
    assert reasons(refused) == [("Forbidden", "theirs")]
    hidden = unwind("delete", "-n", ns, "deploy/web", "--yes", "--as", "alice", expect=3)
    assert "cannot tell whether" in hidden.output
    assert writes(user="alice") == []

    done = unwind("delete", "cm", "db", "app", "data", "--delete-data", "--yes", kubeconfig=alice, expect=4)
    order.assert_order(app, db)
    order.assert_untouched(data)
    assert "unchecked" in done.output
    assert "with no Remnant here; the backup has its manifests" in done.prose
    assert "kind: Remnant" not in done.output
    printed = unwind("delete", "cm/data", "--no-backup", "--yes", kubeconfig=alice, expect=4)
    assert "kind: Remnant" in printed.output


def test_a_cluster_that_the_caller_may_not_read_is_unchecked_unless_it_would_die(hub, ns, daemon_ns, unwind):
    reader = hub.api.create(m.role(ns, groups=["unwind.dev"], verbs=["list", "watch"]))
    hub.api.create_all(m.binding(role, "alice") for role in (reader, hub.api.create(m.role("tenant", ns))))
    hub.api.create_all([m.configmap("host", ns), m.configmap("other", ns)])
    register(hub, daemon_ns, hub.context(), "far", hostRef=f"{ns}/cm/host")

    assert "unchecked: cluster far" in unwind("plan", "-n", ns, "cm/other", "--as", "alice").output
    assert "cluster far cannot be read" in unwind("plan", "-n", ns, "cm/host", "--as", "alice", expect=3).output


def test_a_rule_that_is_added_while_its_type_cannot_be_listed_still_protects(hub, ns, unwind, kubectl, kubeconfig):
    install_unwind(hub)
    writer = m.role(f"{ns}-writer", verbs=["get", "watch", "patch", "delete"])
    lister = m.role(f"{ns}-lister", verbs=["list"])
    hub.api.create_all([writer, lister, m.binding(writer, "alice"), m.binding(lister, "alice")])
    key = hub.api.create(m.secret("key", ns))
    app = hub.api.create(m.configmap("app", ns, depends_on="secret/key", finalizers=["example.com/hold"]))
    run = unwind.start("delete", "-n", ns, "cm/app", "secret/key", "--yes", kubeconfig=kubeconfig(user="alice"))
    wait_for(lambda: "deletionTimestamp" in hub.api.get(app)["metadata"], "the first DELETE")

    # The open watches go on, but the list that a new rule needs is refused.
    hub.api.patch(lister, {"rules": [lister["rules"][0] | {"resources": ["configmaps", "deletionpolicies"]}]})
    wait_for(lambda: kubectl("auth", "can-i", "list", "secrets", "--as=alice", expect=None).code, "the right to end")
    rule = {"match": {"types": ["secrets"], "namespaces": [ns]}, "policy": "Protect"}
    hub.api.apply(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))
    run.wait_for_output("the DeletionPolicies changed")
    hub.api.patch(app, {"metadata": {"finalizers": None}})

    hub.api.patch(lister, {"rules": lister["rules"]})
    assert run.wait() != 0
    assert "is protected" in run.output
    assert hub.api.find(key)
