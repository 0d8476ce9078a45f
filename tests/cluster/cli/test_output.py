"""What a run prints for people."""

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import install_crds
from tests.support.manual import without_progress
from tests.support.operator_stack import PROGRAM, OperatorStack
from tests.support.running_operator import install


def test_a_healthy_delete_of_a_namespace_fits_thirty_lines(hub, ns, unwind):
    names = [f"app{number}" for number in range(6)]
    hub.api.create_all([m.stopping_in(3, m.deployment(name, ns)) for name in names])
    hub.api.create_all([m.service(name, ns) for name in names])
    wait_for(lambda: [pod["status"]["phase"] for pod in hub.api.list("v1", "Pod", ns)] == ["Running"] * 6, "the Pods")
    wait_for(lambda: len(hub.api.list("discovery.k8s.io/v1", "EndpointSlice", ns)) == 6, "the EndpointSlices")

    output = unwind("delete", "ns", ns, "--yes").output
    assert len(output.splitlines()) <= 30
    assert output.startswith(f"Context hub ({hub.url})")
    assert "6 Deployments" in output
    assert "Done" in output
    steady = without_progress(output)
    assert not [word for word in ("waiting", "Endpoint", "ReplicaSet", "kube-root-ca") if word in steady]


def test_a_named_target_with_an_unexplained_finalizer_is_listed_as_destroyed(hub, ns, unwind):
    group = f"{ns}.example.com"
    install_crds(hub, m.crd(group, "Gizmo"))
    hub.api.apply(m.manifest(f"{group}/v1", "Gizmo", "one", ns, finalizers=["example.com/cleanup"], spec={}))
    destroyed = unwind("plan", f"{ns}/gizmo.{group}/one").prose.partition("Destroyed for good")[2]
    assert f"{ns}/gizmo.{group}/one" in destroyed
    assert "cannot tell whether its finalizer example.com/cleanup erases data" in destroyed


def test_removing_an_operator_notes_what_it_leaves_unmanaged(hub, ns, unwind):
    install(hub, stack := OperatorStack(ns, f"{ns}.example.com"))
    hub.api.apply(stack.widget("stays"))
    operator, widget = f"{ns}/deployment.apps/{PROGRAM}", f"{ns}/widget.{stack.group}/stays"
    assert f"without {operator}, no operator may be left to manage {widget}" in unwind("plan", operator).prose
    assert "left to manage" not in unwind("plan", operator, widget).prose
