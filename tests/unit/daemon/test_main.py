"""The end of a leader's term, as when it wakes from a freeze and all that it missed arrives at once."""

import asyncio
from itertools import product
from types import SimpleNamespace

import pytest

from orchestrator.daemon import main
from orchestrator.engine.tasks import Tasks
from orchestrator.kube.lease import NotLeader
from tests.unit.engine.test_tasks import TURNS, forever, turns


@pytest.mark.parametrize(("refusal", "announcement", "event"), list(product((0, 2), (0, 2, 4), TURNS)))
async def test_a_deposed_leader_stands_by_until_it_is_stopped(monkeypatch, refusal, announcement, event):
    elector = SimpleNamespace(leading=True, lost_because="", identity="this")
    changed, woken, listeners = asyncio.Event(), asyncio.Event(), []

    async def on_waking(delay, action):
        await woken.wait()
        await turns(delay)
        action()

    def write():
        raise NotLeader

    async def duty(_):
        async with Tasks() as tasks:
            listeners.append(lambda: tasks.start(forever()))
            tasks.start(on_waking(refusal, write))
            try:
                await forever()
            finally:
                listeners.clear()

    async def daemon():
        async with Tasks() as tasks:
            tasks.start(on_waking(announcement, changed.set))
            tasks.start(on_waking(event, lambda: [notify() for notify in listeners]))
            await main._lead_when_elected(SimpleNamespace(elector=elector, guard={}), changed)

    monkeypatch.setattr(main, "_LEADERS_DUTIES", (duty,))
    running = asyncio.create_task(daemon())
    await turns(5)
    elector.leading = False
    woken.set()
    await turns(30)
    assert not (running.done() or running.cancelling() or listeners)
    running.cancel()
    await turns(10)
    assert running.cancelled()
