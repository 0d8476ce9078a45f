"""A record that is being built, and the adapters: code that fills it in where a table is not enough."""

from collections.abc import Callable
from sys import intern
from typing import Any, NamedTuple

from msgspec.structs import replace

from orchestrator.core.model.fields import find
from orchestrator.core.model.links import Link, Relation, Strength, Tag, Tie, named
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Problem, Record, Trait
from orchestrator.core.model.references import GroupKind
from orchestrator.packs.tables import Types

_CLUSTER_SCOPED_CORE = frozenset({"Namespace", "Node", "PersistentVolume"})
_LONGEST_HEALTH = 300


class Draft:
    """Set plain fields on `record`. Links, tags, facts, traits and problems are gathered here first."""

    __slots__ = ("annotations", "facts", "links", "metadata", "obj", "problems", "record", "tags", "traits")

    def __init__(self, record: Record, obj: dict[str, Any], metadata: dict[str, Any], annotations: dict[str, str]):
        self.record = record
        self.obj = obj
        self.metadata = metadata
        self.annotations = annotations
        self.links: list[Link] = []
        self.tags: list[Tag] = []
        self.facts: list[object] = []  # hashable, and equal while nothing that matters has changed
        self.traits: set[Trait] = set()
        self.problems: list[Problem] = []

    def texts(self, path: str) -> list[str]:
        """The strings at `path` that are not empty. Anything else there is noted."""
        return self._shaped(path, str, "text")

    def text(self, path: str, default: str = "") -> str:
        return next(iter(self.texts(path)), default)

    def maps(self, path: str) -> list[dict[str, Any]]:
        return self._shaped(path, dict, "a map")

    def need(
        self,
        kind: GroupKind,
        name: str,
        reason: str,
        namespace: str | None = None,
        strength: Strength = Strength.USES,
        deep: bool = False,
        enforced: bool = False,
        optional: bool = False,
    ) -> None:
        """A need for one object in this cluster. `namespace` defaults to the object's own; "" is cluster scope."""
        if name:
            tag = named(self.record.cluster, self.record.namespace if namespace is None else namespace, name)
            link = Link(Relation.NEEDS, tag, intern(reason), kind, strength=strength, deep=deep, enforced=enforced)
            self.links.append(replace(link, optional=True) if optional else link)

    def part_of(self, owner: Tag, reason: str, kind: GroupKind | None = None) -> None:
        """Says that deleting `owner` deletes this object too, with no need for an ownerReference."""
        self.links.append(Link(Relation.PART_OF, owner, reason, kind, tie=Tie.FINALIZER, controlled=True))

    def places(self, kind: GroupKind | None, namespace: str) -> tuple[str, ...]:
        """The namespaces to link to when a type's scope may be unknown. Only one of them can ever match."""
        if kind and not kind[0]:
            return ("",) if kind[1] in _CLUSTER_SCOPED_CORE else (namespace,)
        return (namespace, "") if namespace else ("",)

    def read_health(self, condition: str, bad: str) -> None:
        """Records what a controller reports as wrong, if its status condition has the `bad` status."""
        path = f"status.conditions[type={condition}]"
        if self.text(f"{path}.status") == bad:
            message = self.text(f"{path}.message", "no message")[:_LONGEST_HEALTH]
            self.record.health = f"{condition} is {bad}: {message}"

    def note(self, message: str, remedy: str = "") -> None:
        self.problems.append(Problem(None, message, remedy))

    def block(self, reason: Reason, message: str, remedy: str = "") -> None:
        self.problems.append(Problem(reason, message, remedy))

    def applied(self, *purposes: Purpose) -> bool:
        """Whether Unwind itself has applied a switch with one of these purposes."""
        return any(undo.switch.purpose in purposes for undo in self.record.undo)

    def _shaped(self, path: str, shape: type, called: str) -> list[Any]:
        found = find(self.obj, path)
        if not all(isinstance(value, shape) for value in found):
            self.note(f"{path} is not {called}, so it was not read")
        return [value for value in found if value and isinstance(value, shape)]


class Adapter(NamedTuple):
    """Code that reads objects, after the tables. If it raises, the record gets a note and keeps what was written.

    With `keys` it runs only on objects that have an annotation or label starting with one of them. Without, it runs
    on every object of its types, which then count as known and so are not OPAQUE.
    """

    read: Callable[[Draft], None]
    types: Types = Types()
    body: bool = False  # it reads more than metadata
    keys: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # only for objects with one of these names
    describes: bool = True  # false if it only adds links, and leaves its types' class to the tables or to evidence
