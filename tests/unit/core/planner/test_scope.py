"""The three relations, the scope, outsiders, cycles and what cannot be seen."""

import pytest

from orchestrator.core.model.coverage import Contact, Gap
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.request import Dependents
from tests.unit.core import kinds as k
from tests.unit.core.world import actions, deleted, noted, reasons, waits


def infers(strength, name):
    return {"infers": [(strength, "cm", name)]}


@pytest.mark.parametrize("seen_first", ["dependent", "dependency"])
def test_a_need_orders_and_brings_nothing_in(world, seen_first):
    additions = [("edge:cm/app", {"depends_on": "hub:a/cm/db"}), ("cm/db", {})]
    for text, options in additions if seen_first == "dependent" else reversed(additions):
        world.add(text, **options)
    assert deleted(world.plan("edge:cm/app")) == ["app"]
    assert world.plan("cm/db", "edge:cm/app").as_json()["steps"][1] == {
        "ref": "a/configmap/db",
        "action": "delete",
        "reason": "target",
        "class": "harmless",
        "after": [{"ref": "edge:a/configmap/app", "reason": "unwind.dev/depends-on"}],
    }


def test_parts_go_first_from_any_namespace_or_cluster(world):
    world.add("cm/part", owners=[world.add("cm/owner")])
    world.add("edge:b/cm/far", owned_by="hub:a/cm/part")
    assert deleted(world.plan("cm/owner")) == ["far", "part", "owner"]


def test_a_part_with_another_live_owner_stays(world):
    world.add("cm/shared", owners=[world.add("cm/one"), world.add("cm/two")])
    assert deleted(world.plan("cm/one")) == ["one"]
    assert deleted(world.plan("cm/one", "cm/two")) == ["shared", "one", "two"]


def test_an_owner_that_cannot_be_seen_counts_as_alive(world):
    hidden = world.add("widget/hidden")
    world.add("cm/shared", owners=[world.add("cm/one"), hidden])
    world.graph.remove(hidden.id)
    assert "shared" in deleted(world.plan("cm/one"))
    world.view("hub", gaps=(Gap(k.GROUP, "forbidden", k.WIDGET, forbidden=True),))
    assert deleted(world.plan("cm/one")) == ["one"]


def test_a_volume_is_part_of_the_claim_that_would_erase_it(world):
    world.claim("erased")
    world.claim("left", "Retain")
    assert actions(world.plan("pvc/erased", "pvc/left")) == {
        "erased": "delete",
        "erased-pv": "delete",
        "left": "orphan",
    }


def test_a_declared_outsider_blocks_unless_included_waived_or_awaited(world):
    world.add("cm/db")
    world.add("cm/app", depends_on="cm/db")
    world.add("cm/dns", depends_on="cm/app")
    (blocker,) = world.plan("cm/db").blockers
    assert (blocker.ref, blocker.reason) == ("a/configmap/app", Reason.DEPENDENT)
    assert "--ignore-dependent a/configmap/app" in blocker.remedy
    assert deleted(world.plan("cm/db", dependents=Dependents.DELETE)) == ["dns", "app", "db"]

    waived = world.plan("cm/db", ignore_dependents=world.targets("cm/app"))
    assert not waived.blockers and not waits(waived, "db") and noted(waived, "is ignored, as asked")
    patient = world.plan("cm/db", dependents=Dependents.WAIT)
    assert not patient.blockers and waits(patient, "db") == {"app"}


def test_a_dependent_brings_its_controller(world):
    world.add("cm/db")
    world.add("pod/web-1", controller=world.add("rs/web"), depends_on="cm/db")
    assert world.plan("cm/db").blockers[0].ref == "a/replicaset.apps/web"
    assert deleted(world.plan("cm/db", dependents=Dependents.DELETE)) == ["web", "web-1", "db"]


def test_an_inferred_need_blocks_only_when_vital(world):
    world.add("cm/x")
    world.add("cm/user", spec=infers("USES", "x"))
    plan = world.plan("cm/x")
    assert not plan.blockers and noted(plan, "a/configmap/user is not being deleted and will lose")
    world.add("cm/user", spec=infers("VITAL", "x"))
    assert reasons(world.plan("cm/x")) == [Reason.DEPENDENT]


def test_a_manager_that_would_put_a_target_back_blocks(world):
    world.add("cm/x")
    world.add("bundle/git", spec={"inventory": [("a", "cm", "x")], "prune": False})
    assert reasons(world.plan("cm/x")) == [Reason.PUT_BACK]
    both = world.plan("cm/x", "bundle/git")
    assert not both.blockers and deleted(both) == ["git", "x"]


def test_a_declared_cycle_names_exactly_its_members(world):
    for name, needs in {"before": "cm/x", "x": "cm/y", "y": "cm/x cm/after", "after": ""}.items():
        world.add(f"cm/{name}", depends_on=needs)
    (blocker,) = world.plan("cm/before", "cm/x", "cm/y", "cm/after").blockers
    assert blocker.reason is Reason.CYCLE
    assert blocker.message.endswith("cycle: a/configmap/x, a/configmap/y")


def test_needing_oneself_is_a_cycle(world):
    world.add("cm/x", depends_on="cm/x")
    assert reasons(world.plan("cm/x")) == [Reason.CYCLE]


def test_a_cycle_drops_its_weakest_inferred_edge_and_says_so(world):
    world.add("cm/x", depends_on="cm/y")
    world.add("cm/y", spec=infers("USES", "z"))
    world.add("cm/z", spec=infers("VITAL", "x"))
    plan = world.plan("cm/x", "cm/y", "cm/z")
    assert not plan.blockers and deleted(plan) == ["z", "x", "y"]
    assert noted(plan, "a/configmap/z does not wait for a/configmap/y")


def test_an_unparsable_declaration_refuses_inside_and_is_reported_outside(world):
    world.add("cm/db")
    world.add("cm/app", depends_on="nonsense, cm/db")
    assert reasons(world.plan("cm/app")) == [Reason.INVALID_DECLARATION]
    plan = world.plan("cm/db")
    assert reasons(plan) == [Reason.DEPENDENT] and noted(plan, "'nonsense' is not a reference")


def test_a_misspelt_type_is_refused(world):
    world.add("cm/db")
    world.add("cm/app", depends_on="configmpa/db")
    assert reasons(world.plan("cm/app", "cm/db")) == [Reason.INVALID_DECLARATION]


def test_declarations_copied_to_a_replica_set_are_ignored(world):
    world.add("rs/web-1", controller=world.add("deploy/web"), policy="Protect", depends_on="nonsense")
    assert not world.plan("deploy/web").blockers


def test_a_target_that_is_gone_is_a_note(world):
    plan = world.plan("cm/x")
    assert not plan.blockers and plan.as_json()["notes"] == ["a/configmap/x is already gone"]


def test_a_target_that_cannot_be_listed_is_not_gone(world):
    world.view("hub", gaps=(Gap("", "forbidden", k.CONFIGMAP, forbidden=True),))
    assert reasons(world.plan("cm/x")) == [Reason.UNLISTABLE]


def test_what_cannot_be_read_outside_the_scope_is_named(world):
    world.add("cm/x")
    world.view("hub", gaps=(Gap("", "forbidden", k.SECRET, forbidden=True),))
    plan = world.plan("cm/x")
    assert not plan.blockers and noted(plan, "unchecked in this cluster")


def test_an_unreachable_cluster_refuses_unless_ignored(world):
    world.add("cm/x")
    world.view("edge", contact=Contact.LOST)
    assert reasons(world.plan("cm/x")) == [Reason.UNREACHABLE]
    assert not world.plan("cm/x", ignore_clusters=frozenset({"edge"})).blockers


def test_for_a_teardown_a_lost_cluster_holds_what_it_needed_and_an_unread_one_everything(world):
    world.add("cm/free")
    world.add("cm/needed")
    world.add("edge:cm/app", depends_on="hub:a/cm/needed")
    world.view("edge", contact=Contact.LOST)
    assert not world.plan("cm/free", teardown="t").blockers
    assert reasons(world.plan("cm/needed", teardown="t")) == [Reason.DEPENDENT]
    world.view("edge", contact=Contact.UNREAD)
    assert [blocker.holds for blocker in world.plan("cm/free", teardown="t").blockers] == [None]


def test_a_lost_cluster_holds_data_whose_owner_there_might_say_orphan(world):
    world.add("edge:cm/tenant")
    data = world.add("cm/data", owners=[world.add("cm/stack", owned_by="edge:a/cm/tenant")], data="true")
    world.view("edge", contact=Contact.LOST)
    (blocker,) = world.plan("cm/data", teardown="t", delete_data=True).blockers
    assert (blocker.reason, blocker.holds) == (Reason.UNREACHABLE, {data.id})


@pytest.mark.parametrize("relation", ["depends_on", "owned_by"])
def test_a_chain_may_be_deeper_than_the_stack(world, relation):
    names = [f"c{n}" for n in range(1500)]
    for name, before in zip(names, ["none", *names], strict=False):
        world.add(f"cm/{name}", **{relation: f"cm/{before}"})
    assert deleted(world.plan("cm/" + names[-1], "cm/c0", dependents=Dependents.DELETE)) == names[::-1]
