"""Lists and watches one type in a background thread, through restarts of the API server and removal of its CRD."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.sandbox.client import FAILURES, Object
from orchestrator.sandbox.errors import ApiError
from tests.support.sandbox.client import Client, Watch


@dataclass(frozen=True)
class Change:
    """An object's new state. It happened between two revisions, which are equal unless the watch had a gap."""

    obj: Object
    gone: bool
    earliest: int
    latest: int


class Informer:
    """Reports every existing object before the constructor returns, then each change until `close`."""

    def __init__(
        self, api: Client, api_version: str, kind: str, namespace: str | None, report: Callable[[Change], None]
    ) -> None:
        self._api = api
        self._type = (api_version, kind, namespace)
        self._report = report
        self._known: dict[str, Object] = {}
        self._revision = 0
        self._closed = threading.Event()
        self._watch: Watch | None = None
        self._catch_up(*api.snapshot(*self._type))
        self._thread = threading.Thread(target=self._run, name=f"follow {kind}", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._watch:
            self._watch.close()
        self._thread.join()

    def _run(self) -> None:
        while not self._closed.is_set():
            with contextlib.suppress(*FAILURES):
                try:
                    self._stream()
                except ApiError as error:
                    if error.status in (404, 410):
                        self._list_again()
            self._closed.wait(0.1)

    def _stream(self) -> None:
        self._watch = self._api.watch(*self._type, since=str(self._revision))
        # `close` may have run before there was a watch to end.
        if self._closed.is_set():
            self._watch.close()
        for event, obj in self._watch:
            self._revision = int(obj["metadata"]["resourceVersion"])
            if event != "BOOKMARK":
                self._record(Change(obj, event == "DELETED", self._revision, self._revision))

    def _list_again(self) -> None:
        try:
            self._catch_up(*self._api.snapshot(*self._type))
        except ApiError as error:
            if error.status != 404:
                raise
            self._catch_up([], str(self._api.revision()))

    def _catch_up(self, objects: list[Object], version: str) -> None:
        earliest, self._revision = self._revision + 1, int(version)
        present = {obj["metadata"]["uid"]: obj for obj in objects}
        for uid in self._known.keys() - present.keys():
            self._record(Change(self._known[uid], True, earliest, self._revision))
        for uid, obj in present.items():
            if obj != self._known.get(uid):
                self._record(Change(obj, False, earliest, int(obj["metadata"]["resourceVersion"])))

    def _record(self, change: Change) -> None:
        uid = change.obj["metadata"]["uid"]
        self._known[uid] = change.obj
        if change.gone:
            del self._known[uid]
        self._report(change)
