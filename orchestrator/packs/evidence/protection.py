"""Finds the fields whose value forbids deletion, in a custom resource that no pack describes."""

from collections.abc import Iterator
from typing import Any

from orchestrator.core.model.fields import as_text
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.packs.evidence.fields import Path, Schema, show
from orchestrator.packs.evidence.words import meanings

# A deeper field speaks of some part of the object, not of the object itself.
_DEPTH = 3


def find_protections(spec: object, schema: Schema, path: Path = ("spec",)) -> Iterator[Switch]:
    """Yields the switch that lifts each such protection. `schema` is that of `spec`, which is at `path`."""
    if not isinstance(spec, dict) or spec.get("enabled") is False:
        return
    for key, value in spec.items():
        declared = schema.get("properties", {}).get(key, {})
        if (lifted := _lifted(key, value, declared)) is not None:
            yield _switch((*path, key), lifted)
        elif len(path) < _DEPTH and "skipped" not in meanings(key):
            yield from find_protections(value, declared, (*path, key))


def _lifted(key: str, value: object, declared: Schema) -> bool | str | None:
    """Returns the value that allows deletion, or None if the field does not forbid it."""
    if value is True and "protections" in meanings(key):
        return False
    if not (isinstance(value, str) and "deletion" in meanings(key) and "forbidding" in meanings(value)):
        return None
    others = [choice for choice in declared.get("enum", ()) if choice != value]
    return "Delete" if "Delete" in others or not others else str(others[0])


def _switch(path: Path, value: bool | str) -> Switch:
    patch: Any = value
    for key in reversed(path):
        patch = {key: patch}
    return Switch(Purpose.LIFT, f"set {show(path)} to {as_text(value)}", patch)
