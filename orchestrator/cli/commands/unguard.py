"""`unwind unguard`. It needs no daemon, and can be run again after any failure."""

import asyncio
import time
from datetime import UTC, datetime

from orchestrator.cli.connection import connect
from orchestrator.cli.exits import Exit
from orchestrator.cli.options import ClusterFlags
from orchestrator.cli.output.terminal import ERR, OUT, count
from orchestrator.core.model.links import of_type
from orchestrator.core.model.records import Record
from orchestrator.daemon.guard.admission import guard_name
from orchestrator.daemon.guard.removal import GuardRemoval, instances_guarding
from orchestrator.daemon.settings import load_settings
from orchestrator.engine.resources import ADMISSION_POLICIES, LEASES, kind_of
from orchestrator.engine.tasks import together
from orchestrator.kube.client import Client

_POLL = 0.1
_REPAIRED_WITHIN = 3.0
_CLOCK_SKEW = 60.0


async def unguard(access: ClusterFlags, config: str | None) -> Exit:
    """Remove the guard of the instance that `config` describes or, without one, of every instance."""
    settings = load_settings(config, {})
    instance = settings.instance if config else None
    async with connect(access, allowed_commands=settings.allowed_commands) as connection:
        clusters = connection.clusters
        hub = clusters.hub.client
        graph = clusters.graph
        standing = [cluster for name, cluster in clusters.by_name.items() if not graph.has_ended(name)]
        instances = {instance} if instance else instances_guarding(clusters.hub)
        leases = [each for each in graph.tagged(of_type(clusters.hub.name, kind_of(LEASES))) if each.name in instances]
        cleanups = [GuardRemoval(cluster, instance, settings.confined) for cluster in standing]

        async def clean_up() -> None:
            await together(each.run(clusters.by_name[each.name].client) for each in cleanups if each.is_reachable)

        await clean_up()

        # A leader that was still at work during that pass may have undone some of it.
        renewed = await together(_is_renewed(hub, lease) for lease in leases)
        live = [
            lease for lease, alive in zip(leases, renewed, strict=True) if alive and await _reinstalls_guard(hub, lease)
        ]
        if leases and not live:
            await clean_up()
    for cleanup in cleanups:
        removed = f"{count(len(cleanup.deleted), 'object')} of the guard's, and its marks from {len(cleanup.cleared):,}"
        OUT.line(f"{cleanup.name}: removed {removed}")
        ERR.lines((("error: ", "red"), f"{cleanup.name}: {problem}") for problem in cleanup.problems)
    for lease in live:
        message = f"a running daemon ({lease.ref}) is putting the guard back"
        ERR.line(("error: ", "red"), f"{message}: stop it and run this again, or set its guard to Off")
    return Exit.FAILED if live or any(cleanup.problems for cleanup in cleanups) else Exit.DONE


async def _is_renewed(hub: Client, lease: Record) -> bool:
    """Wait until the Lease is renewed, is released or runs out, and say whether it was renewed."""
    began = time.monotonic()
    first = None
    while True:
        spec = (await hub.get(LEASES, lease.namespace, lease.name) or {}).get("spec") or {}
        if not (spec.get("holderIdentity") and spec.get("renewTime")):
            return False
        if spec["renewTime"] != (first := first or spec["renewTime"]):
            return True
        age = (datetime.now(UTC) - datetime.fromisoformat(first)).total_seconds()
        if max(time.monotonic() - began, age - _CLOCK_SKEW) > spec.get("leaseDurationSeconds", 0):
            return False
        await asyncio.sleep(_POLL)


async def _reinstalls_guard(hub: Client, lease: Record) -> bool:
    """Say whether the running daemon creates its policy again. One whose guard is off does not."""
    deadline = time.monotonic() + _REPAIRED_WITHIN
    while not await hub.get(ADMISSION_POLICIES, "", guard_name(lease.name), full=False):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(_POLL)
    return True
