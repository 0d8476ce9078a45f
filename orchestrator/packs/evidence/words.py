"""Loads words.yaml, and matches names against it."""

import re
from functools import cache, lru_cache
from pathlib import Path

from orchestrator.packs.documents import read_file
from orchestrator.packs.loading import vocabularies

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+\d*(?![a-z])|[A-Z]?[a-z\d]+")


@lru_cache(maxsize=8192)
def split_words(name: str) -> str:
    """Splits a name in any spelling into lower-case words: `sidecarPVCs` becomes "sidecar pvcs"."""
    # Kubernetes allows no longer name for a kind or a label, and a map's key may be of any length.
    return " ".join(_WORD.findall(name[:317])).lower()


@lru_cache(maxsize=8192)
def meanings(name: str) -> frozenset[str]:
    """Returns the lists of the table that a name matches."""
    words = split_words(name)
    return frozenset(meaning for meaning, pattern in table().items() if pattern.search(words))


@cache
def table() -> dict[str, re.Pattern[str]]:
    [document] = read_file(Path(__file__).with_name("words.yaml"))
    lists = document.convert(dict[str, list[str]])
    for vocabulary in vocabularies():
        for meaning, items in vocabulary.words.items():
            lists[meaning] += items
    return {meaning: re.compile(rf"\b(?:{'|'.join(items)})\b") for meaning, items in lists.items()}
