"""Binds retained volumes and snapshot contents to the claims and snapshots that a restore brings back.

Invariant: a holder keeps the policy Retain until it is bound again. With Delete, an unbound one would be erased.
"""

from orchestrator.core.model.commands import kubectl_in
from orchestrator.core.model.fields import first
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.restore.attempts import NotYet
from orchestrator.engine.restore.items import Item, Move
from orchestrator.engine.restore.objects import LiveObjects
from orchestrator.engine.restore.rebinding import was_parted
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError
from orchestrator.packs.kubernetes.kinds import CLAIM
from orchestrator.packs.manifests.bindings import (
    BY_CLAIM,
    RELEASE_VOLUME,
    claim_uid,
    holder_name,
    is_retained,
    release_patch,
)


def must_be_released(holder: Item) -> bool:
    """Whether a holder outlasted its claim, which is coming back or is back already."""
    claim = holder.claim
    if claim is None or holder.move is not Move.REPAIR or not was_parted(claim):
        return False
    return claim.move not in (Move.SKIP, Move.MISSING) and not claim.entry.destroys


async def release(live: LiveObjects, holder: Item) -> None:
    """Frees a retained volume or snapshot content from its old claim, so that the restored claim can bind it."""
    claim = holder.claim
    assert claim is not None
    if claim.live and first(await live.get(claim), "metadata.uid") == claim.entry.uid:
        raise NotYet("its old claim is still terminating")

    def patch(obj: Object) -> Object:
        if claim_uid(obj) == holder.entry.bound_to and not is_retained(obj):
            raise KubeError("it is no longer retained, so its driver is erasing it")
        return release_patch(obj, holder.entry.bound_to)

    await live.update(holder, patch)


async def confirm_bound(live: LiveObjects, claim: Item) -> None:
    """Raises NotYet unless a claim is bound to the holder that it had."""
    binding = BY_CLAIM[claim.kind]
    wanted = holder_name(claim.manifest)
    holder = f"{binding.holder[1]} {wanted}"
    if (obj := await live.get(claim)) is None:
        raise KubeError("something deleted it again")
    if holder_name(obj) != wanted:
        raise KubeError(f"another {claim.kind[1]} has taken its name, and does not use {holder}, which has the data")
    if binding.bound.holds(obj):
        return
    if claim.kind == CLAIM:
        command = kubectl_in(claim.saved.cluster, "patch", f"pv/{wanted}", "--type=merge", "-p", RELEASE_VOLUME)
        advice = f"If that volume is Released, an administrator frees it with: {command}"
    else:
        advice = first(obj, "status.error.message") or "Check that the snapshot controller and its driver are running"
    raise NotYet(f"it is not bound to {holder}. {advice}")


def check_holder(live: LiveObjects, holder: Item, obj: Object) -> None:
    """Raises unless a holder is bound to the object that has its claim's name."""
    uid = live.uid_at(holder.claim.place) if holder.claim else None
    if uid is None:
        raise KubeError("its claim is not back, so it stays retained")
    if claim_uid(obj) != uid or first(obj, "status.phase") not in (None, "Bound"):
        raise NotYet("it is not bound to its claim, so it stays retained")


async def remove_predecessor(live: LiveObjects, content: Item) -> None:
    """Deletes the content that this one replaces. Left there, it could later erase the snapshot that they share."""
    if (old := content.replaces) is None:
        return
    client = live.client(content)
    if obj := await client.get(content.api, "", old.name):
        if not is_retained(obj):
            raise KubeError(f"{old.ref} has the same snapshot and would erase it: set its deletionPolicy to Retain")
        await delete_own(client, content.api, old.name, old.uid, version=obj["metadata"]["resourceVersion"])
