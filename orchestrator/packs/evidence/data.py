"""The general rule: whether a custom resource holds data, going by its kind, spec, schema and neighbours.

Evidence is a phrase for the plan. It quotes nothing from a spec but field names and sizes, so it never holds a secret.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from orchestrator.core.model.records import Record
from orchestrator.core.model.references import Type
from orchestrator.packs.evidence.fields import Path, Schema, maps_in, show
from orchestrator.packs.evidence.words import meanings, split_words, table
from orchestrator.packs.kubernetes.kinds import VOLUME

_SIZE = re.compile(r"(?=[0.]*[1-9])\d{1,15}(\.\d{1,3})? ?(?P<unit>[KMGTP]i?B?)?", re.IGNORECASE)
_VOLUME_UNITS = ("Gi", "Ti")


def find_evidence(
    type: Type,
    spec: object,
    schema: Schema,
    *,
    finalized: bool,
    name: str = "",
    neighbours: Iterable[Record] = (),
) -> str:
    """Returns the best evidence that deleting the object destroys data, or "" if there is none.

    `schema` is that of its spec, `finalized` says whether it has an operator's finalizer, and `neighbours` are the
    claims and volumes for which `names_in` gives its name.
    """
    governed = ""
    for path, fields, declared in maps_in(spec or {}, schema):
        for key, value in fields.items():
            meaning = meanings(key)
            if value is False and "ephemeralSwitches" in meaning:
                return f"has persistent storage unless {show((*path, key))} is set"
            if meaning and "skipped" not in meaning and value is not None:
                if storage := _storage((*path, key), value):
                    return storage
                if "deletion" in meaning and not governed:
                    governed = f"{show((*path, key))} governs what its deletion does"
        if finalized and not governed:
            governed = next(_unset_choices(path, declared), "")
    named = (_named_by(type, name, neighbour) for neighbour in neighbours)
    return governed or next(filter(None, named), "") or (kind_evidence(type) if finalized else _offered(type, schema))


def kind_evidence(type: Type) -> str:
    """Returns the evidence that a finalizer on this kind gives, which takes no spec to see."""
    return f"has a finalizer, and the kind {type.kind} names stored state" if _names_state(type) else ""


def finalizer_evidence(finalizers: Iterable[str]) -> str:
    """Returns the evidence in a finalizer's own name, such as `acme.io/delete-pvc`."""
    return next((f"has the finalizer {name}" for name in finalizers if "erasers" in meanings(name)), "")


@lru_cache(maxsize=4096)
def _names_state(type: Type) -> bool:
    words = split_words(type.kind)
    lists = table()
    stateful = bool(lists["wholes"].search(words))
    while words and not stateful and not lists["notStates"].search(words):
        stateful = bool(lists["states"].search(words))
        if not (wrapper := lists["wrappers"].search(words)):
            break
        # A kind that ends in a wrapper, such as Server, runs whatever its group is named after.
        words = words[: wrapper.start()].strip()
        stateful = stateful or "states" in meanings(type.group.partition(".")[0])
    return stateful


def names_in(neighbour: Record) -> set[str]:
    """Returns the names that a claim's labels, or a volume's handle, may give to a custom resource."""
    if neighbour.type.key == VOLUME:
        return {neighbour.external.name} if neighbour.external else set()
    return set(neighbour.labels.values())


def is_near(record: Record, neighbour: Record) -> bool:
    """Whether a claim or a volume can be a custom resource's: it is not in some other namespace."""
    return record.namespace == neighbour.namespace or not (record.namespace and neighbour.namespace)


def _storage(path: Path, value: Any) -> str:
    meaning = meanings(path[-1])
    size = _SIZE.fullmatch(str(value)[:32]) if "sizes" in meaning and "otherSizes" not in meaning else None
    if size and (size["unit"] in _VOLUME_UNITS or any("storage" in meanings(key) for key in path[-4:])):
        return f"asks for {size[0]} in {show(path)}"
    if "claims" in meaning and value and not isinstance(value, bool):
        return f"has a claim template in {show(path)}"
    if "storageClasses" in meaning and value:
        return f"names a storage class in {show(path)}"
    settings = value if isinstance(value, dict) else {"enabled": value}
    switched_on = "persistence" in meaning and settings.get("enabled") is True
    if switched_on or ("storage" in meaning and "persistentTypes" in meanings(str(settings.get("type", "")))):
        return f"asks for persistent storage in {show(path)}"
    return ""


def _offered(type: Type, schema: Schema) -> str:
    """Returns evidence if the kind names stored state and its CRD has storage settings, which then have defaults."""
    for key, section in schema.get("properties", {}).items() if _names_state(type) else ():
        if any(meanings(name) & {"claims", "storageClasses"} for name in (key, *section.get("properties", ()))):
            return f"the kind {type.kind} names stored state, and its CRD has settings for storage"
    return ""


def _unset_choices(path: Path, declared: Schema) -> Iterator[str]:
    """Yields evidence for each deletion setting in the schema. Even if it is unset, the operator has a default."""
    for key in declared:
        if "deletion" in (meaning := meanings(key)) and "claimDeletion" not in meaning:
            yield f"{show((*path, key))} governs what its deletion does, and is unset"


def _named_by(type: Type, name: str, neighbour: Record) -> str:
    if neighbour.type.key == VOLUME:
        return f"the handle of {neighbour.ref} names it" if name in names_in(neighbour) else ""
    for key, value in neighbour.labels.items():
        if value == name and ("sharedLabels" not in meanings(key) or _mentions(neighbour, type, name)):
            return f"{neighbour.ref} carries its name in label {key}"
    return ""


def _mentions(claim: Record, type: Type, name: str) -> bool:
    """Whether a claim's other labels name the kind or its group, as the labels that an operator sets do."""
    labels = (f"{key} {'' if value == name else value}" for key, value in claim.labels.items())
    words = set(re.findall("[a-z0-9]+", " ".join(labels).lower()))
    return not words.isdisjoint({type.kind.lower(), type.group.partition(".")[0]} - {"app", "apps", "k8s"})
