import asyncio
import time
from types import SimpleNamespace

from msgspec.structs import replace

from orchestrator.daemon.api import findings as module
from orchestrator.daemon.settings import Settings
from orchestrator.engine.tasks import Tasks
from tests.support import manifests as m
from tests.support import wait_for
from tests.unit.packs.world import World


async def test_a_pass_runs_only_when_its_result_may_differ(monkeypatch):
    monkeypatch.setattr(module, "_SHORTEST_PAUSE", 0)
    world = World(obj := m.configmap("c", "shop"))
    clusters = SimpleNamespace(graph=world.graph, settle=lambda: asyncio.sleep(0))
    findings = module.Findings(SimpleNamespace(clusters=clusters, settings=Settings(stuck_after_seconds=0.3)))

    async with Tasks() as tasks:
        tasks.start(findings.follow())
        await asyncio.to_thread(wait_for, lambda: findings.report, "the first pass")
        world.graph.put(replace(world.record(obj), version="renewed"))
        assert not findings._changed.is_set()

        # Nothing changes after this, so only the passing of time can make it stuck.
        world.graph.put(replace(world.record(obj), deleted_at=time.time()))
        [found] = await asyncio.to_thread(wait_for, lambda: findings.report.findings, "a finding")
        assert time.time() - found.since >= 0.3
