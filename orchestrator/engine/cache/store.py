"""Whole objects of one of Unwind's own types. The graph has only their records."""

from collections.abc import Callable

from orchestrator.kube.client import Object

# Called with an object's name after it was added, changed or removed.
Listener = Callable[[str], None]


class Store:
    def __init__(self) -> None:
        self.objects: dict[str, Object] = {}
        self.listeners: list[Listener] = []

    def put(self, obj: Object) -> None:
        obj["metadata"].pop("managedFields", None)
        name = obj["metadata"]["name"]
        if self.objects.get(name) != obj:
            self.objects[name] = obj
            self._announce(name)

    def remove(self, name: str, uid: str) -> None:
        if name in self.objects and self.objects[name]["metadata"]["uid"] == uid:
            del self.objects[name]
            self._announce(name)

    def _announce(self, name: str) -> None:
        for listener in tuple(self.listeners):
            listener(name)
