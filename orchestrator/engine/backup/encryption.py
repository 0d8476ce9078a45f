"""Encrypts the CLI's backups in the age format, and keeps the user's key."""

import os
from pathlib import Path

import pyrage  # type: ignore[import-untyped]
from pyrage.x25519 import Identity  # type: ignore[import-untyped]

from orchestrator.core.model.references import InputError
from orchestrator.engine.backup.disk import create_file, xdg_folder
from orchestrator.engine.backup.format import Damaged, as_store_error

KEY_VARIABLE = "UNWIND_BACKUP_KEY"
SUFFIX = ".age"
_MOST_BYTES_IN_A_KEY_FILE = 2**20
_NO_KEY_FITS = "No matching keys"


class KeyNeeded(Damaged):
    """None of the user's keys opens a file."""


def key_file() -> Path:
    return xdg_folder("XDG_CONFIG_HOME", "~/.config") / "backup.key"


def writing_key() -> Identity:
    """Returns the key for a new backup, and makes one on first use. Raises InputError or StoreError."""
    if keys := _keys_in_variable() or _keys_in_file():
        return keys[0]
    key = Identity.generate()
    text = f"# Unwind's backups cannot be opened without this key.\n# public key: {key.to_public()}\n{key}\n"
    with as_store_error(f"write the backup key {key_file()} ({KEY_VARIABLE} can supply one instead)"):
        create_file(key_file(), text.encode())
    # Of two first runs at once, both use the key that was written first.
    return _keys_in_file()[0]


def check_keys() -> None:
    """Raises InputError if the key that a new backup would use is malformed."""
    if not _keys_in_variable() and os.path.isfile(key_file()) and os.access(key_file(), os.R_OK):
        _keys_in_file()


def encrypt(data: bytes) -> bytes:
    """Raises InputError or StoreError."""
    return bytes(pyrage.encrypt(data, [writing_key().to_public()]))


def decrypt(data: bytes, where: str, public_key: str) -> bytes:
    """Opens a file with any of the user's keys. `public_key` names the right one, if the receipt has it."""
    keys = _keys_in_variable() + _keys_in_file()
    try:
        return bytes(pyrage.decrypt(data, keys))
    except (pyrage.DecryptError, OSError) as error:
        present = [str(key.to_public()) for key in keys]
        if _NO_KEY_FITS not in str(error) or public_key in present:
            raise Damaged(f"{where} is damaged: {error}") from None
    needed = f"the key whose public half is {public_key}" if public_key else "the key that it was written with"
    found = f"the key here is another ({', '.join(present)})" if present else "there is no key here"
    raise KeyNeeded(
        f"the backup is encrypted and needs {needed}, but {found}. "
        f"Put that key in {KEY_VARIABLE}, or add it as a line of {key_file()}"
    )


def _keys_in_variable() -> list[Identity]:
    text = os.environ.get(KEY_VARIABLE)
    return [] if text is None else _parse(text, KEY_VARIABLE)


def _keys_in_file() -> list[Identity]:
    path = key_file()
    if not os.path.exists(path):
        return []
    with as_store_error(f"read the backup key {path}"), path.open(encoding="utf-8-sig", errors="replace") as file:
        return _parse(file.read(_MOST_BYTES_IN_A_KEY_FILE), str(path))


def _parse(text: str, where: str) -> list[Identity]:
    """Reads keys as `age-keygen` writes them: one to a line, among comments. No message quotes a line."""
    keys = []
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if not line or line.startswith("#"):
            continue
        try:
            keys.append(Identity.from_str(line))
        except pyrage.IdentityError:
            raise InputError(
                f"line {number} of {where} is not an age secret key. "
                "It must hold the key itself, as UTF-8 text that starts with AGE-SECRET-KEY-1"
            ) from None
    if not keys:
        raise InputError(f"{where} holds no key. Put an age secret key (AGE-SECRET-KEY-1...) in it, or remove it")
    return keys
