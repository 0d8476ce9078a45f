"""What each class asks of a run, and the order that needs no pack."""

import pytest
from msgspec.structs import replace

from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.request import Dependents
from orchestrator.daemon.guard.hold_rules import HoldRules
from orchestrator.packs.evidence.classify import read_spec, with_reading
from orchestrator.packs.evidence.data import find_evidence
from orchestrator.packs.evidence.fields import spec_schema
from tests.support import manifests as m
from tests.unit.packs.world import CATALOG, World, policy, terminating

FINALIZED = {"finalizers": ["acme.io/cleanup"]}
STORAGE = {"storage": "5Gi"}
WIDGET = CATALOG.resolve("widget")


def widget(name="w", namespace="shop", **options):
    return m.manifest("acme.io/v1", "Widget", name, namespace, **options)


def namespace(value=None, **options):
    return m.namespace("shop", annotations=value and {"unwind.dev/policy": value}, **options)


@pytest.mark.parametrize(
    ("options", "named", "swept"),
    [
        ({}, False, False),
        (FINALIZED, False, True),
        ({"spec": STORAGE}, True, True),
        ({"spec": STORAGE, "annotations": {"unwind.dev/data": "false"}, **FINALIZED}, False, False),
    ],
)
def test_who_needs_consent(options, named, swept):
    world = World(shop := namespace(), obj := widget(**options))
    assert world.plan(obj).reasons == [Reason.NO_CONSENT] * named
    assert world.plan(shop).reasons == world.plan(shop, destroy=("bucket",)).reasons == [Reason.NO_CONSENT] * swept
    assert world.plan(shop, destroy=("widgets",)).reasons == world.plan(shop, delete_data=True).reasons == []
    world.add(namespace("Delete"))
    assert world.plan(shop).reasons == []
    world.add(namespace("Protect"))
    assert (Reason.PROTECTED in world.plan(obj, delete_data=True).reasons) == swept


def test_a_disclaimer_frees_neither_a_claim_nor_what_a_rule_calls_data():
    disclaimer = {"annotations": {"unwind.dev/data": "false"}}
    objects = (widget(**disclaimer), m.pvc("disk", "shop", **disclaimer))
    world = World(*objects, policies=[policy({"match": {"types": ["widgets"]}, "data": True})])
    assert world.plan(*objects).reasons == [Reason.NO_CONSENT] * 2


def test_the_guard_never_holds_unknown_and_a_deferred_delete_takes_it():
    world = World(shop := namespace("Protect"), obj := widget(**FINALIZED))
    assert not list(HoldRules(world.graph).holds_from(world.record(obj), set()))
    world.add(namespace())
    assert world.plan(shop, replay="Background").reasons == []


def test_a_spec_that_is_unread_or_has_changed_is_never_harmless():
    world = World(obj := widget())
    record = world.record(obj)
    reading = read_spec(record, {}, {}, CATALOG, [])
    for stale in (None, replace(reading, revision=replace(reading.revision, generation="0"))):
        world.graph.put(with_reading(record, stale))
        outcome = world.plan(obj, delete_data=True)
        assert outcome.reasons == [Reason.UNLISTABLE]
        assert outcome.plan.unread == [world.record(obj)]


def test_an_instance_that_only_its_crd_reaches_is_an_outside_dependent():
    crd, listed, other = m.crd("acme.io", "Widget"), widget("listed"), widget("other", "team")
    world = World(crd, shop := namespace(), listed, other)
    for targets in ((crd, listed), (crd, shop)):
        [blocker] = world.plan(*targets).plan.blockers
        assert (blocker.ref, blocker.reason) == (world.ref(other), Reason.DEPENDENT)
    assert world.plan(crd, listed, other).reasons == world.plan(crd, dependents=Dependents.DELETE).reasons == []


def test_stateless_applications_and_monitoring_need_no_consent():
    prometheus = {"retention": "10d", "replicas": 2, "storage": {"emptyDir": {"sizeLimit": "5Gi"}}}
    app = (m.deployment("web", "shop"), m.service("web", "shop"), m.secret("web", "shop"), widget(spec=prometheus))
    assert World(shop := namespace(), *app).plan(shop).reasons == []


@pytest.mark.parametrize(
    ("spec", "referent"),
    [
        ({"target": {"kind": "NodePool", "name": "x"}}, m.manifest("karpenter.sh/v1", "NodePool", "x")),
        ({"storageClassRefs": [{"name": "x"}]}, m.manifest("storage.k8s.io/v1", "StorageClass", "x")),
        ({"a": [{"sourceBucketName": "x"}]}, m.manifest("acme.io/v1", "Bucket", "x", "shop")),
        ({"passwordSecretKeyRef": {"name": "x", "namespace": "infra"}}, m.secret("x", "infra")),
        ({"existingSecret": "x"}, m.secret("x", "shop")),
        ({"configMapKeyRef": {"name": "x"}}, m.configmap("x", "shop")),
        ({"serviceAccount": "x"}, m.service_account("x", "shop")),
    ],
)
def test_a_finalized_resource_goes_before_what_it_names(spec, referent):
    world = World(referent, user := widget(spec=spec, **FINALIZED), bystander := widget("plain", spec=spec))
    assert [wait.record for wait in world.plan(user, bystander, referent).step(referent).after] == [world.record(user)]


def test_a_value_that_may_be_a_secret_is_not_kept():
    world = World(obj := widget(spec={"clientSecret": "hunter2", "password": "hunter2"}, **FINALIZED))
    assert world.record(obj).links == ()


def test_a_convention_is_the_weakest_edge_in_a_cycle():
    user = widget(spec={"configMapName": "x"}, **FINALIZED)
    world = World(user, config := m.configmap("x", "shop", depends_on="widget/w"))
    outcome = world.plan(user, config)
    outcome.assert_order(config, user)
    assert "to break a cycle" in outcome.text


def test_finalized_resources_go_before_what_is_beside_them_in_any_scope():
    objects = (widget(**FINALIZED), m.deployment("operator", "shop"), m.configmap("settings", "shop"))
    World(*objects).plan(*objects).assert_order(objects[0], list(objects[1:]))


def test_why_explains_the_orphan_finalizer():
    world = World(obj := terminating(m.deployment("web", "shop", finalizers=["orphan"])))
    assert "Orphan propagation" in world.why(obj).summary


@pytest.mark.parametrize(
    ("crd", "example", "finalized"),
    [
        ("postgres-operator/manifests/*.crd.yaml", "postgres-operator/manifests/minimal-*.yaml", False),
        ("strimzi/install/*/*-kafkanodepool.yaml", "strimzi/examples/kafka/*.yaml", False),
        ("strimzi/install/*/*-kafkatopic.yaml", "strimzi/examples/topic/*.yaml", True),
    ],
)
def test_real_examples_are_data_without_the_catalogue(ecosystem, crd, example, finalized):
    [definition], obj = ecosystem.load(crd), ecosystem.load(example)[0]
    group, _, version = obj["apiVersion"].partition("/")
    type = replace(WIDGET, group=group, kind=obj["kind"])
    assert find_evidence(type, obj["spec"], spec_schema(definition, version), finalized=finalized)
