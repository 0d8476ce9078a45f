"""Packs for widely used operators, one file to a field. Each was written from the source that it names."""

from functools import cache
from pathlib import Path

import msgspec
import yaml

from orchestrator.packs.tables import Pack


@cache
def catalogue_packs() -> tuple[Pack, ...]:
    """Every start pays for this, so it skips the checks that users' files get. A test makes those."""
    files = sorted(Path(__file__).parent.glob("*.yaml"))
    documents = (value for file in files for value in yaml.load_all(file.read_bytes(), yaml.CSafeLoader))
    return tuple(msgspec.convert(value, Pack) for value in documents)
