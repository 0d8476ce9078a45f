"""The order watcher, the audit log and the sweeper must be able to fail, or other tests prove nothing."""

import pytest

from orchestrator.sandbox.errors import ApiError
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import delete_webhook
from tests.support.cluster import create_namespace, install_crds
from tests.support.sweep import Sweeper

HOLD = ["example.com/hold"]


def release(plane, obj):
    plane.api.patch(obj, {"metadata": {"finalizers": None}})


def test_order_is_judged_across_types(hub, ns, order):
    first = order.create(hub, m.configmap("first", ns))
    then = order.create(hub, m.secret("then", ns))
    order.assert_untouched(first, then)
    hub.api.delete(first)
    hub.api.delete(then)
    order.assert_order(first, m.secret("then", ns))
    with pytest.raises(AssertionError, match="started before"):
        order.assert_order(then, first)
    with pytest.raises(AssertionError, match="is gone"):
        order.assert_untouched(first)


def test_starting_counts_even_when_the_object_goes_last(hub, ns, order):
    first, then = (order.create(hub, m.configmap(name, ns, finalizers=HOLD)) for name in ("first", "then"))
    hub.api.delete(first)
    hub.api.delete(then)
    release(hub, first)
    release(hub, then)
    with pytest.raises(AssertionError, match="started before"):
        order.assert_order(first, then)


def test_correct_order_across_clusters_passes_with_no_gap_between_deletes(hub, edge, ns, edge_ns, order):
    chain = [(plane, order.create(plane, m.configmap(f"c{i}", ns))) for i, plane in enumerate([hub, edge] * 10)]
    for plane, obj in chain:
        plane.api.delete(obj)
    order.assert_order(*(obj for _, obj in chain))


def test_wrong_order_across_clusters_fails(hub, edge, ns, edge_ns, order, slow_finalizer):
    first = order.create(edge, m.configmap("first", ns, finalizers=[slow_finalizer(edge, ns, delay=1)]))
    then = order.create(hub, m.configmap("then", ns))
    edge.api.delete(first)
    hub.api.delete(then)
    with pytest.raises(AssertionError, match="started before edge:"):
        order.assert_order(first, then)


def test_writes_are_told_apart_by_user_and_include_refused_ones(hub, ns, writes, kubectl, kubeconfig):
    obj = hub.api.create(m.configmap("one", ns))
    kubectl("auth", "can-i", "delete", "configmaps", kubeconfig=kubeconfig())
    kubectl("get", "configmap", "one", "-n", ns, kubeconfig=kubeconfig())
    assert writes() == []
    with pytest.raises(ApiError, match="403"):
        hub.client("alice").delete(obj)
    hub.client("unwind").delete(obj, "Foreground")
    (write,) = writes()
    assert (write.verb, write.namespace, write.name, write.status) == ("delete", ns, "one", 200)
    assert write.body["propagationPolicy"] == "Foreground"
    assert [write.status for write in writes.deletes(user="alice")] == [403]
    writes.reset()
    assert writes(user=None) == []


def test_the_sweeper_removes_stuck_guarded_and_cluster_scoped_leftovers(hub):
    sweeper = Sweeper(hub)
    ns = create_namespace(hub)
    (definition,) = install_crds(hub, m.crd(f"{ns}.example.com", "Widget"))
    generated = m.role("unused")
    generated["metadata"] = {"generateName": "left-"}
    left = [
        definition,
        hub.api.create(generated),
        hub.api.apply(m.manifest(f"{ns}.example.com/v1", "Widget", "stuck", ns, finalizers=HOLD)),
        hub.api.create(m.secret("guarded", ns, finalizers=HOLD)),
        hub.api.create(m.deployment("web", ns)),
        hub.api.create(delete_webhook(hub, ns, "secrets", service=m.service("dead", ns))),
    ]
    wait_for(lambda: hub.api.list("v1", "Pod", ns))
    hold = {"labels": {"unwind.dev/held": "uid"}, "annotations": {"held.unwind.dev/unwind": "why"}}
    lasting = hub.api.patch(m.namespace("default"), {"metadata": hold})
    sweeper.after_test()
    assert [obj["kind"] for obj in left if hub.api.find(obj)] == []
    assert hub.api.get(m.namespace(ns))["status"]["phase"] == "Terminating"
    metadata = hub.api.get(lasting)["metadata"]
    assert "held" not in str([metadata.get(part) for part in hold])
