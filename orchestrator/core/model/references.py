"""Types and references: `[cluster:][namespace/]type/name`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from urllib.parse import quote, unquote

from msgspec import Struct

HUB = "hub"

GroupKind = tuple[str, str]

NAMESPACE: GroupKind = ("", "Namespace")
CRD: GroupKind = ("apiextensions.k8s.io", "CustomResourceDefinition")
API_SERVICE: GroupKind = ("apiregistration.k8s.io", "APIService")

# Not every group under k8s.io: snapshots and the Gateway API are custom resources.
_BUILT_IN_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery"),
        *("events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling"),
        "storage",
    )
)

CLUSTER_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_TYPE_WORD = re.compile(r"[A-Za-z0-9][-A-Za-z0-9.]*")
# RBAC names may hold almost anything, but a quote, bracket or semicolon in a reference is a typing slip.
# No name holds "%", so %XX can stand for such a character.
_PLAIN = re.compile(r"[^\s\"'\[\]{};]*")
_OBJECT_NAME = re.compile(r"(?!\.\.?$)[^/%]{1,1000}")
_VERSION = re.compile(r"v\d+((alpha|beta)\d+)?")


class InputError(ValueError):
    """What the user typed cannot be understood. The message names the cause."""


class UnknownType(InputError):
    """No served type answers to a word."""


class Type(Struct, frozen=True, cache_hash=True, dict=True):
    """A kind of object. API versions play no part in identity."""

    group: str
    kind: str
    plural: str
    namespaced: bool
    singular: str = ""
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()

    @cached_property
    def key(self) -> GroupKind:
        return (self.group, self.kind)

    @cached_property
    def resource(self) -> str:
        """`plural.group`, which is also the name of a custom type's CRD."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def __str__(self) -> str:
        return f"{self.kind.lower()}.{self.group}" if self.group else self.kind.lower()

    def answers_to(self, word: str) -> bool:
        """Whether kubectl could mean this type by `word`, given no other types."""
        return bool(self._alone.candidates(word))

    @cached_property
    def _alone(self) -> "Catalog":
        return Catalog([self])


def is_built_in(type: Type) -> bool:
    # A CRD's group must have a dot in it.
    return "." not in type.group or type.group in _BUILT_IN_GROUPS


class Ref(Struct, frozen=True):
    """A reference as written. Empty parts take their defaults from where it was written."""

    type: str
    name: str
    namespace: str = ""
    cluster: str = ""

    def __str__(self) -> str:
        cluster = f"{self.cluster}:" if self.cluster else ""
        namespace = f"{self.namespace}/" if self.namespace else ""
        return f"{cluster}{namespace}{self.type}/{self.name}"


def parse_ref(text: str) -> Ref:
    """Parses `[cluster:][namespace/]type/name`. Raises InputError, saying which part is wrong."""

    def wrong(why: str) -> InputError:
        return InputError(f"{text[:300]!r} is not a reference ([cluster:][namespace/]type/name): {why}")

    # Names may hold colons (system:node), so only one before the first slash ends a cluster's name.
    head, *rest = text.strip().split("/")
    cluster, colon, head = head.rpartition(":")
    if len(rest) not in (1, 2):
        raise wrong("it needs one or two slashes")
    namespace, word, name = ("", head, *rest)[-3:]
    if colon and not CLUSTER_NAME.fullmatch(cluster):
        raise wrong(f"{cluster!r} is not a cluster name")
    if len(rest) == 2 and not NAMESPACE_NAME.fullmatch(namespace):
        raise wrong(f"{namespace!r} is not a namespace name")
    if not _TYPE_WORD.fullmatch(word):
        raise wrong(f"{word!r} is not a type")
    if not (_is_plain(name) and _OBJECT_NAME.fullmatch(unquote(name))):
        raise wrong(f"{name[:300]!r} is not an object name; write an odd character as in a URL, such as %3B for ;")
    return Ref(word, unquote(name), namespace, cluster)


def describe_cluster(name: str) -> str:
    """Names a cluster in a sentence. Most users have one cluster, and have never heard it called hub."""
    return "this cluster" if name == HUB else f"cluster {name}"


def escape_ref(text: str) -> str:
    """Escape the name in a reference, so that `split_list` and `parse_ref` read it back. Other text is unchanged."""
    head, slash, name = text.rpartition("/")
    if not slash or (_is_plain(name) and "," not in name):
        return text
    return head + slash + "".join(c if _is_plain(c) and c != "," else quote(c) for c in name)


def _is_plain(name: str) -> bool:
    return bool(_PLAIN.fullmatch(name)) and name.isprintable()


def split_list(text: str) -> list[str]:
    """Lists split on commas and white space; empty items are ignored."""
    return text.replace(",", " ").split()


class Catalog:
    """The types that one cluster serves, by every word that kubectl accepts for them."""

    def __init__(self, types: Iterable[Type] = ()) -> None:
        self.types = {type.key: type for type in types}
        self.by_resource = {type.resource: type for type in self.types.values()}
        self._by_name: dict[str, list[Type]] = defaultdict(list)
        self._answers: dict[str, tuple[Type, ...]] = {}
        for type in self.types.values():
            for name in {type.kind.lower(), type.plural, type.singular, *type.short_names} - {""}:
                self._by_name[name].append(type)

    def candidates(self, word: str) -> tuple[Type, ...]:
        if word not in self._answers:
            self._answers[word] = self._look_up(word.lower())
        return self._answers[word]

    def extends(self, older: "Catalog") -> bool:
        """Whether it has every type of `older`, and answers alike each word that `older` has been asked."""
        answers = dict(older._answers)  # a planner's thread may be adding to them
        has_all = older.types.items() <= self.types.items()
        return has_all and all(self.candidates(word) == types for word, types in answers.items())

    def resolve(self, word: str) -> Type:
        """Returns the one type that a user means by the word. Raises InputError if there are none or several."""
        match self.candidates(word):
            case (type,):
                return type
            case ():
                raise UnknownType(f"the cluster serves no type {word!r}")
            case many:
                raise InputError(f"type {word!r} is ambiguous: {', '.join(sorted(t.resource for t in many))}")

    def _look_up(self, word: str) -> tuple[Type, ...]:
        """Returns the types that `name[.version][.group]` matches. An exact group wins over a prefix of one."""
        name, _, qualifier = word.partition(".")
        named = self._by_name.get(name, [])
        version, _, after_version = qualifier.partition(".")
        # A core type has no group to add, so its bare name is already its full name.
        for group in (qualifier, after_version) if _VERSION.fullmatch(version) else (qualifier,):
            if exact := tuple(type for type in named if type.group == group):
                return exact
        return tuple(type for type in named if not qualifier or type.group.startswith(qualifier + "."))
