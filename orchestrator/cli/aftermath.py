"""Follows up on the clusters that `unwind delete` has unregistered."""

from orchestrator.cli.output.terminal import Screen
from orchestrator.engine.executor.run import Run
from orchestrator.engine.resources import REMOTE_CLUSTERS, kind_of


async def unguard_unregistered(run: Run, screen: Screen) -> None:
    """Take the guard out of each cluster whose RemoteCluster the run deleted. A daemon does too, if one is running."""
    clusters = run.clusters
    gone = (step.record for step in run.state.history.gone.values())
    for name in (record.name for record in gone if record.type.key == kind_of(REMOTE_CLUSTERS)):
        cluster = clusters.by_name.get(name)
        if cluster is None or cluster is clusters.hub or clusters.graph.is_losing_host(name):
            continue
        # It brings in the daemon's logging and certificates, which take longer to import than most runs take.
        from orchestrator.daemon.guard.removal import GuardRemoval, instances_guarding, what_is_left

        # Only the instances that guard the hub are removed, as others belong to another hub. With none, all are.
        removals = [GuardRemoval(cluster, each) for each in instances_guarding(clusters.hub) or [None]]
        for removal in (each for each in removals if each.is_reachable):
            await removal.run(cluster.client)
        if problems := [problem for removal in removals for problem in removal.problems]:
            screen.warn(f"{name}: {problems[0]}")
            screen.line("  ", what_is_left(name))
        else:
            screen.line(f"The guard's policy and labels are out of cluster {name}.")
        screen.line(f"Its credentials stay in {cluster.secret}; revoke them in that cluster, if it is to live on.")
