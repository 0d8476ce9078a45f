"""The `unwind.dev/run` annotation, by which a second run finds the parts that outlasted their owner.

A stamp is never consent: it can carry Orphan or Retain, never Delete. Cluster names are left out where they are
the stamped object's own, so a stamp means the same whatever that cluster is called.
"""

from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec
from msgspec import Struct

from orchestrator.core.model.links import Id, Link, Relation, Tag, identify, named
from orchestrator.core.model.references import GroupKind, Ref

STAMP_ANNOTATION = "unwind.dev/run"
# A ReplicaSet's stamp once more. Its Deployment copies its own annotations, stamp included, over the ReplicaSet's.
SPARE_ANNOTATION = "unwind.dev/own-run"
# The UID of the Namespace that temporarily owns a kept part while its real owner is deleted.
ANCHOR_ANNOTATION = "unwind.dev/anchor"


class Stamp(Struct, frozen=True, omit_defaults=True, rename="camel"):
    target: Ref  # the run's target; for a selector, the name is "?" and its text
    uid: str  # the UID that the target had
    owner: str = ""  # the UID of the owner that goes before this object
    owner_cluster: str = ""
    needs: tuple[Ref, ...] = ()
    policy: Literal["", "Orphan", "Retain"] = ""
    kept: bool = False  # the run leaves this part: a second one shows it, and keeps what it needs
    controlled: bool = True  # false only on a kept part whose owner is not its controller
    collected: bool = (
        False  # the part is left to the garbage collector, so it stays if its owner's finalizer unlinks it
    )
    opens: str = ""  # this Secret is kept for as long as the volume or claim with this UID keeps its data
    copy_of: str = ""  # this object is a safety copy of the Secret with this name
    on: str = ""  # the stamped object's UID: annotations get copied, and a copy does not count

    def owner_id(self, cluster: str) -> Id:
        return identify(self.owner_cluster or cluster, self.owner)

    def tag(self, cluster: str) -> Tag:
        return run_tag(self.target.cluster or cluster, self.target)

    def links(self, cluster: str) -> Iterator[Link]:
        if not self.copy_of:
            yield Link(Relation.PART_OF, self.owner_id(cluster), "stamped as its part", controlled=self.controlled)
        for need in self.needs:
            tag = named(need.cluster or cluster, need.namespace, need.name)
            yield Link(Relation.NEEDS, tag, "its owner declared the need", word=need.type)

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    def annotations(self, kind: GroupKind) -> dict[str, str]:
        keys = (STAMP_ANNOTATION, SPARE_ANNOTATION) if kind == ("apps", "ReplicaSet") else (STAMP_ANNOTATION,)
        return dict.fromkeys(keys, self.encode())


def run_tag(cluster: str, target: Ref) -> Tag:
    return ("run", cluster, target.namespace, target.type, target.name)


def decode_stamp(annotations: Mapping[str, str], uid: str) -> Stamp | None:
    """None for a stamp copied from another object. Raises msgspec.MsgspecError for text that is no stamp."""
    stamp = msgspec.json.decode(annotations[STAMP_ANNOTATION], type=Stamp)
    if stamp.on != uid and SPARE_ANNOTATION in annotations:
        stamp = msgspec.json.decode(annotations[SPARE_ANNOTATION], type=Stamp)
    # A safety copy is stamped as it is created, before it has a UID.
    return stamp if stamp.on == uid or stamp.copy_of else None
