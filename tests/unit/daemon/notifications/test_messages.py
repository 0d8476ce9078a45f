"""Whom a Teardown's status calls for, and the commands that are sent."""

import pytest

from orchestrator.daemon.api.attention import Attention, attention_of
from orchestrator.daemon.notifications.messages import Event, about_teardown

SINCE = "2030-01-01T00:00:00Z"


def teardown(status, spec=None, **metadata):
    return {
        "metadata": {"name": "nightly", "uid": "u-1", "creationTimestamp": SINCE, **metadata},
        "spec": {"targets": [{"ref": "cm/a"}], **(spec or {})},
        "status": {"startedAt": SINCE, **status},
    }


@pytest.mark.parametrize(
    ("obj", "command"),
    [
        (teardown({"backupNamespace": "ops"}), "unwind restore teardown/nightly@u-1 -n ops"),
        (teardown({}, namespace="shop"), "unwind restore teardownrequest/nightly@u-1 -n shop"),
    ],
)
def test_the_undo_names_this_run_even_once_its_teardown_is_gone_or_its_name_reused(obj, command):
    assert about_teardown(Event.CANCELLED, obj, "").command == command


def test_a_request_whose_account_may_not_see_the_new_digest_is_stuck_and_awaits_no_approval():
    status = {
        "phase": "Blocked",
        "blockers": [{"ref": "", "reason": "NewData"}],
        "conditions": [{"type": "Blocked", "lastTransitionTime": SINCE}],
    }
    spec = {"approvedDigest": "old", "serviceAccountName": "ci"}
    assert attention_of(teardown(status, spec, namespace="shop")) is Attention.STUCK
