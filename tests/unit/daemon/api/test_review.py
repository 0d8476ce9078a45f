"""Who is asked to approve, and what they are shown."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.core.model.request import Memory
from orchestrator.daemon.api.attention import attention_of, urgency
from orchestrator.daemon.api.review import Section, approval_command, sections_of
from tests.unit.core.world import World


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
    changed = sections_of(plan, [], Memory(), earlier, world.graph.records)[Section.CHANGED].values()
    assert [(item.ref[-1], item.label) for item in changed] == [("a", "removed"), ("c", "added")]
