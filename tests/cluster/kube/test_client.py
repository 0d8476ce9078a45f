import asyncio
import re

import aiohttp
import pytest

from orchestrator.kube import client as client_module
from orchestrator.kube.client import DeleteOutcome
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.discovery_client import DiscoveryClient
from orchestrator.kube.errors import ApiError, KubeError, Unreachable
from tests.support import manifests
from tests.support.cluster import install_crds
from tests.support.kube import CONFIGMAPS, Relay, connect, reply, running, until

PODS = ApiType("", "v1", "Pod", "pods")
NAMESPACES = ApiType("", "v1", "Namespace", "namespaces", namespaced=False)


@pytest.fixture
async def client(hub):
    async with connect(hub) as client:
        yield client


@pytest.fixture
async def relayed(hub, relay):
    async with connect(hub, through=relay) as client:
        yield client


@pytest.fixture
def victim(hub, ns):
    return hub.api.create(manifests.configmap("victim", ns))


def delete(client, obj, type=CONFIGMAPS, **options):
    meta = obj["metadata"]
    options = {"uid": meta["uid"], "propagation": "Background", **options}
    return client.delete(type, meta.get("namespace", ""), meta["name"], **options)


async def test_the_reply_to_a_delete_says_whether_to_wait(hub, ns, client):
    cases = [
        (CONFIGMAPS, manifests.configmap("plain", ns), DeleteOutcome.GONE),
        (ApiType("", "v1", "Service", "services"), manifests.service("echoed", ns), DeleteOutcome.GONE),
        (PODS, manifests.pod("unscheduled", ns, manifests.UNSCHEDULABLE), DeleteOutcome.GONE),
        (PODS, manifests.pod("scheduled", ns, {"nodeName": "none"}), DeleteOutcome.PENDING),
        (CONFIGMAPS, manifests.configmap("held", ns, finalizers=["example.com/hold"]), DeleteOutcome.PENDING),
        (NAMESPACES, manifests.namespace(manifests.unique()), DeleteOutcome.PENDING),
    ]
    for type, manifest, outcome in cases:
        obj = hub.api.create(manifest)
        assert await delete(client, obj, type) is outcome, obj["metadata"]["name"]
        again = DeleteOutcome.ABSENT if outcome is DeleteOutcome.GONE else outcome
        assert await delete(client, obj, type) is again, obj["metadata"]["name"]
        assert bool(hub.api.find(obj)) == (outcome is DeleteOutcome.PENDING)


async def test_the_propagation_policy_reaches_the_server(client, victim):
    assert await delete(client, victim, propagation="Orphan") is DeleteOutcome.PENDING


@pytest.mark.parametrize("precondition", [{"uid": "another"}, {"version": "1"}])
async def test_a_failed_precondition_is_409(hub, client, victim, precondition):
    with pytest.raises(ApiError) as caught:
        await delete(client, victim, **precondition)
    assert (caught.value.status, caught.value.transient) == (409, False)
    assert hub.api.find(victim)


@pytest.mark.parametrize("name", ["", ".", "..", "victim/status", "%76ictim"])
async def test_a_name_cannot_address_something_else(relay, relayed, ns, name):
    with pytest.raises(KubeError, match="not a valid name"):
        await relayed.delete(CONFIGMAPS, ns, name, uid="any", propagation="Background")
    assert not relay.requests


async def test_only_the_servers_word_is_absence(relay, relayed, ns, victim):
    assert await relayed.get(CONFIGMAPS, ns, "none") is None
    assert await relayed.get(CONFIGMAPS, "no-such-namespace", "none") is None
    for unserved in (ApiType("none.example.com", "v1", "X", "xs"), ApiType("apps", "v1", "X", "xs")):
        with pytest.raises(ApiError, match="404"):
            await relayed.get(unserved, ns, "victim")
    for fault in (
        reply(404, "no route"),
        reply(200, "{}"),
        reply(200, "<p>Sign in</p>"),
        reply(302, "", "Location: /"),
    ):
        relay.default = fault
        for call in (relayed.get(CONFIGMAPS, ns, "victim"), delete(relayed, victim), anext(relayed.list(CONFIGMAPS))):
            with pytest.raises(KubeError):
                await call


async def test_pages_are_one_snapshot_of_metadata(hub, ns, client, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    made = [manifests.configmap(f"c{n}", ns, labels={"set": "a"}, data={"k": "v"}) for n in range(5)]
    hub.api.create_all(made)
    pages = []
    async for page in client.list(CONFIGMAPS, ns, selector="set in (a, b)"):
        hub.api.delete(made[-1])
        pages.append(page)
    assert [len(page.items) for page in pages] == [2, 2, 1]
    assert len({page.version for page in pages}) == 1
    assert not any("data" in item for page in pages for item in page.items)
    [page] = [page async for page in client.list(CONFIGMAPS, ns, full=True, fields="metadata.name=c1")]
    assert [item["data"] for item in page.items] == [{"k": "v"}]


@pytest.mark.parametrize(("reply_bytes", "limits"), [(2**20, [2, 2, 2, 3, 4, 6, 9]), (1, [2] * 10)])
async def test_a_long_list_asks_for_more_at_a_time(hub, ns, relay, relayed, monkeypatch, reply_bytes, limits):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    monkeypatch.setattr(client_module, "_REPLY_BYTES", reply_bytes)
    monkeypatch.setattr("orchestrator.kube.transport._MOST_WIDENING", 1)
    names = [f"c{n:02}" for n in range(20)]
    hub.api.create_all(manifests.secret(name, ns) for name in names)
    pages = [page async for page in relayed.list(ApiType("", "v1", "Secret", "secrets"), ns)]
    assert [item["metadata"]["name"] for page in pages for item in page.items] == names
    assert max(len(page.items) for page in pages) == 2
    assert [int(re.search(r"limit=(\d+)", line)[1]) for _, line in relay.requests] == limits


async def test_writes(client, ns):
    first = await client.create(CONFIGMAPS, ns, {"metadata": {"name": "a", "finalizers": ["a.io/x", "a.io/y"]}})
    patched = await client.patch(CONFIGMAPS, ns, "a", {"metadata": {"finalizers": ["a.io/x"]}}, full=False)
    assert patched["metadata"]["finalizers"] == ["a.io/x"]
    assert {entry["manager"] for entry in patched["metadata"]["managedFields"]} == {"unwind"}
    with pytest.raises(ApiError, match="422"):
        await client.patch(CONFIGMAPS, ns, "a", [{"op": "test", "path": "/metadata/uid", "value": "another"}])
    with pytest.raises(ApiError, match="409"):
        await client.patch(CONFIGMAPS, ns, "a", {"metadata": {"resourceVersion": first["metadata"]["resourceVersion"]}})
    await client.replace(CONFIGMAPS, ns, "a", {"metadata": {"name": "a"}, "data": {"k": "old"}})
    applied = await client.apply(CONFIGMAPS, ns, "a", {"metadata": {"name": "a"}, "data": {"k": "né 👩"}})
    assert applied["data"] == {"k": "né 👩"}


async def test_a_lost_reply_is_retried_once_and_checked_again(hub, relay, victim):
    retried, permits = [], []
    async with connect(hub, through=relay, on_retry=retried.append) as client:
        await client.request("GET", "/version")
        relay.faults = ["lose"]
        assert await delete(client, victim, permit=lambda: permits.append(1)) is DeleteOutcome.ABSENT
    assert len(permits) == sum(line.startswith("DELETE") for _, line in relay.requests) == 2
    assert [type(error) for error in retried] == [Unreachable]


@pytest.mark.parametrize("error", [RuntimeError(), TimeoutError(), KubeError("stop", transient=True)])
async def test_what_a_permit_raises_stops_the_retry(hub, relay, relayed, victim, error):
    def permit():
        if relay.requests:
            raise error

    relay.faults = [reply(500)]
    with pytest.raises(type(error)) as caught:
        await delete(relayed, victim, permit=permit)
    assert caught.value is error
    assert len(relay.requests) == 1
    assert await relayed.get(CONFIGMAPS, victim["metadata"]["namespace"], "victim")


async def test_the_fence_runs_after_the_wait_for_a_slot(hub, ns, relay, victim):
    def fence():
        raise PermissionError

    async with connect(hub, through=relay, max_requests=1) as client:
        relay.faults = ["hang"]
        async with running(client.get(CONFIGMAPS, ns, "victim")):
            await until(lambda: relay.requests)
            queued = asyncio.create_task(delete(client.impersonating("admin", ["system:masters"]), victim))
            assert await client.urgent().request("GET", "/version")
            client.fence = fence
        with pytest.raises(PermissionError):
            await queued
        assert not any(line.startswith("DELETE") for _, line in relay.requests)
        assert await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews")
        assert await delete(client.urgent(), victim) is DeleteOutcome.GONE


@pytest.mark.parametrize("road", ["write", "as_bytes"])
async def test_the_fence_holds_however_aiohttp_sends_a_body(hub, ns, victim, monkeypatch, road):
    def fence():
        raise PermissionError

    async def write_bytes(request, writer, *_):
        await (request.body.write(writer) if road == "write" else writer.write(await request.body.as_bytes()))
        await writer.write_eof()

    async with Relay(hub) as relay, connect(hub, through=relay, fence=fence, timeout=0.2) as client:
        with monkeypatch.context() as patched, pytest.raises((KubeError, OSError, RuntimeError, TypeError)):
            patched.setattr(aiohttp.ClientRequest, "write_bytes", write_bytes)
            # With its body withheld, the server would wait half a minute for the rest of the request.
            await asyncio.wait_for(delete(client, victim), 1)
        assert await client.get(CONFIGMAPS, ns, "victim")


async def test_429_slows_the_whole_client(hub, relay):
    retried = []
    async with connect(hub, through=relay, on_retry=retried.append) as client:
        relay.faults = [reply(429, "", "Retry-After: 1")]
        throttled = asyncio.create_task(client.request("GET", "/version"))
        await until(lambda: retried)
        await asyncio.gather(throttled, client.request("GET", "/api"))
    (refused, _), *later = relay.requests
    assert [when - refused >= 1 for when, _ in later] == [True, True]


async def test_hangs_are_retried_and_a_lasting_failure_is_reported(hub, relay):
    async with connect(hub, through=relay, timeout=0.3) as client:
        relay.faults = ["hang"]
        assert await client.request("GET", "/version")
        relay.default = reply(503)
        with pytest.raises(ApiError) as caught:
            await client.request("GET", "/version")
    assert caught.value.transient


async def test_discovery_follows_crds_and_dead_api_services(hub, ns, relay, relayed):
    discoverer = DiscoveryClient(relayed)
    first = await discoverer.refresh()
    assert len(relay.requests) == 2
    types = {(type.group, type.plural): type for type in first.types}
    assert len(types) == len(first.types)
    assert first.types[0].group == ""
    assert types["autoscaling", "horizontalpodautoscalers"].version == "v2"
    assert ("autoscaling", "v1") in first.served
    deployments = types["apps", "deployments"]
    assert (deployments.kind, deployments.short_names, deployments.categories) == ("Deployment", ("deploy",), ("all",))
    assert not types["", "namespaces"].namespaced

    async def discovers(condition):
        async with asyncio.timeout(30):
            while not condition(await discoverer.refresh()):  # noqa: ASYNC110
                await asyncio.sleep(0.05)

    seen = [first]
    await discovers(lambda found: seen.append(found) or found is seen[-2])
    group = f"{ns}.example.com"
    definition = manifests.crd(group, "Widget")
    install_crds(hub, definition)
    await discovers(lambda found: any(type.group == group for type in found.types))
    hub.api.delete(definition)
    await discovers(lambda found: not any(type.group == group for type in found.types))
    hub.api.create(manifests.api_service(f"dead.{group}", hub.api.create(manifests.service("dead", ns))))
    await discovers(lambda found: (f"dead.{group}", "v1") in found.stale)
