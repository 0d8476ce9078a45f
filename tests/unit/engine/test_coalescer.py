"""Sharing one piece of work between callers."""

import asyncio

from orchestrator.engine.tasks import Coalescer


async def test_callers_share_only_an_attempt_that_began_after_their_call_and_succeeded():
    coalescer, attempts = Coalescer(), []

    async def work():
        attempts.append(len(attempts) + 1)
        await asyncio.sleep(0)
        if len(attempts) == 2:
            raise OSError

    async def call():
        await coalescer.run(work)
        return attempts[-1]

    first, failed, *rest = await asyncio.gather(*(call() for _ in range(50)), return_exceptions=True)
    assert (first, type(failed), set(rest)) == (1, OSError, {3})
