"""Two replicas and one Lease. The API servers' audit logs say who deleted what, and when."""

import http.client
import signal
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import admission_reply, delete_webhook, https_backend
from tests.support.daemon import condition, register, teardown, wait_phase
from tests.support.sandbox.controller import remove_finalizer

HOLD = "example.com/hold"
DEFAULT_LEASE = {"leaseSeconds": None}


def chain(plane, namespace, order, length, finalizer):
    """ConfigMaps in the order in which they must go."""
    objects = []
    for number in range(length):
        needs = f"cm/link-{number + 1}" if number + 1 < length else None
        link = m.configmap(f"link-{number}", namespace, labels={"chain": "a"}, depends_on=needs, finalizers=[finalizer])
        objects.append(order.create(plane, link))
    return objects


def tear_down(hub, namespace, cluster="hub"):
    target = {"cluster": cluster, "namespace": namespace, "type": "cm", "selector": {"matchLabels": {"chain": "a"}}}
    return hub.api.apply(teardown(target))


def let_go(plane, order, obj):
    order.wait_started(obj)
    remove_finalizer(plane.api, plane.api.get(obj), HOLD)


def lease(hub, running):
    return hub.api.get(m.named("coordination.k8s.io/v1", "Lease", "unwind", running.namespace))["spec"]


def end_of(term):
    return datetime.fromisoformat(term["renewTime"]) + timedelta(seconds=term["leaseDurationSeconds"])


def readiness(running):
    with closing(http.client.HTTPConnection(running.url.removeprefix("http://"))) as connection:
        connection.request("GET", "/readyz")
        return connection.getresponse().status


def test_by_default_it_works_while_each_write_takes_three_seconds(hub, ns, daemon, daemon_ns, order):
    victim = order.create(hub, m.configmap("victim", ns))
    delayed = []

    def slowly(_, review):
        delayed.append(review["request"]["resource"]["resource"])
        time.sleep(3)
        return admission_reply(review)

    leader = daemon(**DEFAULT_LEASE)
    with https_backend(hub, slowly) as port:
        slow = delete_webhook(hub, m.unique(), "configmaps", port=port)
        renewals = {"operations": ["UPDATE"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["leases"]}
        mine = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": [ns, daemon_ns]}
        slow["webhooks"][0]["rules"].append(renewals)
        slow["webhooks"][0]["namespaceSelector"] = {"matchExpressions": [mine]}
        hub.api.create(slow)
        wait_for(lambda: delayed.count("leases") >= 2, "a slow renewal to end")
        wait_phase(hub, hub.api.apply(teardown(f"{ns}/cm/victim")), "Completed")
        assert "configmaps" in delayed
        assert not hub.api.find(victim)
        assert readiness(leader) == 200

        # A renewal is always on its way now, and must not keep the Lease from being released.
        assert leader.process.stop() == 0
    assert not lease(hub, leader).get("holderIdentity")
    assert not leader.logs("cannot write")
    assert [line["reason"] for line in leader.logs("no longer leading")] == ["it is stopping"]


def test_a_standby_finishes_in_order_after_kill_and_at_once_after_sigterm(
    hub, ns, daemon, kubeconfig, order, writes, record_property
):
    first, second, third, fourth = links = chain(hub, ns, order, 4, HOLD)
    killed = daemon(**DEFAULT_LEASE)
    stopped = daemon(until="synced", kubeconfig=kubeconfig(user="operator"), **DEFAULT_LEASE)
    request = tear_down(hub, ns)
    order.wait_started(first)

    killed.process.kill()
    killed_at, term = datetime.now(UTC), lease(hub, killed)
    let_go(hub, order, first)
    last = daemon(until="starting", **DEFAULT_LEASE)
    # Stopped, so that it is not this one that wins the election.
    last.process.process.send_signal(signal.SIGSTOP)
    order.wait_started(second)
    [resumed] = writes.deletes(user="operator")
    assert end_of(term) <= resumed.received < killed_at + timedelta(seconds=20)

    last.process.process.send_signal(signal.SIGCONT)
    last.wait_for_log("synced")
    stopped_at, term = datetime.now(UTC), lease(hub, stopped)
    assert stopped.process.stop() == 0
    let_go(hub, order, second)
    let_go(hub, order, third)
    handed_over = writes.deletes()[1]
    assert handed_over.received < end_of(term), "it waited for the Lease to run out"

    let_go(hub, order, fourth)
    wait_phase(hub, request, "Completed")
    order.assert_order(*links)
    assert [write.name for write in writes.deletes()] == ["link-0", "link-2", "link-3"]
    record_property("seconds from SIGKILL to the next DELETE", (resumed.received - killed_at).total_seconds())
    record_property("seconds from SIGTERM to the next DELETE", (handed_over.received - stopped_at).total_seconds())


def test_a_leader_frozen_past_its_lease_sends_no_delete_when_it_wakes(hub, ns, daemon, order, writes):
    first, second = chain(hub, ns, order, 2, HOLD)
    frozen = daemon()
    # It leads but leaves this Teardown alone, so that the next DELETE is still there to be sent.
    rival = daemon(until="synced", teardownSelector="shard=other")
    request = tear_down(hub, ns)
    order.wait_started(first)

    frozen.process.process.send_signal(signal.SIGSTOP)
    # The news that frees the second link now lies in the frozen leader's socket.
    let_go(hub, order, first)
    rival.wait_for_log("leading")
    frozen.process.process.send_signal(signal.SIGCONT)
    stood_down = frozen.wait_for_log("no longer leading")
    assert "Lease" in stood_down["reason"]
    renewed = lease(hub, rival)["renewTime"]
    wait_for(lambda: lease(hub, rival)["renewTime"] != renewed, "the rival to renew")
    order.assert_untouched(second)
    assert [write.name for write in writes.deletes()] == ["link-0"]

    rival.process.stop()
    let_go(hub, order, second)
    wait_phase(hub, request, "Completed")


def test_a_leader_whose_hub_hangs_stops_deleting_elsewhere_before_its_lease_ends(
    hub, edge, edge_ns, daemon, order, writes, slow_finalizer
):
    delay = [0.2]
    links = chain(edge, edge_ns, order, 30, slow_finalizer(edge, edge_ns, lambda _: delay[0]))
    leader = daemon()
    remote = register(hub, leader.namespace, edge.context("unwind"))
    wait_for(lambda: condition(hub, remote, "Ready").get("status") == "True", "the edge to be read")
    request = tear_down(hub, edge_ns, "edge")
    order.wait_gone(links[0])

    duration = timedelta(seconds=lease(hub, leader)["leaseDurationSeconds"])
    with hub.frozen_api():
        hung_at = datetime.now(UTC)
        assert "no answer" in leader.wait_for_log("no longer leading")["reason"]
        assert leader.logs("cannot write")
        assert readiness(leader) == 503
        ends = [write for write in writes(hub, resource="leases") if write.status][-1].received + duration
        wait_for(lambda: datetime.now(UTC) > ends + timedelta(seconds=1), "a second past the end of the Lease")
        sent = [write.received for write in writes.deletes(edge)]
    assert hung_at < sent[-1] < ends
    assert len(sent) < len(links)

    delay[0] = 0
    wait_phase(hub, request, "Completed")
    assert readiness(leader) == 200
    order.assert_order(*links)


def test_nothing_is_deleted_before_every_cluster_has_been_read(
    hub, edge, ns, edge_ns, daemon, daemon_ns, order, writes
):
    near, far = (order.create(hub, m.configmap(name, ns)) for name in ("near", "far"))
    # The dependent on the hub is on the last page of its list.
    hub.client("installer").create_all(m.secret(f"filler-{number}", ns) for number in range(600))
    hub.api.create(m.secret("last", ns, depends_on="cm/near"))
    edge.api.create(m.configmap("app", edge_ns, depends_on="hub:cm/far"))
    register(hub, daemon_ns, edge.context("unwind"))
    requests = [
        hub.api.apply(teardown(f"{ns}/cm/near", ignoreClusters=["edge"])),
        hub.api.apply(teardown(f"{ns}/cm/far")),
    ]

    with edge.frozen_api():
        daemon()
        reasons = [[each["reason"] for each in wait_phase(hub, r, "Blocked")["blockers"]] for r in requests]
        assert reasons == [["OutsideDependent"], ["ClusterUnreachable"]]
    wait_for(lambda: condition(hub, requests[1], "Blocked")["reason"] == "OutsideDependent", "the edge's dependent")
    order.assert_untouched(near, far)
    assert writes.deletes() == []
