"""Stamping a part, and unlinking it from owners that are about to go, in one write."""

from typing import Any

from orchestrator.core.plan import Mark
from orchestrator.core.stamps import STAMP_ANNOTATION
from orchestrator.engine.cluster import Cluster
from orchestrator.engine.setbacks import is_conflict, is_missing
from orchestrator.engine.writes import Writes
from orchestrator.kube.errors import KubeError
from orchestrator.kube.transport import Check

_TRIES = 8


async def mark(cluster: Cluster, writes: Writes, chore: Mark, why: str, permit: Check) -> None:
    record = chore.record
    for attempt in range(_TRIES):
        metadata: dict[str, Any] = {"annotations": {STAMP_ANNOTATION: chore.stamp.encode()}} if chore.stamp else {}
        version = ""
        if chore.unlink or attempt:
            if (obj := await cluster.read(record)) is None:
                return
            owners = obj["metadata"].get("ownerReferences") or []
            if len(staying := [owner for owner in owners if owner["uid"] not in chore.unlink]) < len(owners):
                # A merge patch replaces the whole list, so it must be the list that was read.
                metadata["ownerReferences"], version = staying or None, obj["metadata"]["resourceVersion"]
        if not metadata:
            return
        try:
            await writes.patch("unlink" if version else "stamp", record, {"metadata": metadata}, why, permit, version)
        except KubeError as error:
            if not (is_conflict(error) or is_missing(error)) or attempt == _TRIES - 1:
                raise
        else:
            return
