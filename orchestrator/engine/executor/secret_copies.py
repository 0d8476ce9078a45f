"""Makes safety copies of kept connection Secrets, and restores the originals from them.

Unlinking a Secret is not enough: its controller can link it again, and then the garbage collector takes it. So a copy
stands beside it until its resource is gone. Secret data passes through here on its way back to the same Namespace,
and is never kept.
"""

import json

from msgspec.structs import replace

from orchestrator.core.model.policy_types import POLICY_ANNOTATION
from orchestrator.core.model.pre_deletes import Copy
from orchestrator.core.model.records import Record
from orchestrator.core.model.stamps import STAMP_ANNOTATION, ConnectionStamp, CopyStamp
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.executor.errors import is_conflict, is_missing
from orchestrator.engine.executor.writes import Withdrawn, Writes
from orchestrator.engine.resources import SECRETS
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError
from orchestrator.kube.transport import Permit
from orchestrator.packs.adoption import adoptable_secret
from orchestrator.packs.kubernetes.kinds import SECRET

# On a copy: the original, without its data.
_ORIGINAL = "unwind.dev/original"
# On a Secret that was put back, until it has its stamp, which cannot be written before its UID is known.
_RESTORED = "unwind.dev/restored"


async def copy_secret(cluster: Cluster, writes: Writes, pre_delete: Copy, permit: Permit) -> None:
    """Creates or refreshes the safety copy of a kept Secret. It does nothing if the original has gone."""
    secret = pre_delete.record
    if (original := await _read(writes, secret, secret.name)) is None or original["metadata"]["uid"] != secret.uid:
        await cluster.read(secret)
        return
    name = f"{secret.name[:200].rstrip('.-')}-unwind-{pre_delete.stamp.owner[:8]}"
    outline = {key: value for key, value in adoptable_secret(original).items() if key != "data"}
    annotations = {STAMP_ANNOTATION: pre_delete.stamp.encode(), _ORIGINAL: json.dumps(outline)}
    body = {"metadata": {"name": name, "annotations": annotations}, "data": original.get("data") or {}}
    if (existing := await _read(writes, secret, name)) is None:
        await writes.create("copy", secret, SECRETS, body, f"safety copy secret/{name}", permit)
    else:
        cluster.cache_response(cluster.informer_for(secret), existing)
        await _fill(cluster, writes, existing, original, permit)


async def restore_secret(cluster: Cluster, writes: Writes, copy: Record, permit: Permit) -> None:
    """Makes sure that the original exists and will not be collected, so that its copy can be deleted."""
    stamp = copy.stamp
    graph = cluster.writer.graph
    assert isinstance(stamp, CopyStamp)
    if (held := await cluster.read(copy, full=True)) is None:
        return
    original = await _read(writes, copy, stamp.original)
    if original is not None:
        record = _record(cluster, copy, original)
        linked = any(owner["uid"] == stamp.owner for owner in original["metadata"].get("ownerReferences") or ())
        if record.terminating or (linked and stamp.owner_id(copy.cluster) not in graph.records):
            # The collector may already have decided to take it, so only a new object is safe.
            await _fill(cluster, writes, held, original, permit)
            await writes.delete(record, "Background", "it is about to be collected, and will be put back", permit)
            held = {**held, "data": original.get("data")}
            original = None
    if original is None:
        outline = json.loads(held["metadata"]["annotations"].get(_ORIGINAL) or "{}")
        metadata = {**outline.get("metadata", {}), "name": stamp.original}
        if POLICY_ANNOTATION not in (annotations := metadata.get("annotations", {})):
            metadata["annotations"] = {**annotations, POLICY_ANNOTATION: "Retain", _RESTORED: "true"}
        body = {**outline, "metadata": metadata, "data": held.get("data")}
        original = await writes.create("restore", copy, SECRETS, body, f"put back secret/{stamp.original}", permit)

    record = _record(cluster, copy, original)
    if record.stamp is None:
        kept = replace(ConnectionStamp(*stamp.common), on=record.uid)
        stamping = {"metadata": {"annotations": kept.annotations(SECRET)}}
        try:
            await writes.patch("stamp", record, stamping, "it is a kept connection Secret", permit)
        except KubeError as error:
            if is_conflict(error) or is_missing(error):
                raise Withdrawn from None  # it has gone after all, so the next attempt puts it back
            raise
    if _RESTORED in (original["metadata"].get("annotations") or {}):
        patch = {"metadata": {"annotations": {POLICY_ANNOTATION: None, _RESTORED: None}}}
        await writes.patch("stamp", record, patch, "its stamp now keeps it", permit)


async def _read(writes: Writes, beside: Record, name: str) -> Object | None:
    """Read as whoever will write. Otherwise a forged stamp would have any Secret copied for a tenant to read."""
    return await writes.client("get", beside).get(SECRETS, beside.namespace, name)


def _record(cluster: Cluster, beside: Record, secret: Object) -> Record:
    """Caches a Secret that the server returned, and returns its record. Raises Withdrawn if it has none."""
    cluster.cache_response(cluster.informer_for(beside), secret)
    record = cluster.writer.graph.find(cluster.name, SECRET, beside.namespace, secret["metadata"]["name"])
    if record is None or record.uid != secret["metadata"]["uid"]:
        raise Withdrawn
    return record


async def _fill(cluster: Cluster, writes: Writes, copy: Object, original: Object, permit: Permit) -> None:
    """Updates an existing safety copy with the original's data. Raises Withdrawn if it is not that Secret's copy."""
    stale = copy.get("data") or {}
    fresh = original.get("data") or {}
    metadata = copy["metadata"]
    record = cluster.writer.graph.find(cluster.name, SECRET, metadata["namespace"], metadata["name"])
    stamp = record.stamp if record else None
    if not (record and isinstance(stamp, CopyStamp) and stamp.original == original["metadata"]["name"]):
        raise Withdrawn
    if stale != fresh:
        patch = {"data": {**dict.fromkeys(stale), **fresh}}
        await writes.patch("copy", record, patch, "its original has changed", permit)
