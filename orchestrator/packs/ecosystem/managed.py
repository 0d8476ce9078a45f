"""Crossplane's managed resources: whether the provider would delete what is behind one, and how to stop it."""

from typing import Any

from msgspec.structs import replace

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.fields import find, first
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import External
from orchestrator.packs.ecosystem.addresses import addresses_at, write_secret
from orchestrator.packs.ecosystem.provider_configs import need_config
from orchestrator.packs.ecosystem.references import follow_crossplane
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

EXTERNAL_NAME = "crossplane.io/external-name"

_PAUSED = "crossplane.io/paused"
_CREATE = "crossplane.io/external-create-"
_FINALIZER = "finalizer.managedresource.crossplane.io"
_ALL_BUT_DELETE = ["Observe", "Create", "Update", "LateInitialize"]
# provider-kubernetes v1alpha1 has one word in place of the list.
_SINGULAR = {
    "Default": ["*"],
    "ObserveCreateUpdate": ["Observe", "Create", "Update"],
    "ObserveDelete": ["Observe", "Delete"],
    "Observe": ["Observe"],
}


def management_policies(draft: Draft) -> list[str]:
    """Returns `spec.managementPolicies`, or else the list that the singular `spec.managementPolicy` stands for.

    If neither can be read, the result is full management, under which the provider deletes.
    """
    policies = first(draft.obj, "spec.managementPolicies")
    if isinstance(policies, list) and all(isinstance(policy, str) for policy in policies):
        return policies
    if policies is not None:
        draft.note("spec.managementPolicies is not a list of words, so it was not read")
    return _SINGULAR.get(draft.text("spec.managementPolicy"), ["*"])


def is_paused(draft: Draft) -> bool:
    return draft.annotations.get(_PAUSED) == "true" and not draft.applied(Purpose.PAUSE)


def read_common(draft: Draft) -> None:
    """Reads what managed resources, composites and claims share: the pause, health and the connection Secret."""
    if is_paused(draft):
        message = f"annotation {_PAUSED} stops Crossplane from deleting it"
        draft.block(Reason.PAUSED, message, kubectl("annotate", draft.record, f"{_PAUSED}-"))
    draft.read_health("Synced", "False")
    where = "spec.writeConnectionSecretToRef"
    for secret in addresses_at(draft, where, SECRET):
        write_secret(draft, draft.record.namespace or secret.namespace, secret.name, f"named in {where}")


def _managed(draft: Draft) -> None:
    record = draft.record
    # Set first, so that a resource which cannot be read further still counts as data.
    known = record.external or External("")
    name = draft.annotations.get(EXTERNAL_NAME, "")
    record.external = replace(known, what=f"Crossplane {record.type.kind}", name=name, data=True)
    policies = management_policies(draft)
    survives = "" if draft.applied(Purpose.DETACH) else _why_it_survives(draft, policies)
    record.external = replace(record.external, survives=survives, orphan=_orphan_switch(draft, policies))
    if not policies:
        remedy = kubectl("edit", record)
        draft.block(Reason.PAUSED, "an empty spec.managementPolicies stops Crossplane from deleting it", remedy)
    if not survives:
        _check_creation(draft)
    read_common(draft)
    need_config(draft)
    follow_crossplane(draft)


def _why_it_survives(draft: Draft, policies: list[str]) -> str:
    # A list that names Delete overrides deletionPolicy. An empty one pauses, or is ignored where the feature is off.
    if "Delete" in policies or not policies:
        return ""
    if "*" not in policies:
        return "its management policies leave out Delete"
    orphans = not draft.record.type.namespaced and draft.text("spec.deletionPolicy") == "Orphan"
    return "its spec.deletionPolicy is Orphan" if orphans else ""


def _orphan_switch(draft: Draft, policies: list[str]) -> Switch:
    spec: dict[str, Any] = {}
    fewer = _ALL_BUT_DELETE if "*" in policies else [policy for policy in policies if policy != "Delete"] or ["Observe"]
    if draft.record.type.namespaced:
        spec["managementPolicies"] = fewer
    else:
        spec["deletionPolicy"] = "Orphan"
        if policies != ["*"] and draft.text("spec.managementPolicy"):
            spec["managementPolicy"] = "ObserveCreateUpdate" if "Create" in policies else "Observe"
        elif policies not in (["*"], []):
            spec["managementPolicies"] = fewer
    settings = (f"spec.{key} to {', '.join(v) if isinstance(v, list) else v}" for key, v in spec.items())
    return Switch(Purpose.ORPHAN, "set " + " and ".join(settings), {"spec": spec})


def _check_creation(draft: Draft) -> None:
    """Flags an unfinished creation. Only some kinds hang on one, so it blocks only if a condition reports it."""
    pending, *outcomes = (draft.annotations.get(_CREATE + step, "") for step in ("pending", "succeeded", "failed"))
    if pending <= max(outcomes):
        return
    message = "its provider never recorded whether the creation succeeded"
    remedy = f"check at the provider, then run {kubectl('annotate', draft.record, f'{_CREATE}pending-')}"
    if any(f"{_CREATE}pending" in text for text in draft.texts("status.conditions[*].message")):
        draft.block(Reason.PAUSED, f"{message}, and will not delete it", remedy)
    else:
        draft.note(f"{message}, so its deletion may hang", remedy)


def _provider_group(draft: Draft) -> None:
    if {"managed", "composite", "claim"}.isdisjoint(draft.record.type.categories):
        _managed(draft)


def _by_finalizer(draft: Draft) -> None:
    """Marks a resource of an unknown provider as data. Its spec is not read, so no Orphan switch is offered."""
    if draft.record.external is None and _FINALIZER in draft.record.finalizers:
        what = f"Crossplane {draft.record.type.kind}"
        draft.record.external = External(what, draft.annotations.get(EXTERNAL_NAME, ""), data=True)


def _listed_settings(draft: Draft) -> None:
    """Blocks on deletion protection in the first API version, where it is in a list that a merge patch cannot reach."""
    path = "spec.forProvider.settings[0].deletionProtectionEnabled"
    external = draft.record.external
    if True in find(draft.obj, path) and not (external and external.survives):
        remedy = f"set {path} to false with {kubectl('edit', draft.record)}"
        draft.block(Reason.DELETION_PROTECTION, "it has deletion protection on", remedy)


_PROVIDERS = Types(
    groups=("*.upbound.io", "*.crossplane.io"),
    except_groups=(
        *(
            f"{name}.crossplane.io"
            for name in ("apiextensions", "ops", "pkg", "*.pkg", "protection", "secrets", "*.fn")
        ),
        *(f"{name}.upbound.io" for name in ("*spaces", "licensing")),
    ),
    except_kinds=("*ProviderConfig", "*ProviderConfigUsage", "StoreConfig", "ObservedObjectCollection"),
)


ADAPTERS = (
    Adapter(_managed, Types(categories=("managed",)), body=True),
    Adapter(_provider_group, _PROVIDERS, body=True),
    Adapter(_listed_settings, Types(groups=("sql.gcp.upbound.io",), kinds=("DatabaseInstance",)), body=True),
    Adapter(_by_finalizer, keys=("crossplane.io/",)),
)
