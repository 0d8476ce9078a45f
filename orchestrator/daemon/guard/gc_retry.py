"""Retries the deletes that the guard denied to the control plane, which would otherwise back off for minutes."""

from datetime import UTC, datetime

from orchestrator.core.model.links import Tie
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.writes import Writes
from orchestrator.kube.client import Object
from orchestrator.kube.transport import Permit

WOKEN = "unwind.dev/woken"

_FOREGROUND = "foregroundDeletion"


async def retry_collection(clusters: ClusterSet, record: Record, permit: Permit) -> None:
    """Retries the control plane's delete once an object's hold has lifted. Raises KubeError, or what `permit` does."""
    writes = Writes(clusters)
    graph = clusters.graph
    namespace = graph.find(record.cluster, NAMESPACE, "", record.namespace)
    if namespace and namespace.terminating:
        patch = {"metadata": {"annotations": {WOKEN: datetime.now(UTC).isoformat()}}}
        await writes.patch("nudge", namespace, patch, f"the hold on {record.ref} has lifted", permit)
    owners = [graph.records.get(str(link.to)) for link in record.links if link.tie is Tie.COLLECTOR]
    if owners and all(owner is None or owner.terminating for owner in owners):
        await _delete_if_ownerless(clusters.by_name[record.cluster], writes, record, permit)


async def _delete_if_ownerless(cluster: Cluster, writes: Writes, record: Record, permit: Permit) -> None:
    """Nothing can wake the garbage collector, so this acts as it does: it reads the owners afresh, then deletes."""
    obj = await cluster.read(record)
    now = cluster.writer.graph.records.get(record.id)
    if obj is None or now is None or now.version != obj["metadata"]["resourceVersion"] or now.terminating or now.held:
        return
    states = [await _owner_state(cluster, now, owner) for owner in obj["metadata"].get("ownerReferences") or ()]
    if states and all(states):
        foreground = _FOREGROUND in (*states, *now.finalizers)
        propagation = "Orphan" if "orphan" in now.finalizers else "Foreground" if foreground else "Background"
        why = "its owners are gone, and the garbage collector was refused"
        await writes.delete(now, propagation, why, permit, verb="nudge")


async def _owner_state(cluster: Cluster, child: Record, reference: Object) -> str:
    """Returns "gone", or the finalizer with which the owner waits for its child. Empty if it may still be alive."""
    informer = cluster.informer((reference["apiVersion"].rpartition("/")[0], reference["kind"]), child.namespace)
    if informer is None or (informer.type.namespaced and not child.namespace):
        return ""
    owner = await cluster.client.get(informer.api, child.namespace, reference["name"], full=False)
    if owner is None or owner["metadata"]["uid"] != reference["uid"]:
        return "gone"
    waits = "deletionTimestamp" in owner["metadata"] and _FOREGROUND in owner["metadata"].get("finalizers", ())
    return _FOREGROUND if waits else ""
