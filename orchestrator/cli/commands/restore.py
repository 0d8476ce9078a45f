"""`unwind restore`: shows what a backup can put back, asks for confirmation, and creates it."""

import time
from collections import Counter
from collections.abc import Iterator

from orchestrator.cli.backup_sources import BackupSource, open_source
from orchestrator.cli.connection import connect
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.input.targets import read_duration
from orchestrator.cli.options import ClusterFlags, Output
from orchestrator.cli.output.terminal import ERR, OUT, Line, confirm, count, keyboard
from orchestrator.cli.state import note_restore
from orchestrator.core.graph.targets import Wanted
from orchestrator.core.model.fields import first
from orchestrator.engine.backup.folders import FolderStore
from orchestrator.engine.backup.format import Fate, Receipt
from orchestrator.engine.resources import REMNANTS
from orchestrator.engine.restore.items import Item, Move
from orchestrator.engine.restore.plan import RestorePlan, plan_restore
from orchestrator.engine.restore.restorer import Restorer, read_present
from orchestrator.packs.manifests.bindings import holder_name

# Beyond this many, what is created or left alone is counted by type.
_LISTED = 40
_ABANDONED = (
    "What was abandoned comes back as new objects that are not being deleted. "
    "To clean up what they leaked, start their controller, and then delete them again."
)


async def restore(
    access: ClusterFlags, source: str, namespace: str | None, output: Output, *, yes: bool, dry_run: bool, timeout: str
) -> Exit:
    patience = read_duration(timeout) or float("inf")
    keys = None if yes or dry_run else keyboard(stdin_is_taken=False)
    if keys is None and not (yes or dry_run):
        raise Stop(Exit.USAGE, "there is no terminal to confirm on: look at it with --dry-run first, then add --yes")
    screen = OUT if output is Output.TEXT else ERR

    async with (
        open_source(access, source, namespace) as run,
        connect(access, None, _namespaces_of(run), stores=[REMNANTS]) as connection,
    ):
        clusters = connection.clusters
        plan = plan_restore(await read_present(clusters, run.backup), run.backup, run.receipt)
        if plan.refusals:
            raise Stop(Exit.REFUSED, f"{'; '.join(plan.refusals)}. Nothing was changed")
        screen.lines([*connection.heading(), [], *plan_lines(run.receipt, plan)])
        if run.backup.key_needed:
            ERR.warn(f"only the readable files are used, since {run.backup.key_needed}")
        restorer = Restorer(clusters, plan, patience)
        if keys is not None and not await confirm(keys, "Go ahead?"):
            screen.line("Nothing was changed.")
            return Exit.REFUSED
        if not dry_run:
            if isinstance(run.store, FolderStore):
                await note_restore(run.store, run.receipt)
            began = time.monotonic()
            await restorer.run()
            screen.lines(_result_lines(plan, restorer, time.monotonic() - began))
        whole = not (restorer.failures or plan.having(Move.MISSING) or any(item.lost for item in plan.items))
        ending = "done" if whole else "incomplete"
        if not dry_run and isinstance(run.store, FolderStore):
            await note_restore(run.store, run.receipt, ending)
    if output is not Output.TEXT:
        result = {
            "created": [item.ref for item in restorer.created],
            "failed": [{"ref": item.ref, "message": why} for item, why in restorer.failures.items()],
            "notes": [{"ref": item.ref, "message": note} for item, note in restorer.notes],
            "result": ending,
        }
        OUT.document(plan.as_json() | result, output)
    return Exit.DONE if whole else Exit.KEPT


def _namespaces_of(run: BackupSource) -> list[Wanted]:
    names = {first(saved.manifest, "metadata.namespace") for saved in run.backup.objects.values()}
    return [Wanted("namespace", name) for name in names if name]


def plan_lines(receipt: Receipt, plan: RestorePlan) -> Iterator[Line]:
    targets = ", ".join(receipt.targets[:3]) + (", ..." if len(receipt.targets) > 3 else "")
    yield [(f"Undo of {receipt.run}", "bold"), f", begun {receipt.started_at.astimezone():%Y-%m-%d %H:%M}: {targets}"]
    yield from _section("Create, in this order", "green", plan.having(Move.CREATE))
    yield from _section("Put back as they were", "green", plan.having(Move.REPAIR))
    yield from _section("Exist, and are left alone", "dim", plan.having(Move.EXISTS))
    yield from _section("Not created", "dim", plan.having(Move.SKIP))
    if missing := plan.having(Move.MISSING):
        yield from _heading("Cannot come back", "yellow", missing)
        yield from (["  ", item.ref, f": {item.reason}"] for item in missing)
    unconfirmed = [item for item in plan.having(Move.CREATE) if item.unconfirmed]
    if unconfirmed and receipt.result not in ("done", "kept"):
        title = "The run ended before it saw these go, so someone else may have deleted them"
        yield from _section(title, "yellow", unconfirmed)
    abandoned = {outcome.ref for outcome in receipt.objects if outcome.fate is Fate.ABANDONED}
    if doubtful := [item for item in plan.having(Move.CREATE) if item.entry.unexplained and item.ref not in abandoned]:
        yield from _section("Whatever their finalizers destroyed stays destroyed", "yellow", doubtful)
    if any(item.ref in abandoned for item in plan.having(Move.CREATE)):
        yield from ([], [(_ABANDONED, "yellow")])
    if lost := [item for item in plan.items if item.lost]:
        yield from _heading("Data was destroyed, and does not come back", "red", lost)
        for item in lost:
            yield ["  ", item.ref, f": {item.lost}", _how_it_returns(item)]
    if all(outcome.fate is Fate.KEPT for outcome in receipt.objects) and receipt.result in ("done", "kept"):
        yield from ([], [("This run deleted nothing. `unwind history` lists the earlier runs.", "yellow")])
    yield []


def _how_it_returns(lost: Item) -> str:
    if lost.move is not Move.CREATE:
        return ""
    if volume := holder_name(lost.manifest):
        return f"; it asks for volume {volume} again, in case that has survived"
    return "; it is created anew, EMPTY"


def _section(title: str, style: str, items: list[Item]) -> Iterator[Line]:
    if items:
        yield from _heading(title, style, items)
    rows = [(item.ref, item.reason) for item in items]
    if len(rows) > _LISTED:
        groups = Counter((ref.rpartition("/")[0], why) for ref, why in rows)
        rows = [(f"{number:,} x {type}", why) for (type, why), number in groups.items()]
    for what, why in rows:
        yield ["  ", what, (f"  {why}" if why else "", "dim")]


def _heading(title: str, style: str, items: list[Item]) -> Iterator[Line]:
    yield []
    yield [(f"{title} ({len(items):,}):", style)]


def _result_lines(plan: RestorePlan, restorer: Restorer, seconds: float) -> Iterator[Line]:
    for item, why in restorer.failures.items():
        yield [("failed  ", "red"), item.ref, f": {why}"]
    for item, note in restorer.notes:
        yield [("note    ", "yellow"), item.ref, f": {note}"]
    accounted = {*restorer.created, *restorer.failures}
    for item in (each for each in plan.having(Move.CREATE) if each not in accounted):
        yield [("found   ", "dim"), item.ref, ": Kubernetes or a controller had just created it"]
    repaired = f", and put {len(restorer.repaired):,} back as they were," if restorer.repaired else ""
    yield [(f"Created {count(len(restorer.created), 'object')}{repaired} in {seconds:.1f}s.", "bold")]
    if absent := len(restorer.failures) + len(plan.having(Move.MISSING)):
        # What the backup lacks is still missing on a second try.
        advice = "Remove what made it fail, and run this again." if restorer.failures else 'See "Cannot come back".'
        yield [(f"Not back: {count(absent, 'object')}.", "yellow"), f" {advice}"]
    if lost := sum(bool(item.lost) for item in plan.items):
        yield [(f"Not back: the data of {count(lost, 'object')}, which was destroyed.", "red")]
