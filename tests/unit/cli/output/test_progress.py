"""Without a terminal, a run says every few seconds how far it has come."""

import itertools
from types import SimpleNamespace

import pytest

from orchestrator.cli.output import progress
from orchestrator.cli.output.terminal import OUT
from tests.unit.core.world import World


class Ended(Exception):
    pass


async def test_the_count_comes_every_five_seconds_while_objects_go_and_then_every_minute(monkeypatch, capsys):
    world = World()
    world.add("a/secret/one")
    plan = world.plan("a/secret/one")
    state = SimpleNamespace(plan=plan, remaining=set(plan.steps))
    run, seconds = SimpleNamespace(state=state, gone=0, progressed_at=0), itertools.count()

    def clock():
        """Each tick takes a second. An object goes in each of the first eight."""
        if (now := next(seconds)) > 100:
            raise Ended
        run.gone, run.progressed_at = min(now, 8), now
        return now

    monkeypatch.setattr(progress, "_TICK", 0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=clock))
    with pytest.raises(Ended):
        await progress.Progress(OUT).show(run)
    assert capsys.readouterr().out.splitlines() == [
        "5s        5 gone, 1 to go: 1 Secret",
        "10s       8 gone, 1 to go: 1 Secret",
        "70s       8 gone, 1 to go: 1 Secret",
    ]
