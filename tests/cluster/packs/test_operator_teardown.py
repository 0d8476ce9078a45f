"""A real kopf operator on its own ServiceAccount's token, and no annotation of Unwind's anywhere."""

import pytest

from tests.cluster.packs.helpers import said
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace, wait_gone
from tests.support.operator_stack import OperatorStack
from tests.support.running_operator import RunningOperator, install


@pytest.fixture
def stack(ns):
    return OperatorStack(ns, f"{ns}.example.com")


def test_a_namespace_goes_with_its_operator_and_the_credentials_that_no_spec_names(hub, ns, stack, order, unwind):
    """Azure/azure-service-operator#4679, with a second Widget in another Namespace."""
    install(hub, stack)
    other = create_namespace(hub)
    hub.api.apply(stack.credentials(other))
    with RunningOperator(hub, stack) as operator:
        inside, outside = (operator.adopted(order.create(hub, stack.widget(namespace=each))) for each in (ns, other))
        order.track(hub, m.namespace(ns), *stack.operator)

        refusal = unwind("delete", f"namespace/{ns}", "--yes", expect=3).output
        assert f"{other}/widget.{stack.group}/widget" in refusal
        assert stack.finalizer in refusal

        unwind("delete", f"namespace/{ns}", "--with-dependents", "--destroy", f"widgets.{stack.group}", "--yes")
        order.assert_order([inside, outside], [stack.credentials(), stack.deployment])
        order.assert_order(stack.deployment, stack.account, m.namespace(ns))
        assert operator.resources == set()


def test_a_helm_release_goes_from_its_manifest(hub, ns, stack, order, unwind, helm, tmp_path):
    chart = stack.write_chart(tmp_path / "chart")
    helm("install", "widgets", chart, "-n", ns)
    with RunningOperator(hub, stack) as operator:
        helm("upgrade", "widgets", chart, "-n", ns, "--set", "widget=true")
        widget = operator.adopted(stack.widget())
        order.track(hub, widget, stack.crd, *stack.operator)

        unwind("delete", "-n", ns, "-f", "-", "--yes", stdin=helm("get", "manifest", "widgets", "-n", ns).stdout)
        order.assert_order(widget, [stack.crd, *stack.operator])
        order.assert_order(stack.deployment, stack.binding, stack.role)
        assert operator.resources == set()


def test_lost_rights_break_the_operator_and_why_says_so(hub, ns, stack, unwind, kubectl):
    install(hub, stack)
    with RunningOperator(hub, stack) as operator:
        widget = operator.adopted(hub.api.apply(stack.widget()))
        kubectl("delete", "clusterrolebinding", stack.group)
        kubectl("delete", "-n", ns, f"widgets.{stack.group}/widget", "--wait=false")
        wait_for(lambda: "Forbidden" in operator.log, "the API server to refuse the operator")

        answer = said(unwind("why", f"{ns}/widgets.{stack.group}/widget"))
        assert "apply the operator's roles and bindings again" in answer
        assert "leak" in answer

        hub.api.apply(stack.binding)
        hub.api.patch(widget, {"metadata": {"labels": {"try": "again"}}})
        wait_gone(hub, widget)
        assert operator.resources == set()
