"""The loop that the small controllers share."""

import asyncio

from orchestrator.daemon import reconciler
from orchestrator.engine.tasks import Tasks


async def turns():
    for _ in range(20):
        await asyncio.sleep(0)


async def test_a_burst_of_changes_during_a_pass_causes_one_more():
    changed, passes = asyncio.Event(), []

    async def reconcile():
        passes.append(None)
        for _ in range(3 if len(passes) == 1 else 0):
            changed.set()
            await asyncio.sleep(0)
        return True

    async with Tasks() as tasks:
        tasks.start(reconciler.reconcile_forever(reconcile, changed, pause=0))
        await turns()
        assert len(passes) == 2
        changed.set()
        await turns()
        assert len(passes) == 3


async def test_a_failed_pass_is_repeated_until_one_succeeds(monkeypatch):
    monkeypatch.setattr(reconciler, "_RETRY_AFTER", 0)
    results = [False, False, True, "never asked for"]

    async def reconcile():
        return results.pop(0)

    async with Tasks() as tasks:
        tasks.start(reconciler.reconcile_forever(reconcile, asyncio.Event(), pause=0))
        await turns()
    assert results == ["never asked for"]
