import msgspec
import pytest

from orchestrator.core.model.patches import UNDO_ANNOTATION, Undo
from orchestrator.core.model.plan import Action
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Trait
from tests.support import manifests as m
from tests.support.volumes import DRIVER, ERASE_FINALIZER, database, driver, mounting, volume
from tests.unit.packs.world import World, policy

SHOP = m.namespace("shop")
CLAIM = m.pvc("data-db-0", "shop", {"volumeName": "pv", "storageClassName": "fast"})
VOLUME = m.named("v1", "PersistentVolume", "pv")
RETAIN = {"spec": {"persistentVolumeReclaimPolicy": "Retain"}}


def bound(reclaim="Delete", *others, policies=(), **options):
    world = World(SHOP, *others, policies=policies)
    world.add(volume("pv", world.add(CLAIM), reclaim, **options))
    return world


def patches(step):
    return [
        (pre_delete.record.name, pre_delete.switch.patch)
        for pre_delete in step.pre_deletes
        if isinstance(pre_delete, Change)
    ]


@pytest.mark.parametrize("reclaim", ["Delete", "Recycle"])
@pytest.mark.parametrize("target", [CLAIM, SHOP])
def test_a_claim_that_erases_its_volume_needs_consent_once(reclaim, target):
    world = bound(reclaim)
    assert world.plan(target).reasons == [Reason.NO_CONSENT]
    assert world.plan(target, delete_data=True).reasons == []


def test_an_erased_volume_is_awaited_but_never_deleted_under_its_driver():
    world = bound()
    world.plan(CLAIM, delete_data=True).assert_order(CLAIM, VOLUME)
    assert Trait.PASSIVE in world.record(VOLUME).traits


def test_a_claim_whose_volume_cannot_be_seen_is_data():
    assert World(CLAIM).plan(CLAIM).reasons == [Reason.NO_CONSENT]


def test_a_claim_can_be_orphaned_while_it_has_no_volume_but_not_when_that_is_out_of_sight():
    orphan = {"orphan": ("persistentvolumeclaim",)}
    assert World(CLAIM).plan(CLAIM, **orphan).reasons == [Reason.NO_ORPHAN_SWITCH]
    world = World()
    pending = world.add(m.pvc("data-db-0", "shop"))
    assert world.plan(pending, **orphan).reasons == []
    world.add(volume("pv", pending))
    assert patches(world.plan(pending, **orphan).step(pending)) == [("pv", RETAIN)]


def test_a_volume_of_an_earlier_claim_with_the_same_name_says_nothing():
    world = bound("Retain")
    world.remove(CLAIM)
    assert world.plan(world.add(CLAIM)).reasons == [Reason.NO_CONSENT]


def test_a_retained_volume_needs_no_consent_and_stays():
    outcome = bound("Retain").plan(SHOP)
    assert (outcome.reasons, outcome.action(CLAIM), outcome.action(VOLUME)) == ([], Action.ORPHAN, None)


@pytest.mark.parametrize(
    ("options", "annotations"),
    [
        ({"orphan": ("persistentvolumeclaim",)}, {}),
        ({"orphan": ("persistentvolume",)}, {}),
        ({"delete_data": True}, {"unwind.dev/policy": "Retain"}),
        ({"delete_data": True}, {"unwind.dev/policy": "Orphan"}),
    ],
)
def test_keeping_the_disk_switches_the_reclaim_policy_before_the_claim_goes(options, annotations):
    outcome = bound(annotations=annotations).plan(CLAIM, **options)
    assert outcome.reasons == []
    assert ("pv", RETAIN) in patches(outcome.step(CLAIM))
    assert not any(step.destroys for step in outcome.plan.steps.values())


def test_a_protected_volume_is_not_erased_through_its_claim():
    outcome = bound(annotations={"unwind.dev/policy": "Protect"}).plan(CLAIM, delete_data=True)
    assert outcome.reasons == [Reason.PROTECTED]


def test_a_bound_volume_and_a_mounted_claim_are_held_from_outside():
    world = bound("Retain", web := m.deployment("web", "shop", pod_spec=mounting(CLAIM)))
    assert [blocker.ref for blocker in world.plan(VOLUME).plan.blockers][:1] == [world.ref(CLAIM)]
    assert [blocker.ref for blocker in world.plan(CLAIM).plan.blockers] == [world.ref(web)]
    world.plan(VOLUME, CLAIM, web).assert_order(web, CLAIM, VOLUME)


@pytest.mark.parametrize(("node", "phase"), [({"nodeName": "n1"}, "Succeeded"), ({}, "Failed")])
def test_a_finished_pod_still_holds_its_claim(node, phase):
    pod = m.pod("backup", "shop", mounting(CLAIM) | node, status={"phase": phase})
    assert bound("Retain", pod).plan(CLAIM).reasons == [Reason.DEPENDENT]


def test_a_statefulset_takes_its_claims_only_when_it_says_so():
    keeps, erases = database("shop"), database("shop", whenDeleted="Delete")
    outcome = bound("Delete", keeps).plan(keeps)
    assert (outcome.reasons, outcome.action(CLAIM)) == ([], None)

    world = bound("Delete", erases)
    assert world.plan(erases).reasons == [Reason.NO_CONSENT]
    world.plan(erases, delete_data=True).assert_order(erases, CLAIM, VOLUME)
    outcome = world.plan(erases, retain=("persistentvolumeclaim",))
    assert (outcome.reasons, outcome.action(CLAIM)) == ([], Action.KEEP)
    assert patches(outcome.step(erases)) == [
        ("db", {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}})
    ]


def test_a_statefulset_is_not_deleted_until_its_controller_has_seen_the_switch():
    """As a second run finds it, after the first was killed."""
    db = database("shop", whenDeleted="Delete")
    db["metadata"]["generation"] = 1
    world = bound("Delete", db)
    switch = world.record(db).detach

    db = database("shop", whenDeleted="Retain")
    note = msgspec.json.encode([Undo(switch, {})]).decode()
    db["metadata"] |= {"generation": 2, "annotations": {UNDO_ANNOTATION: note}}
    for observed, due in ((1, [switch]), (2, [])):
        current = world.add({**db, "status": {"observedGeneration": observed}})
        pre_deletes = world.plan(db, retain=("persistentvolumeclaim",)).step(db).pre_deletes
        assert [pre_delete.switch for pre_delete in pre_deletes if isinstance(pre_delete, Change)] == due
        assert switch.until[0].holds(current) == (not due)


def test_a_rule_cannot_erase_claims_by_scaling_down():
    rule = {"match": {"types": ["statefulsets"]}, "prepare": [{"patch": {"spec": {"replicas": 0}}}]}
    for when_scaled, reasons in (("Retain", []), ("Delete", [Reason.REQUIREMENT])):
        db = database("shop", whenScaled=when_scaled)
        assert bound("Delete", db, policies=[policy(rule)]).plan(db).reasons == reasons


@pytest.mark.parametrize("finalizers", [[], [ERASE_FINALIZER]])
def test_the_driver_and_the_class_outlast_the_volume(finalizers):
    storage_class = m.manifest("storage.k8s.io/v1", "StorageClass", "fast", provisioner=DRIVER)
    pieces = driver("storage")
    world = bound("Delete", storage_class, *pieces, finalizers=finalizers)
    outcome = world.plan(*pieces, storage_class, CLAIM, delete_data=True)
    outcome.assert_order(CLAIM, VOLUME, pieces)
    outcome.assert_order(CLAIM, storage_class)
    assert world.plan(pieces[0]).reasons == [Reason.DEPENDENT]


@pytest.mark.parametrize("goes_too", [[], [CLAIM]])
def test_a_pod_goes_before_the_driver_even_of_a_volume_that_stays(goes_too):
    plugin = m.deployment("x", "storage", pod_spec={"containers": [{"args": [f"--drivername={DRIVER}"]}]})
    pod = m.pod("web", "shop", mounting(CLAIM))
    outcome = bound("Retain", plugin, pod).plan(plugin, pod, *goes_too)
    assert outcome.reasons == []
    outcome.assert_order(pod, plugin)


def test_a_driver_is_also_known_by_its_arguments():
    plugin = m.deployment("x", "storage", pod_spec={"containers": [{"args": [f"--drivername={DRIVER}"]}]})
    assert bound("Delete", plugin).plan(plugin).reasons == [Reason.DEPENDENT]
