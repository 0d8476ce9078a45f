"""Blocks of tasks, in each order in which a failure, a cancellation and the end of the block can meet."""

import asyncio
from contextlib import suppress
from itertools import product

import pytest

from orchestrator.engine.tasks import Tasks, together

TURNS = range(5)


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def forever():
    await asyncio.Event().wait()


async def fail_after(count):
    """Fails even if it is cancelled first, as a write on the way out does."""
    try:
        await turns(count)
    finally:
        raise OSError


async def in_a_block(*works):
    async with Tasks() as tasks:
        for work in works:
            tasks.start(work)
        await forever()


@pytest.mark.parametrize(("failure", "end"), list(product(TURNS, TURNS[1:])))
async def test_a_failure_leaves_no_cancellation_behind(failure, end):
    with pytest.raises(OSError):
        async with Tasks() as tasks:
            tasks.start(fail_after(failure))
            await turns(end)
    await turns(2)
    assert asyncio.current_task().cancelling() == 0


@pytest.mark.parametrize("run", [in_a_block, lambda *works: together(works)], ids=["Tasks", "together"])
@pytest.mark.parametrize(("failure", "cancel"), list(product(TURNS, TURNS)))
async def test_a_failure_never_hides_a_cancellation(run, failure, cancel):
    async def slow_to_stop():
        try:
            await forever()
        finally:
            await turns(2)

    async def carries_on_after_failures():
        with suppress(OSError):
            await run(fail_after(failure), slow_to_stop())
        await turns(20)

    task = asyncio.create_task(carries_on_after_failures())
    await turns(1 + cancel)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


@pytest.mark.parametrize("delay", TURNS)
async def test_a_listener_may_start_work_in_a_block_that_is_ending(delay):
    """The listener runs in an informer's task, which must outlive the block."""

    async def informer():
        await turns(delay)
        return tasks.start(forever())

    with pytest.raises(OSError):
        async with Tasks() as tasks:
            tasks.start(fail_after(0))
            listener = asyncio.create_task(informer())
            await forever()
    late = await listener
    await turns(1)
    assert late.cancelled()


async def test_a_failure_does_not_interrupt_the_clean_up_of_the_other_tasks():
    released = []

    async def elector():
        try:
            await forever()
        finally:
            await turns(5)
            released.append(True)

    with pytest.raises(OSError):
        await in_a_block(elector(), fail_after(1))
    assert released


async def test_the_first_error_is_raised_and_not_one_that_follows_from_it():
    with pytest.raises(KeyError):
        async with Tasks() as tasks:
            tasks.start(fail_after(9))
            await turns(1)
            raise KeyError


async def test_a_failure_passes_through_a_nested_block_in_the_same_task():
    with pytest.raises(OSError):
        async with Tasks() as outer:
            outer.start(fail_after(1))
            await in_a_block(forever())
    assert asyncio.current_task().cancelling() == 0


async def test_together_returns_the_results_in_order():
    async def after(count):
        await turns(count)
        return count

    assert await together(map(after, (3, 0, 1))) == [3, 0, 1]
    assert await together([]) == []
