"""Manifests that adopt what a run left behind, in this cluster or another, in the way that each pack declares.

No exported manifest holds Secret data. One that had a field removed says so in `unwind.dev/withheld` and is suspended,
since a controller that applied it as it stands would erase the very values that are missing.
"""

import copy
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from orchestrator.core.model.fields import first, parse_path
from orchestrator.core.model.patches import merged
from orchestrator.core.model.references import Type
from orchestrator.packs.ecosystem.adopters import ADOPTERS
from orchestrator.packs.kubernetes.kinds import SERVICE
from orchestrator.packs.loading import vocabularies
from orchestrator.packs.manifests.bindings import BY_HOLDER, CONTENT, ask_for_content, retained, successor, unbind
from orchestrator.packs.manifests.declared import Declared, declared_for
from orchestrator.packs.manifests.history import is_stale, kind_of, unschedule, without_history
from orchestrator.packs.manifests.restorable import give_up_addresses
from orchestrator.packs.manifests.withholding import Manifest, is_copy, withhold
from orchestrator.packs.tables import Entry


def adoption_manifest(type: Type, obj: Manifest, entries: Iterable[Entry]) -> Manifest:
    """Returns the manifest that adopts `obj`, a whole object with apiVersion and kind. `entries` are its type's."""
    declared = declared_for(entries, obj)
    manifest = adopting(type, copy.deepcopy(without_history(obj, _stays_behind)), obj, declared)
    unschedule(manifest)
    unbind(manifest, obj)
    if type.key == SERVICE:
        give_up_addresses(manifest, lambda key, _: key == "clusterIP")
    if type.key in BY_HOLDER:
        manifest = retained(manifest)
    if status := adoption_status(obj, declared):
        manifest["status"] = status
    if withhold(manifest, declared.secret_fields):
        manifest = merged(manifest, declared.suspend)
    return manifest


def rebinding_manifests(holder: Manifest, claim: Manifest, released_version: str) -> list[Manifest]:
    """Returns the manifests that bind a claim or a snapshot to its data, in this cluster as well as in another.

    `released_version` is the resourceVersion of the old holder, if that still exists and has no claim.
    """
    if kind_of(holder) == CONTENT:
        if handle := first(holder, "spec.source.snapshotHandle"):
            holder = successor(holder, handle)
        ask_for_content(claim, holder["metadata"]["name"])
    elif released_version:
        # An apply leaves alone a field that is only omitted. The version keeps a second one from unbinding the volume.
        free = {"claimRef": {"uid": "", "resourceVersion": ""}}
        holder = merged(holder, {"metadata": {"resourceVersion": released_version}, "spec": free})
    return [holder, claim]


def adopting(type: Type, manifest: Manifest, obj: Manifest, declared: Declared) -> Manifest:
    """Returns `manifest`, changed so that it takes over the resource behind `obj` and creates no other."""
    for adoption in declared.adoptions:
        manifest = merged(manifest, adoption.patch)
        for copied in adoption.copy:
            if (value := first(obj, copied.source)) is not None:
                manifest = merged(manifest, _nested(copied.to, value))
    for types, adopt in ADOPTERS:
        if types.matches(type):
            adopt(manifest, obj)
    return manifest


def adoption_status(obj: Manifest, declared: Declared) -> dict[str, Any]:
    """Returns the fields of an object's status by which its operator knows the resource."""
    status: dict[str, Any] = {}
    for path in (path for adoption in declared.adoptions for path in adoption.status):
        if (value := first(obj, path)) is not None:
            status = merged(status, _nested(path, value)["status"])
    return status


def adoptable_secret(obj: Manifest) -> Manifest:
    """Returns a kept connection Secret, data included. Crossplane takes over one with its type and no controller."""
    return {**without_history(obj, _stays_behind), "apiVersion": "v1", "kind": "Secret"}


def _stays_behind(key: str) -> bool:
    return bool(is_stale(key) or _tracking_keys().fullmatch(key) or is_copy(key))


@cache
def _tracking_keys() -> re.Pattern[str]:
    """Matches the keys that tie an object to whatever managed it, which an adopting cluster does not have."""
    return re.compile("|".join(key for each in vocabularies() for key in each.tracking_keys))


def _nested(path: str, value: Any) -> Any:
    """Returns the merge patch that sets one field."""
    for _, key in reversed(parse_path(path)):
        value = {key: value}
    return value
