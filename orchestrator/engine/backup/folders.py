"""Keeps each run's files in a folder of its own, which only its user can read."""

import asyncio
import fcntl
import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

from orchestrator.engine.backup.format import RECEIPT, StoreError, as_store_error, now
from orchestrator.engine.backup.retention import Usage, expired

_RUN = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")


class FolderStore:
    def __init__(self, path: Path) -> None:
        self.path, self.location = path, str(path)
        self._lock: int | None = None

    def acquire(self) -> bool:
        """Takes the folder for this process, until `release` or its death. Returns False if another has it."""
        if self._lock is not None:
            return True
        with as_store_error(f"write {self.path}"):
            _make_folder(self.path)
            self._lock = os.open(self.path, os.O_RDONLY)
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.release()
        return self._lock is not None

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    async def write(self, name: str, data: bytes) -> None:
        with as_store_error(f"write {self.path}"):
            await asyncio.to_thread(_write, self.path / name, data)

    async def read_receipt(self) -> bytes | None:
        with as_store_error(f"read {self.path}"), suppress(FileNotFoundError):
            return (self.path / RECEIPT).read_bytes()
        return None

    async def read_manifests(self) -> dict[str, bytes]:
        with as_store_error(f"read {self.path}"):
            paths = self.path.glob("manifests/*/[0-9]*.json")
            return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in paths}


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


def prune(root: Path, seconds: float, size: int) -> None:
    """Removes old runs. It spares one that a process holds, and a folder that someone has renamed."""
    with suppress(OSError, StoreError):
        usages = [_usage(path) for path in root.iterdir() if _RUN.fullmatch(path.name)]
        for run in expired(usages, seconds, size):
            if (store := FolderStore(root / run)).acquire():
                shutil.rmtree(store.path, ignore_errors=True)
                store.release()


def _usage(path: Path) -> Usage:
    files = [each.stat() for each in (path, *path.rglob("*"))]
    return Usage(path.name, time.time() - max(each.st_mtime for each in files), sum(each.st_size for each in files))


def _write(path: Path, data: bytes) -> None:
    _make_folder(path.parent)
    # Its own name, since a cancelled write may still be running in its thread.
    partial = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync(path.parent)


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(0o700, exist_ok=True)
        _sync(path.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
