"""How objects relate. A link is one object's reference to others, seen or not. An edge joins two known objects.

Links meet their other end through tags. Every record offers the tags below and any that a pack gives it; a link
names one tag and may narrow it by type or labels.
"""

from enum import Enum, IntEnum, auto

from msgspec import Struct

from orchestrator.core.model.references import GroupKind
from orchestrator.core.model.selectors import Selector

Id = str
Tag = Id | tuple[str, ...]


def identify(cluster: str, uid: str) -> Id:
    """Returns an object's id, made of its cluster and UID. The id is also a tag that only this object offers."""
    return f"{cluster}/{uid}"


def named(cluster: str, namespace: str, name: str) -> Tag:
    return ("name", cluster, namespace, name)


def is_named_elsewhere(tag: Tag, cluster: str, namespace: str) -> bool:
    """Whether a tag is a name outside this namespace."""
    return tag[0] == "name" and tag[1:3] != (cluster, namespace)


def of_type(cluster: str, kind: GroupKind) -> Tag:
    return ("type", cluster, *kind)


def in_namespace(cluster: str, namespace: str) -> Tag:
    return ("namespace", cluster, namespace)


def in_cluster(cluster: str) -> Tag:
    return ("cluster", cluster)


def held_in(cluster: str) -> Tag:
    """Offered by every object that carries the guard's label."""
    return ("held", cluster)


def program_tag(cluster: str, program: str) -> Tag:
    """Offered by every lasting workload that has this name, or a container or an image with it."""
    return ("program", cluster, program)


class Relation(Enum):
    NEEDS = auto()  # order only: the source is gone before the target starts
    PART_OF = auto()  # deleting the target takes the source too
    STORED_IN = auto()  # destroying the target destroys the source's data; sets no order
    RESTORES = auto()  # while the source lives it would put the target back
    WRITES = auto()  # the target is the source's connection Secret

    __hash__ = object.__hash__  # Enum's own is written in Python, and a plan looks up each edge's relation


class Strength(IntEnum):
    """How far a need is trusted. All order a run; a cycle drops the weakest."""

    HINT = 1  # weak evidence: does nothing but order
    USES = 2  # inferred: a dependent outside the scope gets a note, and a kept object keeps what it uses
    ORDER = 3  # another tool's stated deletion order: does nothing but order
    VITAL = 4  # inferred: the source would lose its volume, API or operator, so an outside dependent blocks
    DECLARED = 5  # an outside dependent blocks, and a cycle of these is refused


class Tie(Enum):
    """What takes a part when its owner goes."""

    NONE = auto()  # only Unwind does
    COLLECTOR = auto()  # an ownerReference: the garbage collector does, once all its owners are gone
    FINALIZER = auto()  # the owner's finalizer does, whatever other owners there are


class Link(Struct, frozen=True, gc=False):
    """`relation` runs from the record that holds the link to what `to` finds, or the other way with `reverse`."""

    relation: Relation
    to: Tag
    reason: str  # the evidence, as the plan prints it
    kind: GroupKind | None = None  # only objects of exactly this type
    word: str = ""  # only objects of the type that a user meant by this word
    selector: Selector | None = None
    reverse: bool = False
    strength: Strength = Strength.DECLARED
    source_confirms: bool | None = None  # whether the source acknowledges the link; set where only a pack can tell
    deep: bool = False  # NEEDS: the source also needs all that the target needs
    tie: Tie = Tie.NONE  # PART_OF
    controlled: bool = False  # PART_OF: the owner goes first, since it re-creates or erases the part
    # PART_OF, for an ownerReference without `controller: true`: the field manager that may have made the part for its
    # owner. It is empty if that is unknown, and None if a person attached the part.
    maker: str | None = None
    enforced: bool = False  # NEEDS: the cluster keeps this order by itself, as a claim waits for its Pod
    remedy: str = ""  # RESTORES: how to stop the source from doing so
    encloses: bool = False  # NEEDS: the source's data is also stored in the target
    settle: float = 0  # NEEDS: seconds for which the target must outlive the source, to clean up after it
    optional: bool = False  # NEEDS: the source works without the target
    templated: bool = False  # NEEDS: the source made the target from a template, and leaves it when it goes
    guessed: bool = False  # NEEDS: it rests on a naming convention alone, so a cycle drops it first
