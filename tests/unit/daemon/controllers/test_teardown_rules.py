"""When a Teardown begins, expires and looks again, and which phase it reports."""

from datetime import UTC, datetime, timedelta

import pytest

from orchestrator.core.model.plan import Blocker
from orchestrator.core.model.reasons import Reason
from orchestrator.daemon.controllers.teardown_rules import (
    concluded,
    has_expired,
    next_pass_in,
    should_accept,
    status_of,
)
from orchestrator.daemon.source import Source, source_of
from orchestrator.engine.executor.results import final_report
from orchestrator.engine.teardown_spec import TeardownSpec
from tests.unit.core.world import World

NOW = datetime(2030, 1, 1, tzinfo=UTC)
PROTECTED, NEW_DATA = ([Blocker("cm/x", reason, "no")] for reason in (Reason.PROTECTED, Reason.NEW_DATA))


@pytest.mark.parametrize(
    ("spec", "accepted", "blockers", "accepts", "reason"),
    [
        ({}, "", [], True, "AwaitingApproval"),
        ({}, "", PROTECTED, False, Reason.PROTECTED),
        ({"suspend": True}, "", [], False, "Suspended"),
        ({"approval": "Manual", "approved_digest": "old"}, "", [], False, "AwaitingApproval"),
        ({"approval": "Manual", "approved_digest": "new"}, "", [], True, "AwaitingApproval"),
        ({}, "old", [], False, "Running"),
        ({}, "old", NEW_DATA, False, Reason.NEW_DATA),
        ({"approved_digest": "new"}, "old", NEW_DATA, True, Reason.NEW_DATA),
        ({"approved_digest": "new"}, "new", NEW_DATA, False, Reason.NEW_DATA),
        ({"approved_digest": "new"}, "old", PROTECTED, False, Reason.PROTECTED),
    ],
)
def test_consent_binds_only_to_a_plan_that_may_begin_or_is_approved_anew(spec, accepted, blockers, accepts, reason):
    facts = (TeardownSpec(**spec), accepted, "new", blockers)
    assert (should_accept(*facts), status_of(*facts).reason) == (accepts, reason)


def test_the_status_says_when_an_approval_is_for_another_plan():
    def message(approved):
        return status_of(TeardownSpec(approval="Manual", approved_digest=approved), "", "new", []).message

    assert message("") == "set spec.approvedDigest to new"
    assert message("old").startswith("the approval of old is not for the current plan")


def test_completion_names_a_target_that_was_kept():
    world = World()
    world.add("cm/kept", policy="Retain")
    reports = [final_report(world.plan(ref)) for ref in ("cm/kept", "cm/absent")]
    assert [concluded(report).reason for report in reports] == ["TargetKept", "Completed"]


def test_a_teardown_expires_on_time_even_if_it_has_begun():
    assert has_expired(TeardownSpec(expires_at=NOW), Source(), True, NOW)
    assert not has_expired(TeardownSpec(expires_at=NOW), Source(), False, NOW - timedelta(seconds=1))
    assert not has_expired(TeardownSpec(), Source(), False, NOW)


def test_a_deferred_delete_expires_only_before_it_has_begun():
    deferred = source_of({"metadata": {}, "spec": {"replay": {"requester": {"username": "alice"}}}})
    spec = TeardownSpec(expires_at=NOW)
    assert [has_expired(spec, deferred, started, NOW) for started in (False, True)] == [True, False]


def test_a_tenant_cannot_pass_a_request_off_as_an_expiry():
    metadata = {"annotations": {"unwind.dev/expired-object": "hub/uid"}}
    assert source_of({"metadata": metadata, "spec": {}}).expired_object == "hub/uid"
    request = source_of({"metadata": metadata | {"namespace": "shop"}, "spec": {"serviceAccountName": "ci"}})
    assert (request.expired_object, request.tenant.namespace) == ("", "shop")


def test_passes_grow_rare_in_a_stall_but_never_miss_the_expiry():
    assert [next_pass_in({"spec": {}}, quiet, NOW) for quiet in (0, 20, 600)] == [1, 5, 30]
    assert next_pass_in({"spec": {"expiresAt": "2030-01-01t00:00:02z"}}, 600, NOW) == 2
