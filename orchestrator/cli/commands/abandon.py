"""`unwind abandon`: shows which finalizers would go and what may leak, asks, records that, and removes them."""

from collections.abc import Iterator

from orchestrator.cli.connection import Connection, connect
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.input.targets import read_targets
from orchestrator.cli.options import AbandonFlags, BackupFlags, ClusterFlags, TargetFlags
from orchestrator.cli.output.progress import Progress
from orchestrator.cli.output.refusal import blocker_lines
from orchestrator.cli.output.terminal import OUT, Line, confirm, count, keyboard
from orchestrator.cli.recording import FolderBackup, read_backup_flags
from orchestrator.core.graph.targets import matches
from orchestrator.core.model.commands import unwind
from orchestrator.core.model.records import Record
from orchestrator.core.model.request import Target
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.abandon import let_go
from orchestrator.engine.executor.planner import plan_once
from orchestrator.engine.executor.results import Result
from orchestrator.engine.executor.writes import Writes
from orchestrator.engine.teardown_spec import TeardownSpec, resolve
from orchestrator.engine.why import explain_target
from orchestrator.packs.diagnosis.abandonment import Abandonment, deletion_of, plan_abandonment, stuck_alike

_UNCHANGED = "Nothing was changed."


async def abandon(access: ClusterFlags, targets: TargetFlags, flags: AbandonFlags, backup: BackupFlags) -> Exit:
    wanted = read_targets(targets)
    spec = TeardownSpec(delete_data=flags.delete_data, backup=read_backup_flags(backup, submit=False))
    keys = None if flags.yes else keyboard(stdin_is_taken=False)
    progress = Progress(OUT, full=True)
    async with connect(access, targets.namespace, wanted, watch=keys is not None, monitor=progress) as connection:
        clusters = connection.clusters
        named = resolve(clusters, wanted, connection.namespace)
        records = _find(clusters, named)
        if flags.alike:
            records = stuck_alike(clusters.graph, records, targets.namespace or "")
        shown = await _plan(clusters, records, flags)
        OUT.lines([*connection.heading(), [], *_lines(connection, shown)])
        if shown.plan.blockers:
            OUT.lines([*blocker_lines("Refused", shown.plan.blockers, full=True), [_UNCHANGED]])
            return Exit.REFUSED
        if keys is None and not flags.yes:
            raise Stop(Exit.USAGE, "there is no terminal to confirm on: if the above is right, add --yes")

        recording = FolderBackup(connection, access, backup, spec)
        remarks = await recording.prepare(shown.plan, (f"abandon {target}" for target in named), keys is not None)
        recording.receipt.options |= {"force": flags.force, "alike": flags.alike}
        OUT.lines([remark] for remark in remarks)
        if keys is not None:
            if not await confirm(keys, "Remove these finalizers?"):
                OUT.line(_UNCHANGED)
                return Exit.REFUSED
            # While the user read, a controller may have come back, or something may have been protected.
            now = (await _plan(clusters, records, flags)).plan
            if now.blockers or now.digest != shown.plan.digest:
                raise Stop(Exit.REFUSED, f"the cluster has changed since this was shown: run it again. {_UNCHANGED}")
        async with recording:
            recorder = recording.open()
            await recorder.save(shown.plan)
            writes = Writes(clusters)
            writes.ledger = recorder.ledger
            try:
                failures = await let_go(clusters, writes, shown)
            finally:
                progress.flush()
            await recording.close(Result.STOPPED if failures else Result.KEPT if shown.spared else Result.DONE)
        OUT.lines(_closing_lines(clusters, records, shown, failures))
        OUT.line(f"The record: unwind history {recording.receipt.run}")
        if recording.receipt.restore and len(failures) < len(shown.finalizers):
            OUT.line(f"To create the objects again, once their controller is back: {recording.receipt.restore}")
        return Exit.FAILED if failures else Exit.KEPT if shown.spared else Exit.DONE


def _find(clusters: ClusterSet, targets: tuple[Target, ...]) -> list[Record]:
    """Returns the targets that exist, as an earlier run may have removed some. Stops if one cannot be checked."""
    records = []
    for target in targets:
        if found := matches(clusters.graph, target):
            records += found
        elif unknown := explain_target(clusters.graph, target):
            raise Stop(Exit.REFUSED, unknown.summary)
    if not records:
        raise Stop(Exit.FAILED, f"{targets[0]} was not found")
    return records


async def _plan(clusters: ClusterSet, records: list[Record], flags: AbandonFlags) -> Abandonment:
    def present() -> list[Record]:
        return [clusters.graph.records[record.id] for record in records if record.id in clusters.graph.records]

    deletion = await plan_once(clusters, deletion_of(clusters.graph, present()))
    return plan_abandonment(clusters.graph, present(), deletion, flags.force, flags.delete_data)


def _lines(connection: Connection, shown: Abandonment) -> Iterator[Line]:
    """Yields the abandonment as the user sees it: the safer alternatives, then each object in order."""
    if shown.restore:
        yield [("To finish properly instead, and leak nothing", "green")]
        for cause in shown.restore:
            yield ["  ", cause.message]
            yield ["    ", (f"-> {cause.remedy}", "cyan")]
        yield []
    if shown.plan.blockers:
        return
    yield [("Let go, in this order", "red")]
    for step in shown.plan.steps.values():
        if step.removes:
            yield ["  ", step.record.ref, (f"  {step.reason}", "dim")]
        else:
            destroys = f"; destroys {step.destroys}" if step.destroys else ""
            yield ["  ", step.record.ref, (f"  goes to the garbage collector, as {step.reason}{destroys}", "dim")]
    yield []
    yield from blocker_lines("Left alone", shown.spared, full=True) if shown.spared else ()
    yield from ([(f"note: {note}", "dim")] for note in connection.notes())


def _closing_lines(
    clusters: ClusterSet, targets: list[Record], shown: Abandonment, failures: dict[str, str]
) -> Iterator[Line]:
    for ref, why in failures.items():
        yield [("failed   ", "red"), f" {ref}: {why}"]
    yield [(f"Abandoned {count(len(shown.finalizers) - len(failures), 'object')}.", "bold")]
    for record in (each for each in targets if each.id in clusters.graph.records and each.ref not in failures):
        yield [f"{record.ref} is not gone yet. If that lasts: ", unwind("why", record.ref)]
