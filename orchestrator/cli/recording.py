"""The backup and the receipt of a run of `unwind delete`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from orchestrator.cli.connection import Connection
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import BackupFlags, ClusterFlags
from orchestrator.cli.output.terminal import ERR, Line, count
from orchestrator.cli.state import KEPT_BYTES, KEPT_SECONDS, note_unrecorded_run, receipt_of, runs_folder, summaries
from orchestrator.core.model.commands import unwind_restore
from orchestrator.core.model.plan import Action, Plan
from orchestrator.core.model.references import InputError
from orchestrator.engine.backup.encryption import check_keys, writing_key
from orchestrator.engine.backup.folders import FolderStore, Readable, new_run_name, prune
from orchestrator.engine.backup.format import (
    RECEIPT,
    UNFINISHED,
    VERSION,
    Damaged,
    Fate,
    Receipt,
    Store,
    StoreError,
    Summary,
    encode,
    now,
)
from orchestrator.engine.backup.recorder import Recorder
from orchestrator.engine.backup.requester import who_am_i
from orchestrator.engine.backup.writer import BackupWriter
from orchestrator.engine.executor.results import Result
from orchestrator.engine.tasks import together
from orchestrator.engine.teardown_spec import Backup, TeardownSpec

_FINISHED = (Result.DONE.in_receipt, Result.KEPT.in_receipt)
_NAMED = 5


def read_backup_flags(flags: BackupFlags, submit: bool) -> Backup:
    """Raises InputError."""
    if flags.backup == "":
        raise InputError("--backup is empty")
    if flags.backup and submit:
        raise InputError("--submit cannot carry --backup DIR: the daemon keeps its backups in Secrets")
    if flags.no_backup and (flags.backup or flags.backup_secrets):
        raise InputError("--no-backup contradicts --backup and --backup-secrets")
    if flags.no_backup:
        return "None"
    if not submit:
        check_keys()
    return "WithSecrets"


def backup_remarks(plan: Plan, backup: Backup) -> list[str]:
    """Says what the plan alone shows will not come back."""
    if backup != "None" or plan.blockers or all(step.action is Action.KEEP for step in plan.steps.values()):
        return []
    return ["No backup is saved, so this cannot be undone."]


async def record_submission(
    connection: Connection, spec: TeardownSpec, teardown: str, user: str, undo_command: str
) -> None:
    """Enters a run that was handed to the daemon in the history, so that `restore last` finds it.

    `teardown` is a Teardown's name, or a request's NAMESPACE/NAME.
    """
    targets = [each.ref or msgspec.json.encode(each).decode() for each in spec.targets]
    receipt = Receipt(VERSION, new_run_name(), targets, now(), connection.clusters.hub.server, teardown)
    receipt.requester = user
    receipt.result = "submitted"
    receipt.digest = spec.approved_digest
    if spec.backup != "None":
        receipt.backup = "with the daemon"
        receipt.restore = undo_command
    try:
        await FolderStore(runs_folder() / receipt.run).write(RECEIPT, encode(receipt))
    except StoreError:
        note_unrecorded_run()


def can_resume(receipt: Receipt, plan: Plan) -> bool:
    """Whether a plan goes on with an earlier run of the same targets, and so adds to its backup.

    A restore gives back one object for each name, so a new target or new data under an old name needs another backup.
    """
    if receipt.result in _FINISHED or receipt.restored_at or receipt.teardown:
        return False
    uids = {outcome.ref: outcome.uid for outcome in receipt.objects}
    data = (step.record for step in plan.steps.values() if step.record.is_data)
    return all(uids.get(record.ref, record.uid) == record.uid for record in (*plan.targets, *data))


def _readable_copy(flags: BackupFlags) -> Readable:
    if not flags.backup:
        return Readable.NONE
    return Readable.WITH_SECRETS if flags.backup_secrets else Readable.WITHOUT_SECRETS


class FolderBackup:
    """Keeps a run's backup and receipt on the user's disk.

    Call `prepare` before the prompt, and `open` after it. As a context manager, it closes a receipt that is left open,
    and turns a StoreError into a refusal.
    """

    def __init__(self, connection: Connection, access: ClusterFlags, flags: BackupFlags, spec: TeardownSpec) -> None:
        self._is_open = False
        self._connection = connection
        self._access = access
        self._spec = spec
        self._readable = _readable_copy(flags)
        self._asked = Path(flags.backup).absolute() if flags.backup else None
        self._warned: set[str] = set()
        self._root = self._asked or runs_folder()
        self._store = FolderStore(self._root / new_run_name(), self._readable)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, StoreError):
            self._release()
            raise Stop(Exit.REFUSED, f"{error}. Nothing was changed") from None
        await self.close(Result.STOPPED)
        self._store.release()  # `prepare` locks the run that it would resume, and the user may have declined

    @property
    def receipt(self) -> Receipt:
        return self._recorder.receipt

    async def prepare(self, plan: Plan, named: Iterable[object], prompted: bool) -> list[str]:
        """Finds the run that this one resumes, if any, and reads the objects. Returns remarks, and writes nothing."""
        clusters = self._connection.clusters
        targets = sorted(map(str, named))
        fresh = self._store
        receipt = Receipt(VERSION, fresh.path.name, targets, now(), clusters.hub.server, digest=plan.digest)
        self._store, receipt, writer = await self._resumed(plan, receipt) or (fresh, receipt, self._writer(fresh))
        receipt.options = msgspec.to_builtins(self._spec) | {
            "prompted": prompted,
            "impersonated": bool(self._access.user),
        }
        receipt.result = UNFINISHED
        if self._spec.backup != "None":
            receipt.backup = self._store.location
            receipt.restore = self._undo_command(receipt.run)
        listed = [FolderStore(runs_folder() / receipt.run)] if self._root != runs_folder() else []
        backup = writer if self._spec.backup != "None" else None
        self._recorder = Recorder(clusters, receipt, [self._store, *listed], backup, self._failed)
        await together([self._note_requester(), self._recorder.read_ahead(plan)])
        return list(self._remarks())

    async def _note_requester(self) -> None:
        self.receipt.requester = self.receipt.approver = await who_am_i(self._connection.clusters.hub.client)

    def _remarks(self) -> Iterator[str]:
        """Names the objects that will not come back, because the user may not read them."""
        drafts = self._recorder.backup.drafts.values() if self._recorder.backup else ()
        going = [each for each in drafts if each.entry.fate is not Fate.KEPT and not each.entry.skip]
        if refs := sorted(each.entry.ref for each in going if each.entry.unreadable):
            named = ", ".join(refs[:_NAMED])
            yield f"You may not read {count(len(refs), 'object')}, which an undo will leave out: {named}"

    def open(self) -> Recorder:
        """Returns the recorder. The first call locks the folder, and has the receipt follow the cluster."""
        if not self._is_open:
            self._is_open = True
            self._recorder.__enter__()
            with suppress(StoreError):  # the first write says why
                self._store.acquire()
                if self._recorder.backup:
                    self.receipt.key = str(writing_key().to_public())
        return self._recorder

    async def close(self, result: Result) -> None:
        """Writes the result to the receipt, if that is open, and prunes old runs."""
        if not self._is_open:
            return
        try:
            await self._recorder.finish(result.in_receipt)
        except StoreError as error:
            ERR.warn(f"the receipt is not up to date: {error}")
        clusters = self._connection.clusters
        prune(runs_folder(), KEPT_SECONDS, KEPT_BYTES, clusters.graph, clusters.hub.server)
        self._release()

    def closing_lines(self) -> Iterator[Line]:
        if self._recorder.backup and self._recorder.backup.files:
            yield ["To undo: ", self.receipt.restore]

    def _release(self) -> None:
        if self._is_open:
            self._is_open = False
            self._recorder.__exit__()
            self._store.release()

    async def _resumed(self, plan: Plan, new: Receipt) -> tuple[FolderStore, Receipt, BackupWriter] | None:
        """Returns the last run with these targets, if the plan goes on with it and no other process has it."""
        with suppress(StoreError, Damaged):
            async for store, last in summaries(self._root):
                if not isinstance(last, Summary) or (last.server, last.targets) != (new.server, new.targets):
                    continue
                receipt = await receipt_of(store)
                store = FolderStore(store.path, self._readable)
                if not (receipt.backup in ("", store.location) and can_resume(receipt, plan) and store.acquire()):
                    return None
                writer = self._writer(store)
                await writer.resume(receipt.files)
                receipt.resumed_at = new.started_at
                return store, receipt, writer
        return None

    def _writer(self, store: FolderStore) -> BackupWriter:
        return BackupWriter(self._connection.clusters, store, with_secrets=True)

    def _failed(self, store: Store, error: StoreError) -> None:
        if (self._asked or self._spec.trash) and store is self._store:
            raise error
        if store.location in self._warned:
            return
        self._warned.add(store.location)
        if not os.path.exists(runs_folder() / self.receipt.run / RECEIPT):
            note_unrecorded_run()
        saves = store is self._store and self._recorder.backup
        ERR.warn(f"{error}; going on without a {'backup' if saves else 'receipt'} there")

    def _undo_command(self, run: str) -> str:
        return unwind_restore(self._store.location if self._asked else run)
