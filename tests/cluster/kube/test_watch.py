import asyncio
import dataclasses
import json

import pytest

from orchestrator.kube import client as client_module
from orchestrator.kube.errors import Unreachable
from orchestrator.kube.watch import follow
from tests.support import manifests
from tests.support.kube import CONFIGMAPS, Relay, connect, reply, running, until


class View:
    def __init__(self):
        self.objects, self.calls, self.errors = {}, [], []
        self.trusted = False

    def listing(self, routine):
        self.calls.append("listing")
        self._pending = {}

    def page(self, items):
        self._pending.update({item["metadata"]["name"]: item for item in items})

    def listed(self, version):
        self.objects, self.trusted = self._pending, True

    def changed(self, obj):
        self.objects[obj["metadata"]["name"]] = obj

    def deleted(self, obj):
        del self.objects[obj["metadata"]["name"]]

    def failed(self, error):
        self.errors.append(error)
        self.trusted = False

    def resumed(self):
        self.calls.append("resumed")
        self.trusted = True

    def alive(self):
        pass

    def restarted(self):
        self.calls.append("restarted")

    def calls_but_restarts(self):
        """On a busy machine, a watch with a short window may end half a second off, which counts as a restart."""
        return [call for call in self.calls if call != "restarted"]


@pytest.fixture
def view():
    return View()


async def sees_a_change(hub, ns, view):
    name = hub.api.create(manifests.configmap(manifests.unique(), ns, data={"k": "v"}))["metadata"]["name"]
    await until(lambda: name in view.objects)
    return view.objects[name]


@pytest.fixture
async def watched(hub, ns, view, relay):
    """A relay with an open watch through it."""
    async with connect(hub, through=relay) as client:
        task = asyncio.create_task(follow(client, CONFIGMAPS, view, namespace=ns, window=0.5))
        await until(lambda: view.trusted)
        await sees_a_change(hub, ns, view)
        yield relay
        assert task.cancel()
        await asyncio.wait([task])


async def test_a_metadata_watch_outlives_its_windows(hub, ns, view, watched):
    # The list, a watch that ended on schedule, and its successor.
    await until(lambda: len(watched.requests) - view.calls.count("restarted") >= 3)
    obj = await sees_a_change(hub, ns, view)
    assert "data" not in obj
    hub.api.delete(manifests.configmap(obj["metadata"]["name"], ns))
    await until(lambda: obj["metadata"]["name"] not in view.objects)
    assert (view.calls_but_restarts(), view.errors) == (["listing"], [])


@pytest.mark.parametrize("fault", [Relay.cut, Relay.silence])
async def test_a_broken_stream_misses_nothing(hub, ns, view, watched, fault):
    fault(watched)
    await sees_a_change(hub, ns, view)
    assert "restarted" in view.calls
    assert (view.calls_but_restarts(), view.errors) == (["listing"], [])


async def test_an_outage_is_reported_and_resumed_without_a_list(hub, ns, view, watched):
    watched.default = reply(503)
    watched.cut()
    await until(lambda: not view.trusted)
    hub.api.create(manifests.configmap("meanwhile", ns))
    watched.default = None
    await until(lambda: view.trusted)
    assert "meanwhile" in view.objects
    assert "restarted" in view.calls
    assert view.calls_but_restarts() == ["listing", "resumed"]


async def test_a_six_megabyte_line(hub, ns, view):
    async with connect(hub) as client, running(follow(client, CONFIGMAPS, view, namespace=ns, full=True)):
        await until(lambda: view.trusted)
        hub.api.create(manifests.configmap("big", ns, data={"k": "<" * 1_000_000}))
        await until(lambda: "big" in view.objects)
    assert len(view.objects["big"]["data"]["k"]) == 1_000_000
    assert view.calls == ["listing"]


async def test_an_expired_page_starts_the_list_again(hub, ns, view, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 1)
    hub.api.create_all([manifests.configmap(name, ns) for name in "ab"])
    async with Relay(hub) as relay, connect(hub, through=relay) as client:
        relay.faults = [None, reply(410, json.dumps({"kind": "Status", "reason": "Expired"}))]
        await follow(client, CONFIGMAPS, view, namespace=ns, watch=False)
    assert view.objects.keys() >= {"a", "b"}
    assert (view.calls, view.errors) == (["listing", "listing"], [])


async def test_forbidden_then_listable_but_not_watchable(hub, ns, view):
    async with connect(hub, "alice") as client:
        await follow(client, CONFIGMAPS, view, namespace=ns, watch=False)
        assert ([error.status for error in view.errors], view.trusted) == ([403], False)
        async with running(follow(client, CONFIGMAPS, view, namespace=ns, poll=0.1)):
            role = hub.api.create(manifests.role("lister", ns, verbs=["list"]))
            hub.api.create(manifests.binding(role, "alice"))
            await until(lambda: view.trusted)
            await sees_a_change(hub, ns, view)


async def test_a_type_without_the_watch_verb_is_polled(hub, ns, view):
    unwatchable = dataclasses.replace(CONFIGMAPS, verbs=frozenset({"list"}))
    async with Relay(hub) as relay, connect(hub, through=relay) as client:  # noqa: SIM117
        async with running(follow(client, unwatchable, view, namespace=ns, poll=0.1)):
            await until(lambda: view.trusted)
            await sees_a_change(hub, ns, view)
    assert not any("watch" in line for _, line in relay.requests)


async def test_many_watches_starve_no_request(hub, ns):
    views = [View() for _ in range(150)]
    async with connect(hub, max_requests=2) as client, asyncio.TaskGroup() as group:
        tasks = [group.create_task(follow(client, CONFIGMAPS, view, namespace=ns)) for view in views]
        await until(lambda: all(view.trusted for view in views))
        for name in "ab":
            await client.create(CONFIGMAPS, ns, {"metadata": {"name": name}})
            await until(lambda name=name: all(name in view.objects for view in views))
        for task in tasks:
            task.cancel()
    assert not any(view.errors for view in views)


async def test_a_restart_of_the_server_ends_in_410_and_a_new_list(private_plane, view):
    plane = private_plane(audit=False, controllers=False)
    async with connect(plane) as client, running(follow(client, CONFIGMAPS, view, namespace="default")):
        await until(lambda: view.trusted)
        await sees_a_change(plane, "default", view)
        plane.api.create(manifests.secret("moves-the-revision-on", "default"))
        plane.stop_api()
        await until(lambda: not view.trusted)
        assert isinstance(view.errors[0], Unreachable)
        assert str(view.errors[0]) == f"cannot reach {plane.url}: Connection refused"
        # This blocks the event loop, so the follower's backoff does not grow meanwhile.
        plane.start_api()
        await sees_a_change(plane, "default", view)
    assert view.trusted
    assert view.calls.count("listing") >= 2
    assert "resumed" not in view.calls
