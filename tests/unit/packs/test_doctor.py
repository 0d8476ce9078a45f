import math

import pytest

from orchestrator.core.explain.causes import Why
from orchestrator.core.explain.findings import FindingStage
from orchestrator.core.model.coverage import Contact, Gap
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import Ref
from orchestrator.core.model.stamps import STAMP_ANNOTATION, StoredStamp
from orchestrator.packs.diagnosis.abandonment import stuck_alike
from orchestrator.packs.diagnosis.doctor import examine
from tests.support import manifests as m
from tests.support.operator_stack import OperatorStack
from tests.support.volumes import DRIVER, ERASE_FINALIZER, driver, volume
from tests.unit.packs.world import CATALOG, READY, World, terminating, webhook, written_by

STACK = OperatorStack("ops", "acme.io")
SHOP = m.namespace("shop")
STOPPED = {**STACK.deployment, "spec": {**STACK.deployment["spec"], "replicas": 0}}


def widget(name="widget", namespace="shop", **options):
    return STACK.widget(name, namespace, finalizers=[STACK.finalizer], **options)


@pytest.fixture
def world():
    return World(SHOP, STACK.crd, *STACK.operator, {**STACK.deployment, "status": READY}, widget("idle"))


def findings(world, namespace="", before=math.inf):
    return examine(world.graph, before, namespace).findings


def brief(world, **options):
    return [(each.stage, each.reason, each.count) for each in findings(world, **options)]


def test_a_healthy_cluster_and_a_recent_deletion_are_no_finding(world):
    assert brief(world) == []
    world.add(terminating(widget()))
    assert brief(world, before=0) == []
    [slow] = findings(world)
    assert (slow.stage, slow.reason, slow.objects) == (
        FindingStage.STUCK,
        Why.FINALIZER,
        ("shop/widget.acme.io/widget",),
    )
    assert slow.remedy.endswith("kubectl -n ops logs deployment.apps/widget-operator")


@pytest.mark.parametrize(
    ("removed", "reason"),
    [([STACK.deployment], Why.CONTROLLER_GONE), (STACK.operator, Why.CONTROLLER_GONE), ([STACK.role], Why.LOST_RIGHTS)],
)
def test_all_behind_one_operator_are_one_finding_on_which_why_agrees(world, removed, reason):
    world.remove(*removed)
    assert brief(world) == [(FindingStage.WILL_STICK, reason, 1)]
    world.add(
        terminating(SHOP), terminating(STACK.crd), *(terminating(widget(f"w{n}", f"n{n % 7}")) for n in range(300))
    )
    world.add(terminating(widget("idle")))
    assert brief(world) == [(FindingStage.STUCK, reason, 303)]
    assert world.why(SHOP).roots[0].reason is reason
    assert brief(world, namespace="shop") == [(FindingStage.STUCK, reason, 2)]


def test_the_remedy_covers_what_the_finding_counts(world):
    world.remove(*STACK.operator, widget("idle"))
    world.add(terminating(widget("a")))
    assert findings(world)[0].remedy.endswith(": unwind abandon shop/widget.acme.io/a")
    world.add(terminating(widget("b")))
    assert findings(world)[0].remedy.endswith("widget.acme.io/a --alike")
    assert findings(world, "shop")[0].remedy.endswith("widget.acme.io/a --alike -n shop")


@pytest.mark.parametrize("state", [terminating, dict])
@pytest.mark.parametrize("finalizers", [[["a.io/x", "a.io/y"]], [["a.io/x"], ["a.io/y"]]])
def test_a_finding_names_every_finalizer_of_the_missing_controller(state, finalizers):
    held = [state(m.configmap(f"c{n}", "shop", finalizers=each)) for n, each in enumerate(finalizers)]
    [found] = findings(World(SHOP, *held))
    assert (found.message.count("a.io/x"), found.message.count("a.io/y")) == (1, 1)


def test_healthy_objects_are_not_counted_as_stuck(world):
    world.remove(*STACK.operator)
    stuck = [terminating(widget(f"stuck-{n}")) for n in range(4)]
    world.add(terminating(SHOP), *stuck, *(widget(f"healthy-{n}", "other") for n in range(50)))
    [found] = findings(world)
    assert (found.count, found.waiting, found.at_risk) == (5, 1, 51)
    taken = stuck_alike(world.graph, [world.record(stuck[0])], "")
    assert found.objects == (*sorted(record.ref for record in taken), "namespace/shop")
    [early] = findings(world, before=0)
    assert (early.stage, early.count, early.at_risk) == (FindingStage.WILL_STICK, 4, 51)
    assert early.remedy.endswith("--alike")


@pytest.mark.parametrize("left", [slice(0, 0), slice(1, None)], ids=["uninstalled", "only its workload is gone"])
def test_one_missing_driver_is_one_finding(left):
    world = World(SHOP, *driver("csi")[left])
    attacher = "external-attacher/disk-csi-example-com"
    for name in "ab":
        claim = world.add(m.pvc(name, "shop"))
        world.remove(claim)
        world.add(terminating(volume(name, claim, finalizers=[ERASE_FINALIZER, attacher])))
    spec = {"attacher": DRIVER, "source": {"persistentVolumeName": "a"}}
    world.add(terminating(m.manifest("storage.k8s.io/v1", "VolumeAttachment", "a", finalizers=[attacher], spec=spec)))
    [found] = findings(world)
    assert found.count == 3
    assert found.remedy.endswith("--alike")


def test_abandon_alike_leaves_what_only_waits_for_a_healthy_controller(world):
    finalizers = [STACK.finalizer, "acme.io/second"]
    stuck = terminating(STACK.widget("stuck", "shop", finalizers=finalizers, depends_on="secret/gone"))
    world.add(stuck, terminating(STACK.widget("slow", "shop", finalizers=finalizers)))
    assert "slow" not in {record.name for record in stuck_alike(world.graph, [world.record(stuck)], "")}


def test_a_lost_cluster_holds_only_what_it_needs(world):
    needed, unrelated = (world.add(m.configmap(name, "shop")) for name in ("needed", "unrelated"))
    world.see(cluster="edge")
    world.add(m.configmap("app", "shop", depends_on="hub:shop/configmap/needed"), cluster="edge")
    world.see(Contact.LOST, "edge", error="connection refused")
    assert [finding.objects for finding in findings(world)] == [("shop/configmap/needed",)]
    assert world.why(unrelated).causes == ()
    assert all("cluster edge" in root.message for root in world.why(needed).roots)


def test_two_missing_controllers_are_two_findings(world):
    world.add(*(terminating(m.configmap(f"c{n}", "shop", finalizers=[f"f{n % 2}.io/x{n}"])) for n in range(5)))
    assert brief(world) == [(FindingStage.STUCK, Why.CONTROLLER_GONE, 3), (FindingStage.STUCK, Why.CONTROLLER_GONE, 2)]


def test_a_frozen_namespace_shares_the_finding_of_its_pod(world):
    world.add(terminating(SHOP), terminating(m.pod("web", "shop", finalizers=["mesh.io/drain"])))
    [found] = findings(world)
    assert (found.reason, found.count) == (Why.FROZEN, 2)
    assert found.remedy.endswith("unwind abandon shop/pod/web")


def test_an_operator_that_also_serves_a_webhook_is_one_fault(world):
    service = m.service("hook", "ops", app="widget-operator")
    world.add(service, webhook(service), terminating(widget()), STOPPED)
    [found] = findings(world)
    assert found.remedy.endswith("scale deployment.apps/widget-operator --replicas=1")


def test_dead_backends_are_found_before_anything_sticks(world):
    service = m.service("hook", "ops")
    world.add(webhook(service, failurePolicy="Ignore"))
    assert brief(world) == []
    conversion = {"strategy": "Webhook", "webhook": {"clientConfig": {"service": service["metadata"]}}}
    crd = {**STACK.crd, "spec": {**STACK.crd["spec"], "conversion": conversion}}
    dead = (m.api_service("metrics.k8s.io", service), crd, webhook(service))
    world.add(*dead)
    assert [(each.stage, each.ref) for each in findings(world)] == [
        (FindingStage.WILL_STICK, world.ref(o)) for o in dead
    ]


@pytest.mark.parametrize("finalizer", ["service.kubernetes.io/load-balancer-cleanup", "networking.gke.io/l4-ilb-v2"])
def test_a_managed_control_plane_is_not_called_gone(world, finalizer):
    world.add(m.service("web", "shop", finalizers=[finalizer]))
    assert brief(world) == []


def test_a_field_manager_is_never_blamed(world):
    stuck = terminating(written_by("kubectl-create", m.configmap("c", "shop", finalizers=["example.com/x"])))
    world.add(stuck)
    said = " ".join((findings(world)[0].message, *(cause.message for _, cause in world.why(stuck).walk())))
    assert "kubectl-create" not in said
    assert "no controller is known" in findings(world)[0].message


def test_objects_that_wait_for_each_other_are_not_lost(world):
    a, b = (m.configmap(name, "shop", finalizers=["foregroundDeletion"]) for name in "ab")
    owners = world.add(a), world.add(b)
    for obj, owner in zip((b, a), owners, strict=True):
        obj["metadata"]["ownerReferences"] = [m.owner_reference(owner)]
        world.add(terminating(obj))
    assert brief(world) == [(FindingStage.STUCK, Reason.CYCLE, 2)]


def test_released_volumes_are_left_behind(world):
    claim = world.add(m.pvc("data", "shop"))
    for name, phase in (("a", "Released"), ("b", "Released"), ("c", "Bound")):
        world.add({**volume(name, claim, "Retain"), "status": {"phase": phase}})
    [found] = findings(world)
    assert (found.stage, found.reason) == (FindingStage.LEFT_BEHIND, Why.RELEASED)
    assert found.remedy.endswith("unwind delete persistentvolume/a persistentvolume/b")


def test_a_stamp_never_makes_the_remedy_name_something_outside_its_namespace(world):
    prod, part = world.add(m.namespace("prod")), world.add(m.configmap("part", "shop"))
    uid = prod["metadata"]["uid"]
    for kept, expected in ((True, []), (False, ["unwind delete shop/configmap/part"])):
        stamp = StoredStamp(Ref("namespace", "prod"), uid, uid, kept=kept, on=part["metadata"]["uid"])
        world.add(m.configmap("part", "shop", annotations={STAMP_ANNOTATION: stamp.encode()}))
        assert [each.remedy.partition(": ")[2] for each in findings(world)] == expected


def test_what_cannot_be_seen_is_said_and_never_blamed(world):
    world.remove(*STACK.operator)
    world.see(gaps=(Gap("apps", "forbidden", CATALOG.resolve("deployment"), forbidden=True),))
    report = examine(world.graph, math.inf)
    assert report.findings == ()
    assert "you may not list deployments.apps" in report.unchecked[0]
    world.see(Contact.LOST, "edge", error="connection refused")
    assert brief(world) == [(FindingStage.WILL_STICK, Reason.UNREACHABLE, 0)]
