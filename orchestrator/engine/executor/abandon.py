"""Carries an abandonment out. Each object gets its Remnant first, and only then loses its finalizers."""

import asyncio

from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Step
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.errors import is_conflict
from orchestrator.engine.executor.remnants import record_remnant
from orchestrator.engine.executor.writes import Writes
from orchestrator.engine.tasks import Tasks
from orchestrator.kube.errors import KubeError
from orchestrator.packs.diagnosis.abandonment import Abandonment
from orchestrator.packs.metadata import operator_finalizers

_CHANGED = "it has changed since it was shown"


async def let_go(clusters: ClusterSet, writes: Writes, abandonment: Abandonment) -> dict[str, str]:
    """Removes the finalizers in order, and returns why each object failed. What comes after a failure is skipped."""
    work: dict[Id, asyncio.Task[str]] = {}

    async def in_turn(step: Step) -> str:
        """Abandons the object after those that it waits for. Returns why it could not, or "" on success."""
        for wait in step.after:
            if await work[wait.record.id]:
                return f"it comes after {wait.record.ref}"
        try:
            return await _let_go(clusters, writes, step, abandonment.finalizers[step.record.id])
        except KubeError as error:
            return _CHANGED if is_conflict(error) else str(error)

    steps = abandonment.plan.steps
    async with Tasks() as tasks:
        for id, step in steps.items():
            if step.removes:
                work[id] = tasks.start(in_turn(step))
        return {steps[id].record.ref: failure for id, task in work.items() if (failure := await task)}


async def _let_go(clusters: ClusterSet, writes: Writes, step: Step, finalizers: tuple[str, ...]) -> str:
    """Records one object's Remnant and removes its finalizers. Returns why it did not, or "" if done or gone."""
    shown = step.record
    cluster = clusters.by_name[step.record.cluster]
    if await cluster.read(shown) is None:
        return ""
    record = clusters.graph.records.get(shown.id, shown)
    # Kubernetes writes to an object as what it waits for goes. Any other write may show a controller at work.
    same = (operator_finalizers(record), record.rulings) == (operator_finalizers(shown), shown.rulings)
    if record.version != shown.version and not (step.after and same):
        return _CHANGED
    assert step.leaves is not None
    await record_remnant(clusters, step.leaves, "", lambda: None)
    await writes.remove_finalizers(record, finalizers, step.reason)
    await cluster.read(record)
    return ""
