"""Plans how each claim and snapshot gets back the volume or content that holds its data. No I/O."""

from collections.abc import Mapping

from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.links import Id, identify
from orchestrator.engine.backup.format import Fate, ref_of
from orchestrator.engine.restore.items import Item, Move
from orchestrator.kube.client import Object
from orchestrator.packs.manifests.bindings import (
    BY_CLAIM,
    CONTENT,
    ask_for_content,
    holder_name,
    successor,
    successor_name,
    was_cut_from_volume,
)


def pair_up(graph: Graph, bodies: Mapping[Id, Object], items: list[Item]) -> None:
    """Gives each holder its claim, and finds the claims whose name now belongs to one with other data."""
    readable = [item for item in items if item.saved.manifest]
    by_id = {identify(item.saved.cluster, item.entry.uid): item for item in readable}
    for holder in readable:
        claim = by_id.get(identify(holder.saved.cluster, holder.entry.bound_to))
        holder.claim = claim
        if claim and holder.entry.fate is Fate.KEPT and was_cut_from_volume(holder.manifest) and was_parted(claim):
            _plan_successor(graph, holder, claim)
    for claim in readable:
        if claim.live and claim.live.id in bodies and was_parted(claim):
            _check_namesake(claim, bodies[claim.live.id])


def was_parted(claim: Item) -> bool:
    """Whether the run deleted a claim, and its manifest asks for the holder that it had."""
    is_gone = not (claim.has_survived or claim.untouched or claim.entry.fate is Fate.KEPT)
    return is_gone and not claim.entry.skip and bool(holder_name(claim.manifest))


def _plan_successor(graph: Graph, content: Item, snapshot: Item) -> None:
    """Puts a new content in the place of one that was cut from a volume, since no new snapshot can bind that."""
    old = content.live if content.has_survived else None
    new = graph.find(content.saved.cluster, CONTENT, "", successor_name(content.name))
    handle = old.external.name if old and old.external else ""
    if not (new or handle):
        return
    manifest = successor(content.manifest, handle)
    entry = replace(content.entry, ref=ref_of(manifest, content.saved.cluster), order=snapshot.entry.order - 1)
    content.reason = f"takes the place of {content.ref}, which no new snapshot can bind"
    content.saved = replace(content.saved, entry=entry, manifest=manifest)
    content.replaces = old
    content.live = new
    content.move = Move.REPAIR if new else Move.CREATE
    ask_for_content(snapshot.manifest, content.name)
    if snapshot.move is Move.CREATE:
        snapshot.reason = f"binds {content.ref}"


def _check_namesake(claim: Item, namesake: Object) -> None:
    """Marks a claim as missing if the one that has its name now does not lead to its data."""
    assert claim.live is not None
    wanted = holder_name(claim.manifest)
    if claim.live.terminating or holder_name(namesake) == wanted:
        return
    holder = BY_CLAIM[claim.kind].holder[1]
    claim.move = Move.MISSING
    claim.reason = (
        f"another {claim.kind[1]} has its name, and does not use {holder} {wanted}, which has the data. "
        f"Stop whatever makes it, remove it with `{kubectl('delete', claim.live)}`, and run this again"
    )
