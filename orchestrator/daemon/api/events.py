"""Server-sent events. A stream keeps the names of what has changed, never a backlog, and listens only while open."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import suppress

import msgspec
from aiohttp import web

from orchestrator.core.model.records import Record
from orchestrator.core.model.references import InputError
from orchestrator.daemon.api import shapes
from orchestrator.daemon.api.access import Authorizer
from orchestrator.daemon.api.diagram.cache import Diagram, DiagramCache
from orchestrator.daemon.api.listings import describe_cluster, describe_remnant, describe_teardown
from orchestrator.daemon.api.shapes import Refusal, Shape
from orchestrator.daemon.replica import Replica
from orchestrator.engine.tasks import listening, wait_for
from orchestrator.kube.errors import KubeError

EVENTS: dict[str, type[Shape]] = {
    "reset": shapes.Reset,
    "teardown": shapes.TeardownSummary,
    "cluster": shapes.Cluster,
    "remnant": shapes.Remnant,
    "object": shapes.ObjectEvent,
    "removed": shapes.Removed,
    "error": shapes.Failure,
}
MOST_CHANGES = 500

_MOST_STREAMS = 64
_PAUSE = 0.2
_HEARTBEAT = 5.0
_WRITE_WITHIN = 15.0


class Changes:
    """The names that changed since the last `take`. With more than MOST_CHANGES, `take` returns None: start again."""

    def __init__(self) -> None:
        self.arrived = asyncio.Event()
        self.scope: Collection[str] = ()
        self._names: dict[tuple[str, str], None] | None = None

    def note(self, kind: str, name: str) -> None:
        if self._names is not None:
            self._names[kind, name] = None
            if len(self._names) > MOST_CHANGES:
                self._names = None
        self.arrived.set()

    def observe(self, old: Record | None, new: Record | None) -> None:
        if old and old.id in self.scope and (new is None or new.terminating != old.terminating):
            self.note("object", old.id)

    def take(self) -> Collection[tuple[str, str]] | None:
        names = self._names
        self._names = {}
        return names


class Events:
    def __init__(self, replica: Replica, diagrams: DiagramCache, access: Authorizer) -> None:
        self._replica = replica
        self._diagrams = diagrams
        self._access = access
        self._open = 0

    async def stream(self, request: web.Request, query: shapes.EventsQuery) -> web.StreamResponse:
        if query.teardown:
            self._diagrams.teardown(query.teardown)
        if self._open >= _MOST_STREAMS:
            raise Refusal(429, f"{_MOST_STREAMS} event streams are open already")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
        self._open += 1
        try:
            await response.prepare(request)
            await self._send(request, response, query.teardown)
        except (TimeoutError, ConnectionError):
            if request.transport:
                request.transport.abort()
        finally:
            self._open -= 1
        return response

    async def _send(self, request: web.Request, response: web.StreamResponse, teardown: str) -> None:
        """Streams batches of events to one client, and checks its access again before each batch."""
        changes = Changes()
        clusters = dict[str, shapes.Cluster]()
        diagram = None
        replica = self._replica
        with (
            listening(replica.teardowns.listeners, lambda name: changes.note("teardown", name)),
            listening(replica.remnants.listeners, lambda name: changes.note("remnant", name)),
            listening(replica.clusters.graph.observers, changes.observe),
            listening(replica.clusters.listeners, changes.arrived.set),
            listening(replica.guard_listeners, changes.arrived.set),
        ):
            while True:
                try:
                    await self._access.check(request)
                except Refusal as refusal:
                    return await _write(response, _event("error", shapes.Failure(str(refusal))))
                if teardown:
                    with suppress(Refusal, InputError, KubeError):
                        diagram = await self._diagrams.diagram(shapes.Subject(teardown=teardown))
                        changes.scope = diagram.snapshot.records
                names = changes.take()
                events = [("reset", shapes.Reset())] if names is None else self._describe(names, diagram)
                data = b"".join(_event(*event) for event in (*events, *self._changed_clusters(clusters)))
                await _write(response, data or b":\n\n")
                await asyncio.sleep(_PAUSE)
                await wait_for(changes.arrived, _HEARTBEAT)

    def _describe(self, names: Collection[tuple[str, str]], diagram: Diagram | None) -> Iterator[tuple[str, Shape]]:
        replica = self._replica
        for kind, name in names:
            if kind == "object":
                if diagram and (record := diagram.snapshot.records.get(name)):
                    state = diagram.snapshot.state(replica.clusters.graph, name, ())
                    yield kind, shapes.ObjectEvent(name, record.ref, state)
            elif kind == "teardown" and name in replica.teardowns.objects:
                yield kind, describe_teardown(replica.teardowns.objects[name])
            elif kind == "remnant" and name in replica.remnants.objects:
                yield kind, describe_remnant(replica, name)
            else:
                yield "removed", shapes.Removed(kind, name)

    def _changed_clusters(self, sent: dict[str, shapes.Cluster]) -> Iterator[tuple[str, Shape]]:
        for name in sent.keys() - self._replica.clusters.graph.clusters.keys():
            del sent[name]
            yield "removed", shapes.Removed("cluster", name)
        for name in self._replica.clusters.graph.clusters:
            if sent.get(name) != (cluster := describe_cluster(self._replica, name)):
                sent[name] = cluster
                yield "cluster", cluster


def _event(name: str, data: Shape) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), msgspec.json.encode(data))


async def _write(response: web.StreamResponse, data: bytes) -> None:
    async with asyncio.timeout(_WRITE_WITHIN):
        await response.write(data)
