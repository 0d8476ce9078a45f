import pytest

from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import Type
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.packs.diagnosis.abandonment import deletion_of, plan_abandonment, stuck_alike
from tests.support import manifests as m
from tests.support.operator_stack import OperatorStack
from tests.unit.packs.world import CATALOG, READY, World, terminating, webhook

STACK = OperatorStack("ops", "acme.io")
SHOP = m.namespace("shop")
PROTECT = {"annotations": {"unwind.dev/policy": "Protect"}}


def widget(name="widget", namespace="shop", also=(), **options):
    return terminating(STACK.widget(name, namespace, finalizers=[STACK.finalizer, *also], **options))


@pytest.fixture
def world():
    return World(SHOP, STACK.crd, widget())


def abandon(world, *objects, force=False, delete_data=False):
    graph, targets = world.graph, [*map(world.record, objects)]
    return plan_abandonment(graph, targets, make_plan(graph, deletion_of(graph, targets)), force, delete_data)


def refusals(world, *objects, **flags):
    return [blocker.reason for blocker in abandon(world, *objects, **flags).plan.blockers]


def removed(world, *objects, **flags):
    result = abandon(world, *objects, **flags)
    assert result.plan.blockers == []
    return [(step.record.name, *result.finalizers[id]) for id, step in result.plan.steps.items() if step.removes]


def test_only_a_stopped_controller_is_overruled_without_force(world):
    world.add(*STACK.operator)
    for status in (READY, {}):
        world.add({**STACK.deployment, "status": status})
        assert refusals(world, widget()) == [Reason.CONTROLLER_RUNS]
        assert removed(world, widget(), force=True) == [("widget", STACK.finalizer)]
    world.add({**STACK.deployment, "spec": {**STACK.deployment["spec"], "replicas": 0}})
    assert removed(world, widget()) == [("widget", STACK.finalizer)]
    assert abandon(world, widget()).restore[0].remedy.endswith("--replicas=1")


def test_a_controller_that_cannot_be_seen_may_be_running(world):
    balancer = terminating(m.service("web", "shop", finalizers=["service.kubernetes.io/load-balancer-cleanup"]))
    assert refusals(world, world.add(balancer)) == [Reason.CONTROLLER_RUNS]
    world.see(gaps=(Gap("apps", "forbidden", CATALOG.resolve("deployment"), forbidden=True),))
    assert refusals(world, widget()) == [Reason.CONTROLLER_RUNS]


def test_what_is_not_terminating_is_refused_and_not_swept_along(world):
    live = world.add(STACK.widget("live", "shop", finalizers=[STACK.finalizer]))
    assert refusals(world, SHOP, force=True) == refusals(world, live, force=True) == [Reason.NOT_TERMINATING]
    world.add(terminating(SHOP))
    assert removed(world, SHOP) == [("widget", STACK.finalizer)]


def test_kubernetes_keeps_its_own_finalizers(world):
    own = ["kubernetes.io/pvc-protection", "foregroundDeletion"]
    assert removed(world, world.add(widget(also=own))) == [("widget", STACK.finalizer)]
    claim = world.add(terminating(m.pvc("data", "shop", finalizers=own)))
    assert refusals(world, claim, force=True) == [Reason.KUBERNETES_FINALIZER]


@pytest.mark.parametrize("where", ["object", "namespace", "part"])
def test_protect_refuses_even_with_force(world, where):
    part = m.configmap("part", "shop", owner=world.add(widget()), **PROTECT)
    world.add({"object": widget(**PROTECT), "namespace": m.namespace("shop", **PROTECT), "part": part}[where])
    assert set(refusals(world, widget(), force=True, delete_data=True)) == {Reason.PROTECTED}


def test_policies_that_cannot_be_read_refuse(world):
    policies = Type("unwind.dev", "DeletionPolicy", "deletionpolicies", False)
    world.see(gaps=(Gap("unwind.dev", "forbidden", policies, forbidden=True),))
    assert refusals(world, widget(), force=True) == [Reason.UNLISTABLE]


def test_a_dead_webhook_that_would_deny_the_patch_refuses_but_a_dead_api_does_not(world):
    world.add(terminating(SHOP))
    world.see(gaps=(Gap("metrics.k8s.io", "its APIService is not available", version="v1"),))
    assert removed(world, SHOP) == [("widget", STACK.finalizer)]
    world.add(webhook(m.service("hook", "ops")))
    assert refusals(world, SHOP) == [Reason.DENIED]


def test_what_the_collector_would_then_take_keeps_its_policy_and_needs_consent(world):
    owner = world.add(widget())
    world.add(m.pvc("data", "shop", owner=owner))
    assert refusals(world, owner) == [Reason.NO_CONSENT]
    assert refusals(world, owner, delete_data=True) == []
    for policy in ("Retain", "Orphan"):
        world.add(m.pvc("data", "shop", owner=owner, annotations={"unwind.dev/policy": policy}))
        assert refusals(world, owner, delete_data=True) == [Reason.CANNOT_DETACH]


def test_it_goes_bottom_up_and_spares_what_a_running_controller_holds(world):
    namespace = terminating(m.namespace("shop", finalizers=["gone.io/x"]))
    db = world.add(namespace, widget("db"))
    world.add(widget("widget", owner=db), widget("app", depends_on="widget/widget"))
    assert [name for name, _ in removed(world, namespace)] == ["app", "widget", "db", "shop"]

    world.add(*STACK.operator, widget("app", also=["gone.io/x"]))
    result = abandon(world, namespace)
    assert STACK.finalizer not in {name for names in result.finalizers.values() for name in names}
    assert {blocker.reason for blocker in result.spared} == {Reason.CONTROLLER_RUNS}


def test_alike_is_what_doctor_groups(world):
    world.add(widget("far", "other"), terminating(m.configmap("c", "shop", finalizers=["other.io/x"])))
    first = [world.record(widget())]
    assert [record.name for record in stuck_alike(world.graph, first, "")] == ["widget", "far"]
    assert stuck_alike(world.graph, first, "shop") == first
