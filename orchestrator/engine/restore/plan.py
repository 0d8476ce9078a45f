"""Decides, from a backup and the clusters as they are, what a restore does with each object. No I/O."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl, kubectl_in
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id, identify
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import CRD, HUB, NAMESPACE, describe_cluster
from orchestrator.engine.backup.format import Fate, Identity, Receipt, now
from orchestrator.engine.backup.reading import Backup, Saved
from orchestrator.engine.restore.items import Item, Move, place_of
from orchestrator.engine.restore.progress import RunProgress
from orchestrator.engine.restore.rebinding import pair_up
from orchestrator.kube.client import FIELD_MANAGER, Object
from orchestrator.packs.expiry import drop_past_dates
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.manifests.bindings import holder_name
from orchestrator.packs.manifests.history import kind_of
from orchestrator.packs.manifests.restorable import (
    comes_first,
    comes_last,
    has_other_values,
    is_blank,
    is_default_account,
    prerequisites,
)
from orchestrator.packs.manifests.skipping import Skip, is_made_by_owner, would_do_harm
from orchestrator.packs.manifests.withholding import withheld_fields

_FIRST = -(2**31)
_LAST = 2**31
_SKIPPED = {
    Skip.CONTROLLED: "its controller makes it",
    Skip.FINISHED: "it had finished, and would run again",
    Skip.DESTROYED: "what it stood for was destroyed",
    Skip.OVERWRITES: "it would run again, and write over the data that is there now",
    Skip.DELETE_HOOK: "it is a Helm delete hook, and would run again",
}


class Present(Struct, frozen=True):
    """The clusters as they are now."""

    graph: Graph
    identities: Mapping[str, Identity]  # of each cluster that can be read
    bodies: Mapping[Id, Object] = {}  # of the objects that `namesakes` yields


class RestorePlan(Struct, frozen=True):
    items: list[Item]  # in the order of creation
    refusals: list[str]

    def having(self, move: Move) -> list[Item]:
        return [item for item in self.items if item.move is move]

    def as_json(self) -> dict[str, Any]:
        steps = [
            {"ref": item.ref, "action": item.move.value, "reason": item.reason}
            | ({"destroyed": item.lost} if item.lost else {})
            for item in self.items
        ]
        return {"steps": steps, "refusals": self.refusals}


def namesakes(graph: Graph, backup: Backup) -> Iterator[Record]:
    """Yields the objects that have taken a saved one's name, where the plan depends on what is in them."""
    for saved in backup.objects.values():
        manifest = saved.manifest
        if manifest and (holder_name(manifest) or is_default_account(manifest) or kind_of(manifest) == SECRET):
            live = graph.find(*place_of(saved.cluster, manifest))
            if live and live.uid != saved.entry.uid:
                yield live


def plan_restore(present: Present, backup: Backup, receipt: Receipt) -> RestorePlan:
    progress = RunProgress(present.graph, backup, receipt.objects)
    items = {ref: _decide(present, saved, progress) for ref, saved in backup.objects.items()}
    refusals = [why for each in backup.clusters.values() if (why := _refusal(present, each, items.get(each.host)))]
    pair_up(present.graph, present.bodies, list(items.values()))
    _check_namespaces(present.graph, items)
    _put_in_order(items)
    return RestorePlan(sorted(items.values(), key=lambda item: (item.order, item.ref)), refusals)


def _refusal(present: Present, saved: Identity, host: Item | None) -> str:
    """Says why the cluster at hand must not take the objects that were saved from one of its name."""
    name = saved.name
    if host and host.entry.fate is Fate.DELETED and not (host.has_survived or host.untouched):
        return ""  # it went with its host, so only another cluster can take its objects
    if name not in present.graph.clusters:
        return f"the backup has objects of cluster {name} ({saved.server}); add --cluster {name}=CONTEXT"
    if name not in present.identities:
        return f"{describe_cluster(name)} cannot be read: {present.graph.clusters[name].error}"
    if not saved.is_same(present.identities[name]):
        flag = "--context" if name == HUB else f"--cluster {name}=CONTEXT"
        return (
            f"the backup is from another cluster: its {name} was {saved.server}, and this one, at "
            f"{present.identities[name].server}, is not the same; choose the right one with {flag}"
        )
    return ""


def _decide(present: Present, saved: Saved, progress: RunProgress) -> Item:
    """Decides what the restore does with one saved object, and why."""
    graph = present.graph
    item = Item(saved, Move.EXISTS)
    item.untouched = item.ref in progress.untouched
    item.unconfirmed = item.ref in progress.unconfirmed
    view = graph.clusters.get(saved.cluster)
    if view is None or view.contact is not Contact.READY:
        item.move = Move.MISSING
        item.reason = f"cluster {saved.cluster} went with its host; run this again once it is back"
    elif saved.manifest is None:
        item.live = graph.records.get(identify(saved.cluster, saved.entry.uid))
        item.move, item.reason = _without_manifest(item)
    else:
        item.live = graph.find(*item.place)
        if item.live and not item.live.terminating:
            item.move, item.reason = _where_one_exists(item, item.live, present.bodies.get(item.live.id))
        else:
            item.move, item.reason = _why_not_create(item) or (Move.CREATE, _remarks_on_creation(item))
    return item


def _without_manifest(item: Item) -> tuple[Move, str]:
    if item.entry.fate is Fate.KEPT or item.live or item.untouched:
        return Move.EXISTS, ""
    if item.entry.unreadable:
        return Move.MISSING, "the run was not allowed to read it"
    return Move.MISSING, "its manifest was taken out of the backup"


def _where_one_exists(item: Item, live: Record, body: Object | None) -> tuple[Move, str]:
    """Decides what to do, and why, when a live object already has the saved object's name."""
    entry = item.entry
    # A kept Secret that the collector took has been put back by the run, with a new UID and a stamp.
    was_put_back = any(live.stamp and live.stamp.owner == owner["uid"] for owner in entry.owners)
    if live.uid == entry.uid or was_put_back:
        is_changed = entry.changes or entry.owners or entry.bound_to or live.stamp
        return (Move.REPAIR, "takes back what the run changed") if is_changed else (Move.EXISTS, "")
    if item.untouched or entry.fate is Fate.KEPT:
        return Move.EXISTS, ""
    if body and has_other_values(item.manifest, body) and not entry.skip:
        return Move.MISSING, (
            "another Secret has its name, with other values. To get the saved ones, stop whatever makes it, "
            f"remove it with `{kubectl('delete', live)}`, and run this again"
        )
    if live.manager == FIELD_MANAGER and entry.managers:
        return Move.REPAIR, "an earlier restore created it, and did not finish"
    if body and is_default_account(body) and is_blank(body) and not is_blank(item.manifest):
        return Move.REPAIR, "it is blank, and gets its fields back"
    return Move.EXISTS, ""


def _why_not_create(item: Item) -> tuple[Move, str] | None:
    """Returns the move and the reason if an absent object must not be created, or None if it may be."""
    entry = item.entry
    if item.untouched:
        return Move.SKIP, "the run did not delete it; something else has since"
    if skip := _saved_skip(item) or would_do_harm(item.manifest):
        return Move.SKIP, _SKIPPED[skip]
    if entry.fate is Fate.KEPT:
        if entry.bound_to:
            return Move.MISSING, "it outlasted the run, but has since been deleted, or purged from the trash"
        return Move.SKIP, "the run kept it, and it has gone since"
    if withheld := withheld_fields(item.manifest):
        return Move.MISSING, f"it was saved without {'its values' if item.kind == SECRET else withheld}"
    return None


def _saved_skip(item: Item) -> Skip | None:
    """Returns the backup's reason to skip an object. Those of 0.2.0 leave every controlled child to its owner."""
    entry = item.entry
    has_controller = any(owner.get("controller") for owner in entry.owners)
    if entry.skip is Skip.CONTROLLED and has_controller and not is_made_by_owner(item.kind, entry.owners):
        return None
    return entry.skip


def _remarks_on_creation(item: Item) -> str:
    """Says what is particular about creating an object. It also takes a past expiry date out of the manifest."""
    remarks = []
    if item.live:
        remarks.append("once the old one has finished terminating")
    if holder := holder_name(item.manifest):
        remarks.append(f"binds {item.entry.volume or holder} again")
    elif item.entry.adopts:
        remarks.append("adopts what it left")
    elif item.entry.fate is Fate.ORPHANED and not item.entry.bound_to:
        remarks.append("Unwind cannot tell whether its controller will adopt what it left, or make another")
    for key in drop_past_dates(item.manifest, now().timestamp()):
        remarks.append(f"without annotation {key}, whose date has passed")
    return "; ".join(remarks)


def _check_namespaces(graph: Graph, items: Mapping[str, Item]) -> None:
    """An object cannot come back if its Namespace has gone, and the backup does not have that."""
    saved = {item.place for item in items.values() if item.saved.manifest}
    for item in items.values():
        if item.move is not Move.CREATE or not item.namespace:
            continue
        cluster = item.saved.cluster
        home = (cluster, NAMESPACE, "", item.namespace)
        if home not in saved and graph.clusters[cluster].can_see(NAMESPACE, "") and not graph.find(*home):
            create = kubectl_in(cluster, "create", "namespace", item.namespace)
            item.move = Move.MISSING
            item.reason = f"its Namespace has gone, and is not in this backup. Run `{create}`, and then this again"


def _put_in_order(items: Mapping[str, Item]) -> None:
    """Gives each item its needs and its order. One that needs an object which cannot come back cannot either."""
    placed = {item.place: item for item in items.values() if item.saved.manifest}
    for item in placed.values():
        needed = [*prerequisites(item.manifest), (CRD, "", f"{item.entry.resource}.{item.kind[0]}")]
        found = (placed.get((item.saved.cluster, *each)) for each in needed)
        item.needs = tuple(need for need in found if need and need is not item)
    # Containers have no needs, and an account only its Namespace, so two passes settle every order.
    for item in [*placed.values()] * 2:
        item.order = max([_own_order(item), *(need.order + 1 for need in item.needs)])
        volume = items.get(item.entry.volume)
        absent = [each for each in (*item.needs, volume) if each and each.move is Move.MISSING]
        if item.move is Move.CREATE and absent:
            item.move = Move.MISSING
            item.reason = f"it needs {absent[0].ref}"


def _own_order(item: Item) -> int:
    if comes_first(item.kind):
        return _FIRST
    return _LAST if comes_last(item.kind) else item.entry.order
