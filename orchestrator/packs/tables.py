"""The shape of a pack. Whatever can be wrong with one is found here, when it is loaded."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct, field

from orchestrator.core.model.fields import Check, as_text, parse_path
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.references import GroupKind, InputError, Type
from orchestrator.core.model.times import parse_duration

Scalar = str | bool | int | float
TraitName = Literal[
    "Opaque",
    "Workload",
    "Credentials",
    "Fixture",
    "SelfOrdering",
    "Passive",
    "Undeletable",
    "AbandonedWithCrd",
    "KeepsClaims",
    "OrphansParts",
]

_PLACEHOLDER = re.compile(r"\{(?:name|namespace)\}")
_FOREIGN_PATH = re.compile(r"^[{$/]")
_FOREIGN_FILTER = re.compile(r"""^\?|==|!=|\s=|=[\s"']""")


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="camel"):
    """Base of everything that users write in a pack or a DeletionPolicy."""


def matches_any(text: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)


@lru_cache(maxsize=4096)
def _any_case(globs: tuple[str, ...]) -> re.Pattern[str]:
    """Returns one pattern for several globs, which ignores letter case."""
    return re.compile("|".join(map(translate, globs)), re.IGNORECASE)


def check_path(path: str) -> None:
    """Other notations would parse, and then find nothing: a `notIn` would always pass."""
    segments = parse_path(path)
    if _FOREIGN_PATH.search(path) or any(kind == "where" and _FOREIGN_FILTER.search(text) for kind, text in segments):
        raise InputError(f"{path!r} is not a field path: write it like status.conditions[type=Ready].status")
    if len(segments) > 3 and segments[0] == ("key", "metadata") and segments[1][1] in ("labels", "annotations"):
        raise InputError(f'{path!r} can find nothing: quote a key with dots, as in metadata.labels["example.com/key"]')


def seconds(duration: str) -> float:
    """Reads a time limit, which is any duration above zero. Raises InputError."""
    limit = parse_duration(duration)
    if not limit:
        raise InputError(f"{duration!r} is not a time limit: give a duration above zero, such as 90s")
    return limit


class Condition(Table, frozen=True):
    """One test of a field. Values compare as text, so `true` equals `"true"`."""

    path: str
    equals: Scalar | None = None
    among: tuple[Scalar, ...] | None = field(default=None, name="in")
    not_in: tuple[Scalar, ...] | None = None
    contains: Scalar | None = None
    exists: bool | None = None
    changed: bool | None = None  # only after a patch

    def __post_init__(self) -> None:
        check_path(self.path)
        tests = (self.equals, self.among, self.not_in, self.contains, self.exists, self.changed)
        if sum(test is not None for test in tests) != 1 or () in tests or self.changed is False:
            raise InputError("a condition needs exactly one of equals, in, notIn, contains, exists and changed: true")

    @property
    def check(self) -> Check:
        if self.changed:
            return Check(self.path, "changed")
        if self.exists is not None:
            return Check(self.path, "present" if self.exists else "absent")
        if self.contains is not None:
            return Check(self.path, "contains", (as_text(self.contains),))
        values = tuple(map(as_text, self.not_in or self.among or (self.equals,)))
        return Check(self.path, "notIn" if self.not_in else "in", values)


def refuse_changed(conditions: Iterable[Condition]) -> None:
    if any(condition.changed for condition in conditions):
        raise InputError("`changed` compares with the time before a patch, so it only works under `until`")


class SwitchTable(Table, frozen=True):
    """A merge patch, and what must be seen on the object afterwards."""

    patch: dict[str, Any]
    summary: str = ""
    until: tuple[Condition, ...] = ()
    timeout: str = "5m"

    def __post_init__(self) -> None:
        seconds(self.timeout)
        if not self.patch:
            raise InputError("the patch is empty")
        metadata = self.patch.get("metadata", {})
        if not isinstance(metadata, dict) or metadata.keys() - {"labels", "annotations"}:
            raise InputError("of metadata, a patch may change only labels and annotations")
        if "status" in self.patch:
            raise InputError("a patch cannot change status")

    def switch(self, purpose: Purpose) -> Switch:
        summary = self.summary or "set " + ", ".join(_settings(self.patch, ""))
        return Switch(purpose, summary, self.patch, tuple(item.check for item in self.until), seconds(self.timeout))


def _settings(patch: dict[str, Any], prefix: str) -> Iterator[str]:
    for key, value in patch.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} to {'null' if value is None else as_text(value)}"


class Need(Table, frozen=True):
    """`path` finds names, or references: maps with `name` and perhaps `namespace`, `kind` and a group."""

    path: str
    kind: str = ""  # for references that state none
    group: str | None = None  # the core group for Secret and its like; otherwise any group with that kind
    namespace_path: str = ""  # where the namespace is, if not in the reference; the default is the object's own
    namespace: str = ""  # the default, if it is not the object's own
    default: str = ""  # the name to use if the path finds nothing
    strength: Literal["Hint", "Uses", "Order", "Vital", "Declared"] = "Uses"
    deep: bool = False
    enforced: bool = False  # the target's own finalizer waits for the object
    encloses: bool = False  # destroying the target destroys what is behind the object

    def __post_init__(self) -> None:
        for path in (self.path, self.namespace_path or self.path):
            check_path(path)


class Erased(Table, frozen=True):
    """What an operator deletes along with an object. `{name}` and `{namespace}` stand for that object's."""

    kinds: tuple[str, ...]  # Kind, or Kind.group
    name: str = ""
    labels: dict[str, str] = {}
    namespace: str = ""  # the operator's, if they are not beside the object
    cluster_scoped: bool = False
    name_path: str = ""  # `{name}` stands for this field's value instead
    default: str = ""  # the value to use if that field is unset; with neither, nothing is erased

    def __post_init__(self) -> None:
        if self.name_path:
            check_path(self.name_path)
        if not self.kinds or not all(kind[:1].isupper() for kind in self.kinds):
            raise InputError("`erases` needs kinds, written like Secret or StatefulSet.apps")
        if "{name}" not in (self.name or self.labels.get(self.key, "")):
            raise InputError("`erases` needs {name} in its name or, if it has none, in a label's value")
        for template in (self.name, self.default, *self.labels.values()):
            if {"{", "}"} & set(_PLACEHOLDER.sub("", template)):
                raise InputError(f"{template!r} has a placeholder other than {{name}} and {{namespace}}")

    @property
    def types(self) -> list[GroupKind]:
        return [(group, kind) for kind, _, group in (text.partition(".") for text in self.kinds)]

    @property
    def key(self) -> str:
        """The label that names the owner."""
        return next((key for key, value in self.labels.items() if "{name}" in value), "")


class Settle(Table, frozen=True):
    """A controller that cleans up after an object on its next pass, with no finalizer."""

    controller: str  # the name of its container or image
    time: str

    def __post_init__(self) -> None:
        seconds(self.time)
        if not re.fullmatch(r"[a-z0-9][-a-z0-9._]*", self.controller):
            raise InputError(f"{self.controller!r} is not the name of a container or image: leave out registry and tag")


class Case(Table, frozen=True):
    """Something to say when all the conditions hold."""

    when: tuple[Condition, ...]
    message: str = ""

    def __post_init__(self) -> None:
        refuse_changed(self.when)
        if not self.when:
            raise InputError("`when` needs at least one condition")

    def __str__(self) -> str:
        return self.message or " and ".join(str(condition.check) for condition in self.when)


class PausedCase(Case, frozen=True):
    resume: dict[str, Any] = {}  # the merge patch that the remedy suggests


class Outside(Table, frozen=True):
    """What stands behind the object. Entries for one type add up, and `data` is never taken back."""

    what: str = ""
    name_path: str = ""
    data: bool = False
    survives: tuple[Case, ...] = ()  # the first that holds says why it outlives the object
    survives_by_default: bool = False  # so its surviving is no sign that anyone wants it kept
    orphan: SwitchTable | None = None
    warnings: tuple[Case, ...] = ()
    empties: str = ""  # how its operator erases the data inside its claims, even those that stay

    def __post_init__(self) -> None:
        if self.name_path:
            check_path(self.name_path)


class Protection(Table, frozen=True):
    """A provider's deletion protection."""

    path: str  # plain keys only
    observed: str = ""  # where the provider reports it
    enabled: tuple[Scalar, ...] = (True,)
    disabled: Scalar = False
    also: dict[str, Any] = {}  # patched along with it
    until: tuple[Condition, ...] = ()  # besides `observed` being off
    timeout: str = "5m"

    def __post_init__(self) -> None:
        seconds(self.timeout)
        check_plain_path(self.path)
        check_path(self.observed or self.path)


def check_plain_path(path: str) -> None:
    check_path(path)
    if any(kind != "key" for kind, _ in parse_path(path)):
        raise InputError(f"{path!r} cannot be patched: it goes through a list")


class Copied(Table, frozen=True):
    """A field of the old object, and where its value goes in the manifest."""

    source: str = field(name="from")
    to: str

    def __post_init__(self) -> None:
        check_path(self.source)
        check_plain_path(self.to)


class Adoption(Table, frozen=True):
    """How a new object takes over what an orphaned one left. With no field, its operator finds that by itself."""

    patch: dict[str, Any] = {}
    copy: tuple[Copied, ...] = ()
    status: tuple[str, ...] = ()  # fields that are written back once the object exists

    def __post_init__(self) -> None:
        for path in self.status:
            check_plain_path(path)
            if not path.startswith("status."):
                raise InputError(f"{path!r} is not a field of status: write it like status.id")


class Types(Table, frozen=True):
    """A type matches when it fits every list that is given. Groups and kinds are globs; the core group is ""."""

    groups: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()  # any one of them
    except_groups: tuple[str, ...] = ()
    except_kinds: tuple[str, ...] = ()

    def matches(self, type: Type) -> bool:
        if self.groups and not _any_case(self.groups).match(type.group):
            return False
        if self.kinds and not _any_case(self.kinds).match(type.kind):
            return False
        if self.categories and set(self.categories).isdisjoint(type.categories):
            return False
        if self.except_groups and _any_case(self.except_groups).match(type.group):
            return False
        return not (self.except_kinds and _any_case(self.except_kinds).match(type.kind))


class Entry(Types, frozen=True):
    when: tuple[Condition, ...] = ()  # only for objects of which all these hold
    needs: tuple[Need, ...] = ()
    harmless: bool = False  # deleting it destroys no data, unless another entry says that it does
    external: Outside | None = None
    erases: tuple[Erased, ...] = ()
    settle: Settle | None = None
    protection: tuple[Protection, ...] = ()
    paused: tuple[PausedCase, ...] = ()
    pause: SwitchTable | None = None
    detach: SwitchTable | None = None
    connection_secret: str = ""  # a path to a Secret's name, or to a reference
    adopt: Adoption | None = None
    secret_fields: tuple[str, ...] = ()  # paths that are left out of whatever is stored in clear
    suspend: dict[str, Any] = {}  # the merge patch that keeps its operator from acting on a manifest without them
    finished: tuple[Case, ...] | None = None  # if one holds, a restore does not create it; replaces the general rule
    traits: tuple[TraitName, ...] = ()

    def __post_init__(self) -> None:
        refuse_changed(self.when)
        if not (self.groups or self.kinds or self.categories):
            raise InputError("an entry needs groups, kinds or categories")
        for group in self.groups:
            if "/" in group or group != group.strip():
                raise InputError(f"{group!r} is not an API group: leave out versions and spaces")
        if self.harmless and self.external and self.external.data:
            raise InputError("an entry cannot be both harmless and data")
        if self.connection_secret:
            check_path(self.connection_secret)
        for path in self.secret_fields:
            check_path(path)
            if parse_path(path)[-1][0] != "key":
                raise InputError(f"{path!r} cannot be left out: a secret field's path must end in a key")

    def paths(self) -> list[str]:
        """Every path that is read to make a record."""
        outside = self.external or Outside()
        cases = (*self.paused, *outside.survives, *outside.warnings)
        paths = [self.connection_secret, outside.name_path]
        paths += [condition.path for condition in (*self.when, *(item for case in cases for item in case.when))]
        paths += [erased.name_path for erased in self.erases]
        paths += [path for need in self.needs for path in (need.path, need.namespace_path)]
        paths += [path for protection in self.protection for path in (protection.path, protection.observed)]
        return [path for path in paths if path]


def reads_body(paths: Iterable[str]) -> bool:
    return any(parse_path(path)[0] != ("key", "metadata") for path in paths)


class KeepMarker(Table, frozen=True):
    """Another tool's way to say "keep this", on an object of any type."""

    key: str
    values: tuple[Scalar, ...] = ()  # any value, if there are none
    where: tuple[Literal["annotation", "label"], ...] = ("annotation",)
    ignore_case: bool = False
    trim: bool = False
    separator: str = ""  # the value is a list
    policy: Literal["Protect", "Retain", "Orphan"] = "Retain"

    def found_in(self, value: str) -> str | None:
        wanted = [as_text(item).lower() if self.ignore_case else as_text(item) for item in self.values]
        for raw in value.split(self.separator) if self.separator else (value,):
            item = raw.strip() if self.trim else raw
            if not wanted or (item.lower() if self.ignore_case else item) in wanted:
                return item
        return None


class Pack(Table, frozen=True):
    name: str
    source: str = ""  # the project that it describes
    version: str = ""  # the release or commit of it that was read
    types: tuple[Entry, ...] = ()
    keep: tuple[KeepMarker, ...] = ()

    def __post_init__(self) -> None:
        if not (self.types or self.keep):
            raise InputError("the pack has neither types nor keep markers")


class Vocabulary(Table, frozen=True):
    """The names by which a tool shows on other objects than its own. Each is a regular expression."""

    deployers: tuple[str, ...] = ()  # its field managers that apply what a person has written
    tracking_keys: tuple[str, ...] = ()  # the labels and annotations that tie an object to it
    words: dict[str, tuple[str, ...]] = {}  # additions to the lists of evidence/words.yaml


class BuiltInPack(Pack, frozen=True):
    vocabulary: Vocabulary = Vocabulary()
