"""Keeps a DELETE from resting on an old view: lists a container again, and reads the policies of data afresh."""

from functools import partial

from orchestrator.core.model.records import Record
from orchestrator.core.model.references import CRD, NAMESPACE
from orchestrator.core.scheduler.invalidation import is_host
from orchestrator.engine.cache.fresh_reads import FreshReads
from orchestrator.engine.executor.gates.gate import Answer, Attempt, Gate, RunContext, Waiting


class FreshnessGate(Gate):
    def __init__(self, run: RunContext) -> None:
        super().__init__(run)
        self._reads = FreshReads(run.clusters)

    def before_delete(self, attempt: Attempt) -> Answer:
        record = attempt.step.record
        if self._reads.is_due or (self not in attempt.waits and self._takes_contents_or_data(record)):
            return Waiting(partial(self._read_again, record))
        return None

    def _takes_contents_or_data(self, record: Record) -> bool:
        is_container = record.type.key in (NAMESPACE, CRD) or is_host(self.state.graph, record)
        return is_container or bool(self._reads.data_taken(self.state.plan, record.id))

    async def _read_again(self, record: Record) -> None:
        """Lists what the object contains, lets the plan catch up, and makes the last reads before its DELETE."""
        await self._list_contents(record)
        await self._list_hosted_clusters(record)
        await self.run.planner.catch_up()
        await self._reads.before_delete(self.state.plan, record.id, self.state.clusters)

    async def _list_contents(self, record: Record) -> None:
        cluster = self.run.clusters.by_name[record.cluster]
        if record.type.key == NAMESPACE:
            await cluster.sweep(namespace=record.name)
        elif record.type.key == CRD:
            await cluster.sweep(resource=record.name)

    async def _list_hosted_clusters(self, record: Record) -> None:
        clusters = self.run.clusters.by_name.values()
        for hosted in [each for each in clusters if each.host and each.host.name == record.name]:
            host = self.state.graph.host(hosted.name)
            waived = hosted.view.error and hosted.name in self.state.request.ignore_clusters
            if host and host.id == record.id and not waived:
                await hosted.sweep()
