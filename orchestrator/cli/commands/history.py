"""`unwind history`: lists past runs, or shows one receipt. Only the daemon's runs need a cluster."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from orchestrator.cli.backup_sources import DAEMONS_NAMESPACE, names_a_teardown, read_teardowns_receipt
from orchestrator.cli.credentials import hub_credentials
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import ClusterFlags, Output
from orchestrator.cli.output.terminal import ERR, OUT, Line, table
from orchestrator.cli.state import find_run, receipt_of, runs_folder
from orchestrator.core.model.references import InputError
from orchestrator.engine.backup.folders import runs_in
from orchestrator.engine.backup.format import Damaged, DeletedBy, Fate, Outcome, Receipt, StoreError, Summary
from orchestrator.engine.backup.stored_runs import read_stored_runs
from orchestrator.engine.backup.summary import PastRun
from orchestrator.kube.client import Client

_DELETED_BY = {DeletedBy.OTHERS: "someone else deleted it", DeletedBy.UNKNOWN: "it went while the run was down"}
_RESTORE_ENDINGS = {"done": "everything came back", "incomplete": "some objects or data did not come back"}


async def show_history(
    access: ClusterFlags, run: str | None, namespace: str | None, output: Output, *, teardowns: bool, search: str
) -> Exit:
    if run is not None and (teardowns or search):
        raise InputError("--teardowns and --search choose among runs, so they cannot go with RUN")
    try:
        if run is not None:
            await _show(access, run, namespace, output)
        elif teardowns:
            namespace = namespace or DAEMONS_NAMESPACE
            _list(await _daemons_runs(access, namespace), search, f"namespace {namespace}", output)
        else:
            _list(await _own_runs(), search, str(runs_folder()), output)
    except StoreError as error:
        raise Stop(Exit.FAILED, str(error)) from None
    return Exit.DONE


async def _show(access: ClusterFlags, run: str, namespace: str | None, output: Output) -> None:
    if names_a_teardown(run):
        receipt = await read_teardowns_receipt(access, run, namespace)
    else:
        receipt = await receipt_of(await find_run(run))
    if output is Output.TEXT:
        OUT.lines(receipt_lines(receipt))
    else:
        OUT.document(receipt, output)


async def _own_runs() -> list[PastRun]:
    runs = []
    for store in runs_in(runs_folder()):
        try:
            runs.append(PastRun(await receipt_of(store)))
        except (Damaged, StoreError) as error:
            ERR.warn(str(error))
    return runs


async def _daemons_runs(access: ClusterFlags, namespace: str) -> list[PastRun]:
    async with Client(await hub_credentials(access)) as hub:
        return await read_stored_runs(hub, namespace, lambda error: ERR.warn(str(error)))


def _list(found: list[PastRun], search: str, place: str, output: Output) -> None:
    runs = [run.summary for run in found if run.matches(search)]
    # A restore writes to an old receipt, so the order of writing is not that of the runs.
    runs.sort(key=lambda run: run.last_begun_at, reverse=True)
    if output is not Output.TEXT:
        OUT.document(runs, output)
    elif not runs:
        OUT.line(f"No receipt in {place} has that text." if found else f"No run has left a receipt in {place}.")
    else:
        OUT.lines(table([("RUN", "STARTED", "BACKUP", "USER", "TARGETS", "RESULT"), *map(_row, runs)]))


def _row(run: Summary) -> tuple[str, ...]:
    targets = ", ".join(run.targets[:3]) + (f" and {len(run.targets) - 3:,} more" if len(run.targets) > 3 else "")
    return (run.run, _time(run.started_at), "yes" if run.backup else "no", run.requester, targets, run.summary)


def receipt_lines(receipt: Receipt) -> Iterator[Line]:
    yield from table(
        [
            ("Run:", receipt.run),
            ("Targets:", ", ".join(receipt.targets)),
            ("Server:", receipt.server),
            ("Asked by:", receipt.requester),
            ("Approved by:", receipt.approver),
            ("Options:", msgspec.json.encode(receipt.options).decode()),
            ("Digest:", receipt.digest),
            ("Started:", _time(receipt.started_at)),
            ("Result:", receipt.summary),
            ("As of:", _time(receipt.updated_at)),
            ("Backup:", receipt.backup or "none"),
            ("To undo:", receipt.restore or "-"),
            *([("Last restore:", _last_restore(receipt))] if receipt.restored_at else []),
        ]
    )
    yield []
    objects = sorted(receipt.objects, key=lambda each: (each.time is None, each.time))
    yield from table([("TIME", "FATE", "OBJECT", ""), *((_time(o.time), o.fate, o.ref, _remark(o)) for o in objects)])


def _last_restore(receipt: Receipt) -> str:
    ending = _RESTORE_ENDINGS.get(receipt.restore_result, "it is not known to have finished")
    return f"begun {_time(receipt.restored_at)}; {ending}"


def _remark(outcome: Outcome) -> str:
    verb = {Fate.DELETED: "destroyed", Fate.TERMINATING: "destroys"}.get(outcome.fate)
    detail = f"{verb}: {outcome.destroys}" if verb and outcome.destroys else outcome.reason
    who = _DELETED_BY.get(outcome.deleted_by, "")
    return detail if who in detail else "; ".join(filter(None, (detail, who)))


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else "-"
