"""Reads snapshots and their contents, which are bound to each other as claims and volumes are."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.model.fields import first
from orchestrator.core.model.links import Link, Relation, Strength, Tag, identify, in_namespace, named
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.records import External
from orchestrator.core.model.references import GroupKind
from orchestrator.core.model.selectors import selector_from_object
from orchestrator.packs.kubernetes.kinds import CLAIM
from orchestrator.packs.kubernetes.volumes import bound_data, need_driver
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_GROUPS = ("snapshot.storage.k8s.io", "groupsnapshot.storage.k8s.io")
_RETAIN = Switch(Purpose.ORPHAN, "set the content's deletion policy to Retain", {"spec": {"deletionPolicy": "Retain"}})


class BoundTo(Struct, frozen=True):
    """A fact on a content: the snapshot that it was bound to."""

    kind: GroupKind
    namespace: str
    uid: str


def _bound_tag(cluster: str, snapshot_uid: str) -> Tag:
    return ("content-of", cluster, snapshot_uid)


def _snapshot(draft: Draft) -> None:
    record = draft.record
    record.external = bound_data(record, "snapshot", (record.type.group, f"{record.type.kind}Content"))
    record.stored_in = _bound_tag(record.cluster, record.uid)
    draft.links.append(Link(Relation.NEEDS, record.stored_in, "is bound to it", strength=Strength.VITAL))
    if first(draft.obj, "status.readyToUse") is not True and (sources := list(_uncut_from(draft))):
        record.external = replace(record.external, unfinished="it is not readyToUse yet")
        draft.links += sources


def _uncut_from(draft: Draft) -> Iterator[Link]:
    """Links a snapshot that is not ready to the claims that still hold its only data."""
    record = draft.record
    link = partial(Link, Relation.NEEDS, reason="is yet to be cut from it", kind=CLAIM, strength=Strength.VITAL)
    if claim := draft.text("spec.source.persistentVolumeClaimName"):
        yield link(named(record.cluster, record.namespace, claim), encloses=True)
    for selector in draft.maps("spec.source.selector"):
        yield link(
            in_namespace(record.cluster, record.namespace), selector=selector_from_object(selector), encloses=True
        )


def _content(draft: Draft) -> None:
    record = draft.record
    # Set first, so that a content which cannot be read further still counts as data.
    record.external = External("snapshot", data=True, orphan=_RETAIN)
    kind = record.type.kind.removesuffix("Content")
    retained = draft.text("spec.deletionPolicy") == "Retain"
    handle = draft.text("status.snapshotHandle") or draft.text("status.volumeGroupSnapshotHandle")
    survives = "its deletion policy is Retain" if retained else ""
    record.external = External(
        "snapshot", handle, data=True, survives=survives, orphan=_RETAIN, survives_by_default=True
    )
    secret = f"{record.type.group.removesuffix('k8s.io')}kubernetes.io/deletion-secret-"
    need_driver(draft, draft.text("spec.driver"), not retained, secret)
    if snapshot := draft.text(f"spec.v{kind[1:]}Ref.uid"):
        draft.tags.append(_bound_tag(record.cluster, snapshot))
        draft.facts.append(BoundTo((record.type.group, kind), draft.text(f"spec.v{kind[1:]}Ref.namespace"), snapshot))
        if not retained:
            owner = identify(record.cluster, snapshot)
            reason = "its deletion policy is Delete"
            draft.part_of(owner, reason, (record.type.group, kind))


ADAPTERS = (
    Adapter(_snapshot, Types(groups=_GROUPS, kinds=("Volume*Snapshot",)), body=True),
    Adapter(_content, Types(groups=_GROUPS, kinds=("Volume*SnapshotContent",)), body=True),
)
