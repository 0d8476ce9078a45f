"""Who is answered, what a stream keeps, and what is counted."""

import pytest
from aiohttp.test_utils import make_mocked_request
from prometheus_client.parser import text_string_to_metric_families

from orchestrator.core.model.links import held_in
from orchestrator.core.model.references import InputError
from orchestrator.daemon.api.access import require_privacy
from orchestrator.daemon.api.attention import waits_of
from orchestrator.daemon.api.certificate import serving_context
from orchestrator.daemon.api.events import MOST_CHANGES, Changes
from orchestrator.daemon.api.metrics import Metrics
from orchestrator.daemon.api.shapes import Refusal
from orchestrator.daemon.settings import Tls
from tests.support.sandbox.certificates import Authority
from tests.unit.core.world import World


def request(peer, scheme="http"):
    headers = {"Host": "localhost", "X-Forwarded-For": "127.0.0.1", "X-Forwarded-Proto": "https"}
    return make_mocked_request("GET", "/", headers).clone(remote=peer, scheme=scheme)


def test_without_tls_only_loopback_is_answered_whatever_the_headers_say():
    for peer in ("127.0.0.1", "::1", "::ffff:127.0.0.1"):
        require_privacy(request(peer))
    for peer in ("192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1", ""):
        require_privacy(request(peer, "https"))
        with pytest.raises(Refusal, match="port-forward"):
            require_privacy(request(peer))


def test_a_certificate_that_cannot_be_used_is_named(tmp_path):
    certificate, _ = Authority().server().write(tmp_path, "one")
    _, key = Authority().server().write(tmp_path, "other")
    with pytest.raises(InputError, match=r"one\.crt .* matching"):
        serving_context(Tls(str(certificate), str(key)))
    with pytest.raises(InputError, match="No such file"):
        serving_context(Tls(str(certificate), str(tmp_path / "none")))


def test_a_reader_that_falls_behind_is_told_to_start_again():
    changes = Changes()
    assert changes.take() is None
    for _ in range(10 * MOST_CHANGES):
        changes.note("teardown", "same")
    assert list(changes.take()) == [("teardown", "same")]
    for number in range(10 * MOST_CHANGES):
        changes.note("object", str(number))
    assert changes.take() is None


def test_holds_are_counted_as_they_come_and_go():
    world = World()
    early, late = world.add("cm/early"), world.add("edge:cm/late")
    world.change(early, held=True)
    world.change(late, held=True)
    world.change(late, health="changed again")
    assert [len(world.graph.tagged(held_in(name))) for name in ("hub", "edge")] == [1, 1]
    world.change(early, held=False)
    world.graph.remove_cluster("edge")
    assert [len(world.graph.tagged(held_in(name))) for name in ("hub", "edge")] == [0, 0]


def test_an_object_in_two_teardowns_counts_once():
    world, metrics = World(), Metrics()
    world.add("cm/ours"), world.add("cm/theirs")
    ours, theirs = world.plan("cm/ours", "cm/theirs").steps.values()
    for step, seconds in ((ours, None), (ours, 0.1), (ours, None), (theirs, None), (theirs, None)):
        metrics.gone(step, seconds, "any")
    samples = [s for family in text_string_to_metric_families(metrics.expose().decode()) for s in family.samples]
    counted = {s.labels["result"]: s.value for s in samples if s.name == "unwind_deletions_total"}
    assert counted == {"deleted": 1, "indirect": 1}


def test_a_wait_that_someone_chose_pages_nobody():
    def waits(spec, **status):
        return waits_of({"metadata": {"creationTimestamp": "created"}, "spec": spec, "status": status})

    blocked = [{"type": "Blocked", "reason": "InvalidSpec", "lastTransitionTime": "blocked"}]
    assert waits({}) == [("", "Planning", "created")]
    assert waits({}, phase="Blocked", conditions=blocked) == [("", "InvalidSpec", "blocked")]
    assert waits({"suspend": True}, phase="Blocked", conditions=blocked) == []
    assert waits({}, phase="AwaitingApproval") == []
    assert waits({"replay": {"requester": {"username": "alice"}}}, phase="Running") == []
    assert waits(
        {"replay": {"requester": {"username": "alice"}}}, phase="Running", startedAt="t", progressedAt="moved"
    ) == [("", "InProgress", "moved")]
