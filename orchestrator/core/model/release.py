"""A release: the objects that a package manager installed together, as its stored record lists them.

Whoever may write in a namespace can write such a record. So a listed object counts only while it offers the release's
`mark`, and a hook is known by the fingerprint of its manifest. Nothing here holds a manifest or a value.
"""

from enum import StrEnum

from msgspec import Struct

from orchestrator.core.model.links import Id, Tag
from orchestrator.core.model.records import Problem, Record
from orchestrator.core.model.references import GroupKind, Type

# The type in a release's reference. No cluster serves it.
RELEASE = Type("", "Release", "releases", True)


def revisions_tag(cluster: str, namespace: str) -> Tag:
    """Offered by each object in the namespace that stores a revision of any release."""
    return ("release revisions", cluster, namespace)


class HookPhase(StrEnum):
    PRE_DELETE = "pre-delete"
    POST_DELETE = "post-delete"


class Hook(Struct, frozen=True):
    """An object that the run creates, and waits for, before or after it deletes the release's objects."""

    phase: HookPhase
    cluster: str
    type: Type
    namespace: str
    name: str
    fingerprint: str
    replaces: Id = ""  # the object that has its name now, and so is a step of the plan
    problem: str = ""  # why it cannot be run

    @property
    def record(self) -> Record:
        """A stand-in record for messages and access reviews, since the hook's object may not exist yet."""
        return Record("", self.cluster, self.type, self.namespace, self.name)

    def __str__(self) -> str:
        return f"{self.phase} hook {self.record.ref}"


class Release(Struct, frozen=True):
    """With no `revisions`, it was not found or has not been read yet."""

    revisions: tuple[Id, ...] = ()  # the objects that store it, oldest first
    members: frozenset[Id] = frozenset()
    kept: frozenset[Id] = frozenset()  # the members that the record says to leave
    types: tuple[Type, ...] = ()  # of the members
    mark: Tag = ""  # offered by what the release owns now
    history: Tag = ""  # offered by each of its revisions
    hooks: tuple[Hook, ...] = ()  # those still to run, in order
    hook_names: frozenset[tuple[GroupKind, str]] = frozenset()  # of its hooks for any event, in its own namespace
    problems: tuple[Problem, ...] = ()
    title: str = "the release"  # what a message calls it, with its tool's name
    managed: bool = False  # a controller uninstalls it when the object that asks for it is deleted

    @property
    def ids(self) -> set[Id]:
        return {*self.members, *self.revisions, *(hook.replaces for hook in self.hooks if hook.replaces)}

    def why_taken(self, record: Record, hooks: bool) -> str:
        """Say why one of `ids` is in the scope. Empty if it is not, as after another release has taken it over."""
        if record.id in self.members:
            return f"in {self.title}" if self.mark in record.tags else ""
        if record.id in self.revisions:
            return f"the record of {self.title}"
        return "an earlier hook, whose name is needed again" if hooks else ""
