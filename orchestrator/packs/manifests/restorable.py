"""What Kubernetes needs for a deleted object to come back: its manifest, and what must exist before it."""

import re
from collections.abc import Callable, Iterator

from orchestrator.core.model.fields import find, first
from orchestrator.core.model.patches import contains_patch
from orchestrator.core.model.records import GUARD_NOTES
from orchestrator.core.model.references import NAMESPACE, GroupKind
from orchestrator.core.model.stamps import ANCHOR_ANNOTATION
from orchestrator.packs.kubernetes.kinds import ADMISSION, SECRET, SERVICE, SERVICE_ACCOUNT
from orchestrator.packs.manifests.bindings import unbind
from orchestrator.packs.manifests.history import kind_of, unschedule, without_history
from orchestrator.packs.manifests.withholding import Manifest

_ACCOUNT_NAME = 'metadata.annotations["kubernetes.io/service-account.name"]'
_ALLOCATION_FAILED = re.compile("failed to allocate|already allocated|not in the valid range")


def restorable(obj: Manifest) -> Manifest:
    """Returns the manifest that creates `obj` again. It shares its parts with `obj`, and changes them."""
    manifest = without_history(obj)
    unschedule(manifest)
    unbind(manifest, obj)
    kind = kind_of(obj)
    if kind == NAMESPACE:
        manifest.pop("spec", None)
    elif kind == SECRET and obj.get("type") == "kubernetes.io/service-account-token":
        # The token dies with its account's UID, and the control plane fills in a new one.
        manifest.pop("data", None)
    return manifest


def own_owners(obj: Manifest) -> list[Manifest]:
    """Returns an object's ownerReferences, without those that Unwind added."""
    if not (owners := obj["metadata"].get("ownerReferences")):
        return []
    notes = (obj["metadata"].get("annotations") or {}).items()
    added = " ".join(text for key, text in notes if key == ANCHOR_ANNOTATION or key.startswith(GUARD_NOTES[1]))
    return [owner for owner in owners if owner["uid"] not in added]


def prerequisites(manifest: Manifest) -> Iterator[tuple[GroupKind, str, str]]:
    """Yields the kind, namespace and name of what must exist first, apart from its CRD."""
    if namespace := manifest["metadata"].get("namespace", ""):
        yield NAMESPACE, "", namespace
    # The control plane deletes a token that has no account.
    if manifest["kind"] == "Secret" and (account := first(manifest, _ACCOUNT_NAME)):
        yield SERVICE_ACCOUNT, namespace, str(account)


def comes_first(kind: GroupKind) -> bool:
    """Whether to restore this kind first. An operator that misses its Secret makes a new key or password."""
    return kind in (NAMESPACE, SECRET)


def comes_last(kind: GroupKind) -> bool:
    """Whether to restore this kind last. Without its backend or its parameters, it would refuse the other objects."""
    return kind[0] == ADMISSION and kind[1].endswith(("WebhookConfiguration", "PolicyBinding"))


def is_default_account(manifest: Manifest) -> bool:
    """Whether it is a `default` ServiceAccount, which the control plane usually creates before a restore can."""
    return kind_of(manifest) == SERVICE_ACCOUNT and manifest["metadata"]["name"] == "default"


def is_blank(obj: Manifest) -> bool:
    """Whether an object has nothing but its name."""
    manifest = without_history(obj)
    return manifest.keys() <= {"apiVersion", "kind", "metadata"} and manifest["metadata"].keys() <= {
        "name",
        "namespace",
    }


def has_other_values(manifest: Manifest, live: Manifest) -> bool:
    """Whether a Secret lacks a value that was saved. A password that was made anew opens no database that was kept."""
    return kind_of(manifest) == SECRET and not contains_patch(live.get("data"), manifest.get("data") or {})


def is_address_taken(manifest: Manifest, refusal: str) -> bool:
    """Whether the API server refused a Service because it cannot have its cluster IP or a node port."""
    return kind_of(manifest) == SERVICE and _ALLOCATION_FAILED.search(refusal) is not None


def give_up_addresses(service: Manifest, gives_way: Callable[[str, str], bool]) -> list[str]:
    """Removes each cluster IP and node port for which `gives_way(key, value)` holds, and returns what it removed."""
    spec = service.get("spec") or {}
    removed = []
    addresses = [str(each) for each in spec.get("clusterIPs") or [spec.get("clusterIP")] if each not in (None, "None")]
    if any(gives_way("clusterIP", address) for address in addresses):
        spec.pop("clusterIP", None)
        spec.pop("clusterIPs", None)
        removed.append(f"cluster IP {', '.join(addresses)}")
    ports = [(port, "nodePort") for port in find(spec, "ports[*]")]
    for holder, key in (*ports, (spec, "healthCheckNodePort")):
        if key in holder and gives_way(key, str(holder[key])):
            removed.append(f"node port {holder.pop(key)}")
    return removed
