import pytest

from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, Ref
from orchestrator.core.model.request import DRAIN, Memory, Request, Target
from orchestrator.core.planner.drain_risks import risks_of_destroying
from orchestrator.core.planner.make_plan import make_plan
from tests.support import manifests as m
from tests.support.operator_stack import OperatorStack
from tests.support.volumes import mounting
from tests.unit.packs.world import CATALOG, Outcome, World

STACK = OperatorStack("ops", "acme.io")
WIDGET = STACK.widget("widget", "shop", finalizers=[STACK.finalizer])
DNS = m.deployment("dns", "ops", pod_spec={"containers": [{"name": "external-dns", "image": "external-dns"}]})
INGRESS = m.manifest("networking.k8s.io/v1", "Ingress", "web", "shop", spec={})


@pytest.fixture
def world():
    return World(m.namespace("shop"), m.namespace("kube-system"), m.configmap("inert", "shop"), *STACK.operator, WIDGET)


def risks(world):
    return risks_of_destroying(world.graph, HUB, Request(()))


def drain(world, memory=None, **options):
    request = Request((Target(HUB, DRAIN, name=HUB),), **{"delete_data": True, **options})
    return Outcome(world, make_plan(world.graph, request, memory))


def going(outcome):
    return {step.record.name for step in outcome.plan.steps.values() if step.action is not Action.KEEP}


def test_a_drain_takes_holders_and_what_is_in_their_way_with_the_usual_consent(world):
    claim = m.pvc("data", "shop")
    db = m.deployment("db", "shop", pod_spec=mounting(claim))
    world.add(claim, db, m.deployment("idle", "shop"), DNS, INGRESS)
    outcome = drain(world)
    assert (outcome.reasons, going(outcome)) == ([], {"widget", "data", "db", "web"})
    outcome.assert_order(db, claim)
    assert drain(world, delete_data=False).reasons == [Reason.NO_CONSENT] * 2


def test_nodes_and_what_made_them_stay_and_are_reported(world):
    pool = world.add(m.manifest("karpenter.sh/v1", "NodePool", "spot", finalizers=["other.io/x"]))
    world.add(m.manifest("v1", "Node", "n", owner=pool, finalizers=["karpenter.sh/termination"]))
    outcome = drain(world)
    assert going(outcome) == {"widget"}
    assert "node/n, a node, cannot do without it, so delete it last" in outcome.text
    world.remove(WIDGET)
    [risk] = risks(world)
    assert risk.startswith("nodepool.karpenter.sh/spot still holds")
    assert outcome.plan.risks == {HUB: [risk]}


def test_a_cleaning_controller_keeps_its_own_volume_until_another_drain(world):
    claim, operator, memory = m.pvc("state", "ops"), STACK.deployment, Memory()
    operator["spec"]["template"]["spec"] |= mounting(claim)
    world.add(claim, operator)
    assert going(drain(world, memory)) == {"widget"}
    world.remove(WIDGET)
    assert going(drain(world, memory)) == set()
    assert "drain again" in risks(world)[0]
    assert going(drain(world)) == {"state", "widget-operator"}


def test_what_would_go_with_the_cluster_refuses_a_drain_unless_it_is_empty_or_waived(world):
    keep = {"helm.sh/resource-policy": "keep"}
    for kind in ("Bucket", "Widget"):
        definition = m.crd("acme.io", kind)
        definition["metadata"]["annotations"] = keep
        world.add(definition)
    assert (drain(world).reasons, drain(world).plan.risks) == ([], {HUB: []})

    notes = world.record(world.add(m.configmap("notes", "shop", annotations=keep)))
    waiver = (Target(HUB, notes.type, "shop", "notes"),)
    assert (drain(world).reasons, drain(world, ignore_dependents=waiver).reasons) == ([Reason.CANNOT_KEEP], [])
    world.remove(WIDGET)
    assert risks_of_destroying(world.graph, HUB, Request((), ignore_dependents=waiver)) == []
    world.add(m.configmap("notes", "shop", annotations={"unwind.dev/policy": "Protect"}))
    assert drain(world, ignore_dependents=waiver).reasons == [Reason.PROTECTED]


def test_a_service_holds_its_load_balancer_until_the_finalizer_is_gone(world):
    finalizers = ["service.kubernetes.io/load-balancer-cleanup"]
    world.add(m.service("was-balanced", "shop", finalizers=finalizers), m.service("plain", "shop"))
    assert going(drain(world)) == {"widget", "was-balanced"}


def test_the_digest_covers_every_holder(world):
    before = drain(world).plan.digest
    world.add(DNS, INGRESS)
    assert drain(world).plan.digest != before


def test_what_cannot_be_listed_refuses_a_drain_and_is_never_safe(world):
    world.remove(WIDGET)
    assert risks(world) == []
    world.see(gaps=(Gap("", "forbidden", CATALOG.resolve("service"), forbidden=True),))
    assert drain(world).reasons == [Reason.UNLISTABLE]
    assert risks(world) == ["services cannot be listed: forbidden"]


def test_a_host_waits_for_the_dns_records_of_its_cluster():
    world = World(host := m.configmap("host", "shop"))
    world.see(cluster="edge", host=Ref("configmap", "host", "shop"))
    world.add(DNS, INGRESS, cluster="edge")
    [wait] = world.plan(host).step(host).after
    assert (wait.record.name, wait.settle) == ("web", 70)
