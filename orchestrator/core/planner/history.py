"""What this process has seen of its run. It is not saved: after a restart, the stamps in the cluster replace it."""

from collections import Counter
from copy import copy

from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Step
from orchestrator.core.model.records import Record

MAX_COMEBACKS = 3

_Place = tuple[str, str, str, str]


class History:
    def __init__(self) -> None:
        self.gone: dict[Id, Step] = {}
        self.in_flight: set[Id] = set()  # a DELETE may have reached the server, though no event says so yet
        self.returned: dict[Id, Id] = {}  # a re-created object -> the deleted one whose name it has
        self.stranded: dict[Id, Step] = {}  # the contents that were still there when their Namespace had gone
        self.explicit: set[Id] = set()  # what the accepted plan deletes one by one, and not with a Namespace
        self.vacated: dict[_Place, Id] = {}
        self._comebacks: Counter[_Place] = Counter()

    def copy(self) -> "History":
        other = History()
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        return other

    def deleting(self, record: Record) -> None:
        self.in_flight.add(record.id)
        self.vacated[place_of(record)] = record.id

    def appeared(self, record: Record) -> None:
        """Counts a new object as a comeback if it takes the place of one that the run deleted."""
        if deleted := self.vacated.pop(place := place_of(record), None):
            self._comebacks[place] += 1
            if not record.series:
                self.returned[record.id] = deleted

    def has_come_back(self, record: Record) -> bool:
        return bool(self._comebacks) and self._comebacks[place_of(record)] > 0

    def keeps_coming_back(self, record: Record) -> bool:
        return bool(self._comebacks) and self._comebacks[place_of(record)] >= MAX_COMEBACKS


def place_of(record: Record) -> _Place:
    return (record.cluster, record.type.resource, record.namespace, record.series or record.name)
