"""Walks a spec together with its CRD's schema."""

import re
from collections.abc import Iterator
from typing import Any

from orchestrator.packs.evidence.words import meanings

Path = tuple[str, ...]
Schema = dict[str, Any]

_FIELD_NAME = re.compile(r"[A-Za-z][-\w]{0,62}", re.ASCII)
_NO_SCHEMA: Schema = {}
# A deeper switch belongs to some optional part, which an object that omits it does not have.
_SWITCH_DEPTH = 2


def spec_schema(crd: dict[str, Any], version: str) -> Schema:
    """Returns the schema of `spec` in one version of a CRD. It is empty if the CRD states none."""
    for served in crd["spec"]["versions"]:
        if served["name"] == version:
            properties = (served.get("schema") or {}).get("openAPIV3Schema", {}).get("properties", {})
            spec = properties.get("spec", _NO_SCHEMA)
            return _with_switches_off(spec, _SWITCH_DEPTH) or dict(spec)
    return _NO_SCHEMA


def _with_switches_off(schema: Schema, depth: int) -> Schema | None:
    """Gives each ephemeral switch, and the sections around it, a default. Returns None if the schema has no switch."""
    fields = schema.get("properties", _NO_SCHEMA)
    defaulted = {}
    for key, field in fields.items():
        if field.get("type") == "boolean" and "ephemeralSwitches" in meanings(key):
            defaulted[key] = {"default": False} | field
        elif depth and (section := _with_switches_off(field, depth - 1)):
            defaulted[key] = {"default": {}} | section
    return schema | {"properties": fields | defaulted} if defaulted else None


def maps_in(spec: object, schema: Schema = _NO_SCHEMA) -> Iterator[tuple[Path, dict[str, Any], Schema]]:
    """Yields each map in a spec, outermost first, with its defaults filled in and the schemas of its fields.

    It leaves out the fields that the table skips, and any section that says `enabled: false`.
    """
    pending: list[tuple[Path, object, Schema]] = [(("spec",), spec, schema)]
    for path, value, shape in pending:
        if isinstance(value, list):
            pending += [(path, item, shape.get("items", _NO_SCHEMA)) for item in value]
        elif isinstance(value, dict):
            fields = shape.get("properties", _NO_SCHEMA)
            filled = _defaults(fields) | value if fields else value
            if len(path) > 1 and filled.get("enabled") is False:
                continue
            yield path, filled, fields
            for key, inner in filled.items():
                if isinstance(inner, (dict, list)) and "skipped" not in meanings(key):
                    pending.append(((*path, key), inner, fields.get(key, _NO_SCHEMA)))


def _defaults(fields: Schema) -> dict[str, Any]:
    return {key: field["default"] for key, field in fields.items() if "default" in field}


def show(path: Path) -> str:
    """Writes a path for a plan. A key that does not look like a field's name is the user's text, and is left out."""
    return ".".join(key if _FIELD_NAME.fullmatch(key) else "*" for key in path)
