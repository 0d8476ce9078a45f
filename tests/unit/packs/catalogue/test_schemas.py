"""Every kind, path and patch in the catalogue, against the operators' own CRDs."""

import re
from functools import cache

import pytest
import yaml

from orchestrator.core.model.fields import as_text, parse_path
from orchestrator.core.model.references import Type, is_built_in
from orchestrator.packs.catalogue import catalogue_packs
from orchestrator.packs.spelling import is_slip
from orchestrator.packs.tables import Outside, Types

ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
JSON_TYPES = {str: "string", bool: "boolean", int: "integer"}


@cache
def served(folder):
    """Each type that has a CRD anywhere under the folder, with the schemas of its versions."""
    found = {}
    for path in sorted(folder.rglob("*.yaml")):
        for text in re.split(r"(?m)^---.*\n", path.read_text()):
            if re.search(r'(?m)^kind: "?CustomResourceDefinition', text):
                # Some CRDs hold a bare `=`, which the safe loader refuses.
                spec = yaml.load(text, yaml.CBaseLoader)["spec"]
                type = Type(spec["group"], spec["names"]["kind"], spec["names"]["plural"], True)
                found.setdefault(type, []).extend(v["schema"]["openAPIV3Schema"] for v in spec["versions"])
    return found


def field(schema, path):
    """The schema of what a path finds, or None."""
    if path.startswith("metadata"):
        return ANYTHING
    for kind, key in parse_path(path):
        inner = schema.get("properties", {}).get(key) if kind == "key" else schema.get("items")
        if inner is None:
            return ANYTHING if ANYTHING.keys() <= schema.keys() and "properties" not in schema else None
        schema = inner
    return schema


def fits(schema, value):
    if schema is None or value is None:
        return schema is not None
    right_type = schema.get("type") in (None, JSON_TYPES[type(value)])
    return right_type and as_text(value) in schema.get("enum", [as_text(value)])


def leaves(patch, prefix=""):
    for key, value in patch.items():
        yield from leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def uses(entry):
    """Each path that an entry reads or writes, with each value that it expects there."""
    outside = entry.external or Outside()
    yield from ((path, None) for path in entry.paths())
    cases = (*entry.paused, *outside.survives, *outside.warnings)
    for test in (*entry.when, *(condition for case in cases for condition in case.when)):
        yield from ((test.path, value) for value in test.among or test.not_in or (test.equals, test.contains))
    for change in filter(None, (outside.orphan, entry.detach, entry.pause)):
        yield from leaves(change.patch)
    for paused in entry.paused:
        yield from leaves(paused.resume)


def misfits(pack, crds):
    for entry in pack.types:
        for type in filter(entry.matches, crds):
            for path, value in uses(entry):
                if not any(fits(field(schema, path), value) for schema in crds[type]):
                    yield type.kind, path, value


def absent_kinds(pack, crds):
    """The kinds that a pack names in a group that has CRDs here, and that none of those defines."""
    groups = {type.group for type in crds}
    for entry in pack.types:
        named = [(entry.groups, kind) for kind in entry.kinds] + [((n.group,), n.kind) for n in entry.needs if n.kind]
        for among, kind in named:
            if groups.issuperset(among) and not any(map(Types(groups=among, kinds=(kind,)).matches, crds)):
                yield kind


@pytest.mark.parametrize("pack", catalogue_packs(), ids=lambda pack: pack.name)
def test_a_pack_fits_its_operators_crds(pack, ecosystem):
    crds = {type: schemas for type, schemas in served(ecosystem.folder).items() if not is_built_in(type)}
    if not any(entry.matches(type) for entry in pack.types for type in crds):
        pytest.skip(f"no CRDs of {pack.name}")
    assert list(misfits(pack, crds)) == []
    # The folder may hold only some of an operator's CRDs, but a near miss is a misspelling.
    absent = sorted(set(absent_kinds(pack, crds)))
    assert [kind for kind in absent if any(is_slip(kind.lower(), type.kind.lower()) for type in crds)] == []
    if absent:
        pytest.skip(f"{pack.name} fits the CRDs that are here, which lack {', '.join(absent)}")
