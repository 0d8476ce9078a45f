"""Shows a deferred delete to the namespace that it was made in, as a TeardownRequest that never runs.

The Teardown owns the mirror and writes its status. Deleting the mirror cancels the Teardown, even while no daemon runs:
the checkpoint remembers that there was one.
"""

from collections.abc import Callable
from typing import Any

from orchestrator.core.model.fields import first
from orchestrator.core.model.links import identify
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, NAMESPACE
from orchestrator.daemon.controllers.checkpoint import Checkpoint
from orchestrator.daemon.controllers.configmap_store import owner_reference
from orchestrator.daemon.controllers.teardown_status import PhaseStatus, report
from orchestrator.daemon.logs import log, warn_on
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.tenants.disclosure import disclose
from orchestrator.daemon.tenants.viewer import Viewer
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import REQUESTS, TEARDOWNS, kind_of
from orchestrator.engine.teardown_spec import Requester
from orchestrator.kube.client import Object
from orchestrator.kube.errors import ApiError, KubeError


class Mirror:
    """Calls `changed` when it seems to have been deleted, until it is closed."""

    def __init__(
        self, replica: Replica, teardown: Object, checkpoint: Checkpoint, user: Requester, changed: Callable[[], None]
    ) -> None:
        self._replica = replica
        self._hub = replica.clusters.hub
        self._graph = replica.clusters.graph
        self._teardown = teardown
        self._name = teardown["metadata"]["name"]
        self._checkpoint = checkpoint
        self._namespace = checkpoint.targets[0].home
        self._viewer = Viewer(self._graph, user.acting(self._hub.client), self._namespace)
        self._changed = changed
        self._tried = False
        self._graph.observers.append(self._observe)

    def close(self) -> None:
        self._graph.observers.remove(self._observe)

    @property
    def id(self) -> str:
        return identify(HUB, self._checkpoint.mirror)

    @property
    def is_missing(self) -> bool:
        """Whether someone seems to have deleted it. One that goes with its Namespace cancels nothing."""
        if not (self._checkpoint.mirror and self._hub.informer(kind_of(REQUESTS))):
            return False
        record = self._graph.records.get(self.id)
        namespace = self._graph.find(HUB, NAMESPACE, "", self._namespace)
        return (record is None or record.terminating) and namespace is not None and not namespace.terminating

    async def open(self) -> None:
        """Creates it, and notes that in the checkpoint. A delete goes on without one. Raises KubeError."""
        if self._tried or self._checkpoint.mirror or not (self._namespace and self._hub.informer(kind_of(REQUESTS))):
            return
        try:
            self._checkpoint.mirror = (await self._create())["metadata"]["uid"]
        except ApiError as error:
            if error.transient:
                raise
            log.warning("cannot show a deferred delete in its namespace", teardown=self._name, error=str(error))
        self._tried = True

    async def cancel_if_deleted(self) -> bool:
        """Deletes the Teardown once the server confirms that its mirror was deleted. Raises KubeError."""
        if self.is_missing:
            await self._read()
            if namespace := self._graph.find(HUB, NAMESPACE, "", self._namespace):
                await self._hub.read(namespace)
        if cancelled := self.is_missing:
            await delete_own(self._hub.client, TEARDOWNS, self._name, self._teardown["metadata"]["uid"])
        return cancelled

    async def report(self, standing: PhaseStatus, details: dict[str, Any], plan: Plan | None) -> None:
        with warn_on(KubeError, "cannot write the status of its mirror", teardown=self._name):
            if self.id in self._graph.records and (mirror := await self._read()):
                shown = await disclose(self._viewer, standing, details, plan, settable=False)
                await report(self._replica, mirror, *shown)

    def _observe(self, old: Record | None, _: Record | None) -> None:
        if old and old.uid == self._checkpoint.mirror and self.is_missing:
            self._changed()

    async def _create(self) -> Object:
        found = await self._hub.client.get(REQUESTS, self._namespace, self._name)
        if found and found["spec"].get("teardown") == self._name:
            if first(found, "metadata.ownerReferences[*].uid") == self._teardown["metadata"]["uid"]:
                return self._hear(found)
            # An earlier Teardown of the same name left it to the garbage collector.
            await delete_own(self._hub.client, REQUESTS, self._name, found["metadata"]["uid"], self._namespace)
        metadata = {"name": self._name, "ownerReferences": [owner_reference(TEARDOWNS, self._teardown)]}
        spec = {key: self._teardown["spec"][key] for key in ("targets", "dependents")} | {"teardown": self._name}
        return self._hear(
            await self._hub.client.create(REQUESTS, self._namespace, {"metadata": metadata, "spec": spec})
        )

    async def _read(self) -> Object | None:
        found = await self._hub.client.get(REQUESTS, self._namespace, self._name)
        return self._hear(found) if found and found["metadata"]["uid"] == self._checkpoint.mirror else None

    def _hear(self, mirror: Object) -> Object:
        self._hub.cache_own_response(REQUESTS, mirror)
        return mirror
