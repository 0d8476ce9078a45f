"""The scheduler: no waves, and a plan that follows the cluster."""

from msgspec.structs import replace

from orchestrator.core.model.plan import Blocker
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.request import Dependents
from tests.unit.core.world import actions, ready, reasons


def chains(world):
    for chain in "xy":
        world.add(f"cm/{chain}1")
    return [world.add(f"cm/{chain}2", depends_on=f"cm/{chain}1") for chain in "xy"]


def test_each_object_starts_when_its_own_dependents_are_gone(world):
    x2, _ = chains(world)
    state = world.state("cm/x1", "cm/y1", dependents=Dependents.DELETE)
    assert ready(state) == {"x2", "y2"}
    world.change(x2, deleted_at=1.0)
    assert ready(state) == {"y2"}
    world.graph.remove(x2.id)
    assert ready(state) == {"x1", "y2"} and state.plan.number == 1


def test_a_failure_holds_only_what_is_downstream(world):
    x2, y2 = chains(world)
    state = world.state("cm/x1", "cm/y1", dependents=Dependents.DELETE)
    state.release(x2.id, Blocker(x2.ref, Reason.FORBIDDEN, "no"))
    world.graph.remove(y2.id)
    assert ready(state) == {"y1"} and not state.stuck
    world.graph.remove("hub/y1")
    assert state.stuck
    state.retry(x2.id)
    assert ready(state) == {"x2"}


def test_the_longest_chain_starts_first_even_through_a_gate(world):
    world.add("ns/a")
    world.add("deploy/a-short", depends_on="cm/none")
    world.add("widget/z-operated", operated=True)
    world.add("widget/user", depends_on="deploy/a-short")
    world.add("b/cm/a-other", depends_on="b/cm/base")
    world.add("b/cm/base")
    assert world.state("ns/a", "b/cm/a-other", "b/cm/base", destroy=("widget",)).take("hub").record.name == "z-operated"


def test_a_late_dependent_holds_even_a_step_in_hand(world):
    db = world.add("cm/db")
    state = world.state("cm/db")
    assert state.take("hub") and state.may_delete(db.id, "Background")
    late = world.add("edge:cm/late", depends_on="hub:a/cm/db")
    assert not state.may_delete(db.id, "Background")
    state.release(db.id)
    assert not ready(state) and not state.stuck
    world.graph.remove(late.id)
    assert ready(state) == {"db"}


def test_a_new_part_joins_the_scope_and_new_data_blocks(world):
    owner = world.add("cm/owner")
    state = world.state("cm/owner", delete_data=True)
    world.add("cm/part", owners=[owner])
    world.add("bucket/files", owners=[owner])
    assert ready(state) == {"part"} and reasons(state.plan) == [Reason.NEW_DATA]
    state.accept()
    assert ready(state) == {"part", "files"}


def test_a_child_that_is_seen_after_its_owner_went_joins_the_scope(world):
    owner = world.add("cm/owner")
    state = world.state("cm/owner")
    world.graph.remove(owner.id)
    world.add("cm/late", controller=owner)
    assert ready(state) == {"late"}


def test_a_re_created_target_is_left_alone(world):
    state = world.state(world.add("cm/x").ref)
    world.graph.remove("hub/x")
    world.add("cm/x", metadata={"uid": "new"})
    assert state.finished


def test_an_object_that_comes_back_three_times_stops_its_branch(world):
    owner = world.add("cm/owner")
    state = world.state("cm/owner")
    for uid in "1234":
        part = world.add("cm/part", owners=[owner], metadata={"uid": uid, "managedFields": [{"manager": "stubborn"}]})
        if state.may_delete(part.id, "Background"):
            world.graph.remove(part.id)
    (blocker,) = state.blockers
    assert blocker.reason is Reason.RECREATED and "stubborn" in blocker.message and state.stuck


def test_a_switch_counts_only_for_the_version_on_which_it_was_verified(world):
    bucket = world.add("bucket/files", policy="Orphan")
    state = world.state("bucket/files")
    world.change(bucket, external=replace(bucket.external, survives="it was switched"))
    for pre_delete in state.pre_deletes(state.current(bucket.id)):
        assert not state.may_delete(bucket.id, "Background")
        state.did(pre_delete)
    assert state.may_delete(bucket.id, "Background") and state.plan.number == 1
    world.change(bucket, external=bucket.external)
    assert not state.may_delete(bucket.id, "Background")


def test_a_volume_needs_no_second_consent_once_its_claim_is_gone(world):
    claim, volume = world.claim("disk", policy="Delete")
    state = world.state("pvc/disk")
    (mark,) = state.pre_deletes(state.current(claim.id))
    world.change(volume, stamp=mark.stamp)
    world.graph.remove(claim.id)
    assert not world.state("pvc/disk").blockers


def test_a_blocked_branch_costs_no_replan_for_each_deletion(world):
    world.add("bucket/files")
    others = [world.add(f"cm/c{n}") for n in range(5)]
    state = world.state("bucket/files", *(other.ref for other in others))
    replans = state.blockers and state.plan.number
    for other in others:
        assert other.name in ready(state)
        world.graph.remove(other.id)
    assert state.stuck and state.plan.number == replans


def test_an_overlapping_runs_policy_also_covers_what_comes_into_the_scope_later(world):
    owner = world.add("cm/owner")
    world.add("bucket/files")
    state = world.state("cm/owner", teardown="one", delete_data=True)
    state.honour(world.plan("bucket/files", teardown="two", retain=("buckets",)).safeguards)
    assert not state.memory.floors
    world.add("bucket/files", owners=[owner])
    assert actions(state.plan)["files"] == "keep"


def test_a_safety_copy_outlasts_a_resource_that_is_kept_too_late(world):
    bucket = world.add("bucket/files", policy="Orphan", operated=True, spec={"secret": "conn"})
    world.add("secret/conn", controller=bucket)
    state = world.state("bucket/files")
    world.change(world.add("secret/copy"), stamp=state.current(bucket.id).pre_deletes[0].stamp)
    world.change(bucket, deleted_at=1.0)
    world.add("cm/late", policy="Retain", depends_on="bucket/files")
    state.amend(replace(state.request, dependents=Dependents.DELETE))
    assert actions(state.plan)["files"] == "keep" and "copy" not in ready(state)
    world.graph.remove(bucket.id)
    assert "copy" in ready(state)


def test_what_the_accepted_plan_kept_or_orphaned_stays_safe_when_the_reason_goes(world):
    world.add("cm/db")
    kept = world.add("cm/kept", policy="Retain", depends_on="cm/db")
    owner = world.add("cm/owner", policy="Orphan")
    world.add("bucket/files", owned_by="cm/owner")
    state = world.state("cm/kept", "cm/db", "bucket/files", delete_data=True)
    world.graph.remove(kept.id)
    world.graph.remove(owner.id)
    assert actions(state.plan) == {"db": "keep", "files": "orphan"}


def test_a_teardown_does_not_count_on_the_other_owner_of_shared_data(world):
    world.add("bucket/shared", owners=[world.add("cm/one"), world.add("cm/two")])
    state = world.state("cm/one", teardown="t")
    assert [mark.unlink for mark in state.pre_deletes(state.current("hub/one"))] == [{"one"}]


def test_a_replay_waits_for_what_a_finalizer_beside_it_may_need(world):
    world.add("secret/creds")
    world.add("cm/settings")
    first = world.add("widget/first", operated=True, spec={"infers": [("USES", "cm", "settings")]})
    world.add("b/widget/elsewhere", operated=True)
    assert ready(world.state("secret/creds", "cm/settings")) == {"creds", "settings"}
    state = world.state("secret/creds", "cm/settings", replay="Background", dependents=Dependents.WAIT)
    assert not ready(state) and not state.blockers
    world.graph.remove(first.id)
    assert ready(state) == {"creds", "settings"}
    late = world.add("widget/late", operated=True)
    assert ready(state) == {"settings"}
    world.graph.remove(late.id)
    assert ready(state) == {"creds", "settings"}


def test_a_runs_own_progress_leaves_its_digest_as_it_was(world):
    first, _ = world.add("cm/first"), world.add("cm/second")
    state = world.state("cm/first", "cm/second")
    assert ready(state) == {"first", "second"}
    shown = state.plan

    world.graph.remove(first.id)
    state.amend(replace(state.request, delete_data=True))

    assert ready(state) == {"second"}
    assert state.plan.number > shown.number
    assert state.plan.digest == shown.digest


def test_an_owner_frees_the_held_children_that_wait_only_for_it(world):
    owner = world.add("cm/owner")
    child, _, needed = (world.add(f"cm/{name}", controller=owner) for name in ("child", "free", "needed"))
    grandchild, user = world.add("cm/grandchild", controller=child), world.add("cm/user", depends_on="cm/needed")
    for each in (grandchild, needed):
        world.change(each, held=True)
    state = world.state("cm/owner", "cm/user")
    assert state.held_children(owner.id) == [grandchild.id]
    world.graph.remove(user.id)
    assert state.held_children(owner.id) == [needed.id, grandchild.id]


def test_what_outlasts_its_namespace_is_deleted_but_not_what_is_new_there(world):
    namespace, _, gone = world.add("ns/a"), world.add("cm/stranded"), world.add("cm/gone")
    state = world.state("ns/a")
    assert ready(state) == {"a"}
    world.graph.remove(gone.id)
    world.graph.remove(namespace.id)
    world.add("cm/new")
    assert not state.finished and ready(state) == {"stranded"}
    world.graph.remove("hub/stranded")
    assert state.finished


def test_what_was_needed_keeps_its_own_delete_when_the_namespace_is_planned_again(world):
    world.add("ns/a")
    world.add("cm/base")
    app = world.add("deploy/app", depends_on="cm/base")
    state = world.state("ns/a")
    world.graph.remove(app.id)
    state.amend(state.request)
    assert ready(state) == {"base"}
