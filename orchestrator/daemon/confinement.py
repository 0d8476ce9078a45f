"""Tracks the namespaces in which a confined daemon works: those with a RoleBinding of its role to its account."""

import asyncio

from orchestrator.core.model.coverage import ClusterView, Gap
from orchestrator.core.model.links import Id, in_namespace
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, NAMESPACE
from orchestrator.daemon.logs import log
from orchestrator.daemon.settings import Settings
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.tasks import listening
from orchestrator.packs.kubernetes.rbac import Account, Binds


class Confinement:
    """Limits only the hub. What the daemon may do in a remote cluster is up to that cluster's credentials."""

    def __init__(self, settings: Settings, clusters: ClusterSet) -> None:
        self._settings = settings
        self._clusters = clusters
        self._bindings: dict[Id, str] = {}  # the namespace of each
        self._namespaces: set[str] = set()
        self._deleted: asyncio.Queue[str] = asyncio.Queue()

    def allows(self, record: Record) -> bool:
        """Whether the daemon's role covers an object. A Namespace counts as being in itself."""
        if not self._settings.confined or record.cluster != HUB:
            return True
        return (record.name if record.type.key == NAMESPACE else record.namespace) in self._namespaces

    def places(self) -> list[str]:
        """Returns the namespaces to list in. An empty name stands for the whole hub."""
        return sorted(self._namespaces) if self._settings.confined else [""]

    async def run(self) -> None:
        if not self._settings.confined:
            return
        graph = self._clusters.graph
        self._read_in_namespaces()
        with listening(graph.observers, self._observe):
            while True:
                # A Namespace's RoleBinding goes before it does, so the watches there end with objects still known.
                name = await self._deleted.get()
                if graph.find(HUB, NAMESPACE, "", name) is None:
                    for record in list(graph.tagged(in_namespace(HUB, name))):
                        self._clusters.hub.writer.remove(record)

    def _observe(self, old: Record | None, new: Record | None) -> None:
        """Adds or drops a namespace as its RoleBindings come and go, and queues each Namespace that is deleted."""
        record = new or old
        if record is None or record.cluster != HUB:
            return
        if new is None and record.type.key == NAMESPACE:
            self._deleted.put_nowait(record.name)
        if new and self._grants_the_role(new):
            self._bindings[new.id] = new.namespace
        elif self._bindings.pop(record.id, None) is None:
            return
        if (record.namespace in self._namespaces) != (record.namespace in self._bindings.values()):
            self._namespaces ^= {record.namespace}
            joined = record.namespace in self._namespaces
            log.info("namespace joined" if joined else "namespace left", namespace=record.namespace)
            self._read_in_namespaces()

    def _grants_the_role(self, record: Record) -> bool:
        settings = self._settings
        binds = record.fact(Binds)
        if binds is None or not (record.namespace and binds.cluster_role):
            return False
        account = Account(settings.namespace, settings.instance)
        return binds.role == f"{settings.instance}-namespace" and account in binds.accounts

    def _read_in_namespaces(self) -> None:
        self._clusters.hub.read_in({self._settings.namespace, *self._namespaces})


def unexpected_gaps(view: ClusterView, confined: bool) -> list[Gap]:
    """Returns the types that cannot be listed, leaving out those that a confined install is not meant to list."""
    return [gap for gap in view.gaps if not (confined and view.name == HUB and gap.forbidden)]
