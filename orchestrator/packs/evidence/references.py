"""Finds the references that a spec makes by Kubernetes' API conventions."""

import re
from collections.abc import Iterator
from functools import lru_cache
from sys import intern
from typing import Any

from msgspec.structs import replace

from orchestrator.core.model.links import Link, Relation, Strength, named
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import Catalog, Type, is_built_in
from orchestrator.packs.evidence.fields import maps_in, show
from orchestrator.packs.evidence.words import meanings, split_words
from orchestrator.packs.kubernetes.kinds import CLAIM, SECRET

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_SUFFIX = re.compile(r" (key )?(refs?|references?|names?|selector)$")
# The kinds that a field may name with no suffix, as in `existingSecret: creds`.
_USUAL = re.compile(r"\b(secret|config map|service account)s?$")
_SYNONYMS = {"claim": CLAIM, "pvc": CLAIM, "credentials": SECRET}
_MOST = 200


def find_references(record: Record, spec: object, catalog: Catalog) -> tuple[Link, ...]:
    """Returns a need for each object of a served type that the spec seems to name."""
    links: dict[Link, None] = {}
    for path, fields, _ in maps_in(spec):
        for key, value in fields.items():
            if not (isinstance(value, (dict, list)) or _takes_a_name(key)):
                continue
            for type, namespace, name in _referents(record.type, key, value, catalog):
                tag = named(record.cluster, (namespace or record.namespace) if type.namespaced else "", name)
                reason = intern(f"named in {show((*path, key))}")
                link = Link(Relation.NEEDS, tag, reason, type.key, strength=Strength.USES, guessed=True)
                links[replace(link, encloses=_may_be_stored_in(record.type, type))] = None
    return tuple(links)[:_MOST]


def _may_be_stored_in(holder: Type, named: Type) -> bool:
    """Whether data of one type may lie in the object that it names, as a database lies in its operator's server."""
    is_copy = "copies" in meanings(holder.kind) or "copies" in meanings(named.kind)
    return named.group == holder.group and named.kind != holder.kind and not is_copy


def _referents(holder: Type, key: str, value: Any, catalog: Catalog) -> Iterator[tuple[Type, str, str]]:
    for item in value if isinstance(value, list) else (value,):
        if isinstance(item, dict):
            name = item.get("name")
            namespace = item.get("namespace") or ""
            kind = item.get("kind")
        # `clientSecret: hunter2` may be the secret itself, so it is followed only in a field that says it is a name.
        elif isinstance(item, str) and _takes_a_name(key):
            name = item
            namespace = ""
            kind = None
        else:
            continue
        if isinstance(name, str) and isinstance(namespace, str) and _NAME.fullmatch(name):
            types = _stated(holder, item, catalog) if isinstance(kind, str) else _implied(holder, key, catalog)
            yield from ((type, namespace, name) for type in types)


@lru_cache(maxsize=8192)
def _takes_a_name(key: str) -> bool:
    words = split_words(key)
    if _SUFFIX.search(words):
        return True
    return bool(_USUAL.search(words)) and ("secret" not in words or bool(re.search("existing|pull|tls|cred", words)))


def _stated(holder: Type, reference: dict[str, Any], catalog: Catalog) -> list[Type]:
    types = [type for type in catalog.types.values() if type.kind == reference["kind"]]
    group = reference.get("apiGroup") or reference.get("group") or str(reference.get("apiVersion")).rpartition("/")[0]
    return [type for type in types if type.group == group] if group else _nearest(holder, types)


@lru_cache(maxsize=8192)
def _implied(holder: Type, key: str, catalog: Catalog) -> list[Type]:
    """Returns the types that a field's name ends with: `adminSecretRef` names a Secret, `storeRef` a SecretStore."""
    words = _SUFFIX.sub("", split_words(key)).split()
    for start in range(len(words)):
        word = "".join(words[start:])
        types = [type for type in catalog.candidates(word) if word not in type.short_names]
        if word in _SYNONYMS:
            types = [type for type in catalog.types.values() if type.key == _SYNONYMS[word]]
        if not types and _SUFFIX.search(split_words(key)):
            types = [t for t in catalog.types.values() if t.group == holder.group and t.kind.lower().endswith(word)]
        if types:
            return _nearest(holder, types)
    return []


def _nearest(holder: Type, types: list[Type]) -> list[Type]:
    """Where several groups have a kind, the holder's own is meant, or else Kubernetes'."""
    return [t for t in types if t.group == holder.group] or [t for t in types if is_built_in(t)] or types
