"""Argo CD's Applications: what their finalizer deletes, and what self-healing puts back."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.fields import find, first
from orchestrator.core.model.links import Tag
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.policy_types import APPROVED, Policy, Ruling
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Trait
from orchestrator.core.model.references import CRD
from orchestrator.packs.ecosystem import helm
from orchestrator.packs.ecosystem.addresses import Address, read_address
from orchestrator.packs.ecosystem.inventories import Inventory, Signature, answer_for_remote, sign, take_stock
from orchestrator.packs.ecosystem.routes import Route
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

TOOL = "argo"
APPLICATION = ("argoproj.io", "Application")

_CASCADE = "resources-finalizer.argocd.argoproj.io"
_HOOKS = ("pre-delete-finalizer.argocd.argoproj.io", "post-delete-finalizer.argocd.argoproj.io")
_TRACKING = "argocd.argoproj.io/tracking-id"
_APPROVED = "argocd.argoproj.io/deletion-approved"
_OPTIONS = "argocd.argoproj.io/sync-options"
_HOW_TO_APPROVE = f"approve it by setting annotation {_APPROVED} on the Application to the present time"
# Offered by a resource whose own Delete option overrides its Application's Delete=false.
_DELETABLE: Tag = ("argo deletes",)


def _application(draft: Draft) -> None:
    record = draft.record
    resources = dict(_resources(draft))
    options = draft.texts("spec.syncPolicy.syncOptions[*]")
    cascades = any(name.startswith(_CASCADE) for name in record.finalizers)
    prunes = cascades or draft.applied(Purpose.DETACH, Purpose.ORPHAN)
    inventory = Inventory(
        _route(draft),
        "is in its status.resources" if resources else f"has annotation {_TRACKING}",
        frozenset(resources),
        _signatures(draft),
        # Two installations may use one name, so the annotation counts only until there is a list.
        by_signature=not resources,
        prunes=prunes,
        only=_DELETABLE if "Delete=false" in options else None,
        leaves=(CRD,),
        honours=(f"annotation {_OPTIONS}: Delete=false", helm.KEEP),
        stop=_how_to_stop(draft),
        obsolete=frozenset(address for address, entry in resources.items() if entry.get("requiresPruning")),
    )
    if prunes:
        _offer_detach(draft, cascades)
    elif resources:
        draft.note("it does not cascade, so its resources stay")
    if prunes and inventory.only and resources:
        draft.note("it has Delete=false, so its resources stay, unless they have a Delete option of their own")
    if _is_approved(draft):
        draft.tags.append(APPROVED)
    elif prunes and "Delete=confirm" in options:
        draft.block(Reason.PROTECTED, "its sync option Delete=confirm asks for approval", _HOW_TO_APPROVE)
    take_stock(draft, inventory)
    answer_for_remote(draft, inventory)


def _is_approved(draft: Draft) -> bool:
    """The annotation also approves a sync's prunes, and is never taken off. One that a sync has spent is stale."""
    try:
        approved = datetime.fromisoformat(draft.annotations.get(_APPROVED, ""))
        synced = draft.text("status.operationState.finishedAt")
        return approved.tzinfo is not None and (not synced or approved > datetime.fromisoformat(synced))
    except ValueError:
        return False


def _delete_options(draft: Draft) -> None:
    options = {option.strip() for option in draft.annotations.get(_OPTIONS, "").split(",")}
    if any(option.startswith("Delete=") for option in options - {"Delete=false"}):
        draft.tags.append(_DELETABLE)
    if "Delete=confirm" in options:
        source = f"annotation {_OPTIONS}: Delete=confirm"
        draft.record.rulings += (Ruling(Policy.PROTECT, source, approval=_HOW_TO_APPROVE),)


def _offer_detach(draft: Draft, cascades: bool) -> None:
    """Dropping this finalizer beforehand is Argo CD's own `--cascade=false`. Later, it would be force."""
    record = draft.record
    # Delete hooks count on Argo CD removing the resources between them.
    if (record.terminating and cascades) or any(name.startswith(_HOOKS) for name in record.finalizers):
        draft.traits.add(Trait.SELF_ORDERING)
        return
    patch = {"metadata": {"finalizers": [name for name in record.finalizers if not name.startswith(_CASCADE)] or None}}
    record.detach = Switch(Purpose.DETACH, "make it non-cascading, as argocd app delete --cascade=false does", patch)


def _resources(draft: Draft) -> Iterator[tuple[Address, dict[str, Any]]]:
    for entry in draft.maps("status.resources[*]"):
        if address := read_address(draft, entry, "status.resources"):
            yield address._replace(namespace=entry.get("namespace") or ""), entry


def _route(draft: Draft) -> Route:
    server, name = draft.text("spec.destination.server"), draft.text("spec.destination.name")
    if server.rstrip("/") == "https://kubernetes.default.svc" or name == "in-cluster":
        return Route(local=True)
    return Route(name=name)


def _signatures(draft: Draft) -> tuple[Signature, ...]:
    record = draft.record
    qualified = Signature(TOOL, f"{record.namespace}_{record.name}")
    at_home = draft.text("status.controllerNamespace", record.namespace) == record.namespace
    return (qualified, Signature(TOOL, record.name)) if at_home else (qualified,)


def _how_to_stop(draft: Draft) -> str:
    automated = first(draft.obj, "spec.syncPolicy.automated")
    heals = find(automated, "selfHeal") == [True] and find(automated, "enabled") != [False]
    if not (heals or draft.applied(Purpose.PAUSE)):
        return ""
    patch = '{"spec":{"syncPolicy":{"automated":null}}}'
    return f"remove it from the source, or run {kubectl('patch', draft.record, '--type=merge', '-p', patch)}"


def _tracked(draft: Draft) -> None:
    """The annotation counts only on the object that it names. A cluster-scoped one may be given any namespace."""
    record = draft.record
    application, _, rest = draft.annotations.get(_TRACKING, "").partition(":")
    kind, _, place = rest.partition(":")
    namespace, _, name = place.partition("/")
    if (kind, name) == ("/".join(record.type.key), record.name) and record.namespace in ("", namespace):
        sign(draft, Signature(TOOL, application))


ADAPTERS = (
    Adapter(_application, Types(groups=APPLICATION[:1], kinds=APPLICATION[1:]), body=True),
    Adapter(_tracked, keys=(_TRACKING,)),
    Adapter(_delete_options, keys=(_OPTIONS,)),
)
