import asyncio
import time

import pytest

from orchestrator.kube.client import DeleteOutcome, Paused
from orchestrator.kube.lease import Elector, NotLeader
from tests.support import manifests
from tests.support.kube import CONFIGMAPS, Relay, connect, reply, running, until

LEASE = ("coordination.k8s.io/v1", "Lease", "unwind")


def delete(client, obj, permit):
    namespace, name, uid = (obj["metadata"][key] for key in ("namespace", "name", "uid"))
    return client.delete(CONFIGMAPS, namespace, name, uid=uid, propagation="Background", permit=permit)


@pytest.mark.parametrize("identity", ["second", "first"])
async def test_one_leader_and_a_handover_on_cancellation(hub, ns, identity):
    changes = []
    async with connect(hub) as client:
        first, second = Elector(client, ns, "unwind", "first", 10), Elector(client, ns, "unwind", identity, 10)
        async with running(first.run(lambda leading: changes.append((1, leading)))) as campaign:
            await until(lambda: first.leading)
            async with running(second.run(lambda leading: changes.append((2, leading)))):
                await until(lambda: second.holder == "first")
                with pytest.raises(NotLeader):
                    second.fence()
                campaign.cancel()
                # Sooner than the lease could run out.
                await until(lambda: second.leading, timeout=8)
    assert changes == [(1, True), (1, False), (2, True), (2, False)]


@pytest.mark.parametrize("exists", [False, True])
async def test_losing_the_race_for_the_lease_is_no_trouble(hub, ns, exists):
    if exists:
        hub.api.create(manifests.named(*LEASE, ns))
    troubles = set()

    def both_know_the_leader():
        troubles.update((first.trouble, second.trouble))
        return first.holder and second.holder

    async with connect(hub) as client:
        first, second = Elector(client, ns, "unwind", "first", 10), Elector(client, ns, "unwind", "second", 10)
        async with running(first.run(lambda _: None)), running(second.run(lambda _: None)):
            await until(both_know_the_leader)
            assert first.leading != second.leading
    assert troubles == {""}


async def test_a_leader_whose_server_hangs_stops_before_the_standby_starts(hub, ns):
    changes = []
    async with Relay(hub, http2=True) as relay, connect(hub, through=relay) as cut_off, connect(hub) as client:
        first, second = Elector(cut_off, ns, "unwind", "first", 2), Elector(client, ns, "unwind", "second", 2)
        async with running(first.run(lambda leading: changes.append((1, leading)))):
            await until(lambda: first.leading)
            async with running(second.run(lambda leading: changes.append((2, leading)))):
                relay.default = "hang"
                await until(lambda: second.leading)
                assert not first.leading
                assert first.error
                with pytest.raises((Paused, NotLeader)):
                    first.fence()
                relay.default = None
                await until(lambda: first.holder == "second")
                assert sorted(changes) == [(1, False), (1, True), (2, True)]
                assert not first.trouble
                with pytest.raises(NotLeader):
                    first.fence()


async def test_a_frozen_leader_sends_no_queued_delete(hub, ns):
    victim = hub.api.create(manifests.configmap("victim", ns))
    changes, stalled = [], []

    def stall_while_another_takes_over():
        # The permit is asked again after each pause, and more stalls would outlast the leader's patience.
        if stalled:
            return
        stalled.append(True)
        time.sleep(1.5)
        hub.api.patch(manifests.named(*LEASE, ns), {"spec": {"holderIdentity": "other", "leaseDurationSeconds": 60}})

    async with connect(hub) as client:
        elector = Elector(client, ns, "unwind", "first", 2)
        client.fence = elector.fence
        async with running(elector.run(changes.append)):
            await until(lambda: elector.leading)
            # The permit runs just before the fence: the process stalls with the DELETE about to leave.
            with pytest.raises(NotLeader):
                await delete(client, victim, stall_while_another_takes_over)
            assert changes == [True, False]
            assert elector.lost_because == "the Lease is held by other"
    assert hub.api.find(victim)


@pytest.mark.parametrize("recovers", [True, False])
async def test_a_late_renewal_holds_writes_back_until_it_succeeds_or_the_leader_stands_down(hub, ns, recovers):
    victim = hub.api.create(manifests.configmap("victim", ns))
    changes, permits = [], []
    async with Relay(hub) as relay, connect(hub, through=relay) as cut_off, connect(hub) as client:
        elector = Elector(cut_off, ns, "unwind", "first", 2 if recovers else 1)
        client.fence = elector.fence
        async with running(elector.run(changes.append)):
            await until(lambda: elector.leading)
            relay.default = reply(503)
            await until(lambda: not elector.leading)
            deleting = asyncio.create_task(delete(client, victim, lambda: permits.append(elector.leading)))
            await until(lambda: len(permits) > 1)
            assert hub.api.find(victim)
            if recovers:
                relay.default = None
                assert await deleting is DeleteOutcome.GONE
                assert changes == [True]
                assert permits[-1], "the permit was not asked again after the wait"
            else:
                with pytest.raises(NotLeader):
                    await deleting
                assert changes == [True, False]
                assert hub.api.find(victim)


async def test_deleting_the_lease_makes_no_second_leader(hub, ns):
    async with Relay(hub) as relay, connect(hub, through=relay) as cut_off, connect(hub) as client:
        first, second = Elector(cut_off, ns, "unwind", "first", 2), Elector(client, ns, "unwind", "second", 2)
        async with running(first.run(lambda _: None)):
            await until(lambda: first.leading)
            async with running(second.run(lambda _: None)):
                await until(lambda: second.holder == "first")
                relay.default = "hang"
                hub.api.delete(manifests.named(*LEASE, ns))
                await until(lambda: second.leading)
                assert not first.leading
                relay.default = None
