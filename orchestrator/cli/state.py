"""Finds past runs: in the user's state folder, or in a folder that was given to --backup."""

import os
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from orchestrator.core.model.references import InputError
from orchestrator.engine.backup.disk import make_folder, xdg_folder
from orchestrator.engine.backup.encryption import key_file
from orchestrator.engine.backup.folders import FolderStore, runs_in
from orchestrator.engine.backup.format import RECEIPT, Damaged, Receipt, Store, StoreError, Summary, decode, encode, now
from orchestrator.engine.backup.reading import read_receipt

KEPT_SECONDS = 30 * 86400
KEPT_BYTES = 2**30


def runs_folder() -> Path:
    return xdg_folder("XDG_STATE_HOME", "~/.local/state") / "runs"


def note_unrecorded_run() -> None:
    """Remembers that a run left no receipt, so that `last` does not stand for an older one."""
    with suppress(OSError):
        make_folder(_unrecorded_run_file().parent)
        _unrecorded_run_file().touch(0o600)


def _last_unrecorded_at() -> float:
    with suppress(OSError):
        return _unrecorded_run_file().stat().st_mtime
    return 0


def _unrecorded_run_file() -> Path:
    # It lies beside the key, since the state folder is what could not be written. Its time is all that it holds.
    return key_file().with_name("unrecorded-run")


async def find_run(text: str) -> FolderStore:
    """Takes a run's name, `last`, a run's folder, or a folder of runs, which stands for the last of them."""
    return await _last_run() if text == "last" else _named_run(text)


def _named_run(text: str) -> FolderStore:
    if not text:
        raise InputError("name a run: see `unwind history`")
    for path in (runs_folder() / text, Path(text)) if "/" not in text else (Path(text),):
        if os.path.exists(path / RECEIPT) or os.path.isdir(path / "manifests"):
            return FolderStore(path.absolute())
    if runs := runs_in(Path(text).absolute()):
        return runs[0]
    raise InputError(f"{text!r} is neither a run nor a folder with a backup; see `unwind history`")


async def _last_run() -> FolderStore:
    """Returns the run that began or was resumed last. File times would mislead: a restore writes to a receipt."""
    runs = []
    async for store, found in summaries(runs_folder()):
        if not isinstance(found, Summary):
            raise InputError(f"cannot tell which run is the last, so name one: {found}")
        runs.append((found.last_begun_at, store))
    if not runs:
        raise InputError(f"no run has left a receipt in {runs_folder()}")
    begun_at, store = max(runs, key=lambda run: run[0])
    if _last_unrecorded_at() > begun_at.timestamp():
        raise InputError(
            f"the last run could not write its receipt in {runs_folder()}. "
            "Name its --backup folder, or an earlier run from `unwind history`"
        )
    return store


async def receipt_of(store: Store) -> Receipt:
    """Raises Damaged or StoreError."""
    if (receipt := await read_receipt(store)) is None:
        raise Damaged(f"{store.location} is damaged, or has expired: it has no {RECEIPT}")
    return receipt


async def note_restore(store: FolderStore, receipt: Receipt, result: str = "") -> None:
    """Records that a restore begins or, with a result, how it ended.

    From then on, a delete of the same targets begins a backup of its own.
    """
    receipt.restore_result = result
    if not result:
        receipt.restored_at = now()
    for path in {store.path, runs_folder() / store.path.name}:
        with suppress(StoreError):
            if await (each := FolderStore(path)).read_receipt():
                await each.write(RECEIPT, encode(receipt))


async def summaries(root: Path) -> AsyncIterator[tuple[FolderStore, Summary | Exception]]:
    """Yields each run below a folder, the last written first, with its summary or the error from reading it."""
    for store in runs_in(root):
        try:
            yield store, decode(await store.read_receipt() or b"", Summary, f"{store.location}/{RECEIPT}")
        except (Damaged, StoreError) as error:
            yield store, error
