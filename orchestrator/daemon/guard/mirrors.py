"""Declared needs as ownerReferences. One that names no living object gets its holder deleted at once."""

from collections.abc import Sequence

from orchestrator.core.records import Record
from orchestrator.daemon.guard.marks import MIRRORED, mirror_patch, noted
from orchestrator.engine.fleet import Fleet
from orchestrator.engine.writes import Withdrawn, Writes
from orchestrator.kube.client import Object
from orchestrator.kube.transport import Check


def mirror_changes(record: Record, instance: str, needs: Sequence[Record]) -> tuple[set[str], list[Record]] | None:
    """The mirrored owners to keep, by UID, and the needs to add. None if all is as it should be.

    A reference that someone has taken off is not put back: that is how a run saves an object from its owner.
    """
    mirrored = set(noted(record, MIRRORED + instance).split())
    owners = {str(link.to).partition("/")[2] for link in record.links if isinstance(link.to, str)}
    keep = mirrored & {need.uid for need in needs}
    fresh = {n.uid: n for n in needs if n.uid not in mirrored | owners and not (n.terminating or record.stamp)}
    return (keep, list(fresh.values())) if fresh or keep != mirrored else None


async def mirror(fleet: Fleet, record: Record, instance: str, keep: set[str], add: list[Record], permit: Check) -> None:
    """Raises KubeError or Withdrawn."""
    obj = await fleet.clusters[record.cluster].read(record)
    if obj is None or obj["metadata"]["resourceVersion"] != record.version:
        raise Withdrawn
    references = [await _reference(fleet, need) for need in add]
    verb, why = ("mirror", f"it needs {add[0].ref}") if add else ("unmirror", "the need or its rule is gone")
    patch = mirror_patch(obj["metadata"], instance, keep, references)
    await Writes(fleet, "", None).patch(verb, record, patch, why, permit, record.version)


async def _reference(fleet: Fleet, need: Record) -> Object:
    cluster = fleet.clusters[need.cluster]
    owner = await cluster.read(need)
    if owner is None or "deletionTimestamp" in owner["metadata"]:
        raise Withdrawn
    api = cluster.feed_for(need).api
    identity = {"apiVersion": api.api_version, "kind": api.kind, "name": need.name, "uid": need.uid}
    return identity | {"controller": False, "blockOwnerDeletion": True}
