"""Paths into an object's fields, and checks on what is found there.

    spec.volumes[*].secret.secretName        every item of a list (or every value of a map)
    status.conditions[type=Ready].status     the items whose field has a value
    spec.containers[0].image                 one item
    metadata.annotations["example.com/key"]  a key with dots in it

Other people's objects may have any shape, so a path that does not fit finds nothing and never raises.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from orchestrator.core.model.references import InputError

_SEGMENT = re.compile(
    r"""(?:^|\.)(?P<key>[^.\[\]\s]+)
      | \[(?: (?P<quote>["'])(?P<quoted>.+?)(?P=quote) | (?P<all>\*) | (?P<index>\d+) | (?P<where>[^\]=]+=[^\]]*) )\]
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def parse_path(path: str) -> tuple[tuple[str, str], ...]:
    """Splits a field path into (kind, argument) segments. Raises InputError if it is malformed."""
    segments: list[tuple[str, str]] = []
    at = 0
    while at < len(path) or not segments:
        match = _SEGMENT.match(path, at)
        if not match or not match.lastgroup:
            raise InputError(f"{path!r} is not a field path: cannot read it from character {at + 1}")
        segments.append(("key" if match.lastgroup == "quoted" else match.lastgroup, match[match.lastgroup]))
        at = match.end()
    return tuple(segments)


def find(document: Any, path: str) -> list[Any]:
    """Every value at `path`, without nulls."""
    found = [document]
    for kind, argument in parse_path(path):
        if kind == "key":
            found = [item[argument] for item in found if isinstance(item, dict) and item.get(argument) is not None]
        else:
            found = [value for item in found for value in _items(item, kind, argument) if value is not None]
        if not found:
            break
    return found


def first(document: Any, path: str) -> Any:
    return next(iter(find(document, path)), None)


def as_text(value: Any) -> str:
    """A scalar as YAML would write it, so that `true` and `"true"` compare equal."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _items(value: Any, kind: str, argument: str) -> list[Any]:
    """Returns the items that one bracketed path segment selects: all, one by index, or those that match."""
    if kind == "all" and isinstance(value, dict):
        return list(value.values())
    if not isinstance(value, list):
        return []
    if kind == "index":
        return value[int(argument) : int(argument) + 1]
    if kind == "where":
        key, _, wanted = argument.partition("=")
        return [item for item in value if isinstance(item, dict) and as_text(item.get(key)) == wanted]
    return value


class Check(Struct, frozen=True):
    """A condition on a field.

    in       the field is there, and every value of it is among `values`
    notIn    no value of it is among `values`; an absent field passes
    contains some value of it is among `values`
    present  it is there; absent: it is not
    changed  it differs from what it was before a patch
    """

    path: str
    test: Literal["in", "notIn", "contains", "present", "absent", "changed"] = "in"
    values: tuple[str, ...] = ()

    def read(self, document: Any) -> list[str]:
        return [as_text(value) for value in find(document, self.path)]

    def holds(self, document: Any, before: Mapping[str, list[str]] | None = None) -> bool:
        """Whether the document passes this check. `before` holds the earlier values for the test "changed"."""
        found = self.read(document)
        match self.test:
            case "in":
                return bool(found) and all(value in self.values for value in found)
            case "notIn":
                return not any(value in self.values for value in found)
            case "contains":
                return any(value in self.values for value in found)
            case "changed":
                return before is None or found != before.get(self.path)
            case _:
                return bool(found) == (self.test == "present")

    def __str__(self) -> str:
        verb = {"in": "is", "notIn": "is not", "contains": "has", "changed": "has changed"}.get(
            self.test, f"is {self.test}"
        )
        return f"{self.path} {verb} {' or '.join(self.values)}".rstrip()
