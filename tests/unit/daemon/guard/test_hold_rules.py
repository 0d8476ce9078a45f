"""The guard holds what was asked for in Unwind's own terms, and agrees with the planner."""

import pytest
from msgspec.structs import replace

from orchestrator.core.model.links import Link, Relation, named
from orchestrator.core.model.request import Dependents
from tests.support import manifests as m
from tests.support.operator_stack import OperatorStack
from tests.unit.daemon.guard.test_holds import ORDERED, ORPHAN, Guarded
from tests.unit.packs.world import policy, terminating

RETAIN = {"unwind.dev/policy": "Retain"}
HELM_KEEP = {"helm.sh/resource-policy": "keep"}
DISK = "shop/persistentvolumeclaim/disk"


def volume(claim, reclaim="Delete", **options):
    spec = {"claimRef": claim["metadata"], "persistentVolumeReclaimPolicy": reclaim}
    return m.manifest("v1", "PersistentVolume", "pv", spec=spec, **options)


@pytest.mark.parametrize("given", ["Retain", "Orphan"])
@pytest.mark.parametrize("where", ["claim", "namespace", "volume", "rule"])
def test_data_that_must_survive_is_held_until_a_plain_delete_would_spare_it(given, where):
    def on(place):
        return {"unwind.dev/policy": given} if place == where else {}

    rules = [policy({"match": {"types": ["persistentvolumeclaims"]}, "policy": given})] if on("rule") else []
    world = Guarded(m.namespace("shop", annotations=on("namespace")), m.configmap("other", "shop"), policies=rules)
    # The keep marker decides the policy, and must not hide Unwind's own.
    claim = world.add(m.pvc("disk", "shop", {"volumeName": "pv"}, annotations=on("claim") | HELM_KEEP))
    world.add(volume(claim, annotations=on("volume")))
    assert world.verdicts.items() >= {(DISK, "Kept"), ("namespace/shop", "Kept")}
    assert "shop/configmap/other" not in world.held
    world.add(volume(claim, "Retain", annotations=on("volume")))
    assert world.held == {}


def test_a_keep_marker_holds_only_in_an_ordered_namespace():
    consent = policy({"match": {"types": ["persistentvolumeclaims"]}, "policy": "Delete"})
    world = Guarded(m.namespace("shop", annotations=HELM_KEEP), policies=[consent])
    world.add(m.pvc("disk", "shop", annotations=HELM_KEEP))
    assert world.held == {}
    world.add(m.namespace("shop", labels=ORDERED))
    assert world.verdicts[DISK] == "Data"


def test_orphan_is_followed_down_a_chain_of_owners_but_not_to_an_ephemeral_volume():
    world = Guarded()
    root = world.add(m.configmap("root", "shop"))
    pod = world.add(m.pod("db-1", "shop", owner=world.add(m.configmap("between", "shop", owner=root))))
    world.add(m.pvc("disk", "shop", owner=pod), m.pvc("db-1-scratch", "shop", owner=pod))
    assert world.held == {}
    world.add(m.configmap("root", "shop", annotations=ORPHAN))
    assert set(world.held) == {DISK, "shop/configmap/between", "shop/configmap/root"}


def test_below_a_terminating_owner_only_the_data_stays_held():
    world = Guarded()
    root = world.add(m.configmap("root", "shop"))
    claim = world.add(m.pvc("disk", "shop", owner=world.add(m.configmap("between", "shop", owner=root))))
    world.add(volume(claim, annotations=RETAIN))
    assert "shop/configmap/between" in world.held
    world.add(terminating(root))
    assert set(world.held) == {DISK, "persistentvolume/pv"}


def test_a_tenant_cannot_hold_data_elsewhere_by_listing_it_as_a_part():
    world = Guarded(m.pvc("disk", "shop"))
    tenant = world.record(world.add(m.configmap("mine", "tenant", annotations=ORPHAN)))
    listed = Link(Relation.PART_OF, named("hub", "shop", "disk"), "in its inventory", reverse=True)
    world.graph.put(replace(tenant, links=(listed,)))
    assert world.held == {}


@pytest.mark.parametrize(
    "need",
    [
        {"config.kubernetes.io/depends-on": "/namespaces/shop/Secret/db"},
        {"config.kubernetes.io/apply-time-mutation": "- sourceRef: {kind: Secret, name: db}"},
    ],
)
def test_another_tools_need_holds_only_in_an_ordered_namespace(need):
    world = Guarded(m.namespace("shop"), m.secret("db", "shop"), m.configmap("app", "shop", annotations=need))
    assert world.held == {}
    world.add(m.namespace("shop", labels=ORDERED))
    assert world.verdicts["shop/secret/db"] == "Ordered"


def test_a_need_never_holds_a_namespace_that_contains_both_its_ends():
    app = m.configmap("app", "shop", depends_on="secret/db namespace/shop")
    world = Guarded(m.namespace("shop"), m.secret("db", "shop"), app)
    assert list(world.held) == ["shop/secret/db"]
    world.add(terminating(m.namespace("shop")))
    assert world.held == {}

    world.add(m.namespace("shop"), m.secret("db", "shop", labels=ORDERED))
    world.add(m.configmap("app", "team", depends_on="shop/secret/db"))
    assert set(world.held) == {"shop/secret/db", "namespace/shop"}


def test_a_deferred_delete_waits_for_the_finalizer_that_it_was_denied_for():
    stack = OperatorStack("shop", "acme.io")
    widget, objects = stack.widget(finalizers=[stack.finalizer]), [*stack.operator, m.secret("token", "shop")]
    world = Guarded(m.namespace("shop", labels=ORDERED), stack.crd, *objects, widget)
    for obj in objects:
        assert world.verdicts[world.ref(obj)] == "Ordered"
        assert world.plan(obj, replay="Background", dependents=Dependents.WAIT).waits(obj, widget)
