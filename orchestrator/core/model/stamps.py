"""The `unwind.dev/run` annotation, by which a second run finds the parts that outlasted their owner.

A stamp is never consent: it can carry Orphan or Retain, never Delete. Cluster names are left out where they are
the stamped object's own, so a stamp means the same whatever that cluster is called.
"""

from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.model.links import Id, Link, Relation, Tag, identify, named
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.references import GroupKind, Ref

STAMP_ANNOTATION = "unwind.dev/run"
# A ReplicaSet's stamp once more. Its Deployment copies its own annotations, stamp included, over the ReplicaSet's.
SPARE_ANNOTATION = "unwind.dev/own-run"
# The UID of the Namespace that temporarily owns a kept part while its real owner is deleted.
ANCHOR_ANNOTATION = "unwind.dev/anchor"


class _Stamp(Struct, frozen=True):
    """What every kind of stamp says."""

    target: Ref  # the run's target; for a selector, the name is "?" and its text
    uid: str  # the UID that the target had
    owner: str  # the UID of the owner that goes before this object
    owner_cluster: str
    on: str  # the stamped object's UID: annotations get copied, and a copy does not count

    @property
    def common(self) -> tuple[Ref, str, str, str, str]:
        """The fields above, from which to make another kind of stamp."""
        return (self.target, self.uid, self.owner, self.owner_cluster, self.on)

    def owner_id(self, cluster: str) -> Id:
        return identify(self.owner_cluster or cluster, self.owner)

    def tag(self, cluster: str) -> Tag:
        return run_tag(self.target.cluster or cluster, self.target)

    def links(self, cluster: str) -> Iterator[Link]:
        yield Link(Relation.PART_OF, self.owner_id(cluster), "stamped as its part", controlled=True)

    def stored(self) -> "StoredStamp":
        return StoredStamp(self.target, self.uid, self.owner, self.owner_cluster, on=self.on)

    def encode(self) -> str:
        return self.stored().encode()

    def annotations(self, kind: GroupKind) -> dict[str, str]:
        return self.stored().annotations(kind)


class PartStamp(_Stamp, frozen=True):
    """The object is to be deleted after its owner."""

    needs: tuple[Ref, ...] = ()  # those that its owner declared
    orphan: bool = False
    collected: bool = False  # it is left to the garbage collector, so it stays if its owner's finalizer unlinks it

    def links(self, cluster: str) -> Iterator[Link]:
        yield from super().links(cluster)
        for need in self.needs:
            tag = named(need.cluster or cluster, need.namespace, need.name)
            yield Link(Relation.NEEDS, tag, "its owner declared the need", word=need.type)

    def stored(self) -> "StoredStamp":
        policy = "Orphan" if self.orphan else ""
        return replace(super().stored(), needs=self.needs, policy=policy, collected=self.collected)


class KeptStamp(_Stamp, frozen=True):
    """The run leaves this part. A second run shows it, and keeps what it needs."""

    controlled: bool = True  # whether its owner is its controller

    def links(self, cluster: str) -> Iterator[Link]:
        yield Link(Relation.PART_OF, self.owner_id(cluster), "stamped as its part", controlled=self.controlled)

    def stored(self) -> "StoredStamp":
        return replace(super().stored(), kept=True, controlled=self.controlled)


class KeyStamp(KeptStamp, frozen=True, kw_only=True):
    """This Secret is kept for as long as a volume or claim keeps its data."""

    opens: str  # the UID of that volume or claim

    def stored(self) -> "StoredStamp":
        return replace(super().stored(), opens=self.opens)


class ConnectionStamp(_Stamp, frozen=True):
    """This is the connection Secret of a resource that survives, so it has the policy Retain."""

    def stored(self) -> "StoredStamp":
        return replace(super().stored(), policy="Retain")


class CopyStamp(_Stamp, frozen=True):
    """This Secret is a safety copy. It is stamped as it is created, before it has a UID."""

    original: str  # the name of the Secret that it copies

    def links(self, cluster: str) -> Iterator[Link]:
        return iter(())

    def stored(self) -> "StoredStamp":
        return replace(super().stored(), copy_of=self.original)


Stamp = PartStamp | KeptStamp | ConnectionStamp | CopyStamp


class StoredStamp(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """The annotation's JSON, which has one shape for all kinds. Every later release must open it."""

    target: Ref
    uid: str
    owner: str = ""
    owner_cluster: str = ""
    needs: tuple[Ref, ...] = ()
    policy: Literal["", "Orphan", "Retain"] = ""
    kept: bool = False
    controlled: bool = True
    collected: bool = False
    opens: str = ""
    copy_of: str = ""
    on: str = ""

    def parsed(self) -> Stamp:
        """Returns the kind of stamp that these fields stand for. If they mix kinds, one that keeps beats a part."""
        common = (self.target, self.uid, self.owner, self.owner_cluster, self.on)
        if self.copy_of:
            return CopyStamp(*common, original=self.copy_of)
        if self.policy == "Retain":
            return ConnectionStamp(*common)
        if self.opens:
            return KeyStamp(*common, controlled=self.controlled, opens=self.opens)
        if self.kept:
            return KeptStamp(*common, controlled=self.controlled)
        return PartStamp(*common, needs=self.needs, orphan=self.policy == "Orphan", collected=self.collected)

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    def annotations(self, kind: GroupKind) -> dict[str, str]:
        keys = (STAMP_ANNOTATION, SPARE_ANNOTATION) if kind == ("apps", "ReplicaSet") else (STAMP_ANNOTATION,)
        return dict.fromkeys(keys, self.encode())


def policy_of(stamp: Stamp | None) -> Policy | None:
    """Returns the policy that a stamp carries, if it carries one."""
    if isinstance(stamp, ConnectionStamp):
        return Policy.RETAIN
    return Policy.ORPHAN if isinstance(stamp, PartStamp) and stamp.orphan else None


def run_tag(cluster: str, target: Ref) -> Tag:
    return ("run", cluster, target.namespace, target.type, target.name)


def decode_stamp(annotations: Mapping[str, str], uid: str) -> Stamp | None:
    """None for a stamp copied from another object. Raises msgspec.MsgspecError for text that is no stamp."""
    stamp = msgspec.json.decode(annotations[STAMP_ANNOTATION], type=StoredStamp)
    if stamp.on != uid and SPARE_ANNOTATION in annotations:
        stamp = msgspec.json.decode(annotations[SPARE_ANNOTATION], type=StoredStamp)
    return stamp.parsed() if stamp.on == uid or stamp.copy_of else None
