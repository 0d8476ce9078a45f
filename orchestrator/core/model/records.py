"""The small record that stands for one object. Packs write records; nothing else in the core sees an object.

A record never holds Secret data or `last-applied-configuration`, and is not changed once it is in the graph.
"""

import builtins
from collections.abc import Mapping
from enum import Enum, auto
from typing import TypeVar

from msgspec import Struct

from orchestrator.core.model.links import Id, Link, Tag
from orchestrator.core.model.patches import Switch, Undo
from orchestrator.core.model.policy_types import Policy, Ruling
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, GroupKind, Ref, Type
from orchestrator.core.model.stamps import Stamp

# The guard's label. Its value is the object's UID, and counts only when it matches.
HOLD_LABEL = "unwind.dev/held"
# The prefixes of the guard's annotations. Each value starts with the object's UID, for the same reason.
GUARD_NOTES = ("held.unwind.dev/", "mirrored.unwind.dev/")

_Fact = TypeVar("_Fact")


class Trait(Enum):
    OPERATED = auto()  # has a finalizer that something other than the control plane must clear
    OPAQUE = auto()  # a finalized custom resource that no pack knows: it may hold anything outside
    HARMLESS = auto()  # a pack says that deleting it destroys no data; never together with data or OPAQUE
    WORKLOAD = auto()  # is or makes Pods
    CREDENTIALS = auto()  # an operator may read it though no spec names it
    FIXTURE = auto()  # the control plane re-creates it in every Namespace, so it only goes with the Namespace
    SELF_ORDERING = auto()  # its finalizer takes its controlled children in its own order: never detach them
    RELEASES = auto()  # what it owns is meant to outlive it, so it is deleted with Orphan propagation
    ABANDONED_WITH_CRD = auto()  # its operator leaves what is behind it when its CRD is deleted
    KEEPS_CLAIMS = auto()  # its operator leaves the claims that it owns
    ORPHANS_PARTS = auto()  # its operator deletes its parts, and leaves what is behind them
    UNDELETABLE = auto()  # its operator's webhook denies its deletion, so that webhook must go first
    PASSIVE = auto()  # something else must erase it once its owner is gone: a DELETE would leak what is behind it
    ANCHORED = auto()  # a run gave it a Namespace as an owner, which is left out of its links
    NATIVE = auto()  # OPERATED, but of a built-in type: its operator reads nothing that it uses or that is beside it
    SCRATCH = auto()  # data that is made for one Pod, and meant to go with it
    PIVOTAL = auto()  # an inference reads it to join other objects, so it matters to plans that have no edge to it
    UNDESCRIBED = auto()  # a custom resource whose class nobody has stated, so evidence decides it
    UNREAD = auto()  # a plan wants its spec, which has not been read since it last changed
    DISCLAIMED = auto()  # its own annotation says that it holds no data

    __hash__ = object.__hash__  # Enum's own is written in Python, and a plan tests traits for every object


class External(Struct, frozen=True):
    """What stands behind an object, outside Kubernetes."""

    what: str  # "volume", "load balancer"
    name: str = ""
    data: bool = False  # destroying it needs consent
    survives: str = ""  # why it outlives the object as things stand
    orphan: Switch | None = None  # makes it outlive the object
    warning: str = ""  # shown when a plan destroys it: "no final snapshot"
    spared_by: tuple[Tag, str] | None = None  # it survives while some neighbour offers this tag, and why
    evidence: str = ""  # why it is taken for data, where no pack says so: "asks for 50Gi in spec.volume.size"
    survives_by_default: bool = False  # that it survives may be a default, and is no sign that anyone asked
    on_node: bool = False  # it is on a node's own disk, so it cannot outlive its cluster
    unfinished: str = ""  # why there is nothing to keep yet: a snapshot that has not been cut
    empties: str = ""  # how its deletion erases the data in its PVCs, even kept ones; named after the pack key
    bound_to: GroupKind | None = None  # the type of the cluster-scoped object that stands for it too: a claim's volume
    guarded: bool = False  # the guard says that a policy on that object keeps it

    def __str__(self) -> str:
        return self.evidence or f"{self.what} {self.name}".strip()


class Problem(Struct, frozen=True):
    """A finding about one object. With a reason it blocks that object's deletion; without, it is only a note."""

    reason: Reason | None
    message: str
    remedy: str = ""
    when_deleting: tuple[str, ...] = ()  # only if one of these types is among the targets
    given: Tag | None = None  # only while some neighbour offers this tag
    is_policy_typo: bool = False  # it is in the object's own annotations or labels, not in a rule that matches it


class PlainFact(Struct, frozen=True):
    """A fact that can do no more than give its object edges. A change to an object with any other holds a whole run."""


class VolatileFact(Struct, frozen=True):
    """A fact that changes as its object terminates. That needs no new plan, as a change to any other fact does."""


class Record(Struct, gc=False):
    id: Id
    cluster: str
    type: Type
    namespace: str
    name: str
    version: str = ""
    labels: Mapping[str, str] = {}  # without the guard's label
    finalizers: tuple[str, ...] = ()
    deleted_at: float | None = None  # seconds since the epoch at which it began terminating
    held: bool = False  # it carries the guard's label
    guard_notes: tuple[tuple[str, str], ...] = ()  # the guard's annotations, without the UID
    health: str = ""  # what is wrong with it now ("not ready"); read by explanations, never by the planner
    scaled_to_zero: bool = False  # of a workload; like `health`, only for explanations
    manager: str = ""  # the field manager that created it
    operators: tuple[str, ...] = ()  # of a custom resource: the field managers of its status and finalizers
    series: str = ""  # its generateName
    created: str = ""  # its creationTimestamp

    links: tuple[Link, ...] = ()
    tags: tuple[Tag, ...] = ()
    facts: tuple[object, ...] = ()  # what a pack stores for its own inferences; each must support ==
    traits: frozenset[Trait] = frozenset()
    stamp: Stamp | None = None

    rulings: tuple[Ruling, ...] = ()  # from the object itself and from the rules that match it
    secret_policy: Policy | None = None  # unwind.dev/connection-secret-policy: Retain or Delete
    external: External | None = None
    stored_in: Tag | None = None  # finds the object that shares this one's `external`: a claim's volume
    problems: tuple[Problem, ...] = ()

    prepare: tuple[Switch, ...] = ()  # LIFT and PREPARE switches, applied in order just before its turn
    detach: Switch | None = None
    pause: Switch | None = None
    undo: tuple[Undo, ...] = ()  # switches that some run has applied

    @property
    def uid(self) -> str:
        return self.id[len(self.cluster) + 1 :]

    @property
    def terminating(self) -> bool:
        return self.deleted_at is not None

    @property
    def is_data(self) -> bool:
        return self.external is not None and self.external.data

    @property
    def is_unknown(self) -> bool:
        """Whether it has a finalizer that nothing explains, and so may destroy data."""
        return Trait.OPAQUE in self.traits and not (self.is_data or Trait.DISCLAIMED in self.traits)

    @property
    def ref(self) -> str:
        """A reference that the CLI reads back as this object."""
        return str(self.ref_from(HUB))

    def ref_from(self, cluster: str) -> Ref:
        return Ref(str(self.type), self.name, self.namespace, "" if self.cluster == cluster else self.cluster)

    def fact(self, kind: builtins.type[_Fact]) -> _Fact | None:
        for fact in self.facts:
            if isinstance(fact, kind):
                return fact
        return None

    def __repr__(self) -> str:
        return f"<{self.ref}>"


class Edge(Struct, frozen=True, gc=False):
    """Joins `source` to `target` by `link.relation`. The link's `to` and `reverse` do not set the direction here."""

    source: Record
    target: Record
    link: Link
