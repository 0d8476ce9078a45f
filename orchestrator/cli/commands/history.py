"""`unwind history`: lists past runs, or shows one receipt. It needs no cluster."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import Output
from orchestrator.cli.output.terminal import ERR, OUT, Line, table
from orchestrator.cli.state import find_run, receipt_of, runs_folder, summaries
from orchestrator.engine.backup.format import Fate, Outcome, Receipt, StoreError, Summary


async def show_history(run: str | None, output: Output) -> Exit:
    try:
        if run is None:
            await _list(output)
        elif output is not Output.TEXT:
            OUT.document(await receipt_of(await find_run(run)), output)
        else:
            OUT.lines(_receipt_lines(await receipt_of(await find_run(run))))
    except StoreError as error:
        raise Stop(Exit.FAILED, str(error)) from None
    return Exit.DONE


async def _list(output: Output) -> None:
    runs = []
    async for _, found in summaries(runs_folder()):
        if isinstance(found, Summary):
            runs.append(found)
        else:
            ERR.warn(str(found))
    # A restore writes to an old receipt, so the order of writing is not that of the runs.
    runs.sort(key=lambda run: run.started_at, reverse=True)
    if output is not Output.TEXT:
        OUT.document(runs, output)
    elif not runs:
        OUT.line(f"No run has left a receipt in {runs_folder()}.")
    else:
        OUT.lines(table([("RUN", "STARTED", "RESULT", "GONE", "BACKUP", "USER", "TARGETS"), *map(_row, runs)]))


def _row(run: Summary) -> tuple[str, ...]:
    gone = run.counts.get(Fate.DELETED, 0) + run.counts.get(Fate.ORPHANED, 0)
    targets = ", ".join(run.targets[:3]) + (f" and {len(run.targets) - 3:,} more" if len(run.targets) > 3 else "")
    return (
        run.run,
        _time(run.started_at),
        run.result,
        f"{gone:,}",
        "yes" if run.backup else "no",
        run.requester,
        targets,
    )


def _receipt_lines(receipt: Receipt) -> Iterator[Line]:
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
            ("Result:", f"{receipt.result}, as of {_time(receipt.updated_at)}"),
            ("Backup:", receipt.backup or "none"),
            ("To undo:", receipt.restore or "-"),
            ("Restored:", _time(receipt.restored_at)),
        ]
    )
    yield []
    objects = sorted(receipt.objects, key=lambda each: (each.time is None, each.time))
    yield from table([("TIME", "FATE", "OBJECT", ""), *((_time(o.time), o.fate, o.ref, _remark(o)) for o in objects)])


def _remark(outcome: Outcome) -> str:
    return f"destroyed: {outcome.destroys}" if outcome.destroys and outcome.fate is Fate.DELETED else outcome.reason


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else "-"
