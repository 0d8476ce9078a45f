"""The writes that come before a DELETE. Each kind says what right it needs, when it is complete, and how it is undone.

The scheduler, the access check and the backup ask only what `PreDelete` declares. A new kind subclasses `Calls`, or
`Patch` if it is one merge patch, and needs no code in the engine.
"""

from collections.abc import Generator, Hashable, Mapping
from typing import Any, ClassVar

from msgspec import Struct

from orchestrator.core.model.links import Id, Tie, identify
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import GroupKind
from orchestrator.core.model.stamps import ANCHOR_ANNOTATION, CopyStamp, Stamp


class Situation(Struct, frozen=True):
    """What a pre-delete write looks at to tell whether it is still due."""

    record: Record  # its object, as it is now
    made_at: str | None  # that object's version just after this process made the write, if it has
    too_late: bool  # the step's own object stays, or has begun to go, so no DELETE waits for the write
    records: Mapping[Id, Record]


class PreDelete(Struct, frozen=True):
    """One write to `record`, or about it. A second run may make it again, so making it twice must do no harm."""

    record: Record

    @property
    def key(self) -> Hashable:
        """Identifies the write from one plan to the next."""
        return (self.record.id, type(self))

    @property
    def batch(self) -> Hashable:
        """Neighbouring writes with the same value may be sent together."""
        return type(self)

    @property
    def required_verb(self) -> str:
        """The RBAC verb that the run needs on the object, if it needs one."""
        return ""

    @property
    def patch_to_undo(self) -> dict[str, Any]:
        """The merge patch, if any, that a restore takes back. A backup saves what it overwrites."""
        return {}

    @property
    def needs_revert(self) -> bool:
        """Whether a run that is cancelled may have to take the write back."""
        return False

    def is_due(self, now: Situation) -> bool:
        return now.made_at is None

    def is_still_wanted(self, planned: "tuple[PreDelete, ...]") -> bool:
        """Whether it may be sent after a newer plan has given its step these writes."""
        return True


class Edit(Struct, frozen=True):
    """A merge patch, with the verb and the reason that report it."""

    verb: str
    why: str
    patch: dict[str, Any]
    version: str = ""  # if set, only this version of the object is patched


class Read(Struct, frozen=True):
    """Asks for an object as it is now. The answer is None if it has gone."""

    record: Record
    full: bool = False  # otherwise the answer may have only its metadata


class Create(Struct, frozen=True):
    """Creates an object in the namespace of the write's own, with the verb and the reason that report it."""

    verb: str
    why: str
    kind: GroupKind
    body: dict[str, Any]


Call = Read | Edit | Create
CallSequence = Generator[Call, dict[str, Any] | None, None]


class Calls(PreDelete, frozen=True):
    """A write that states its API calls, which the engine makes. After a conflict, it starts again from the first."""

    delay: ClassVar[float] = 0  # the seconds to wait before it

    def calls(self, before: Record) -> CallSequence:
        """Yields each call, and is sent the object that the server returns. `before` is the step's object."""
        raise NotImplementedError


class Patch(Calls, frozen=True):
    """A write that is one merge patch."""

    @property
    def required_verb(self) -> str:
        return "patch"

    def calls(self, before: Record) -> CallSequence:
        edit = self.edit_unread(before)
        if edit is None and (obj := (yield Read(self.record))):
            edit = self.edit(before, obj)
        if edit:
            yield edit

    def edit_unread(self, before: Record) -> Edit | None:
        """Returns the patch, if it can be made without reading the object."""
        return None

    def edit(self, before: Record, obj: dict[str, Any]) -> Edit | None:
        """Returns the patch for the object's present metadata, or None if there is nothing to change."""
        raise NotImplementedError


class Mark(Patch, frozen=True):
    """Stamps a part, and removes its ownerReferences to the UIDs in `unlink`.

    A controller can link a kept part again at the last moment. The collector spares whatever has one live owner, so
    such a part is given an `anchor`.
    """

    stamp: Stamp | None
    unlink: frozenset[str] = frozenset()
    anchor: Record | None = None
    optional: bool = False  # it only helps a second run to wait for the collector, so RBAC may refuse it

    @property
    def key(self) -> Hashable:
        return (self.record.id, self.stamp, self.unlink)

    @property
    def required_verb(self) -> str:
        return "" if self.optional else "patch"

    def is_due(self, now: Situation) -> bool:
        """Whether the object still needs its stamp, or still has an ownerReference that must be removed."""
        if now.made_at is None and self.stamp not in (None, now.record.stamp):
            return True
        owners = {identify(now.record.cluster, uid) for uid in self.unlink}
        linked = any(link.tie is Tie.COLLECTOR and link.to in owners for link in now.record.links)
        # A live controller may link its child again at once. Orphan propagation covers that, so the DELETE is not
        # put off for it. Once the owner is terminating, each new link is removed again.
        return linked and (now.too_late or now.made_at is None)

    def edit_unread(self, before: Record) -> Edit | None:
        return None if self.unlink else self._stamp_only(before)

    def edit(self, before: Record, obj: dict[str, Any]) -> Edit | None:
        """Returns the patch that writes the stamp and updates the ownerReferences, or None if none is needed."""
        annotations = self.stamp.annotations(self.record.type.key) if self.stamp else {}
        owners = obj["metadata"].get("ownerReferences") or []
        staying = [owner for owner in owners if owner["uid"] not in self.unlink]
        if (anchor := self.anchor) and all(owner["uid"] != anchor.uid for owner in staying):
            staying.append({"apiVersion": "v1", "kind": "Namespace", "name": anchor.name, "uid": anchor.uid})
            annotations[ANCHOR_ANNOTATION] = anchor.uid
        if staying == owners:
            return self._stamp_only(before)
        metadata: dict[str, Any] = {"ownerReferences": staying or None}
        if annotations:
            metadata["annotations"] = annotations
        # A merge patch replaces the whole list, so it must be the list that was read.
        return Edit("unlink", f"it outlasts {before.ref}", {"metadata": metadata}, obj["metadata"]["resourceVersion"])

    def _stamp_only(self, before: Record) -> Edit | None:
        if self.stamp is None:
            return None
        annotations = self.stamp.annotations(self.record.type.key)
        return Edit("stamp", f"it outlasts {before.ref}", {"metadata": {"annotations": annotations}})


class Unanchor(Patch, frozen=True):
    """Removes a kept part's anchor, once the owner named in its stamp is gone."""

    # Time for a controller's cache to learn that the owner is gone, and for its last write to land.
    delay: ClassVar[float] = 2.0

    def is_due(self, now: Situation) -> bool:
        """Whether the object is still anchored to its Namespace, although its stamped owner has gone."""
        stamp = now.record.stamp
        owner_is_gone = stamp is None or stamp.owner_id(now.record.cluster) not in now.records
        return owner_is_gone and Trait.ANCHORED in now.record.traits

    def edit(self, before: Record, obj: dict[str, Any]) -> Edit:
        """Returns the patch that removes the anchor, and the ownerReference to the owner that has gone."""
        metadata = obj["metadata"]
        anchor = (metadata.get("annotations") or {}).get(ANCHOR_ANNOTATION)
        dead_owner = self.record.stamp.owner if self.record.stamp else None
        staying = [each for each in metadata.get("ownerReferences") or () if each["uid"] not in (anchor, dead_owner)]
        patch = {"metadata": {"annotations": {ANCHOR_ANNOTATION: None}, "ownerReferences": staying or None}}
        return Edit("unlink", "its owner is gone", patch, metadata["resourceVersion"])


class Change(PreDelete, frozen=True):
    """Applies a switch, and waits until the object's controller has acted on it."""

    switch: Switch

    @property
    def key(self) -> Hashable:
        return (self.record.id, self.switch.purpose, self.switch.summary)

    @property
    def batch(self) -> Hashable:
        return self.switch.purpose

    @property
    def required_verb(self) -> str:
        return "patch" if self.switch.patch else ""

    @property
    def patch_to_undo(self) -> dict[str, Any]:
        return self.switch.patch

    @property
    def needs_revert(self) -> bool:
        return True

    def is_due(self, now: Situation) -> bool:
        """Whether the run still has to apply this switch, or verify it again, before the DELETE."""
        purpose = self.switch.purpose
        if now.too_late:
            # A switch that makes something survive may still be in time.
            return purpose in (Purpose.ORPHAN, Purpose.DETACH) and now.made_at is None
        if purpose in (Purpose.ORPHAN, Purpose.LIFT, Purpose.DETACH):
            # Someone may switch it back, so it counts only for the version on which it was last verified.
            return now.made_at != now.record.version
        return now.made_at is None

    def is_still_wanted(self, planned: tuple[PreDelete, ...]) -> bool:
        return any(isinstance(each, Change) and each.key == self.key and each.switch == self.switch for each in planned)


class Trash(Change, frozen=True):
    """Retains the volume of `claim`, and marks it to be purged after `duration`. The engine adds the date."""

    claim: Record
    duration: str
    is_shared: bool = False  # an overlapping run trashes it too, so that run's mark will do


class Copy(PreDelete, frozen=True):
    """Makes a safety copy of a kept connection Secret, which its controller could hand back to the collector."""

    stamp: CopyStamp

    @property
    def required_verb(self) -> str:
        return "create"


class Leave(PreDelete, frozen=True):
    """Records a Remnant: the object, or what is behind it, is left behind."""

    why: str
    kept: bool  # the object itself stays
    secrets: tuple[Record, ...] = ()  # its kept connection Secrets
    holder: Record | None = None  # the object that still represents the resource: a claim's volume
    trashed: bool = False  # the volume stays only until it is purged, and gets no Remnant
    abandoned: bool = False  # its finalizers are removed, and do not run

    def describe_trash(self) -> str:
        return f"its volume stays {self.why}, and is then erased" if self.holder else self.why
