"""Teardowns that have failed in public reports, with no annotation of Unwind's."""

import base64

import pytest

from orchestrator.sandbox.errors import ApiError
from tests.cluster.packs.helpers import alive, refs, said
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import admission_reply, delete_webhook, https_backend
from tests.support.cluster import install_crds
from tests.support.operator_stack import OperatorStack
from tests.support.sandbox.controller import clears_finalizer, remove_finalizer, terminating


@pytest.fixture
def stack(ns):
    return OperatorStack(ns, f"{ns}.example.com")


def test_resources_then_their_webhook_then_its_backend(hub, ns, stack, order, unwind, slow_finalizer):
    """VictoriaMetrics/helm-charts#2726"""
    install_crds(hub, stack.crd)
    service, backend = order.create(hub, m.service("hook", ns)), order.create(hub, m.deployment("hook", ns))
    slow = slow_finalizer(hub, ns, 0.3, stack.api_version, "Widget")
    widgets = [order.create(hub, stack.widget("plain")), order.create(hub, stack.widget("slow", finalizers=[slow]))]

    def answer(_, review):
        return admission_reply(review, None if alive(hub, backend) else "the backend is gone")

    with https_backend(hub, answer, service):
        hook = order.create(hub, delete_webhook(hub, ns, "widgets", group=stack.group, service=service))
        unwind("delete", *refs(backend, service, hook, *widgets), "--yes")
    order.assert_order(widgets, hook, service, backend)


def test_a_crd_needs_its_conversion_webhook(hub, ns, stack, order, writes, unwind, request):
    """kubernetes/kubernetes#110720"""
    service, backend = order.create(hub, m.service("convert", ns)), order.create(hub, m.deployment("convert", ns))
    crd = stack.crd
    install_crds(hub, crd)
    hub.api.apply(stack.widget())
    client = {
        "service": {"namespace": ns, "name": "convert", "port": 443},
        "caBundle": base64.b64encode(hub.authority.certificate.encode()).decode(),
    }
    [old] = crd["spec"]["versions"]
    crd["spec"]["versions"] = [{**old, "storage": False}, {**old, "name": "v2"}]
    crd["spec"]["conversion"] = {
        "strategy": "Webhook",
        "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]},
    }
    crd = order.create(hub, crd)
    # Should the test fail, its Widget can only be swept up without the webhook.
    request.addfinalizer(lambda: hub.api.find(crd) and hub.api.patch(crd, {"spec": {"conversion": None}}))

    def listing():
        try:
            return hub.api.list(f"{stack.group}/v2", "Widget", ns) and "listed"
        except ApiError as error:
            return str(error)

    def convert(_, review):
        request = review["request"]
        objects = [{**obj, "apiVersion": request["desiredAPIVersion"]} for obj in request["objects"]]
        response = {"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects}
        return {"apiVersion": review["apiVersion"], "kind": "ConversionReview", "response": response}

    wait_for(lambda: "conversion webhook" in listing(), "lists to fail")
    command = ("delete", *refs(backend, service, crd), "--with-dependents", "--yes")
    assert "conversion webhook" in said(unwind(*command, expect=3))
    assert writes() == []

    with https_backend(hub, convert, service):
        wait_for(lambda: listing() == "listed", "lists to work")
        unwind(*command)
    order.assert_order(crd, service, backend)


def test_an_api_service_goes_before_the_namespace_of_its_backend(hub, ns, order, writes, unwind):
    """prometheus-operator/kube-prometheus#275"""
    service = order.create(hub, m.service("adapter", ns))
    api = order.create(hub, m.api_service(f"{ns}.example.com", service))
    order.track(hub, m.namespace(ns))

    refusal = unwind("delete", f"namespace/{ns}", "--yes", expect=3).output
    assert api["metadata"]["name"] in refusal
    assert "--with-dependents" in refusal
    assert writes() == []

    unwind("delete", f"namespace/{ns}", "--with-dependents", "--yes")
    order.assert_order(api, service, m.namespace(ns))


def test_a_controller_outlives_the_node_that_it_must_terminate(hub, ns, stack, order, unwind, controller):
    """aws/karpenter-provider-aws#4223; its other form is in test_volumes.py."""
    install_crds(hub, m.crd(stack.group, "NodePool", namespaced=False))
    role = m.role(ns, groups=["", stack.group], resources=["nodes", "nodepools"])
    operator = [
        order.create(hub, obj) for obj in (stack.account, role, m.binding(role, stack.account), stack.deployment)
    ]
    pool = order.create(hub, m.manifest(stack.api_version, "NodePool", "spot", spec={"capacityType": "spot"}))
    node = order.create(hub, m.manifest("v1", "Node", ns, owner=pool, finalizers=[f"{stack.group}/termination"]))
    terminate = clears_finalizer(hub.client("operator"), f"{stack.group}/termination", 0.3)
    controller(hub, "v1", "Node", lambda obj: alive(hub, stack.deployment) and terminate(obj))

    assert f"node/{ns}" in unwind("delete", *refs(*operator), "--yes", expect=3).output
    unwind("delete", *refs(*operator, pool), "--yes")
    order.assert_order(node, [pool, *operator])


def test_an_operator_that_recreates_its_statefulset_causes_no_loop(hub, ns, stack, order, writes, unwind, controller):
    """infinispan/infinispan-operator#1428"""
    install_crds(hub, stack.crd)
    api, passes = hub.client("operator"), []
    widget = order.create(hub, stack.widget(finalizers=[stack.finalizer]))
    child = m.statefulset("cache", ns, owner=widget, controller=True)
    order.track(hub, child)

    def reconcile(obj):
        if not api.find(child):
            api.create(child)
        passes.extend([obj] if terminating(obj) else [])
        if len(passes) < 10:
            return 0.05
        return remove_finalizer(api, obj, stack.finalizer)

    controller(hub, stack.api_version, "Widget", reconcile, ns)
    wait_for(lambda: hub.api.list("v1", "Pod", ns), "the StatefulSet's Pod")
    unwind("delete", *refs(widget), "--yes")
    order.assert_order(widget, order.lives("StatefulSet"))
    assert not hub.api.find(child)
    assert len(order.lives("StatefulSet")) == 1
    assert len(writes.deletes(resource="statefulsets")) <= 1
