"""The base of stand-in controllers: a callback for each object of one type, in a background thread."""

import copy
import heapq
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Self

from orchestrator.sandbox.client import FAILURES, Object
from orchestrator.sandbox.cloud import RETRY_SECONDS
from tests.support.sandbox.client import Client
from tests.support.sandbox.informer import Change, Informer


class Controller:
    """A context manager that calls `reconcile(obj)` for each object that exists or changes.

    The callback may return a number of seconds after which to be called again; it should not sleep, as one
    thread serves every object. A failed API call is retried. Any other exception stops the controller and
    is raised on exit. With several `workers`, two calls for one object may overlap.
    """

    def __init__(
        self,
        api: Client,
        api_version: str,
        kind: str,
        reconcile: Callable[[Object], float | None],
        namespace: str | None = None,
        workers: int = 1,
    ) -> None:
        self._start_informer = partial(Informer, api, api_version, kind, namespace, self._observe)
        self._reconcile = reconcile
        self._objects: dict[str, Object] = {}
        self._due: dict[str, float] = {}
        self._queue: list[tuple[float, str]] = []
        self._wake = threading.Condition()
        self._stopped = False
        self._crash: Exception | None = None
        self._workers = [
            threading.Thread(target=self._work, name=f"reconcile {kind}", daemon=True) for _ in range(workers)
        ]

    def __enter__(self) -> Self:
        self._informer = self._start_informer()
        for worker in self._workers:
            worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._crash:
            raise self._crash

    def stop(self) -> None:
        """Stop for good. No callback runs after this returns."""
        with self._wake:
            self._stopped = True
            self._wake.notify_all()
        self._informer.close()
        for worker in self._workers:
            worker.join()

    def _observe(self, change: Change) -> None:
        uid = change.obj["metadata"]["uid"]
        with self._wake:
            if change.gone:
                del self._objects[uid]
            else:
                self._objects[uid] = change.obj
                self._schedule(uid, 0)

    def _schedule(self, uid: str, delay: float) -> None:
        when = time.monotonic() + delay
        with self._wake:
            if uid not in self._due or when < self._due[uid]:
                self._due[uid] = when
                heapq.heappush(self._queue, (when, uid))
                self._wake.notify()

    def _next(self) -> Object | None:
        with self._wake:
            while not self._stopped:
                wait = self._queue[0][0] - time.monotonic() if self._queue else None
                if wait is None or wait > 0:
                    self._wake.wait(wait)
                    continue
                when, uid = heapq.heappop(self._queue)
                if self._due.get(uid) == when:
                    del self._due[uid]
                    if uid in self._objects:
                        return copy.deepcopy(self._objects[uid])
        return None

    def _work(self) -> None:
        while obj := self._next():
            uid = obj["metadata"]["uid"]
            try:
                again = self._reconcile(obj)
            except FAILURES:
                again = RETRY_SECONDS
            except Exception as error:
                self._crash = error
                return
            if isinstance(again, int | float):
                self._schedule(uid, again)


def terminating(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def add_finalizer(api: Client, obj: Object, finalizer: str, field_manager: str = "sandbox") -> None:
    finalizers = obj["metadata"].get("finalizers", [])
    if finalizer not in finalizers:
        api.set_finalizers(obj, [*finalizers, finalizer], field_manager)


def remove_finalizer(api: Client, obj: Object, finalizer: str, field_manager: str = "sandbox") -> None:
    finalizers = obj["metadata"].get("finalizers", [])
    if finalizer in finalizers:
        api.set_finalizers(obj, [each for each in finalizers if each != finalizer], field_manager)


def clears_finalizer(
    api: Client, finalizer: str, delay: float | Callable[[Object], float] = 0
) -> Callable[[Object], float | None]:
    """A callback that removes `finalizer` once an object has been terminating for `delay` seconds."""
    deadlines: dict[str, float] = {}

    def reconcile(obj: Object) -> float | None:
        if not terminating(obj):
            return None
        now = time.monotonic()
        deadline = deadlines.setdefault(obj["metadata"]["uid"], now + (delay(obj) if callable(delay) else delay))
        if now < deadline:
            return deadline - now
        remove_finalizer(api, obj, finalizer)
        return None

    return reconcile
