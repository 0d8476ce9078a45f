"""Finds the table entries that match a type, without trying every one."""

from collections.abc import Iterable

from orchestrator.core.model.references import GroupKind, Type
from orchestrator.packs.tables import Entry

_ANY_GROUP = "*"


class EntryIndex:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = list(entries)
        self._positions: dict[str, set[int]] = {}
        self._owner_labels: dict[GroupKind, set[str]] = {}
        self._matching: dict[Type, list[Entry]] = {}
        for position, entry in enumerate(self._entries):
            for group in entry.groups or (_ANY_GROUP,):
                key = group.lower() if set("*?[").isdisjoint(group) else _ANY_GROUP
                self._positions.setdefault(key, set()).add(position)
            for erased in entry.erases:
                for kind in () if erased.name else erased.types:
                    self._owner_labels.setdefault(kind, set()).add(erased.key)

    def matching(self, type: Type) -> list[Entry]:
        """The entries for `type`, in the order in which they were given."""
        if type not in self._matching:
            positions = self._positions.get(type.group, set()) | self._positions.get(_ANY_GROUP, set())
            candidates = (self._entries[position] for position in sorted(positions))
            self._matching[type] = [entry for entry in candidates if entry.matches(type)]
        return list(self._matching[type])

    def owner_labels(self, type: Type) -> list[str]:
        """The labels by which operators find the objects of `type` that they erase."""
        return sorted(self._owner_labels.get(type.key, ()))
