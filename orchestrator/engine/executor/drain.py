"""Finishes a drain: waits for the last clean-ups, and checks the cluster again."""

import time
from functools import partial

from orchestrator.core.explain.destruction import risks_of_destroying
from orchestrator.engine.executor.planner import on_snapshot
from orchestrator.engine.executor.run import Run
from orchestrator.kube.errors import KubeError


def seconds_to_settle(run: Run) -> float:
    """Return how much longer the controllers that use no finalizer need, to clean up after a finished drain."""
    graph, drained = run.clusters.graph, run.state.request.drained
    gone = (step.record for step in run.state.history.gone.values() if step.record.cluster in drained)
    times = (link.settle for record in gone for link in record.links if link.settle and graph.tagged(link.to))
    return max(0.0, run.progressed_at + max(times, default=0) - time.monotonic())


async def look_again(run: Run) -> dict[str, list[str]]:
    """List each drained cluster afresh, and return what destroying it would leak or lose."""
    clusters, risks = run.clusters, {}
    for name in run.state.request.drained:
        try:
            await clusters.by_name[name].sweep()
        except KubeError as error:
            risks[name] = [f"cluster {name} cannot be read: {error}"]
        else:
            await clusters.settle({name})
            risks[name] = await on_snapshot(clusters.graph, partial(risks_of_destroying, cluster=name))
    return risks
