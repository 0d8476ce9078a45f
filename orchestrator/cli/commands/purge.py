"""`unwind purge`: lists the trash, and erases the volumes whose time is up."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from orchestrator.cli.connection import connect
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.input.targets import read_duration
from orchestrator.cli.options import ClusterFlags, Output
from orchestrator.cli.output.terminal import ERR, OUT, Screen, confirm, count, keyboard, table
from orchestrator.core.explain.trash import TrashedVolume, TrashState, list_trash
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl, unwind
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import describe_cluster
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.trash import Unpurged, purge
from orchestrator.engine.tasks import listening, wait_for
from orchestrator.packs.kubernetes.kinds import VOLUME


async def purge_trash(access: ClusterFlags, output: Output, *, yes: bool, dry_run: bool, timeout: str) -> Exit:
    seconds = read_duration(timeout)
    screen = OUT if output is Output.TEXT else ERR
    async with connect(access, watch=not dry_run) as connection:
        clusters = connection.clusters
        now = await clusters.hub.client.wall_time()
        trash = list_trash(clusters.graph, now)
        unread = list(_unread_clusters(clusters.graph))
        for warning in unread:
            ERR.warn(warning)
        screen.lines(connection.heading())
        _show(trash, output, is_complete=not unread)
        due = [each for each in trash if each.state is TrashState.DUE]
        erasing = [each.record for each in trash if each.state in (TrashState.DUE, TrashState.ERASING)]
        if trash and not (erasing or dry_run):
            screen.line("No volume is due, so nothing was erased.")
        if dry_run or not erasing:
            return Exit.FAILED if unread else Exit.DONE
        if due and not yes and not await _confirm(len(due)):
            screen.line("Nothing was changed.")
            return Exit.REFUSED
        left = await purge(clusters, due, now)
        is_done = await _report(clusters, [each for each in erasing if each.ref not in left], left, seconds, screen)
    return Exit.DONE if is_done and not unread else Exit.FAILED


def _unread_clusters(graph: Graph) -> Iterator[str]:
    for view in graph.clusters.values():
        if view.contact is not Contact.READY and not graph.has_ended(view.name):
            yield f"the trash of {describe_cluster(view.name)} is not shown: {view.error}"
        elif gap := view.gap(VOLUME, ""):
            why = f"its volumes cannot be listed: {gap.message}"
            yield f"the trash of {describe_cluster(view.name)} is not shown, as {why}"


def _show(trash: list[TrashedVolume], output: Output, is_complete: bool) -> None:
    rows = [_row(each) for each in trash]
    if output is not Output.TEXT:
        OUT.document(rows, output)
    elif rows:
        OUT.lines(table([tuple(map(str.upper, rows[0])), *(tuple(row.values()) for row in rows)]))
    elif is_complete:
        OUT.line("The trash is empty.")


def _row(volume: TrashedVolume) -> dict[str, str]:
    return {
        "volume": volume.record.ref,
        "claim": volume.claim,
        "run": volume.mark.run if volume.mark else "",
        "until": volume.mark.until if volume.mark else "",
        "state": volume.state.value,
        "reason": volume.reason,
    }


async def _confirm(volumes: int) -> bool:
    keys = keyboard(stdin_is_taken=False)
    if keys is None:
        raise Stop(Exit.USAGE, "there is no terminal to confirm on: to erase the volumes that are Due, add --yes")
    return await confirm(keys, f"Erase the data of {count(volumes, 'volume')} for good?")


async def _report(
    clusters: ClusterSet, erasing: list[Record], left: dict[str, Unpurged], seconds: float | None, screen: Screen
) -> bool:
    """Waits for the drivers, and prints what became of each volume. Returns whether all are erased."""
    remaining = await _wait_until_gone(clusters.graph, erasing, seconds)
    for ref, (why, is_certain) in left.items():
        if is_certain:
            screen.line(("not erased ", "red"), f"{ref}: {why}")
        else:
            advice = f"no reply confirmed the change ({why}). To check: {unwind('purge', '--dry-run')}"
            screen.line(("perhaps erased ", "yellow"), f"{ref}: {advice}")
    for volume in remaining:
        advice = f"see what its driver reports: {kubectl('describe', volume)}"
        screen.line(("not erased yet ", "yellow"), f"{volume.ref}: {advice}")
    screen.line((f"Erased {count(len(erasing) - len(remaining), 'volume')}.", "bold"))
    return not (left or remaining)


async def _wait_until_gone(graph: Graph, volumes: list[Record], seconds: float | None) -> list[Record]:
    """Returns the volumes that have not been seen to go when the time is up."""
    remaining = {volume.id: volume for volume in volumes if _may_exist(graph, volume)}
    changed = asyncio.Event()

    def observe(old: Record | None, new: Record | None) -> None:
        if old and not new and not graph.removal_is_cache_only and remaining.pop(old.id, None):
            changed.set()

    with listening(graph.observers, observe), suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while remaining:
                await wait_for(changed)
    return list(remaining.values())


def _may_exist(graph: Graph, volume: Record) -> bool:
    return volume.id in graph.records or not graph.clusters[volume.cluster].can_see(VOLUME, "")
