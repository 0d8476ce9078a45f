"""Controlling owners go first."""

import pytest

from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Trait
from tests.unit.core.world import actions, deleted, noted, pre_deletes, reasons, step, waits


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
