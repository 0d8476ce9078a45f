"""An owner goes before what it controls, and before what its operator made."""

import cProfile
import pstats

import pytest

from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Trait
from tests.unit.core import kinds as k
from tests.unit.core.world import World, actions, deleted, noted, pre_deletes, reasons, step, waits


@pytest.fixture
def owner(world):
    return world.add("widget/owner")


def apply_marks(world, plan, name):
    for mark in step(plan, name).pre_deletes:
        if stamp := getattr(mark, "stamp", None):
            links = tuple(link for link in mark.record.links if str(link.to).partition("/")[2] not in mark.unlink)
            world.change(mark.record, stamp=stamp, links=links)


def test_the_owner_goes_first_in_the_background_and_the_plan_says_so(world, owner):
    world.add("cm/child", controller=owner)
    plan = world.plan("widget/owner")
    assert deleted(plan) == ["owner", "child"] and noted(plan, "goes before the parts that it controls")
    assert step(plan, "owner").propagation == "Background" and step(plan, "child").cascade


def test_the_owner_waits_for_what_needs_a_child_and_a_childs_need_for_the_child(world, owner):
    world.add("cm/grandchild", controller=world.add("cm/child", controller=owner), depends_on="cm/db")
    world.add("cm/user", depends_on="cm/grandchild")
    world.add("cm/db")
    plan = world.plan("widget/owner", "cm/user", "cm/db")
    assert (waits(plan, "owner"), waits(plan, "db")) == ({"user"}, {"grandchild"})


def test_what_the_owner_needs_waits_for_its_children(world):
    world.add("cm/db")
    world.add("pod/web-1", controller=world.add("rs/web", depends_on="cm/db"))
    assert waits(world.plan("rs/web", "cm/db"), "db") == {"web", "web-1"}


def test_ordered_siblings_are_detached(world, owner):
    world.add("cm/db", controller=owner)
    world.add("cm/app", controller=owner, depends_on="cm/db")
    plan = world.plan("widget/owner")
    assert deleted(plan) == ["owner", "app", "db"] and step(plan, "owner").propagation == "Orphan"
    assert all(mark.unlink == {"owner"} and mark.stamp for mark in step(plan, "owner").pre_deletes)


def test_a_tools_own_switch_detaches_its_inventory_after_the_stamps(world):
    world.add("cm/db")
    world.add("cm/app", depends_on="cm/db")
    world.add("bundle/git", operated=True, spec={"inventory": [("a", "cm", "db"), ("a", "cm", "app")]})
    assert pre_deletes(world.plan("bundle/git"), "git") == [("Mark", "db"), ("Mark", "app"), ("Change", "git")]


def test_an_inventory_item_with_another_live_owner_is_spared(world, owner):
    world.add("cm/item", owners=[owner])
    world.add("bundle/git", operated=True, spec={"inventory": [("a", "cm", "item")]})
    plan = world.plan("bundle/git")
    assert deleted(plan) == ["git"] and ("Change", "git") in pre_deletes(plan, "git")


def test_an_owner_that_cannot_be_detached_blocks_a_declared_order(world, owner):
    world.change(owner, traits=frozenset({Trait.SELF_ORDERING}))
    world.add("cm/db", controller=owner)
    world.add("cm/app", controller=owner, depends_on="cm/db")
    assert reasons(world.plan("widget/owner")) == [Reason.CANNOT_DETACH]


def test_a_child_that_declares_a_need_for_its_owner_goes_first(world, owner):
    world.add("cm/child", controller=owner, depends_on="widget/owner")
    assert deleted(world.plan("widget/owner")) == ["child", "owner"]


def test_a_second_run_finds_stamped_parts_with_their_needs_and_without_consent(world):
    world.add("cm/db")
    owner = world.add("widget/owner", depends_on="cm/db", policy="Delete")
    world.add("cm/child", controller=owner, data="true")
    apply_marks(world, world.plan("widget/owner", "cm/db", delete_data=True), "owner")
    world.graph.remove(owner.id)
    again = world.plan("widget/owner", "cm/db")
    assert deleted(again) == ["child", "db"] and reasons(again) == [Reason.NO_CONSENT]


def test_a_stamp_carries_orphan(world):
    owner = world.add("widget/owner", policy="Orphan")
    world.add("bucket/child", controller=owner)
    apply_marks(world, world.plan("widget/owner"), "owner")
    world.graph.remove(owner.id)
    assert actions(world.plan("widget/owner")) == {"child": "orphan"}


def test_a_kept_child_stays_in_the_plan_once_unlinked(world, owner):
    world.add("cm/db")
    world.add("cm/child", controller=owner, policy="Retain", depends_on="cm/db")
    apply_marks(world, world.plan("widget/owner", "cm/db"), "owner")
    # Its controller may link it again at any moment.
    assert step(world.plan("widget/owner", "cm/db"), "owner").propagation == "Orphan"
    world.graph.remove(owner.id)
    again = world.plan("widget/owner", "cm/db")
    assert not again.blockers and actions(again) == {"child": "keep", "db": "keep"}


def test_the_stamp_on_a_kept_part_does_not_keep_it_from_a_later_run(world, owner):
    world.add("cm/part", owners=[owner])
    apply_marks(world, world.plan("widget/owner", retain=("cm",)), "owner")
    assert deleted(world.plan("widget/owner")) == ["part", "owner"]
    world.graph.remove(owner.id)
    assert deleted(world.plan("widget/owner")) == []
    assert deleted(world.plan("cm/part")) == ["part"]


def operated_by(manager, author="alice"):
    return {"managedFields": [k.created_by(author, []), {"manager": manager, "subresource": "status"}]}


@pytest.mark.parametrize(
    ("part", "maker", "finalized", "operator", "made"),
    [
        ("bucket", "op", True, "op", True),
        ("bucket", "example-manager", True, "op", True),
        ("bucket", "backup-tool", True, "op", False),
        ("bucket", "kubectl-create", True, "kubectl-create", False),
        ("bucket", "alice", True, "op", False),
        ("bucket", "", True, "op", True),
        ("bucket", "backup-tool", True, None, True),
        ("cm", "backup-tool", True, "op", False),
        ("cm", "backup-tool", False, "op", True),
        ("cm", "helm", False, "op", False),
        ("cm", "alice", False, "op", False),
    ],
)
def test_field_managers_tell_who_made_a_part(world, part, maker, finalized, operator, made):
    owner = world.add("widget/owner", metadata=operated_by(operator) if operator else {})
    world.add(f"{part}/part", owners=[owner], manager=maker, operated=finalized)
    assert deleted(world.plan("widget/owner")) == (["owner", "part"] if made else ["part", "owner"])


def test_a_finalized_resource_that_a_person_wrote_goes_first_though_the_operator_linked_it(world):
    owner = world.add("widget/owner", metadata=operated_by("op"))
    linked = k.created_by("op", [{"uid": "owner"}])
    del linked["fieldsV1"]["f:spec"]
    entries = {"managedFields": [linked, k.created_by("kubectl-create", [])]}
    world.add("bucket/theirs", owners=[owner], operated=True, metadata=entries)
    world.add("pvc/adopted", owners=[owner], metadata=entries)
    assert deleted(world.plan("widget/owner")) == ["theirs", "owner", "adopted"]


def test_an_operator_that_wrote_an_owner_also_made_its_parts(world):
    owner = world.add("widget/owner", metadata=operated_by("op", author="other-controller"))
    world.add("bucket/part", owners=[owner], manager="other-controller", operated=True)
    assert deleted(world.plan("widget/owner")) == ["owner", "part"]


def test_a_shared_claim_is_unlinked_and_its_owner_is_not_detached(world, owner):
    world.add("pvc/shared", controller=owner, owners=[world.add("cm/other")])
    world.add("pvc/own", controller=owner)
    plan = world.plan("widget/owner", delete_data=True)
    assert step(plan, "owner").propagation == "Background" and step(plan, "own").cascade
    assert [mark.record.name for mark in step(plan, "owner").pre_deletes if mark.unlink] == ["shared"]


def mounting(claim):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


@pytest.mark.parametrize("between", [False, True])
def test_an_attached_claim_follows_the_owner_whose_pod_mounts_it(world, owner, between):
    world.add("pod/db-0", controller=world.add("rs/db", controller=owner), spec=mounting("data"))
    world.add("pvc/data", owners=[world.add("cm/between", owners=[owner]) if between else owner])
    plan = world.plan("widget/owner", delete_data=True)
    assert not plan.blockers and "db-0" in waits(plan, "data") and "data" not in waits(plan, "owner")
    assert {each.propagation for each in plan.steps.values()} == {"Background"}


def test_a_declaration_against_a_claims_wait_for_its_pod_is_a_cycle(world):
    world.add("pod/db-0", spec=mounting("data"))
    world.add("pvc/data", depends_on="pod/db-0")
    assert reasons(world.plan("pod/db-0", "pvc/data", delete_data=True)) == [Reason.CYCLE]


@pytest.mark.parametrize(("finalized", "propagation"), [(False, "Background"), (True, "Orphan")])
def test_an_inferred_order_among_children_detaches_them_only_for_a_finalizer(world, owner, finalized, propagation):
    world.add("secret/key", controller=owner)
    world.add("widget/user", controller=owner, operated=finalized, spec={"infers": [("VITAL", "secret", "key")]})
    assert step(world.plan("widget/owner"), "owner").propagation == propagation


@pytest.mark.parametrize(("declared", "left"), [({}, []), ({"depends_on": "cm/other"}, ["child"])])
def test_a_child_that_lost_its_owner_stays_unless_the_run_detached_it(world, owner, declared, left):
    world.add("cm/other", controller=owner)
    world.add("cm/child", controller=owner, **declared)
    (mark,) = (mark for mark in step(world.plan("widget/owner"), "owner").pre_deletes if mark.record.name == "child")
    world.add("cm/child", metadata={"annotations": mark.stamp.annotations(k.CONFIGMAP.key)})
    world.graph.remove(owner.id)
    assert deleted(world.plan("widget/owner")) == left


def test_an_attached_part_that_comes_back_follows_its_owner(world, owner):
    part = world.add("cm/part", owners=[owner])
    state = world.state("widget/owner")
    assert state.may_delete(part.id, "Background")
    world.graph.remove(part.id)
    world.add("cm/part", owners=[owner], metadata={"uid": "again"})
    assert deleted(state.plan) == ["owner", "part"]


def test_a_claim_that_the_finalizer_unlinks_changes_nothing_for_the_other_children(world, owner):
    world.add("pod/db-0", controller=owner, spec=mounting("data"))
    world.add("pvc/data", controller=owner)
    world.add("secret/password", controller=owner)
    state = world.state("widget/owner", delete_data=True)
    world.change(owner, deleted_at=1.0)
    world.add("pvc/data", metadata={"resourceVersion": "2"})
    assert actions(state.plan) == dict.fromkeys(("owner", "db-0", "password"), "delete") and not state.blockers


def test_ten_times_the_owners_of_one_part_take_at_most_twelve_times_the_calls():
    def calls(count):
        world = World()
        owners = [world.add(f"widget/o{n}", manager="operator") for n in range(count)]
        world.add("cm/part", owners=owners[1:], controller=owners[0], manager="operator")
        with cProfile.Profile() as profile:
            world.plan(*(owner.ref for owner in owners))
        return pstats.Stats(profile).total_calls

    assert calls(500) <= 12 * calls(50)
