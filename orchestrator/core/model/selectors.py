"""Label selectors, from kubectl's text or from a `LabelSelector` object."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from orchestrator.core.model.references import InputError

_KEY = r"(?:[a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?"
_VALUE = r"(?:[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?)?"
_EXISTS = re.compile(rf"(!?)\s*({_KEY})", re.ASCII)
_EQUALS = re.compile(rf"({_KEY})\s*(==?|!=)\s*({_VALUE})", re.ASCII)
_AMONG = re.compile(rf"({_KEY})\s+(in|notin)\s*\(([-\w.,\s]+)\)", re.ASCII)
_TEXT = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


class Requirement(Struct, frozen=True, order=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        if self.operator == "In" and len(self.values) == 1:
            return f"{self.key}={self.values[0]}"
        return _TEXT[self.operator].format(self.key, ",".join(self.values))


class Selector(Struct, frozen=True):
    """All requirements must hold; with none, everything matches."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def required_labels(self) -> dict[str, str]:
        """Returns the fewest labels with which an object matches."""
        return {r.key: next(iter(r.values), "") for r in self.requirements if r.operator in ("In", "Exists")}

    def as_object(self) -> dict[str, Any]:
        expressions = [{"key": r.key, "operator": r.operator, "values": list(r.values)} for r in self.requirements]
        return {"matchExpressions": expressions} if expressions else {}

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def parse_selector(text: str) -> Selector:
    """An empty text is refused: `-l "$UNSET"` must not mean everything."""
    found = []
    for clause in (part.strip() for part in re.split(r",(?![^(]*\))", text)):
        if match := _EXISTS.fullmatch(clause):
            found.append(Requirement(match[2], "DoesNotExist" if match[1] else "Exists"))
        elif match := _EQUALS.fullmatch(clause):
            found.append(Requirement(match[1], "NotIn" if match[2] == "!=" else "In", (match[3],)))
        elif match := _AMONG.fullmatch(clause):
            values = tuple(sorted(value.strip() for value in match[3].split(",")))
            found.append(Requirement(match[1], "In" if match[2] == "in" else "NotIn", values))
        else:
            raise InputError(f"{text!r} is not a label selector: cannot read {clause!r}")
    return Selector(tuple(sorted(found)))


def selector_from_object(selector: Mapping[str, Any]) -> Selector:
    """Converts a Kubernetes `LabelSelector` into a Selector. Raises InputError if it is malformed."""
    if unknown := selector.keys() - {"matchLabels", "matchExpressions"}:
        raise InputError(f"a label selector has matchLabels and matchExpressions, not {', '.join(sorted(unknown))}")
    found = [Requirement(key, "In", (value,)) for key, value in (selector.get("matchLabels") or {}).items()]
    for item in selector.get("matchExpressions") or ():
        operator = item.get("operator")
        values = tuple(sorted(item.get("values") or ()))
        if operator not in _TEXT or not item.get("key") or bool(values) != (operator in ("In", "NotIn")):
            raise InputError(f"{item!r} is not a label selector requirement")
        found.append(Requirement(item["key"], operator, values))
    return Selector(tuple(sorted(found)))
