import asyncio

from orchestrator.kube.slots import Slots
from tests.unit.engine.test_tasks import turns


async def test_slots_are_fair_follow_their_size_and_survive_cancellation():
    size, inside, done = [1], [], asyncio.Event()
    slots = Slots(lambda: size[0])

    async def hold(name):
        async with slots:
            inside.append(name)
            await done.wait()

    tasks = {name: asyncio.create_task(hold(name)) for name in "abcdef"}
    await turns(3)
    assert inside == ["a"]

    size[0] = 2
    tasks["b"].cancel()
    tasks["a"].cancel()
    await turns(1)
    # It has been given a slot, and has yet to wake.
    tasks["c"].cancel()
    await turns(5)
    assert inside == ["a", "d", "e"]

    done.set()
    await tasks["f"]
