"""Without a terminal, a run says every few seconds how far it has come."""

import itertools
from types import SimpleNamespace

import pytest

from orchestrator.cli.output import progress
from orchestrator.cli.output.terminal import OUT
from orchestrator.core.explain.causes import Why
from orchestrator.engine.executor.stalls import Stall
from tests.unit.core.world import World


class Ended(Exception):
    pass


async def test_the_count_comes_at_growing_intervals_of_at_most_a_minute(monkeypatch, capsys):
    world = World()
    world.add("a/secret/one")
    plan = world.plan("a/secret/one")
    state = SimpleNamespace(plan=plan, remaining=set(plan.steps))
    run, seconds = SimpleNamespace(state=state, gone=0, progressed_at=0), itertools.count()

    def clock():
        """Each tick takes a second. An object goes in each of the first eight."""
        if (now := next(seconds)) > 150:
            raise Ended
        run.gone, run.progressed_at = min(now, 8), now
        return now

    monkeypatch.setattr(progress, "_TICK", 0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=clock))
    with pytest.raises(Ended):
        await progress.Progress(OUT).show(run)
    assert capsys.readouterr().out.splitlines() == [
        f"{seconds:<9} 8 gone, 1 to go: 1 Secret" for seconds in ("10s", "20s", "40s", "80s", "140s")
    ]


async def test_a_fault_is_explained_at_once_a_healthy_wait_late_and_each_cause_once(monkeypatch, capsys):
    now, asked_at = 0, []

    def clock():
        nonlocal now
        now += 1
        if now > 100:
            raise Ended
        return now

    async def waiting(most):
        asked_at.append((now, capsys.readouterr().out))
        pods = [Stall(f"a/pod/{now}-{n}", Why.IN_PROGRESS, "is stopping") for n in range(3)]
        return [*pods, Stall("a/widget/w", Why.CONTROLLER_GONE, "its controller is gone")]

    state = SimpleNamespace(plan=None, remaining=set())
    run = SimpleNamespace(state=state, gone=0, progressed_at=0, blockers=[], waiting=waiting)
    monkeypatch.setattr(progress, "_TICK", 0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=clock))
    with pytest.raises(Ended):
        await progress.Progress(OUT).show(run)
    said = [(when, line) for when, text in asked_at for line in text.splitlines() if line.startswith("waiting")]
    assert said == [(4, "waiting   a/widget/w: its controller is gone"), (48, "waiting   a/pod/46-0: is stopping")]
