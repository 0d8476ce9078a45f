"""Packs for widely used operators, grouped into files by subject. Each names the source that it was written from."""

from functools import cache
from pathlib import Path

import msgspec
import yaml

from orchestrator.packs.tables import Pack


@cache
def catalogue_packs() -> tuple[Pack, ...]:
    """Loads the catalogue. This runs at every start, so a test makes the checks that users' files get on loading."""
    files = sorted(Path(__file__).parent.glob("*.yaml"))
    documents = (value for file in files for value in yaml.load_all(file.read_bytes(), yaml.CSafeLoader))
    return tuple(msgspec.convert(value, Pack) for value in documents)
