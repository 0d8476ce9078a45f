"""Writes the reference pages that follow from the source: flags, fields and the catalogue. `make generate` runs it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from orchestrator.cli.app import UNWIND
from orchestrator.cli.declarations import Flag
from orchestrator.packs.catalogue import catalogue_packs
from orchestrator.packs.tables import Entry, Pack, SwitchTable

DOCS = Path(__file__).parent
CRDS = DOCS.parent / "deploy" / "crds"

_HEADER = "<!-- Written by docs/generate.py. Do not edit. -->\n"
_FLAGS = """# Commands and flags

A flag that several commands share is explained under the first. `unwind COMMAND --help` has an example of each flag.
[The CLI](cli.md) covers exit codes, JSON and credentials.
"""
_FIELDS = """# Fields

These are the fields under `spec`, in the API version `unwind.dev/v1alpha1`. `kubectl explain` shows deeper ones.
A TeardownRequest has a Teardown's fields, and `serviceAccountName`.
"""
_CATALOGUE = """# Catalogue

Unwind has a [pack](packs.md) for each of these operators. Each was written from the operator's source at the commit
shown, and assumes its default labels and settings. Only secretgen-controller and OLM were tested while running.
[The pack files](../../orchestrator/packs/catalogue) also give each operator's order and its harmless kinds.

- **Data** needs consent, unless it is already set to survive. A star means that only some objects of that kind
  are data.
- **Orphan sets** is the change that keeps the data. Without one, `Orphan` is refused. Longhorn has one from v1.8.0,
  cass-operator from v1.25.0, and a Kyverno policy in each rule.
- **May also erase** lists what the operator deletes without an ownerReference. Those objects are in the plan.
"""
# How many levels of each resource's spec have a row.
_DEPTHS = {"teardowns": 2, "deletionpolicies": 3, "remoteclusters": 1}
# Other pages explain what is inside these.
_NOT_EXPANDED = ("packs", "replay", "rules.require", "rules.prepare.until")


def table(heading: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"

    heading = list(heading)
    return "\n" + line(heading) + "|---" * len(heading) + "|\n" + "".join(map(line, rows))


def flags_page() -> str:
    """Explains each flag under the first command that takes it."""
    text = _FLAGS
    explained: set[Flag] = set()
    for words, command in UNWIND.walk():
        if not command.function:
            continue
        flags = [parameter.flag for parameter in command.parameters]
        text += f"\n## {' '.join(words[1:])}\n\n{command.description}\n"
        if rows := [(f"`{flag.usage}`", flag.help) for flag in flags if flag not in explained]:
            text += table(("Flag", "Meaning"), rows)
        if shared := [f"`{(flag.names or [flag.usage])[-1]}`" for flag in flags if flag in explained]:
            text += f"\nIt also takes {', '.join(shared)}.\n"
        explained.update(flags)
    return text


def fields_page() -> str:
    text = _FIELDS
    for plural, depth in _DEPTHS.items():
        crd = yaml.safe_load((CRDS / f"{plural}.yaml").read_text())["spec"]
        spec = crd["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        text += f"\n## {crd['names']['kind']}\n" + table(("Field", "Meaning"), _fields(spec, "", depth))
    return text


def _fields(schema: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str]]:
    for name, field in schema.get("items", schema).get("properties", {}).items():
        path = prefix + name
        if "description" in field:
            yield f"`{path}`", _meaning(field)
        if depth > 1 and path not in _NOT_EXPANDED:
            yield from _fields(field, f"{path}.", depth - 1)


def _meaning(field: dict[str, Any]) -> str:
    text = " ".join(field["description"].replace("*", "\\*").split())
    if field.get("type") == "string" and "enum" in field:
        text += " One of " + ", ".join(f"`{value}`" for value in field["enum"]) + "."
    if "default" in field:
        text += f" The default is `{field['default']}`."
    return text


def catalogue_page() -> str:
    heading = ("Operator", "Commit", "Data", "Orphan sets", "May also erase")
    described = [pack for pack in catalogue_packs() if any(_facts(pack))]
    others = [pack for pack in catalogue_packs() if pack not in described]
    rows = ((_link(pack), _commit(pack), *_facts(pack)) for pack in described)
    text = _CATALOGUE + table(heading, rows) + "\nThese packs give only an order, or mark kinds as harmless:\n"
    return text + table(heading[:2], ((_link(pack), _commit(pack)) for pack in others))


def _link(pack: Pack) -> str:
    return f"[{pack.name}](https://{pack.source})"


def _commit(pack: Pack) -> str:
    return pack.version.split()[0]


def _facts(pack: Pack) -> list[str]:
    outside = [(entry, entry.external) for entry in pack.types if entry.external]
    data = [kind for entry, external in outside if external.data for kind in _kinds(entry)]
    switches = [_switch(entry, external.orphan) for entry, external in outside if external.orphan]
    erased = [kind for entry in pack.types for each in entry.erases for _, kind in each.types]
    return [", ".join(dict.fromkeys(data)), "; ".join(dict.fromkeys(switches)), ", ".join(dict.fromkeys(erased))]


def _switch(entry: Entry, change: SwitchTable) -> str:
    return f"{', '.join(_settings(change.patch))} on {', '.join(entry.kinds)}"


def _kinds(entry: Entry) -> list[str]:
    return [kind + ("\\*" if entry.when else "") for kind in entry.kinds]


def _settings(patch: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in patch.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield f"`{prefix}{key}: {json.dumps(value)}`"


def generated() -> dict[Path, str]:
    """Each page, and what it should hold."""
    pages = {"flags.md": flags_page(), "fields.md": fields_page(), "catalogue.md": catalogue_page()}
    return {DOCS / "reference" / name: _HEADER + text for name, text in pages.items()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
