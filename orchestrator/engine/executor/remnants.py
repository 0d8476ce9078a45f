"""Writes a Remnant to the hub for each thing that a run leaves behind. None holds Secret data."""

import re
from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl_in, unwind
from orchestrator.core.model.fields import first
from orchestrator.core.model.pre_deletes import Leave
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import GroupKind
from orchestrator.engine.backup.format import ABANDONED_LABEL
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.errors import is_forbidden
from orchestrator.engine.resources import REMNANTS, kind_of
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError
from orchestrator.kube.transport import Permit
from orchestrator.packs.adoption import adoption_manifest
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.manifests.bindings import BY_CLAIM
from orchestrator.packs.remnants import remnant_suffix


class Place(Struct, frozen=True, omit_defaults=True):
    cluster: str
    kind: str
    name: str
    uid: str
    group: str = ""
    namespace: str = ""

    @property
    def key(self) -> GroupKind:
        return (self.group, self.kind)

    def find(self, graph: Graph) -> Record | None:
        """Returns the object that has this name now, whatever its UID."""
        return graph.find(self.cluster, self.key, self.namespace, self.name)


class RemnantSpec(Struct, frozen=True, omit_defaults=True, rename="camel"):
    ref: str
    object: Place
    action: str  # Kept or Orphaned
    reason: str
    external: str = ""  # what stands behind it
    external_name: str = ""
    secrets: tuple[Place, ...] = ()
    manifests: tuple[dict[str, Any], ...] = ()  # empty for a kept object with no external resource
    teardown: str = ""

    @property
    def holder(self) -> str:
        """The name of a claim's PersistentVolume, or of a snapshot's content."""
        has_holder = self.object.key in BY_CLAIM and len(self.manifests) == 2
        return str(first(self.manifests[0], "metadata.name") or "") if has_holder else ""


class RemnantState(StrEnum):
    KEPT = "Kept"
    ORPHANED = "Orphaned"
    PRESENT = "NotDeleted"  # it was to be orphaned, and is still there
    BACK = "Back"  # another object has its name and, if it was a claim or a snapshot, its data
    NOT_BOUND = "NotBound"  # another claim or snapshot has its name, and is not bound to its data
    GONE = "Gone"  # it was kept, and has since been deleted
    UNKNOWN = "Unknown"


def read_remnant(remnant: Object) -> RemnantSpec:
    return msgspec.convert(remnant["spec"], RemnantSpec)


def state_of(graph: Graph, spec: RemnantSpec) -> RemnantState:
    """Returns a Remnant's state, from whether its object is still there, back again, gone or out of sight."""
    place, kept = spec.object, spec.action == RemnantState.KEPT
    if record := place.find(graph):
        if record.uid == place.uid:
            return RemnantState.KEPT if kept else RemnantState.PRESENT
        return RemnantState.NOT_BOUND if spec.holder and not _has_its_data(graph, record, spec) else RemnantState.BACK
    view = graph.clusters.get(place.cluster)
    if view is None or not (view.can_see(place.key, place.namespace) or graph.has_ended(view.name)):
        return RemnantState.UNKNOWN
    return RemnantState.GONE if kept else RemnantState.ORPHANED


def _has_its_data(graph: Graph, record: Record, spec: RemnantSpec) -> bool:
    """Whether a new claim or snapshot is bound to the old one's volume or content, under any name."""
    holders = graph.tagged(record.stored_in) if record.stored_in else ()
    handles = {holder.external.name for holder in holders if holder.external and holder.external.name}
    return spec.external_name in handles or any(holder.name == spec.holder for holder in holders)


def command_to_bring_back(name: str, spec: RemnantSpec, state: RemnantState) -> str:
    """Returns the command that adopts what one Remnant stands for. It is empty if the object is there, or may be."""
    if not spec.manifests or state not in (RemnantState.ORPHANED, RemnantState.GONE, RemnantState.NOT_BOUND):
        return ""
    export = unwind("remnants", "export", name, *(["--with-secrets"] if spec.secrets else []))
    return f"{export} | {kubectl_in(spec.object.cluster, 'apply', '-f', '-')}"


async def manifest_of(clusters: ClusterSet, record: Record) -> Object | None:
    """Returns a manifest that adopts the object, or None if it is gone."""
    cluster = clusters.by_name[record.cluster]
    api = cluster.informer_for(record).api
    obj = await cluster.read(record, full=record.type.key != SECRET)
    if obj is None:
        return None
    typed = {**obj, "apiVersion": api.api_version, "kind": api.kind}
    return adoption_manifest(record.type, typed, clusters.reader.entries(record.type))


async def record_remnant(clusters: ClusterSet, leave: Leave, teardown: str, permit: Permit) -> bool:
    """Creates a Remnant, and returns whether it was stored. If not, the CLI shows it to the user and goes on."""
    record = leave.record
    external = (leave.holder.external if leave.holder else None) or record.external
    adoptable = [each for each in (leave.holder, record) if each and each.type.key != SECRET]
    manifests = [await manifest_of(clusters, each) for each in adoptable] if external or not leave.kept else []
    spec = RemnantSpec(
        record.ref,
        _place(record),
        (RemnantState.KEPT if leave.kept else RemnantState.ORPHANED).value,
        leave.why,
        external.what if external else "",
        external.name if external else "",
        tuple(map(_place, leave.secrets)),
        tuple(filter(None, manifests)),
        teardown,
    )
    name = _name(record)
    remnant: Object = {"apiVersion": REMNANTS.api_version, "kind": REMNANTS.kind, "metadata": {"name": name}}
    if leave.abandoned:
        remnant["metadata"]["labels"] = {ABANDONED_LABEL: record.uid}
    remnant["spec"] = msgspec.json.decode(msgspec.json.encode(spec))
    stored = bool(teardown) or clusters.hub.informer(kind_of(REMNANTS)) is not None
    try:
        if stored:
            await clusters.hub.client.apply(REMNANTS, "", name, remnant, permit=permit)
    except KubeError as error:
        if teardown or not is_forbidden(error):
            raise
        stored = False
    clusters.monitor.left(remnant, stored)
    return stored


def _place(record: Record) -> Place:
    return Place(record.cluster, record.type.kind, record.name, record.uid, record.type.group, record.namespace)


def _name(record: Record) -> str:
    words = re.sub("[^a-z0-9]+", "-", f"{record.type.kind}-{record.name}".lower())
    return f"{words[:52].strip('-')}-{remnant_suffix(record.uid)}"
