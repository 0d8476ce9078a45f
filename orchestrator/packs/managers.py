"""Reads from managedFields which program created an object, which operate it, and which gave it an owner."""

import re
from functools import cache
from sys import intern
from typing import Any

from orchestrator.packs.loading import vocabularies

Entry = dict[str, Any]

# These write what a person has written, and make nothing of their own accord. The packs add their deployers.
_CLIENTS = r"kubectl.*|oc|helm|k9s|Mozilla|Terraform|HashiCorp|pulumi-kubernetes.*|before-first-apply"


def is_for_people(manager: str) -> bool:
    return _for_people().fullmatch(manager) is not None


@cache
def _for_people() -> re.Pattern[str]:
    return re.compile("|".join((_CLIENTS, *(name for each in vocabularies() for name in each.deployers))))


def creator(entries: list[Entry]) -> str:
    """Returns the field manager that wrote the object's content or, failing that, the oldest one."""
    first = entries[0] if len(entries) == 1 else min(entries, key=_seniority)
    return _manager(first)


def operators(entries: list[Entry]) -> tuple[str, ...]:
    """Returns the field managers that have written the status, or have added a finalizer."""
    return tuple(sorted({_manager(entry) for entry in entries if _operates(entry)}))


def linker(entries: list[Entry], owner_uid: str) -> str:
    """Returns the field manager that wrote the ownerReference to this UID, or "" if none is on record."""
    key = f'k:{{"uid":"{owner_uid}"}}'
    return next((_manager(entry) for entry in entries if key in metadata_fields(entry, "f:ownerReferences")), "")


def wrote_content(entry: Entry) -> bool:
    """Whether the entry's manager created or applied the spec or the data, and did not merely edit it."""
    fields = entry.get("fieldsV1") or {}
    content = fields.get("f:spec") or fields.get("f:data")
    return bool(content and ("." in content or entry.get("operation") == "Apply"))


def metadata_fields(entry: Entry, field: str) -> dict[str, Any]:
    return ((entry.get("fieldsV1") or {}).get("f:metadata") or {}).get(field) or {}


def _operates(entry: Entry) -> bool:
    if entry.get("subresource") == "status":
        return True
    # Whoever applied a manifest with a finalizer or a status already in it does not operate the object.
    touched = metadata_fields(entry, "f:finalizers") or "f:status" in (entry.get("fieldsV1") or ())
    return bool(touched) and not wrote_content(entry)


def _seniority(entry: Entry) -> tuple[bool, bool, str]:
    # The API server does not keep the entries in order of time, and renews an entry's time with each write.
    return ("subresource" in entry, not wrote_content(entry), entry.get("time") or "")


def _manager(entry: Entry) -> str:
    return intern(entry.get("manager") or "")
