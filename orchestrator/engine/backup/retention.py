"""Decides which old runs to remove, for any store."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Usage(NamedTuple):
    run: str
    age: float  # seconds since it was last written
    size: int
    in_use: bool = False


def expired(runs: Iterable[Usage], seconds: float, size: int) -> Iterator[str]:
    """Yields the runs that are too old, and the oldest that exceed the size. The newest may have any size."""
    total = 0
    for position, usage in enumerate(sorted(runs, key=lambda usage: usage.age)):
        total += usage.size
        if not usage.in_use and (usage.age > seconds or (position and total > size)):
            yield usage.run
