"""An outage does not reset how long a run has been stuck."""

from orchestrator.daemon.api.attention import waiting_since
from orchestrator.daemon.controllers.teardown_status import has_progressed

EARLIER = "2026-01-01T00:00:00Z"
RUNNING = {"phase": "Running", "gone": 3}


def blocked(reason):
    condition = {"type": "Blocked", "reason": reason, "lastTransitionTime": "2026-01-01T09:00:00Z"}
    return {"phase": "Blocked", "gone": 3, "conditions": [condition], "progressedAt": EARLIER}


def test_only_a_deletion_or_a_persons_act_is_progress():
    assert not has_progressed(RUNNING, blocked("ClusterUnreachable"))
    assert not has_progressed(blocked("ClusterUnreachable"), RUNNING)
    assert has_progressed(blocked("ClusterUnreachable"), RUNNING | {"gone": 4})
    assert has_progressed(blocked("Protected"), RUNNING)


def test_during_an_outage_it_has_waited_since_its_last_progress():
    teardown = {"metadata": {"creationTimestamp": EARLIER}, "spec": {}, "status": blocked("ClusterUnreachable")}
    assert waiting_since(teardown) == EARLIER
