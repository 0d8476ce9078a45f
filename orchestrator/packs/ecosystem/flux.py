"""Flux's Kustomizations and HelmReleases: their order, their clusters, and what their finalizers prune."""

from collections.abc import Iterator

from msgspec.structs import replace

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.fields import find, first
from orchestrator.core.model.links import named
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import CRD
from orchestrator.packs.ecosystem import helm
from orchestrator.packs.ecosystem.addresses import Address, addresses_at, declare_need
from orchestrator.packs.ecosystem.inventories import Inventory, Signature, add_inventory, answer_for_remote, sign
from orchestrator.packs.ecosystem.routes import kubeconfig_route
from orchestrator.packs.erased import erases
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_KUSTOMIZE = "kustomize.toolkit.fluxcd.io"
_HELM = "helm.toolkit.fluxcd.io"
_CHART = ("source.toolkit.fluxcd.io", "HelmChart")


def _depends_on(draft: Draft) -> None:
    for address in addresses_at(draft, "spec.dependsOn[*]", draft.record.type.key):
        declare_need(draft, address, "named in spec.dependsOn")


def _kustomization(draft: Draft) -> None:
    record = draft.record
    policy = draft.text("spec.deletionPolicy", "MirrorPrune")
    listed = frozenset(_entries(draft))
    signature = Signature(_KUSTOMIZE, f"{record.namespace}/{record.name}")
    inventory = Inventory(
        kubeconfig_route(draft, "spec.kubeConfig", "secretRef"),
        "is in its status.inventory" if listed else f"has label {_KUSTOMIZE}/name",
        listed,
        (signature,),
        proof=signature,
        checks=True,
        # Labels outlast an object's removal from the source, so they count only until there is an inventory.
        by_signature=not find(draft.obj, "status.inventory"),
        prunes=bool(listed) and (_is_on(draft, "spec.prune") if policy == "MirrorPrune" else policy != "Orphan"),
    )
    if listed and not inventory.prunes:
        draft.note("it does not prune on deletion, so what it applied stays")
    _finish(draft, inventory, restores=True)


def _helm_release(draft: Draft) -> None:
    record = draft.record
    target = draft.text("spec.targetNamespace")
    name = draft.text("spec.releaseName", f"{target}-{record.name}" if target else record.name)
    name = draft.text("status.history[0].name", name)
    namespace = draft.text("status.history[0].namespace", target or record.namespace)
    storage = draft.text("status.storageNamespace") or draft.text("spec.storageNamespace", record.namespace)
    # Older controllers keep no inventory. Every version records the storage namespace once it has installed.
    stored = bool(draft.text("status.storageNamespace"))
    lists = bool(find(draft.obj, "status.inventory"))
    installed, history = helm.release_signatures(name, namespace, storage)
    orphans = lists and draft.text("spec.uninstall.deletionPropagation") == "orphan"
    if orphans:
        record.detach = None  # only its own uninstall leaves the children as it should
    inventory = helm.ReleaseInventory(
        kubeconfig_route(draft, "spec.kubeConfig", "secretRef"),
        f"is in its Helm release {name}",
        # The list includes the chart's crds/ folder, which an uninstall leaves. Templated CRDs are signed.
        frozenset(address for address in _entries(draft) if address.kind != CRD),
        (installed,) if _is_on(draft, "spec.uninstall.keepHistory") else (installed, history),
        by_signature=stored or lists,  # until then, a release of that name is someone else's
        prunes=True,
        proof=Signature(_HELM, f"{record.namespace}/{record.name}"),
        orphans=orphans,
        unlisted=stored and not lists,
        distrust="" if lists else helm.UNLISTED,
    )
    _finish(draft, inventory, restores=draft.text("spec.driftDetection.mode") == "enabled")
    # The chart lives beside its source, in any namespace, under a name that only this release can have.
    place, _, chart = draft.text("status.helmChart").partition("/")
    if chart == f"{record.namespace}-{record.name}":
        tag = named(record.cluster, place, chart)
        draft.links.append(erases(tag, "named in status.helmChart", _CHART, source_confirms=True))


def _finish(draft: Draft, inventory: Inventory, restores: bool) -> None:
    record = draft.record
    if _is_on(draft, "spec.suspend") and not draft.applied(Purpose.PAUSE, Purpose.DETACH, Purpose.ORPHAN):
        if inventory.prunes and not record.terminating:
            message = "it is suspended, so deleting it would silently leave behind all that it applied"
            draft.block(Reason.PAUSED, message, _suspend(draft, "false"))
        inventory = replace(inventory, prunes=False)
    elif restores:
        inventory = replace(inventory, stop=f"remove it from the source, or run {_suspend(draft, 'true')}")
    draft.read_health("Ready", "False")
    add_inventory(draft, inventory)
    answer_for_remote(draft, inventory)


def _entries(draft: Draft) -> Iterator[Address]:
    for id in draft.texts("status.inventory.entries[*].id"):
        namespace, _, rest = id.partition("_")
        if len(fields := rest.rsplit("_", 2)) == 3:
            # RBAC names may hold colons, which are written as two underscores.
            yield Address((fields[1], fields[2]), namespace, fields[0].replace("__", ":"))
        else:
            draft.note(f"inventory entry {id[:100]!r} is not namespace_name_group_kind, so it was not followed")


def _is_on(draft: Draft, path: str) -> bool:
    return first(draft.obj, path) is True


def _suspend(draft: Draft, value: str) -> str:
    return kubectl("patch", draft.record, "--type=merge", "-p", f'{{"spec":{{"suspend":{value}}}}}')


def _applied(draft: Draft) -> None:
    for group in (_KUSTOMIZE, _HELM):
        name, namespace = (draft.record.labels.get(f"{group}/{key}") for key in ("name", "namespace"))
        if name and namespace:
            sign(draft, Signature(group, f"{namespace}/{name}"))


ADAPTERS = (
    Adapter(_kustomization, Types(groups=(_KUSTOMIZE,), kinds=("Kustomization",)), body=True),
    Adapter(_helm_release, Types(groups=(_HELM,), kinds=("HelmRelease",)), body=True),
    Adapter(_depends_on, Types(groups=(_KUSTOMIZE, _HELM), kinds=("Kustomization", "HelmRelease")), body=True),
    Adapter(_applied, keys=(f"{_KUSTOMIZE}/name", f"{_HELM}/name")),
)
