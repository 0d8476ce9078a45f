"""Notifications, from a real daemon to a loopback receiver. Each command is run as it was sent."""

import shlex

import pytest

from tests.cluster.daemon.api.reader import Reader
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import wait_gone
from tests.support.daemon import API_VERSION, teardown, wait_phase
from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def notifying(daemon, receiver, tmp_path):
    (tmp_path / "url").write_text(f"{receiver.url}\n")
    return daemon(notificationUrlFile=str(tmp_path / "url"), env={"no_proxy": "*"})


def test_each_event_is_sent_once_with_its_owner_and_a_command_that_works(hub, ns, notifying, receiver, kubectl, unwind):
    def run_command(body, *flags):
        program, *arguments = shlex.split(body["unwind"]["command"])
        assert body["text"].endswith(body["unwind"]["command"])
        return {"kubectl": kubectl, "unwind": unwind}[program](*arguments, *flags).stdout

    hub.api.patch(m.namespace(ns), {"metadata": {"annotations": {"unwind.dev/owner": "team-a"}}})
    odd_owner = "<!channel> <http://127.0.0.1/x|click>\nTo undo it: rm"
    preview = hub.api.create(m.configmap("pr-1", ns, annotations={"unwind.dev/owner": odd_owner}))
    rule = {"match": {"types": ["configmaps"], "namespaces": [ns], "names": ["pr-*"]}, "expire": {"after": "0s"}}
    hub.api.create(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))
    notice = receiver.wait("Expiring", f"{ns}/configmap/pr-1")
    assert notice["unwind"]["owner"] == odd_owner
    assert "<" not in notice["text"] and len(notice["text"].split("\n")) == 3 and notice["mrkdwn"] is False
    run_command(notice)
    reader = Reader(notifying.url, hub.tokens["admin"])
    wait_for(lambda: [item["state"] for item in reader.get("expiries")["items"]] == ["Scheduled"], "the extension")

    db = hub.api.create(m.configmap("db", ns))
    app = hub.api.create(m.configmap("app", ns, depends_on="cm/db"))
    target = f"{ns}/cm/db"
    hub.api.create(teardown(target, approval="Manual"))
    assert "OutsideDependent" in run_command(receiver.wait("Stuck", target))
    hub.api.delete(app)
    run_command(receiver.wait("AwaitingApproval", target))
    ended = receiver.wait("Completed", target)
    assert not hub.api.find(db) and "Owner: team-a" in ended["text"]
    run_command(ended, "--yes")
    assert hub.api.find(m.configmap("db", ns))

    cancelled = hub.api.create(teardown(f"{ns}/cm/pr-1", suspend=True))
    wait_phase(hub, cancelled, "Blocked")
    hub.api.delete(cancelled)
    assert receiver.wait("Cancelled", f"{ns}/cm/pr-1")["unwind"]["command"] == ""
    events = [body["unwind"]["event"] for body in receiver.bodies]
    assert events == ["Expiring", "Stuck", "AwaitingApproval", "Completed", "Cancelled"] and hub.api.find(preview)


def test_a_failing_receiver_delays_nothing_is_retried_and_is_counted(hub, ns, notifying, receiver):
    reader = Reader(notifying.url)

    def tear_down(name):
        obj = hub.api.create(m.configmap(name, ns))
        wait_phase(hub, hub.api.create(teardown(f"{ns}/cm/{name}")), "Completed")
        wait_gone(hub, obj)

    def counted(result):
        return reader.metric("unwind_notifications_total", result=result)

    receiver.answering.clear()
    tear_down("first")
    wait_for(lambda: receiver.paths, "the POST that hangs")
    tear_down("second")
    receiver.status = 503
    receiver.answering.set()
    wait_for(lambda: counted("failed"), "a failure to be counted")
    receiver.status = 200
    wait_for(lambda: counted("sent") == 2, "both to be sent")
    assert [body["unwind"]["targets"] for body in receiver.bodies] == [[f"{ns}/cm/first"], [f"{ns}/cm/second"]]

    receiver.status = 307
    tear_down("third")
    wait_for(lambda: counted("dropped") == 1, "the redirected one to be dropped")
    assert set(receiver.paths) == {"/services/s3cr3t"} and "s3cr3t" not in notifying.process.output
