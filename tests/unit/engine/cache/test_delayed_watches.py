"""Which watches a run opens before its first write, and that it waits for those."""

import asyncio

import pytest

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.references import Type
from orchestrator.engine.cache.delayed_watches import DelayedWatches
from orchestrator.engine.cache.informer import GraphWriter, Informer
from orchestrator.engine.monitor import Monitor
from orchestrator.engine.tasks import Tasks
from orchestrator.packs.reader import Reader
from tests.support import manifests as m
from tests.unit.packs.world import World

_TWO = [m.configmap("a", "shop"), m.secret("b", "shop")]
_GROUPS = {"Job": "batch", "DeletionPolicy": "unwind.dev", "Used": "example.com", "Unused": "example.com"}
_IN_USE = {"Job", "DeletionPolicy", "Used"}


async def opened_for(objects):
    """Returns the kinds whose watches are open by the time that a run of these objects may begin."""
    watches, opened = DelayedWatches(), set()
    writer = GraphWriter("hub", Graph(), Reader(), Monitor(), lambda _: None)

    async def watch(kind, group):
        informer = Informer(writer, None, Type(group, kind, f"{kind.lower()}s", True))
        if kind == "Used":
            informer.changed({"metadata": {"name": "one", "namespace": "shop", "uid": "1"}})
        async with watches.opening(informer):
            await asyncio.sleep(0)
            opened.add(kind)

    plan = World(*objects).plan(*objects).plan
    async with Tasks() as tasks:
        for kind, group in _GROUPS.items():
            tasks.start(watch(kind, group))
        await asyncio.sleep(0)
        watches.release_for(plan)
        await watches.opened()
        return set(opened)


async def test_one_round_of_plain_deletes_needs_no_watches():
    assert await opened_for(_TWO) == set()


@pytest.mark.parametrize(
    "objects",
    [
        [*_TWO, m.configmap("c", "shop", depends_on="configmap/a")],
        [m.pod("c", "shop")],
        [m.namespace("empty")],
        [m.configmap(f"c{n}", "shop") for n in range(33)],
    ],
)
async def test_a_longer_plan_needs_those_of_the_types_in_use(objects):
    assert await opened_for(objects) == _IN_USE


@pytest.mark.parametrize(
    "obj",
    [
        m.configmap("c", "shop", finalizers=["example.com/slow"]),
        m.configmap("c", "shop", annotations={"unwind.dev/data": "true"}),
        m.manifest("acme.io/v1", "Widget", "c", "shop"),
        m.crd("example.com", "Widget"),
    ],
)
async def test_data_or_an_operator_needs_every_watch(obj):
    assert await opened_for([obj]) == set(_GROUPS)
