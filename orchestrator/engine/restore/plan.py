"""Decides, from a backup and the clusters as they are, what a restore does with each object. No I/O."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import identify
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import CRD, HUB, GroupKind
from orchestrator.engine.backup.format import Fate, Identity
from orchestrator.engine.backup.reading import Backup, Saved
from orchestrator.kube.client import Object
from orchestrator.kube.discovery import ApiType
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.manifests.restorable import Skip, comes_last, kind_of, prerequisites
from orchestrator.packs.manifests.withholding import WITHHELD_ANNOTATION

_LAST = 2**31
_SKIPPED = {
    Skip.CONTROLLED: "its controller makes it",
    Skip.FINISHED: "it had finished, and would run again",
    Skip.DESTROYED: "what it stood for was destroyed",
}

Place = tuple[str, GroupKind, str, str]  # cluster, kind, namespace and name


class Move(StrEnum):
    CREATE = "create"
    REPAIR = "repair"  # it outlasted the run, which changed it or took its owner
    EXISTS = "exists"
    SKIP = "skip"  # it is not meant to be created
    MISSING = "missing"  # it cannot be created


class Item(Struct, eq=False):
    saved: Saved
    move: Move
    reason: str = ""
    live: Record | None = None  # whatever has its name now
    order: int = 0
    needs: tuple["Item", ...] = ()  # the API server refuses it without these

    @property
    def ref(self) -> str:
        return self.saved.entry.ref

    @property
    def manifest(self) -> Object:
        assert self.saved.manifest is not None
        return self.saved.manifest

    @property
    def place(self) -> Place:
        return _place(self.saved.cluster, self.manifest)

    @property
    def api(self) -> ApiType:
        _, (group, kind), namespace, _ = self.place
        version = self.manifest["apiVersion"].rpartition("/")[2]
        return ApiType(group, version, kind, self.saved.entry.resource, namespaced=bool(namespace))

    @property
    def has_survived(self) -> bool:
        """Whether the saved object itself still exists, and is not terminating."""
        return self.live is not None and self.live.uid == self.saved.entry.uid and not self.live.terminating

    @property
    def lost(self) -> str:
        """The data that no restore brings back."""
        return "" if self.has_survived else self.saved.entry.destroys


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


def plan_restore(graph: Graph, backup: Backup, present: dict[str, Identity]) -> RestorePlan:
    """`present` has the identity of each cluster that can be read."""
    refusals = [why for each in backup.clusters.values() if (why := _refusal(graph, backup, each, present))]
    items = {ref: _decide(graph, saved) for ref, saved in backup.objects.items()}
    placed = {item.place: item for item in items.values() if item.saved.manifest}
    for place, item in placed.items():
        cluster, (group, _), _, _ = place
        needed = [*prerequisites(item.manifest), (CRD, "", f"{item.saved.entry.resource}.{group}")]
        item.needs = tuple(need for each in needed if (need := placed.get((cluster, *each))) and need is not item)
    # Containers have no needs, and an account only its Namespace, so two passes settle every order.
    for item in [*placed.values()] * 2:
        own = _LAST if comes_last(item.place[1]) else item.saved.entry.order
        item.order = max([own, *(need.order + 1 for need in item.needs)])
        volume = items.get(item.saved.entry.volume)
        absent = (each for each in (*item.needs, volume) if each and each.move is Move.MISSING)
        if item.move is Move.CREATE and (need := next(absent, None)):
            item.move, item.reason = Move.MISSING, f"it needs {need.ref}"
    return RestorePlan(sorted(items.values(), key=lambda item: (item.order, item.ref)), refusals)


def _refusal(graph: Graph, backup: Backup, saved: Identity, present: dict[str, Identity]) -> str:
    name, host = saved.name, backup.objects.get(saved.host)
    if host and host.entry.fate is Fate.DELETED:
        return ""  # it went with its host, so only another cluster can take its objects
    if name not in graph.clusters:
        return f"the backup has objects of cluster {name} ({saved.server}); add --cluster {name}=CONTEXT"
    if name not in present:
        return f"cluster {name} cannot be read: {graph.clusters[name].error}"
    if not saved.is_same(present[name]):
        flag = "--context" if name == HUB else f"--cluster {name}=CONTEXT"
        return (
            f"the backup is from another cluster: its {name} was {saved.server}, and this one, at "
            f"{present[name].server}, is not the same; choose the right one with {flag}"
        )
    return ""


def _decide(graph: Graph, saved: Saved) -> Item:
    entry, manifest = saved.entry, saved.manifest
    view = graph.clusters.get(saved.cluster)
    if view is None or view.contact is not Contact.READY:
        return Item(saved, Move.MISSING, f"cluster {saved.cluster} went with its host; run this again once it is back")
    if manifest is None:
        if entry.fate is Fate.KEPT or graph.records.get(identify(saved.cluster, entry.uid)):
            return Item(saved, Move.EXISTS)
        why = "the run was not allowed to read it" if entry.unreadable else "its manifest was taken out of the backup"
        return Item(saved, Move.MISSING, why)
    live = graph.find(*_place(saved.cluster, manifest))
    if live and not live.terminating:
        # A kept Secret that the collector took has been put back by the run, with a new UID and a stamp.
        is_same = live.uid == entry.uid or any(live.stamp and live.stamp.owner == each["uid"] for each in entry.owners)
        if is_same and (entry.changes or entry.owners or entry.bound_to or live.stamp):
            return Item(saved, Move.REPAIR, "takes back what the run changed", live)
        return Item(saved, Move.EXISTS, "", live)
    if entry.skip:
        return Item(saved, Move.SKIP, _SKIPPED[entry.skip], live)
    if entry.fate is Fate.KEPT:
        return Item(
            saved, Move.MISSING if entry.bound_to else Move.SKIP, "the run kept it, and it has gone since", live
        )
    if withheld := manifest["metadata"].get("annotations", {}).get(WITHHELD_ANNOTATION):
        what = "its values" if kind_of(manifest) == SECRET else withheld
        return Item(saved, Move.MISSING, f"it was saved without {what}", live)
    if entry.fate is Fate.ORPHANED:
        return Item(saved, Move.CREATE, f"binds {entry.volume} again" if entry.volume else "adopts what it left", live)
    return Item(saved, Move.CREATE, "once the old one has finished terminating" if live else "", live)


def _place(cluster: str, manifest: Object) -> Place:
    metadata = manifest["metadata"]
    return cluster, kind_of(manifest), metadata.get("namespace", ""), metadata["name"]
