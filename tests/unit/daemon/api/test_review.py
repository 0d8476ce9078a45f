"""Who is asked to approve, and what they are shown."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from orchestrator.core.model.request import Memory
from orchestrator.core.model.tally import tally
from orchestrator.daemon.api.attention import attention_of, urgency
from orchestrator.daemon.api.plan_changes import changes_since, digest_to_approve
from orchestrator.daemon.api.review import ReviewSection, approval_command, sections_of
from orchestrator.daemon.controllers.reviewed_plans import with_plan
from tests.support import manifests as m
from tests.support.operator_stack import OperatorStack
from tests.support.volumes import volume
from tests.unit.core.world import World
from tests.unit.packs.world import World as ManifestWorld


def teardown(phase, minutes=0, blocker="", finished=None, **spec):
    since = (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()
    status = {
        "phase": phase,
        "digest": "new",
        "progressedAt": since,
        "finishedAt": finished,
        "blockers": [{"ref": "cm/a", "reason": blocker}] if blocker else [],
        "conditions": [{"type": "Blocked", "lastTransitionTime": since}],
    }
    return {"metadata": {"creationTimestamp": since}, "spec": spec, "status": status}


@pytest.mark.parametrize(
    ("obj", "attention"),
    [
        (teardown("AwaitingApproval", 90), "Approval"),
        (teardown("AwaitingApproval", approvedDigest="new"), "None"),
        (teardown("Blocked", blocker="NewData"), "Approval"),
        (teardown("Blocked", blocker="NewData", suspend=True), "None"),
        (teardown("Blocked", blocker="DataWithoutConsent"), "Stuck"),
        (teardown("Blocked", blocker="OutsideDependent", approvedDigest="old"), "Stuck"),
        (teardown("Blocked", blocker="OutsideDependent", approvedDigest="old", dependents="Delete"), "Approval"),
        (teardown("Running", 2), "Stuck"),
        (teardown("Running", -60), "None"),
        (teardown("Completed", 90), "None"),
    ],
)
def test_who_is_needed(obj, attention):
    assert attention_of(obj) == attention


def test_what_needs_someone_sorts_first_and_what_has_finished_last():
    finished = [teardown("Completed", finished=f"{year}-01-01T00:00:00Z") for year in (2031, 2030)]
    ordered = [teardown("AwaitingApproval", 9), teardown("Running", 5), teardown("Running"), *finished]
    assert sorted([*finished[::-1], *ordered[2::-1]], key=urgency) == ordered


def test_the_command_names_a_request_in_its_namespace_and_signs_for_whoever_runs_it():
    command = approval_command({"metadata": {"name": "a'b", "namespace": "shop"}}, "d1")
    script = f'kubectl() {{ [ "$1" = auth ] && echo "ann lee" || printf "%s\\n" "$@"; }}; {command}'
    *words, patch = subprocess.check_output(["sh", "-c", script], text=True).splitlines()
    assert words == ["patch", "teardownrequest", "a'b", "-n", "shop", "--type", "merge", "-p"]
    assert json.loads(patch) == {
        "spec": {"approvedDigest": "d1"},
        "metadata": {"annotations": {"unwind.dev/approved-by": "d1 ann lee"}},
    }


def test_changes_are_listed_in_both_directions():
    world = World()
    for name in "abc":
        world.add(f"cm/{name}")
    earlier, plan = world.plan("cm/a", "cm/b"), world.plan("cm/b", "cm/c")
    changed = sections_of(plan, [], Memory(), with_plan([], earlier, ""), world.graph.records)[
        ReviewSection.CHANGED
    ].values()
    assert [(item.ref[-1], item.label) for item in changed] == [("a", "removed"), ("c", "added")]


def changes(history, plan):
    stored = msgspec.json.encode(Memory(reviewed=history), order="deterministic")
    earlier = [each for each in msgspec.json.decode(stored, type=Memory).reviewed if each.digest != plan.digest]
    return {change.ref.rpartition("/")[2]: change.label for change in changes_since(plan, earlier)}


def test_changes_add_up_from_the_first_digest_or_from_the_approved_one():
    world, history, plans = World(), [], []
    names = [f"cm/{number}" for number in range(12)]
    for count, name in enumerate(names, 1):
        world.add(name)
        plans.append(world.plan(*names[:count]))
        history = with_plan(history, plans[-1], approved="unknown")
    assert changes(history, plans[-1]) == {str(number): "added" for number in range(1, 12)}
    assert len(history) < len(plans)
    history = with_plan(history, plans[-1], approved=plans[-3].digest)
    assert changes(history, plans[-1]) == {"10": "added", "11": "added"}


def test_the_remembered_plans_stay_small(monkeypatch):
    monkeypatch.setattr("orchestrator.daemon.controllers.reviewed_plans._MOST_OBJECTS", 5)
    world, history, sizes = World(), [], []
    names = [world.add(f"cm/{number}").ref for number in range(6)]
    for count in range(1, 7):
        history = with_plan(history, world.plan(*names[:count]), "")
        sizes.append([len(each.objects) for each in history])
    assert sizes == [[1], [1, 2], [1, 3], [1, 4], [5], []]


def test_a_standby_offers_the_leaders_digest_only_if_nothing_but_departures_set_the_plans_apart():
    world = World()
    a, b, c = (world.add(f"cm/{name}") for name in "abc")
    leaders = world.plan(a.ref, b.ref)
    history = with_plan([], leaders, "")

    def offered(*targets):
        return digest_to_approve(world.plan(*targets), leaders.digest, history, world.graph.records)

    assert offered(a.ref) != leaders.digest
    world.graph.remove(b.id)
    assert offered(a.ref) == leaders.digest
    assert offered(a.ref, c.ref) != leaders.digest


def test_data_that_was_spared_under_one_digest_is_marked_when_it_is_doomed_again():
    world = ManifestWorld(m.namespace("shop"))
    claim, other = m.pvc("data", "shop"), m.configmap("other", "shop")
    world.add(claim)
    world.add(other)
    history = with_plan([], world.plan(claim, delete_data=True).plan, "")
    history = with_plan(history, world.plan(claim, trash="7d").plan, "")
    assert changes(history, world.plan(claim, other, delete_data=True).plan) == {"data": "changed", "other": "added"}


def test_a_named_target_with_an_unknown_finalizer_is_listed_and_counted_as_at_the_terminal():
    stack = OperatorStack("ops", "acme.io")
    widget = stack.widget("blue", "shop", finalizers=[stack.finalizer])
    plan = ManifestWorld(m.namespace("shop"), stack.crd, widget).plan(widget).plan
    (item,) = sections_of(plan, [], Memory(), [], plan.steps)[ReviewSection.DESTROYED].values()
    assert (item.label, plan.blockers, tally(plan.steps.values()).destroyed) == ("unknown", [], 1)


def test_a_trashed_claim_is_neither_destroyed_nor_kept():
    world, claim = ManifestWorld(m.namespace("shop")), m.pvc("data", "shop", {"volumeName": "pv"})
    world.add(volume("pv", world.add(claim)))
    plan = world.plan(claim, trash="7d").plan
    sections = sections_of(plan, [], Memory(), [], plan.steps)
    labels = {section: [item.label for item in items.values()] for section, items in sections.items() if items}
    assert labels == {ReviewSection.TRASHED: ["trash"], ReviewSection.DELETED: ["trash"]}
    (item,) = sections[ReviewSection.TRASHED].values()
    assert item.text == "its volume stays in the trash for 7d, and is then erased"
