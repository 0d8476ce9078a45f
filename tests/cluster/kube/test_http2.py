"""HTTP/2's own ways to fail: GOAWAY, the limit on streams, flow control, and a connection that dies silently."""

import asyncio
import base64
import contextlib
import os

import pytest
from h2.settings import SettingCodes

from orchestrator.kube.client import DeleteOutcome
from orchestrator.kube.errors import Unreachable
from orchestrator.kube.watch import follow
from tests.benchmarks.distance import Distance
from tests.cluster.kube.test_watch import View
from tests.support import manifests as m
from tests.support.kube import CONFIGMAPS, Relay, connect, running, until


@contextlib.asynccontextmanager
async def watching(client, ns, count):
    views = [View() for _ in range(count)]

    async def follow_all():
        await asyncio.gather(*(follow(client, CONFIGMAPS, view, namespace=ns) for view in views))

    async with running(follow_all()):
        await until(lambda: all(view.trusted for view in views))
        yield views


async def all_see_a_change(plane, ns, views):
    name = plane.api.create(m.configmap(m.unique(), ns))["metadata"]["name"]
    await until(lambda: all(name in view.objects for view in views))


def delete(client, obj, **options):
    meta = obj["metadata"]
    return client.delete(
        CONFIGMAPS, meta["namespace"], meta["name"], uid=meta["uid"], propagation="Background", **options
    )


async def test_a_real_server_that_sends_goaway_and_allows_few_streams_costs_no_retry(private_plane):
    plane = private_plane(controllers=False, api_flags=["--goaway-chance=0.02", "--http2-max-streams-per-connection=8"])
    retried = []
    async with connect(plane, on_retry=retried.append) as client, watching(client, "default", 20) as views:
        bodies = ({"metadata": {"name": f"c{number}"}} for number in range(300))
        # A create that was sent twice would fail with AlreadyExists.
        made = await asyncio.gather(*(client.create(CONFIGMAPS, "default", body) for body in bodies))
        await until(lambda: all(len(view.objects) == len(made) for view in views))
        assert set(await asyncio.gather(*(delete(client, obj) for obj in made))) == {DeleteOutcome.GONE}
        await until(lambda: not any(view.objects for view in views))
    assert [error for error in retried if "initializing" not in str(error)] == []
    assert all(view.calls.count("listing") == 1 and not view.errors for view in views)


async def test_watches_share_connections_and_outlive_a_goaway(hub, ns):
    async with Relay(hub, http2=True) as relay, connect(hub, through=relay) as client:
        async with watching(client, ns, 120) as views:
            await all_see_a_change(hub, ns, views)
            assert len(relay.gateway.connections) <= 3
            relay.gateway.go_away()
            assert await client.request("GET", "/version")
            await all_see_a_change(hub, ns, views)
            assert all(view.calls == ["listing"] for view in views)
        await until(lambda: len(relay.gateway.open) == 1)


async def test_a_refused_stream_is_checked_and_sent_again(hub, ns):
    victims = hub.api.create_all(m.configmap(f"c{number}", ns) for number in range(12))
    permits, retried = [], []
    async with (
        Relay(hub, http2=True, stream_limit=3) as relay,
        connect(hub, through=relay, on_retry=retried.append) as client,
    ):
        await asyncio.gather(*(delete(client, obj, permit=lambda: permits.append(1)) for obj in victims))
    assert relay.gateway.refused
    assert len(permits) >= len(victims) + relay.gateway.refused
    assert (len(relay.requests), retried) == (len(victims), [])
    assert not any(map(hub.api.find, victims))


async def test_the_watches_on_a_connection_that_dies_silently_move_to_a_new_one(hub, ns, monkeypatch):
    async with Relay(hub, http2=True) as relay, connect(hub, through=relay) as client:
        monkeypatch.setattr("orchestrator.kube.http2._QUIET_PERIOD", 1.0)
        async with watching(client, ns, 100) as views:
            await all_see_a_change(hub, ns, views)
            relay.gateway.silence()
            # Sooner than any one of the watches would count as overdue.
            async with asyncio.timeout(15):
                await all_see_a_change(hub, ns, views)
            assert all(view.calls.count("listing") == 1 and "restarted" in view.calls for view in views)


async def test_after_a_timeout_the_next_request_takes_a_new_connection(hub):
    async with Relay(hub, http2=True) as relay, connect(hub, through=relay) as client:
        await client.request("GET", "/version")
        relay.gateway.silence()
        with pytest.raises(Unreachable, match="no answer in time"):
            await client.urgent().request("GET", "/version", timeout=0.5)
        assert await client.urgent().request("GET", "/version")
        assert len(relay.gateway.connections) == 2


@pytest.mark.parametrize("through", ["nothing", "a gateway that keeps no header table"])
async def test_large_bodies_and_headers_arrive_whole(hub, ns, through):
    data = {"k": base64.b64encode(os.urandom(750_000)).decode()}
    async with (
        Relay(hub, http2=True, settings={SettingCodes.HEADER_TABLE_SIZE: 0}) as relay,
        connect(hub, through=None if through == "nothing" else relay) as client,
    ):
        large = client.impersonating("zoë", ["system:masters", "g" * 6000])
        bodies = ({"metadata": {"name": f"c{n}", "labels": {"a": "b"}}, "data": data} for n in range(6))
        await asyncio.gather(*(large.create(CONFIGMAPS, ns, body) for body in bodies))
        pages = [page async for page in client.list(CONFIGMAPS, ns, full=True, selector="a=b")]
    assert [item["data"] == data for page in pages for item in page.items] == [True] * 6


async def test_a_write_that_waited_for_flow_control_is_checked_before_its_last_byte(hub, ns):
    permits = []

    def permit():
        permits.append(1)
        if len(permits) > 1:
            raise PermissionError

    async with Relay(hub, http2=True) as relay, connect(hub, through=relay) as client:
        with pytest.raises(PermissionError):
            body = {"metadata": {"name": "large"}, "data": {"k": "v" * 200_000}}
            await client.create(CONFIGMAPS, ns, body, permit=permit)
        assert await client.get(CONFIGMAPS, ns, "large") is None
    assert [line for _, line in relay.requests if line.startswith("POST")] == []


async def test_of_writes_that_leave_together_a_refused_or_cancelled_one_is_not_sent(hub, ns, writes):
    def refuse():
        raise PermissionError

    async with connect(hub) as client:

        def create(name, permit=None):
            return asyncio.create_task(client.create(CONFIGMAPS, ns, {"metadata": {"name": name}}, permit=permit))

        await client.request("GET", "/version")
        tasks = [create("first"), create("refused", refuse), create("cancelled"), create("last")]
        await asyncio.sleep(0)  # they are now queued on the connection
        tasks[2].cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [dict, PermissionError, asyncio.CancelledError, dict]
    assert sorted(write.name for write in writes()) == ["first", "last"]


@pytest.mark.parametrize(("http2", "least", "most"), [(True, 128, 192), (False, 32, 32)])
async def test_more_requests_are_in_flight_where_they_share_a_connection(hub, http2, least, most):
    async with Relay(hub, http2=http2) as relay, connect(hub, through=relay) as client:
        await client.request("GET", "/version")
        assert least <= client.width <= most


async def test_requests_in_flight_follow_the_round_trip(hub):
    with Distance(hub.port) as distance:
        async with connect(hub, through=distance, max_requests=4) as client:
            assert client.width == 4
            await asyncio.gather(*(client.request("GET", "/version") for _ in range(50)))
            assert client.width == 24
        assert len(distance.connected_at) == 1


async def test_a_compressed_list(hub, ns, monkeypatch):
    monkeypatch.setattr("orchestrator.kube.credentials.is_loopback", lambda _: False)
    monkeypatch.setattr("orchestrator.kube.credentials.environment_proxy", lambda _: None)
    data = {"k": base64.b64encode(os.urandom(300_000)).decode()}
    hub.api.create(m.configmap("large", ns, data=data))
    async with connect(hub) as client:
        assert (await client.get(CONFIGMAPS, ns, "large"))["data"] == data
