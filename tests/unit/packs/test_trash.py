"""What a run puts in the trash, and what a purge may erase."""

import pytest
from msgspec.structs import replace

from orchestrator.core.explain.causes import Why
from orchestrator.core.explain.trash import TrashState, list_trash
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.expiry import Lifetime, RunOptions, lifetime_of
from orchestrator.core.model.patches import contains_patch
from orchestrator.core.model.plan import Action
from orchestrator.core.model.pre_deletes import Change, Leave, Mark, Trash
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.request import Memory, Request
from orchestrator.core.model.trash import TRASH_ANNOTATION, new_mark
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.engine.executor.trash import dated_change
from orchestrator.packs.diagnosis.doctor import examine
from tests.support import manifests as m
from tests.support.volumes import driver, mounting, volume
from tests.unit.core.world import replan
from tests.unit.packs.test_stored_in import (
    FINALIZED,
    MARIADB,
    ORDERS,
    ORPHAN,
    PROTECT,
    RETAIN,
    add_storage,
    landscape,
    named,
    resource,
)
from tests.unit.packs.world import World

SHOP = m.namespace("shop")
CLAIM = m.pvc("data", "shop", {"volumeName": "pv"})
DUE_AT = 1_000_000


def bound(*others, reclaim="Delete", **options):
    world = World(SHOP, *others)
    disk = volume("pv", world.add(CLAIM), reclaim, **options)
    return world, world.add(disk)


def marked(*others, released=True):
    """A volume as a run with the trash leaves it."""
    world, disk = bound(*others, reclaim="Retain")
    mark = new_mark(world.record(disk), world.record(CLAIM), "a-run", DUE_AT)
    disk["metadata"]["annotations"][TRASH_ANNOTATION] = mark.encode()
    if released:
        world.remove(CLAIM)
        disk["status"] = {"phase": "Released"}
    return world, world.add(disk)


def state(world, now=DUE_AT):
    [judged] = list_trash(world.graph, now)
    return judged.state


def test_the_namespace_and_the_password_go_and_the_volume_stays_with_no_other_consent():
    password = m.secret("password", "shop")
    reads = {"containers": [{"name": "db", "envFrom": [{"secretRef": {"name": "password"}}]}]}
    world, disk = bound(password, m.deployment("db", "shop", pod_spec=reads | mounting(CLAIM)))
    outcome = world.plan(SHOP, trash="7d")
    assert outcome.reasons == []
    assert [outcome.action(each) for each in (SHOP, password, disk)] == [Action.DELETE, Action.DELETE, None]
    assert [type(write) for write in outcome.step(CLAIM).pre_deletes] == [Trash]
    assert not any(step.destroys for step in outcome.plan.steps.values())


def test_the_trash_is_no_consent_for_other_data_and_outranks_consent_for_a_volume():
    records = m.configmap("records", "shop", annotations={"unwind.dev/data": "true"})
    world, _ = bound(records)
    refused = world.plan(SHOP, trash="7d")
    assert [(each.ref, each.can_trash) for each in refused.plan.blockers] == [(world.ref(records), False)]
    assert "cloud resources and snapshots have none" in refused.text
    assert world.plan(SHOP, trash="7d", delete_data=True).step(CLAIM).trashes


@pytest.mark.parametrize("options", [{"reclaim": "Retain"}, {"annotations": {"unwind.dev/policy": "Orphan"}}])
def test_a_volume_that_would_survive_is_not_trashed(options):
    world, _ = bound(**options)
    writes = world.plan(CLAIM, trash="7d").step(CLAIM).pre_deletes
    assert Leave in map(type, writes)
    assert Trash not in map(type, writes)


def test_the_digest_tells_the_trash_from_orphaning_and_one_duration_from_another():
    world, _ = bound()
    choices = ({"trash": "7d"}, {"trash": "1h"}, {"orphan": ("persistentvolumeclaims",)}, {"delete_data": True})
    assert len({world.plan(CLAIM, **choice).plan.digest for choice in choices}) == len(choices)


def overlapping(world, *options):
    """Returns one accepted run on the Namespace for each set of options, once each honours the others."""
    requests = [Request(named(world, SHOP), teardown=f"t{n}", **each) for n, each in enumerate(options)]
    states = [RunState(world.graph, request, Memory()) for request in requests]
    for state in states * 3:
        for other in states:
            if other is not state:
                state.honour(other.plan.safeguards)
        replan(state)
        assert state.blockers == []
        state.accept()
    return states


def test_two_teardowns_that_trash_one_volume_agree_on_the_longer_time():
    world = add_storage(landscape(MARIADB, ORDERS), MARIADB)
    claim = m.pvc("data-db-0", "shop")
    for state in overlapping(world, *({"trash": time, "delete_data": True} for time in ("36h", "2d"))):
        [write] = state.plan.steps[world.record(claim).id].volume_writes()
        assert (type(write), write.duration, write.is_shared) == (Trash, "2d", True)
        assert state.plan.steps[world.record(ORDERS).id].action is Action.ORPHAN
        assert state.plan.kept_targets == []


def test_a_teardown_does_not_empty_a_volume_that_only_another_trashes():
    world = add_storage(landscape(MARIADB, ORDERS), MARIADB)
    trashing = world.plan(m.pvc("data-db-0", "shop"), trash="7d", teardown="one").plan
    request = Request((*named(world, MARIADB), *named(world, ORDERS)), delete_data=True, trash="7d", teardown="two")
    plan = make_plan(world.graph, request, Memory(floors=trashing.safeguards))
    assert plan.steps[world.record(ORDERS).id].action is Action.ORPHAN


@pytest.mark.parametrize("other", [{"delete_data": True}, {"trash": "1h", "orphan": ("persistentvolumeclaims",)}])
def test_a_volume_stays_for_good_if_an_overlapping_teardown_does_not_trash_it(other):
    world, _ = bound()
    for state in overlapping(world, {"trash": "7d"}, {"trash": "1d"}, other):
        step = state.plan.steps[world.record(CLAIM).id]
        assert (step.action, step.trashes) == (Action.ORPHAN, False)


@pytest.mark.parametrize(
    ("run", "is_shared", "ends", "stands"),
    [
        ("a-run", False, DUE_AT + 10, True),
        ("a-run", False, DUE_AT + 100, False),
        ("another", False, DUE_AT, False),
        ("another", True, DUE_AT - 1000, True),
        ("another", True, DUE_AT + 100, False),
    ],
)
def test_a_mark_stands_if_it_is_the_runs_own_or_a_sharing_runs_and_lasts_long_enough(run, is_shared, ends, stands):
    world, disk = marked(released=False)
    [write] = world.plan(CLAIM, trash="1s").step(CLAIM).volume_writes()
    change = dated_change(replace(write, is_shared=is_shared), world.record(disk), run, ends - 1)
    assert contains_patch(disk, change.switch.patch) is stands


@pytest.mark.parametrize("goes", ["driver", "volume"])
def test_it_is_refused_and_not_offered_where_nothing_could_bring_the_volume_back(goes):
    world, disk = bound(m.namespace("csi"), *driver("csi"))
    targets = (CLAIM, *driver("csi")) if goes == "driver" else (CLAIM, disk)
    assert not any(each.can_trash for each in world.plan(*targets).plan.blockers)
    assert Reason.CANNOT_KEEP in world.plan(*targets, trash="7d", delete_data=True).reasons


@pytest.mark.parametrize(
    ("options", "write"), [({"trash": "7d"}, Trash), ({"orphan": ("persistentvolumeclaims",)}, Change)]
)
@pytest.mark.parametrize("is_owned", [True, False])
def test_a_volume_is_retained_before_an_operator_can_delete_its_claim(options, write, is_owned):
    server = resource("Widget.acme.io", "db", **FINALIZED)
    world = World(SHOP)
    add_storage(world, server)
    if is_owned:
        world.add(m.pvc("data-db-0", "shop", {"volumeName": "pv"}, owner=world.add(server), controller=True))
    outcome = world.plan(SHOP, delete_data=True, **options)
    assert outcome.reasons == []
    assert outcome.step(server).runs_operator
    assert [type(each) for each in outcome.step(m.pvc("data-db-0", "shop")).volume_writes()] == [write]


def test_a_volume_with_its_own_policy_is_stamped_before_anything_retains_it():
    world = World(SHOP)
    server = world.add(resource("Widget.acme.io", "db"))
    claim = world.add(m.pvc("data", "shop", {"volumeName": "pv"}, owner=server, controller=True))
    world.add(volume("pv", claim, annotations=ORPHAN))
    outcome = world.plan(server)
    assert [type(write) for write in outcome.step(claim).volume_writes()] == [Mark, Change]
    assert all(write.record.name != "pv" for write in outcome.step(server).pre_deletes)


def test_an_owner_that_takes_a_custom_resource_along_sets_off_its_operator():
    world = World(SHOP, other := m.configmap("other", "shop"))
    app = world.add(m.configmap("app", "shop"))
    world.add(resource("Widget.acme.io", "db", owner=app, controller=True))
    outcome = world.plan(app, other)
    assert (outcome.step(app).runs_operator, outcome.step(other).runs_operator) == (True, False)


@pytest.mark.parametrize(
    ("marks", "target", "reason"),
    [(PROTECT, MARIADB, Reason.PROTECTED), (RETAIN, MARIADB, Reason.CANNOT_KEEP), (ORPHAN, SHOP, Reason.CANNOT_KEEP)],
)
def test_data_that_a_policy_keeps_does_not_go_to_the_trash_inside_its_server(marks, target, reason):
    orders = ORDERS | {"metadata": ORDERS["metadata"] | {"annotations": marks}}
    world = add_storage(landscape(MARIADB, orders), MARIADB)
    options = {"delete_data": True, "with_claims": True, "trash": "7d"}
    assert reason in world.plan(target, **options).reasons
    waived = world.plan(target, ignore_dependents=named(world, orders), **options)
    assert waived.reasons == [reason]
    assert reason not in world.plan(target, retain=("persistentvolumeclaim",), **options).reasons


def test_a_database_with_no_policy_goes_to_the_trash_inside_its_server():
    world = add_storage(landscape(MARIADB, ORDERS), MARIADB)
    state = RunState(world.graph, Request(named(world, SHOP), delete_data=True, trash="7d"), Memory())
    for number in (1, 2):
        state.publish(state.begin_plan(number)(world.graph))
        assert state.plan.blockers == []
        assert state.plan.steps[world.record(ORDERS).id].action is Action.ORPHAN
        state.accept()


def test_the_refusal_offers_it_first_but_not_without_a_backup():
    world, _ = bound()
    [blocker] = world.plan(SHOP).plan.blockers
    assert blocker.remedy.startswith("keep its volume for a while with --trash 7d")
    assert "--trash" not in world.plan(SHOP, has_whole_backup=False).text


def test_after_a_stopped_run_the_trash_goes_on_and_orphaning_takes_the_mark_off():
    world, _ = marked(released=False)
    assert state(world) is TrashState.SPARED
    assert world.plan(CLAIM, trash="7d").step(CLAIM).trashes
    [change] = [
        each
        for each in world.plan(CLAIM, orphan=("persistentvolumeclaims",)).step(CLAIM).pre_deletes
        if type(each) is Change
    ]
    assert change.switch.patch == {"metadata": {"annotations": {TRASH_ANNOTATION: None}}}


def test_a_volume_is_due_and_a_finding_only_from_its_date():
    world, _ = marked()
    assert (state(world, DUE_AT - 1), state(world, DUE_AT)) == (TrashState.WAITING, TrashState.DUE)
    assert examine(world.graph, DUE_AT - 1).findings == ()
    assert [finding.reason for finding in examine(world.graph, DUE_AT).findings] == [Why.TRASH_OVERDUE]


def test_a_plan_that_deletes_a_trashed_volume_says_how_to_erase_its_disk():
    world, disk = marked()
    assert "leaves its disk; to erase that: kubectl patch persistentvolume/pv" in world.plan(disk).text
    assert any(note.remedy.startswith("to erase that: kubectl patch") for note in world.plan(disk).plan.notes)


def _annotate(key, value):
    return lambda disk: disk["metadata"]["annotations"].update({key: value})


def _bring_the_date_forward(disk):
    annotations = disk["metadata"]["annotations"]
    annotations[TRASH_ANNOTATION] = annotations[TRASH_ANNOTATION].replace("1970-01-12", "1970-01-02")


@pytest.mark.parametrize(
    "change",
    [
        lambda disk: disk["spec"]["claimRef"].pop("uid"),
        lambda disk: disk["spec"]["claimRef"].update(uid="a-later-claim"),
        lambda disk: disk["status"].update(phase="Bound"),
        _bring_the_date_forward,
        _annotate(TRASH_ANNOTATION, "soon"),
        _annotate("unwind.dev/policy", "Protect"),
        _annotate("unwind.dev/policy", "Retain"),
        _annotate("unwind.dev/policy", "Orphan"),
        _annotate("unwind.dev/policy", "Protected"),
        _annotate("helm.sh/resource-policy", "keep"),
    ],
)
def test_a_volume_that_someone_has_touched_is_spared(change):
    world, disk = marked()
    change(disk)
    world.add(disk)
    assert state(world) is TrashState.SPARED


def test_a_copied_mark_a_needed_volume_and_an_unreadable_cluster_are_spared():
    world, disk = marked()
    world.remove(disk)
    world.add(disk)
    assert state(world) is TrashState.SPARED

    world, _ = marked(m.configmap("export", "shop", depends_on="persistentvolume/pv"))
    assert state(world) is TrashState.SPARED

    world, _ = marked()
    world.see(Contact.LOST)
    assert state(world) is TrashState.SPARED


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([{"trash": "36h"}, {"trash": "2d"}], "2d"),
        ([{"trash": "2d"}, {"delete_data": True}], "2d"),
        ([{"trash": "2d"}, {}], ""),
    ],
)
def test_several_expiry_rules_give_the_longest_trash_if_each_consents(rules, expected):
    facts = tuple(Lifetime("a rule", 1.0, options=RunOptions(**rule)) for rule in rules)
    options = lifetime_of(replace(World(SHOP).record(SHOP), facts=facts)).options
    assert (options.trash, options.delete_data) == (expected, False)
