"""Runs that kubectl would allow and that put no data at stake, so Unwind allows them too."""

import dataclasses
import socket

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import install_crds
from tests.support.daemon import API_VERSION, install_unwind, register
from tests.support.operator_stack import OperatorStack


def test_the_stock_admin_role_deletes_what_kubectl_would(hub, ns, order, unwind, kubeconfig):
    admin = m.binding(m.role("admin"), "alice") | {
        "kind": "RoleBinding",
        "metadata": {"name": "admin", "namespace": ns},
    }
    hub.api.create(admin)
    service, stateful = order.create(hub, m.service("web", ns)), order.create(hub, m.statefulset("db", ns))
    for api_version, kind in (("discovery.k8s.io/v1", "EndpointSlice"), ("apps/v1", "ControllerRevision")):
        wait_for(lambda: hub.api.list(api_version, kind, ns), f"a {kind}")  # noqa: B023
    alice = kubeconfig(user="alice", namespace=ns)

    unwind("delete", "svc/web", "sts/db", "--yes", kubeconfig=alice)
    assert not (hub.api.find(service) or hub.api.find(stateful))


def test_a_tenant_deletes_their_own_namespace_with_consent_for_hidden_types(private_plane, unwind, kubeconfig, advice):
    # The shared plane has other tests' CRDs, which the stock role cannot list.
    plane = private_plane("tenants")
    owner = m.role("owner", resources=["namespaces"], verbs=["get", "delete"])
    owner["rules"][0]["resourceNames"] = ["shop", "lab"]
    plane.api.create_all([m.namespace("shop"), m.namespace("lab"), owner])
    plane.api.create_all([m.binding(owner, "alice"), m.deployment("web", "shop"), m.service("web", "shop")])
    for name in ("shop", "lab"):
        admin = {"kind": "RoleBinding", "metadata": {"name": "admin", "namespace": name}}
        plane.api.create(m.binding(m.role("admin"), "alice") | admin)
    wait_for(lambda: plane.api.get(m.role("admin")).get("rules"), "the admin role to be aggregated")
    alice = kubeconfig(plane, user="alice")

    assert "unchecked" in unwind("delete", "ns/shop", "--yes", "--timeout", "90s", kubeconfig=alice).output
    assert plane.api.find(m.namespace("shop")) is None

    install_crds(plane, m.crd("acme.io", "Database"))
    hidden = plane.api.apply(m.manifest("acme.io/v1", "Database", "hidden", "lab", spec={}))
    keep = ("--delete-data", "--retain", "databases")
    assert "cannot keep them" in unwind("plan", "ns/lab", *keep, kubeconfig=alice, expect=3).prose
    refusal = advice.blocker("DataWithoutConsent", "ns/lab", kubeconfig=alice)
    assert "you may not list databases.acme.io in namespace/lab" in refusal
    assert plane.api.find(hidden)
    assert "types that you may not list: databases.acme.io" in advice.follow_last(refusal, kubeconfig=alice)
    assert plane.api.find(m.namespace("lab")) is None


def test_a_dead_cluster_holds_only_what_the_daemon_recorded(hub, edge, ns, edge_ns, daemon, order, unwind):
    needed, free = (order.create(hub, m.configmap(name, ns)) for name in ("needed", "free"))
    edge.api.create(m.configmap("app", ns, depends_on="hub:cm/needed"))
    running = daemon()
    remote = register(hub, running.namespace, edge.context("unwind"))
    saved = m.configmap(f"remotecluster-{remote['metadata']['uid']}", running.namespace)
    record = wait_for(lambda: hub.api.find(saved), "the cluster to be recorded")
    running.process.stop()

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        nowhere = f"https://127.0.0.1:{reserved.getsockname()[1]}"
        register(hub, running.namespace, dataclasses.replace(edge.context("unwind"), server=nowhere))
        assert f"edge:{ns}/configmap/app" in unwind("delete", f"{ns}/cm/needed", "--yes", expect=3).output
        assert "is out of reach, so" in unwind("delete", f"{ns}/cm/free", "--yes").output
        order.wait_gone(free)

        hub.api.delete(saved)
        hub.api.create(m.configmap(saved["metadata"]["name"], ns) | {"binaryData": record["binaryData"]})
        assert "cluster edge cannot be read" in unwind("plan", f"{ns}/cm/free", expect=3).output
    order.assert_untouched(needed)


def test_copies_of_an_operator_do_not_block_each_other(hub, ns, unwind):
    other = hub.api.create(m.namespace(m.unique()))["metadata"]["name"]
    group = f"{m.unique()}.example.com"
    ours, theirs = OperatorStack(ns, group), OperatorStack(other, group)
    install_crds(hub, ours.crd)
    hub.api.create(ours.role)
    for stack in (ours, theirs):
        binding = stack.binding | {"metadata": {"name": stack.namespace}}
        hub.api.create_all([stack.account, binding, stack.deployment])
    hub.api.apply(theirs.widget(finalizers=[theirs.finalizer]))

    unwind("plan", f"ns/{ns}")
    assert "widget" in unwind("plan", f"{other}/deploy/widget-operator", expect=3).output


def test_consent_does_not_cover_a_hidden_type_that_a_rule_protects(hub, ns, unwind, kubeconfig):
    install_unwind(hub)
    group = f"{ns}.example.com"
    install_crds(hub, m.crd(group, "Ledger"))
    rule = {"match": {"types": [f"ledgers.{group}"], "namespaces": [ns]}, "policy": "Protect"}
    hub.api.apply(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))
    others = m.role(ns, groups=["", "unwind.dev"])
    hub.api.create_all([others, m.binding(others, "alice")])
    refusal = unwind("plan", f"ns/{ns}", "--delete-data", kubeconfig=kubeconfig(user="alice"), expect=3).prose
    assert f"you may not list ledgers.{group} in namespace/{ns}, so Unwind cannot keep them" in refusal
