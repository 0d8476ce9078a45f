"""Which runs may go without watches, and that the others wait for theirs."""

import asyncio

import pytest

from orchestrator.engine.cache.delayed_watches import DelayedWatches, needs_watches
from tests.support import manifests as m
from tests.unit.packs.world import World

_TWO = [m.configmap("a", "shop"), m.secret("b", "shop")]


def test_one_round_of_plain_deletes_needs_no_watches():
    assert not needs_watches(World(*_TWO).plan(*_TWO).plan)


@pytest.mark.parametrize(
    "objects",
    [
        [*_TWO, m.configmap("c", "shop", depends_on="configmap/a")],
        [m.configmap("c", "shop", finalizers=["example.com/slow"])],
        [m.configmap("c", "shop", annotations={"unwind.dev/data": "true"})],
        [m.pod("c", "shop")],
        [m.namespace("empty")],
        [m.configmap(f"c{n}", "shop") for n in range(33)],
    ],
)
def test_any_other_plan_needs_them(objects):
    assert needs_watches(World(*objects).plan(*objects).plan)


async def test_a_run_that_releases_the_watches_waits_until_they_are_open():
    watches, events = DelayedWatches(), []

    async def watch():
        async with watches.opening():
            await asyncio.sleep(0)
            events.append("open")

    task = asyncio.create_task(watch())
    await asyncio.sleep(0)
    await watches.opened()
    events.append("released")
    watches.release()
    await watches.opened()
    assert events == ["released", "open"]
    await task
