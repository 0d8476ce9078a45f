"""The controllers for clusters, Remnants and last-known edges, over a real graph and a hub that only records."""

import asyncio
from types import SimpleNamespace

import pytest

from orchestrator.core.model.coverage import Contact
from orchestrator.daemon.controllers import clusters, last_known, remnants
from orchestrator.daemon.replica import GuardState
from orchestrator.engine.tasks import Tasks
from tests.support import manifests as m
from tests.unit.packs.world import World, policy

REMOTE = {"metadata": {"name": "edge", "uid": "r1", "generation": 1}, "spec": {}}


class Hub:
    """Stands for the hub's client. `writes` has each status or ConfigMap, as it is sent."""

    def __init__(self):
        self.writes = asyncio.Queue()

    async def patch(self, api, namespace, name, patch, subresource):
        self.writes.put_nowait(patch[-1]["value"])

    async def apply(self, api, namespace, name, body):
        self.stored = body
        self.writes.put_nowait(body)

    async def get(self, api, namespace, name):
        return self.stored

    async def written(self):
        return await asyncio.wait_for(self.writes.get(), 5)


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    for module in (clusters, last_known, remnants):
        monkeypatch.setattr(module, "_PAUSE", 0)


def replica_of(world, hub, policies=(), remotes=(), remnants=()):
    def store(objects):
        return SimpleNamespace(objects={obj["metadata"]["name"]: obj for obj in objects})

    views = world.graph.clusters.items()
    cluster_set = SimpleNamespace(
        graph=world.graph,
        reader=world.reader,
        hub=SimpleNamespace(client=hub, cache_own_response=lambda api, obj: None),
        by_name={name: SimpleNamespace(name=name, view=view, has_credentials=True) for name, view in views},
        policies=store(policies),
        remotes=store(remotes),
        listeners=[],
        settle=lambda: asyncio.sleep(0),
    )
    own = {"settings": SimpleNamespace(namespace="unwind-system"), "guard": {}, "guard_listeners": []}
    return SimpleNamespace(clusters=cluster_set, client=hub, remnants=store(remnants), **own)


def reasons(status):
    return {each["type"]: each["reason"] for each in status["conditions"]}


async def test_a_remote_clusters_status_follows_its_guard():
    world, hub = World(), Hub()
    world.see(Contact.LOST, "edge")
    replica = replica_of(world, hub, remotes=[REMOTE])
    async with Tasks() as tasks:
        tasks.start(clusters.report_clusters(replica))
        assert reasons(await hub.written()) == {"Ready": "Unreachable"}
        replica.guard["edge"] = GuardState(True, "Enforcing")
        replica.guard_listeners[0]()
        assert reasons(await hub.written()) == {"Ready": "Unreachable", "Guarded": "Enforcing"}
    assert replica.guard_listeners == replica.clusters.listeners == []


async def test_an_invalid_policy_says_so():
    invalid, hub = policy({"match": {"types": ["secrets"]}, "policy": "Protcet"}), Hub()
    invalid["metadata"] |= {"uid": "p1", "generation": 1}
    async with Tasks() as tasks:
        tasks.start(clusters.report_clusters(replica_of(World(policies=[invalid]), hub, policies=[invalid])))
        assert reasons(await hub.written()) == {"Valid": "Invalid"}


async def test_a_remnants_state_follows_its_object():
    world, hub, db = World(), Hub(), m.secret("db", "shop")
    place = {"cluster": "hub", "kind": "Secret", **world.add(db)["metadata"]}
    spec = {"ref": "shop/secret/db", "object": place, "action": "Kept", "reason": "Retain"}
    remnant = {"metadata": {"name": "db", "uid": "x"}, "spec": spec}
    async with Tasks() as tasks:
        tasks.start(remnants.report_remnants(replica_of(world, hub, remnants=[remnant])))
        assert await hub.written() == {"state": "Kept"}
        world.remove(db)
        assert await hub.written() == {"state": "Gone"}
        world.add(db)
        assert await hub.written() == {"state": "Back"}


async def test_only_what_a_remote_cluster_needs_of_others_is_recalled():
    world, hub, recalled = World(m.secret("db", "shop")), Hub(), []
    world.see(cluster="edge")
    world.add(m.secret("near", "shop"), m.configmap("local", "shop", depends_on="secret/near"), cluster="edge")
    replica = replica_of(world, hub, remotes=[REMOTE])
    async with Tasks() as tasks:
        tasks.start(last_known.keep_last_known(replica))
        await hub.written()
        world.add(m.configmap("app", "shop", depends_on="hub:shop/secret/db"), cluster="edge")
        await hub.written()

    edge = SimpleNamespace(name="edge", remember=lambda catalog, records: recalled.extend(records))
    await last_known.recall(replica, edge, REMOTE)
    restarted = World(m.secret("db", "shop"))
    restarted.see(Contact.LOST, "edge")
    [app] = recalled
    restarted.graph.put(app)
    assert [(e.source.ref, e.target.ref) for e in restarted.graph.edges(app)] == [(app.ref, "shop/secret/db")]
