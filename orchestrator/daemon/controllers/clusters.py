"""Writes the status of RemoteClusters and DeletionPolicies: whether each can be read, and why not."""

import asyncio
from typing import Any

from orchestrator.core.model.coverage import Contact
from orchestrator.daemon.controllers.status import condition, write_status
from orchestrator.daemon.reconciler import reconcile_forever
from orchestrator.daemon.replica import Replica
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.resources import POLICIES, REMOTE_CLUSTERS
from orchestrator.engine.tasks import listening
from orchestrator.kube.client import Object

_PAUSE = 0.1


async def report_clusters(replica: Replica) -> None:
    clusters = replica.clusters
    changed = asyncio.Event()

    async def reconcile() -> bool:
        await clusters.settle()
        due = [(POLICIES, policy, _policy_status(replica, policy)) for policy in clusters.policies.objects.values()]
        due += [
            (REMOTE_CLUSTERS, remote, _remote_status(replica, clusters.by_name[name], remote))
            for name, remote in clusters.remotes.objects.items()
            if name in clusters.by_name
        ]
        return all([await write_status(replica, *each) for each in due])

    with listening(clusters.listeners, changed.set), listening(replica.guard_listeners, changed.set):
        await reconcile_forever(reconcile, changed, _PAUSE)


def _policy_status(replica: Replica, policy: Object) -> dict[str, Any]:
    reader = replica.clusters.reader
    name = policy["metadata"]["name"]
    if fault := reader.faults.get(name):
        valid = condition(policy, "Valid", False, "Invalid", f"{fault}. It blocks whatever it might cover.")
    else:
        unmatched = ", ".join(reader.unmatched.get(name, ()))
        valid = condition(policy, "Valid", True, "Valid", unmatched and f"no cluster serves {unmatched} at present")
    return {"observedGeneration": policy["metadata"]["generation"], "conditions": [valid]}


def _remote_status(replica: Replica, cluster: Cluster, remote: Object) -> dict[str, Any]:
    view = cluster.view
    if replica.clusters.graph.has_ended(cluster.name):
        ready = condition(remote, "Ready", False, "HostGone", f"it has gone with {view.host}, and holds nothing")
    elif view.contact is Contact.READY:
        unchecked = f"cannot list: {', '.join(map(str, view.gaps))}" if view.gaps else ""
        ready = condition(remote, "Ready", True, "Connected", unchecked)
    else:
        holds = "everything" if view.contact is Contact.UNREAD else "what it was last known to need"
        reason = "Unreachable" if cluster.has_credentials else "NoCredentials"
        ready = condition(remote, "Ready", False, reason, f"{view.error}. It holds {holds}.")
    status = {"observedGeneration": remote["metadata"]["generation"], "conditions": [ready]}
    if guard := replica.guard.get(cluster.name):
        status["conditions"].append(condition(remote, "Guarded", guard.guarded, guard.reason, guard.message))
    if view.host_seen and str(view.host) == remote["spec"].get("hostRef", "").strip():
        status["hostSeen"] = remote["spec"]["hostRef"]
    return status
