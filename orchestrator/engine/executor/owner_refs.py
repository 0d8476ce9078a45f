"""Stamps a part, and unlinks it from owners that are about to go, in one write."""

import asyncio
from typing import Any

from orchestrator.core.model.plan import Mark
from orchestrator.core.model.records import Record
from orchestrator.core.model.stamps import ANCHOR_ANNOTATION
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.executor.errors import is_conflict, is_forbidden, is_missing
from orchestrator.engine.executor.writes import Writes
from orchestrator.kube.errors import KubeError
from orchestrator.kube.transport import Permit

_TRIES = 8
# Time for a controller's cache to learn that the owner is gone, and for its last write to land.
_ANCHOR_GRACE = 2.0


async def mark(cluster: Cluster, writes: Writes, pre_delete: Mark, why: str, permit: Permit) -> None:
    record, stamp = pre_delete.record, pre_delete.stamp
    for attempt in range(_TRIES):
        metadata: dict[str, Any] = {"annotations": stamp.annotations(record.type.key)} if stamp else {}
        version = ""
        if pre_delete.unlink or attempt:
            if (obj := await cluster.read(record)) is None:
                return
            owners = obj["metadata"].get("ownerReferences") or []
            staying = [owner for owner in owners if owner["uid"] not in pre_delete.unlink]
            if (anchor := pre_delete.anchor) and all(owner["uid"] != anchor.uid for owner in staying):
                staying.append({"apiVersion": "v1", "kind": "Namespace", "name": anchor.name, "uid": anchor.uid})
                metadata.setdefault("annotations", {})[ANCHOR_ANNOTATION] = anchor.uid
            if staying != owners:
                # A merge patch replaces the whole list, so it must be the list that was read.
                metadata["ownerReferences"], version = staying or None, obj["metadata"]["resourceVersion"]
        if not metadata:
            return
        try:
            await writes.patch("unlink" if version else "stamp", record, {"metadata": metadata}, why, permit, version)
        except KubeError as error:
            if pre_delete.optional and is_forbidden(error):
                return
            if not (is_conflict(error) or is_missing(error)) or attempt == _TRIES - 1:
                raise
        else:
            return


async def unanchor(cluster: Cluster, writes: Writes, record: Record, permit: Permit) -> None:
    await asyncio.sleep(_ANCHOR_GRACE)
    if obj := await cluster.read(record):
        metadata = obj["metadata"]
        dropped = ((metadata.get("annotations") or {}).get(ANCHOR_ANNOTATION), record.stamp and record.stamp.owner)
        staying = [owner for owner in metadata.get("ownerReferences") or () if owner["uid"] not in dropped]
        patch = {"metadata": {"annotations": {ANCHOR_ANNOTATION: None}, "ownerReferences": staying or None}}
        await writes.patch("unlink", record, patch, "its owner is gone", permit, metadata["resourceVersion"])
