"""Copy-on-write views of the graph's tables, so that a snapshot costs only what changes while it is open."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any


class TableSnapshot(Mapping[Hashable, Any]):
    """A dict as it was when this was made. Another thread may read it while the dict changes.

    The writer saves an entry before it changes it, and a reader looks at the saved entries last. So a reader that
    sees a new value always finds the old one saved. No value in the dict is None.
    """

    def __init__(self, live: dict[Any, Any]) -> None:
        self.live = live
        self.saved: dict[Hashable, Any] = {}

    def get(self, key: Hashable, default: Any = None) -> Any:
        value = self.saved.get(key, self.live.get(key))
        return default if value is None else value

    def __getitem__(self, key: Hashable) -> Any:
        if (value := self.saved.get(key, self.live.get(key))) is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: Hashable) -> bool:
        return self.saved.get(key, self.live.get(key)) is not None

    def __iter__(self) -> Iterator[Hashable]:
        return (key for key, value in (self.live | self.saved).items() if value is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def preserve(snapshots: Sequence[TableSnapshot], keys: Sequence[Hashable]) -> None:
    """Saves these entries in the snapshots before the live dict changes. A nested dict is copied for the writer."""
    live = snapshots[0].live
    for key in keys:
        if lacking := [snapshot for snapshot in snapshots if key not in snapshot.saved]:
            value = live.get(key)
            for snapshot in lacking:
                snapshot.saved[key] = value
            if isinstance(value, dict):
                live[key] = value.copy()
