"""Packs from files: the built-in ones, and users' folders."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from orchestrator.core.model.references import InputError
from orchestrator.packs.documents import read_file
from orchestrator.packs.tables import BuiltInPack, Pack, Vocabulary


def load_folders(paths: Iterable[str | Path]) -> list[Pack]:
    """The packs in each folder's YAML and JSON files, by file name. A path may also be one file."""
    packs = []
    for file in (file for path in paths for file in _files(Path(path))):
        # A pack that was lost on the way would no longer mark anything as data.
        if not (documents := read_file(file)):
            raise InputError(f"{file}: holds no pack")
        packs += [document.convert(Pack) for document in documents]
    return packs


@cache
def built_in_packs() -> tuple[BuiltInPack, ...]:
    files = _files(Path(__file__).with_name("builtin"))
    return tuple(document.convert(BuiltInPack) for file in files for document in read_file(file))


def vocabularies() -> list[Vocabulary]:
    return [pack.vocabulary for pack in built_in_packs()]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    try:
        # A mounted ConfigMap keeps its own copies under names that start with a dot.
        visible = [file for file in sorted(path.iterdir()) if not file.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return [file for file in visible if file.suffix.lower() in (".yaml", ".yml", ".json")]
