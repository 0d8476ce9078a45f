import time

import pytest

from orchestrator.kube.lease import Elector, NotLeader
from tests.support import manifests
from tests.support.kube import CONFIGMAPS, Relay, connect, running, until


@pytest.mark.parametrize("identity", ["second", "first"])
async def test_one_leader_and_a_handover_on_cancellation(hub, ns, identity):
    changes = []
    async with connect(hub) as client:
        first, second = Elector(client, ns, "unwind", "first"), Elector(client, ns, "unwind", identity)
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


async def test_a_leader_whose_server_hangs_stops_before_the_standby_starts(hub, ns):
    changes = []
    async with Relay(hub) as relay, connect(hub, through=relay) as cut_off, connect(hub) as client:
        first, second = Elector(cut_off, ns, "unwind", "first", 2), Elector(client, ns, "unwind", "second", 2)
        async with running(first.run(lambda leading: changes.append((1, leading)))):
            await until(lambda: first.leading)
            async with running(second.run(lambda leading: changes.append((2, leading)))):
                relay.default = "hang"
                await until(lambda: second.leading)
                assert changes == [(1, True), (1, False), (2, True)]
                assert first.error
                relay.default = None
                await until(lambda: first.holder == "second")
                assert not first.leading


async def test_a_frozen_leader_sends_no_queued_delete(hub, ns):
    victim = hub.api.create(manifests.configmap("victim", ns))
    changes = []
    async with connect(hub) as client:
        elector = Elector(client, ns, "unwind", "first", 1)
        client.fence = elector.fence
        async with running(elector.run(changes.append)):
            await until(lambda: elector.leading)
            uid = victim["metadata"]["uid"]
            # The permit runs just before the fence: the process stalls with the DELETE about to leave.
            with pytest.raises(NotLeader):
                await client.delete(
                    CONFIGMAPS, ns, "victim", uid=uid, propagation="Background", permit=lambda: time.sleep(0.75)
                )
            await until(lambda: changes[:3] == [True, False, True])
    assert hub.api.find(victim)


async def test_deleting_the_lease_makes_no_second_leader(hub, ns):
    async with Relay(hub) as relay, connect(hub, through=relay) as cut_off, connect(hub) as client:
        first, second = Elector(cut_off, ns, "unwind", "first", 2), Elector(client, ns, "unwind", "second", 2)
        async with running(first.run(lambda _: None)):
            await until(lambda: first.leading)
            async with running(second.run(lambda _: None)):
                await until(lambda: second.holder == "first")
                relay.default = "hang"
                hub.api.delete(manifests.named("coordination.k8s.io/v1", "Lease", "unwind", ns))
                await until(lambda: second.leading)
                assert not first.leading
                relay.default = None
