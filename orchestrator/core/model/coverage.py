"""Describes what Unwind can and cannot see in each cluster. An object that it cannot see never counts as gone."""

from enum import Enum, auto

from msgspec import Struct, field

from orchestrator.core.model.links import Id
from orchestrator.core.model.references import Catalog, GroupKind, Ref, Type

_TYPES_NAMED = 6


class Contact(Enum):
    UNREAD = auto()  # never fully read: it might hold anything
    READY = auto()
    LOST = auto()  # its records are what was last known


class Gap(Struct, frozen=True):
    """A type that cannot be listed, or, with no type, a group whose API is down."""

    group: str
    message: str
    type: Type | None = None
    version: str = ""
    forbidden: bool = False
    readable: frozenset[str] = frozenset()  # the namespaces in which it could be listed after all
    harmless: bool = False  # no object of the type holds data
    kept_in: tuple[str, ...] = ()  # patterns for the namespaces in which a rule may keep objects of the type

    def hides(self, kind: GroupKind, namespace: str) -> bool:
        mine = self.type.key == kind if self.type else self.group == kind[0]
        return mine and namespace not in self.readable

    def __str__(self) -> str:
        return self.type.resource if self.type else f"{self.group}/{self.version}"


class ClusterView(Struct, frozen=True):
    name: str
    contact: Contact = Contact.UNREAD
    error: str = ""
    catalog: Catalog = field(default_factory=Catalog)
    gaps: tuple[Gap, ...] = ()
    host: Ref | None = None  # the object that is this cluster
    host_seen: bool = False  # the host once existed, so a missing host is gone and not a wrong reference
    credentials: Ref | None = None  # the Secret through which Unwind reaches it
    from_saved_state: bool = False  # it has not been read: its records are what an earlier process saved
    server: str = ""  # the URL at which Unwind reaches it
    read_under_old_rules: frozenset[Id] = frozenset()  # the DeletionPolicies changed, and these could not be read again

    def gap(self, kind: GroupKind, namespace: str) -> Gap | None:
        return next((gap for gap in self.gaps if gap.hides(kind, namespace)), None)

    def can_see(self, kind: GroupKind, namespace: str) -> bool:
        """Whether an object of this type that is not in the graph is really absent."""
        return self.contact is Contact.READY and self.gap(kind, namespace) is None


def name_types(names: list[str]) -> str:
    """Joins the first few names, and counts the rest."""
    more = f" and {len(names) - _TYPES_NAMED} more types" if len(names) > _TYPES_NAMED else ""
    return ", ".join(names[:_TYPES_NAMED]) + more
