"""Reads the specs of the custom resources that a plan is about. Watches carry only their metadata."""

import asyncio
from collections import defaultdict
from collections.abc import Collection

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, of_type
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import GroupKind
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.informer import Informer
from orchestrator.engine.resources import CRDS
from orchestrator.engine.tasks import listening, together
from orchestrator.kube.client import Object, name_selector
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.packs.evidence.classify import is_current, read_spec
from orchestrator.packs.evidence.data import names_in
from orchestrator.packs.evidence.fields import Schema, spec_schema
from orchestrator.packs.kubernetes.kinds import CLAIM, VOLUME

# Objects read between two turns of the event loop, in which the request for the next page makes progress.
_SLICE = 25


async def read_specs(graph: Graph, cluster: Cluster, records: Collection[Record]) -> None:
    """Sends one list for each type and namespace. Whatever cannot be read stays UNREAD, which holds it."""
    by_type: dict[GroupKind, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        by_type[record.type.key][record.namespace].append(record)
    reader = _SpecReader(graph, cluster)
    with listening(graph.observers, reader.observe):
        await together(reader.read_type(list(by_namespace.values())) for by_namespace in by_type.values())


class _SpecReader:
    def __init__(self, graph: Graph, cluster: Cluster) -> None:
        self._graph = graph
        self._cluster = cluster
        self._neighbours: dict[str, dict[Id, Record]] = defaultdict(dict)  # claims and volumes, by the names they carry
        for kind in (CLAIM, VOLUME):
            for record in graph.tagged(of_type(cluster.name, kind)):
                self.observe(None, record)

    def observe(self, _: Record | None, new: Record | None) -> None:
        """Indexes this cluster's claims and volumes by the names that appear in them."""
        if new and new.type.key in (CLAIM, VOLUME) and new.cluster == self._cluster.name:
            for name in names_in(new):
                self._neighbours[name][new.id] = new

    async def read_type(self, groups: list[list[Record]]) -> None:
        try:
            schema = await self._schema(self._cluster.informer_for(groups[0][0]))
            await together(self._read_namespace(records, schema) for records in groups)
        except KubeError as error:
            self._cluster.writer.monitor.retried(self._cluster.name, error)

    async def _schema(self, informer: Informer) -> Schema:
        """Returns the schema of the type's spec, or an empty one if its CRD is missing or may not be read."""
        try:
            crd = await self._cluster.client.get(CRDS, "", informer.type.resource)
        except ApiError as error:
            if error.status != 403:
                raise
            # A tenant may not read CRDs. The server has put their defaults into each spec in any case.
            crd = None
        return spec_schema(crd, informer.api.version) if crd else {}

    async def _read_namespace(self, records: list[Record], schema: Schema) -> None:
        """Reads the specs of one type's records in one namespace with a list, and tombstones those that have gone."""
        first = records[0]
        informer = self._cluster.informer_for(first)
        wanted = {record.uid: record.id for record in records}
        fields = name_selector(first.name) if len(records) == 1 else ""
        async for page in self._cluster.client.list(informer.api, first.namespace, full=True, fields=fields):
            for number, obj in enumerate(page.items):
                if number % _SLICE == 0:
                    await asyncio.sleep(0)
                if id := wanted.pop(obj["metadata"].get("uid"), None):
                    self._cluster.cache_response(informer, obj)
                    self._keep(id, obj, schema)
        for id in wanted.values():
            self._cluster.informer_for(first).tombstone(id)

    def _keep(self, id: Id, obj: Object, schema: Schema) -> None:
        """Stores what was read from the object's spec, if its record is still unread and matches the object."""
        record = self._graph.records.get(id)
        if record and Trait.UNREAD in record.traits and is_current(record, obj["metadata"]):
            neighbours = list(self._neighbours.get(record.name, {}).values())
            reading = read_spec(record, obj.get("spec"), schema, self._cluster.view.catalog, neighbours)
            self._cluster.writer.readings.put(record, reading)
