"""The planner task, on a real graph and real threads."""

import asyncio
from types import SimpleNamespace

import pytest

from orchestrator.core.model.request import Memory, Request
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.core.scheduler.subscriptions import Subscriptions
from orchestrator.engine.executor.planner import Planner
from tests.unit.core.world import World, actions, ready


def planner_for(world, target, settled=None):
    async def settle(_clusters):
        if settled:
            await settled.wait()

    async def read_specs(_records):
        return False

    subscriptions, slots = Subscriptions(world.graph), asyncio.Semaphore(2)
    world.graph.observers.append(subscriptions.observe)
    clusters = SimpleNamespace(settle=settle, read_specs=read_specs, subscriptions=subscriptions, plan_slots=slots)
    return Planner(RunState(world.graph, Request(world.targets(target)), Memory()), clusters)


async def test_a_batch_of_changes_makes_one_plan_and_leaves_the_last_as_it_was():
    world = World()
    owner = world.add("cm/owner")
    with planner_for(world, "cm/owner") as planner:
        await planner.catch_up()
        first = planner.state.plan
        for name in "xyz":
            world.add(f"cm/{name}", owners=[owner])
        assert planner.state.plan is first and not ready(planner.state)
        await planner.catch_up(fully=True)
        assert (planner.state.plan.number, ready(planner.state)) == (2, set("xyz"))
        assert actions(first) == {"owner": "delete"}


async def test_targets_are_not_pinned_while_their_cluster_is_being_read():
    world, settled = World(), asyncio.Event()
    with planner_for(world, "cm/slow", settled) as planner:
        await asyncio.sleep(0)
        world.add("cm/slow")
        settled.set()
        await planner.catch_up()
        assert ready(planner.state) == {"slow"}


async def test_a_step_gets_its_turn_although_pods_come_faster_than_plans():
    world = World()
    world.add("ns/a")
    web = world.add("rs/web")
    with planner_for(world, "ns/a") as planner:
        state = planner.state
        while state.plan.number < 3:
            world.add(f"pod/p{world.graph.revision}", controller=web)
            waiting = asyncio.create_task(planner.catch_up(fully=True))
            await asyncio.sleep(0.001)
            waiting.cancel()
        world.add("pod/last", controller=web)
        assert state.behind and state.may_delete(web.id, "Background")


async def test_a_failure_to_plan_reaches_whoever_waits_for_the_plan():
    world = World()
    world.add("cm/x")
    planner = planner_for(world, "cm/x")
    world.graph.clusters["hub"] = None
    with planner, pytest.raises(AttributeError):
        await planner.catch_up()
    assert not planner.state.finished
