"""Writes files that only their user can read, and that a crash leaves whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def xdg_folder(variable: str, default: str) -> Path:
    """Returns Unwind's folder below an XDG base folder. The specification says to ignore a relative path."""
    base = Path(os.environ.get(variable, ""))
    return (base if base.is_absolute() else Path(os.path.expanduser(default))) / "unwind"


def replace_file(path: Path, data: bytes) -> None:
    with _staged(path, data) as partial:
        partial.replace(path)


def create_file(path: Path, data: bytes) -> None:
    """Writes a file, unless one of that name exists."""
    with _staged(path, data) as partial, suppress(FileExistsError):
        path.hardlink_to(partial)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(0o700, exist_ok=True)
        _sync(path.parent)


@contextmanager
def _staged(path: Path, data: bytes) -> Iterator[Path]:
    """Yields a durable copy of the data beside `path`, for the block to put in place."""
    make_folder(path.parent)
    # Its own name, since a cancelled write may still be running in its thread.
    partial = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield partial
    finally:
        partial.unlink(missing_ok=True)
    _sync(path.parent)


def _sync(folder: Path) -> None:
    """Flushes a folder's entries to disk, so that a new or renamed file survives a crash."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
