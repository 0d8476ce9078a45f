"""Writes declared needs as ownerReferences.

The garbage collector deletes an object whose owner does not exist, so each owner is read afresh first.
"""

from collections.abc import Sequence

from orchestrator.core.model.records import Record
from orchestrator.daemon.guard.marks import MIRRORED, mirror_patch, read_note
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.writes import Withdrawn, Writes
from orchestrator.kube.client import Object
from orchestrator.kube.transport import Permit


def mirror_changes(record: Record, instance: str, needs: Sequence[Record]) -> tuple[set[str], list[Record]] | None:
    """Returns the UIDs of the mirrored owners to keep, and the needs to add; or None if nothing must change.

    A reference that someone has taken off is not put back: that is how a run saves an object from its owner.
    """
    mirrored = set(read_note(record, MIRRORED + instance).split())
    owners = {str(link.to).partition("/")[2] for link in record.links if isinstance(link.to, str)}
    keep = mirrored & {need.uid for need in needs}
    fresh = {n.uid: n for n in needs if n.uid not in mirrored | owners and not (n.terminating or record.stamp)}
    return (keep, list(fresh.values())) if fresh or keep != mirrored else None


async def mirror(
    clusters: ClusterSet, record: Record, instance: str, keep: set[str], add: list[Record], permit: Permit
) -> None:
    """Raises KubeError or Withdrawn."""
    obj = await clusters.by_name[record.cluster].read(record)
    if obj is None or obj["metadata"]["resourceVersion"] != record.version:
        raise Withdrawn
    references = [await _reference(clusters, need) for need in add]
    verb, why = ("mirror", f"it needs {add[0].ref}") if add else ("unmirror", "the need or its rule is gone")
    patch = mirror_patch(obj["metadata"], instance, keep, references)
    await Writes(clusters).patch(verb, record, patch, why, permit, record.version)


async def _reference(clusters: ClusterSet, need: Record) -> Object:
    cluster = clusters.by_name[need.cluster]
    owner = await cluster.read(need)
    if owner is None or "deletionTimestamp" in owner["metadata"]:
        raise Withdrawn
    api = cluster.informer_for(need).api
    identity = {"apiVersion": api.api_version, "kind": api.kind, "name": need.name, "uid": need.uid}
    return identity | {"controller": False, "blockOwnerDeletion": True}
