"""Keeps whole objects of Unwind's own types. The graph has only their records."""

from collections.abc import Callable

from orchestrator.kube.client import Object

# Called with an object's key after it was added, changed or removed.
Listener = Callable[[str], None]


def key_of(obj: Object) -> str:
    """An object's name or, if it has a namespace, NAMESPACE/NAME."""
    return _key(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


class ObjectStore:
    def __init__(self, keeps: Callable[[Object], bool] = lambda _: True) -> None:
        self.objects: dict[str, Object] = {}
        self.listeners: list[Listener] = []
        self._keeps = keeps

    def put(self, obj: Object) -> None:
        obj["metadata"].pop("managedFields", None)
        key = key_of(obj)
        if self._keeps(obj) and self.objects.get(key) != obj:
            self.objects[key] = obj
            self._announce(key)

    def remove(self, namespace: str, name: str, uid: str) -> None:
        key = _key(namespace, name)
        if key in self.objects and self.objects[key]["metadata"]["uid"] == uid:
            del self.objects[key]
            self._announce(key)

    def _announce(self, key: str) -> None:
        for listener in tuple(self.listeners):
            listener(key)


def _key(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name
