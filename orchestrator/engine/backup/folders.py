"""Keeps each run's files in a folder of its own, which only its user can read."""

import asyncio
import fcntl
import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.references import InputError
from orchestrator.engine.backup.disk import make_folder, replace_file
from orchestrator.engine.backup.encryption import SUFFIX, encrypt
from orchestrator.engine.backup.format import MANIFESTS, RECEIPT, Receipt, StoreError, as_store_error, decode, now
from orchestrator.engine.backup.readable import without_secret_values
from orchestrator.engine.backup.retention import Usage, expired, may_be_in_trash

_RUN = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")


class Readable(Enum):
    """Which copy of the manifests is written in clear, beside the encrypted one."""

    NONE = auto()
    WITHOUT_SECRETS = auto()
    WITH_SECRETS = auto()


class FolderStore:
    def __init__(self, path: Path, readable: Readable = Readable.NONE) -> None:
        self.path = path
        self.location = str(path)
        self._readable = readable
        self._lock: int | None = None

    def acquire(self) -> bool:
        """Takes the folder for this process, until `release` or its death. Returns False if another has it."""
        if self._lock is not None:
            return True
        with as_store_error(f"write {self.path}"):
            make_folder(self.path)
            self._lock = os.open(self.path, os.O_RDONLY)
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.release()
        return self._lock is not None

    def release(self) -> None:
        """Releases the folder's lock, if this process holds it."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    async def write(self, name: str, data: bytes) -> None:
        with as_store_error(f"write {self.path}"):
            await asyncio.to_thread(self._write, name, data)

    def _write(self, name: str, data: bytes) -> None:
        """Writes the receipt as it is, and any other file encrypted, with a readable copy if one was asked for."""
        if name == RECEIPT:
            replace_file(self.path / name, data)
            return
        replace_file(self.path / f"{name}{SUFFIX}", encrypt(data))
        if self._readable is Readable.WITH_SECRETS:
            replace_file(self.path / name, data)
        elif self._readable is Readable.WITHOUT_SECRETS:
            replace_file(self.path / name, without_secret_values(data))

    async def read_receipt(self) -> bytes | None:
        with as_store_error(f"read {self.path}"), suppress(FileNotFoundError):
            return (self.path / RECEIPT).read_bytes()
        return None

    async def read_manifests(self) -> dict[str, bytes]:
        with as_store_error(f"read {self.path}"):
            paths = {path.relative_to(self.path).as_posix(): path for path in self.path.glob("manifests/*/*")}
            return {name: path.read_bytes() for name, path in paths.items() if MANIFESTS.fullmatch(name)}


def new_run_name() -> str:
    return f"{now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def runs_in(root: Path) -> list[FolderStore]:
    """The runs directly below a folder, the last written first."""
    written = {}
    with as_store_error(f"read {root}"), suppress(FileNotFoundError, NotADirectoryError):
        for path in root.iterdir():
            with suppress(OSError):
                written[path] = (path / RECEIPT).stat().st_mtime_ns
    return [FolderStore(path) for path in sorted(written, key=written.__getitem__, reverse=True)]


def prune(root: Path, seconds: float, size: int, graph: Graph, server: str) -> None:
    """Removes old runs. It spares one that a process holds, one with volumes in the trash, and a renamed folder.

    `graph` shows the clusters of the hub at `server`.
    """
    with suppress(OSError, StoreError):
        usages = [_usage(path) for path in root.iterdir() if _RUN.fullmatch(path.name)]
        for run in expired(usages, seconds, size):
            store = FolderStore(root / run)
            if not _awaits_purge(store.path, graph, server) and store.acquire():
                shutil.rmtree(store.path, ignore_errors=True)
                store.release()


def _awaits_purge(path: Path, graph: Graph, server: str) -> bool:
    """Whether a volume of the run may still be in the trash. That is unknown for a run on another hub."""
    with suppress(OSError, InputError):
        receipt = decode((path / RECEIPT).read_bytes(), Receipt, RECEIPT)
        volumes = (outcome.trashed for outcome in receipt.objects if outcome.trashed)
        return any(receipt.server != server or may_be_in_trash(graph, volume) for volume in volumes)
    return False


def _usage(path: Path) -> Usage:
    files = [each.stat() for each in (path, *path.rglob("*"))]
    return Usage(path.name, time.time() - max(each.st_mtime for each in files), sum(each.st_size for each in files))
