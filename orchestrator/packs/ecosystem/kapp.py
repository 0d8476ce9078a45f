"""kapp-controller's Apps and PackageInstalls: their finalizers run `kapp delete` on what they applied."""

from msgspec.structs import replace

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.fields import find, first
from orchestrator.core.model.links import Tag, Tie
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.records import Record, Trait
from orchestrator.packs.ecosystem.addresses import Address, control
from orchestrator.packs.ecosystem.inventories import Inventory, Signature, add_inventory, answer_for_remote, sign
from orchestrator.packs.ecosystem.routes import kubeconfig_route
from orchestrator.packs.kubernetes.kinds import CONFIG_MAP
from orchestrator.packs.metadata import controller
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_APP = ("kappctrl.k14s.io", "App")
_INSTALL = ("packaging.carvel.dev", "PackageInstall")
_LABEL = "kapp.k14s.io/app"
_CHANGE_OF = "kapp.k14s.io/app-change-app-label"
_IDENTITY = "kapp.k14s.io/identity"


def _app(draft: Draft) -> None:
    """Reads an App: how to find the objects that it applied, whether it deletes them, and how to stop it."""
    record = draft.record
    owner = controller(draft.record)
    label = draft.text("status.deploy.kapp.associatedResources.label")
    leaves_all = first(draft.obj, "spec.noopDelete") is True and not draft.applied(Purpose.DETACH, Purpose.ORPHAN)
    inventory = Inventory(
        kubeconfig_route(draft, "spec.cluster", "kubeconfigSecretRef"),
        f"has label {label}",
        signatures=(Signature("kapp", label),),
        by_signature=bool(label),
        prunes=not leaves_all,
        unlisted=bool(find(draft.obj, "status.deploy")),
        honours=(("kapp.k14s.io/delete-strategy", "orphan"),),
    )
    if owner and owner.kind == _INSTALL:
        # A PackageInstall overwrites its App's noopDelete just before it deletes that App.
        record.detach = None
        draft.traits.add(Trait.SELF_ORDERING)
        inventory = replace(inventory, stop="delete its PackageInstall instead")
    else:
        pause = kubectl("patch", record, "--type=merge", "-p", '{"spec":{"paused":true}}')
        inventory = replace(inventory, stop=f"remove it from the source, or run {pause}")
    if True in (*find(draft.obj, "spec.paused"), *find(draft.obj, "spec.canceled")):
        inventory = replace(inventory, stop="")
    if inventory.route.local and inventory.prunes:
        state = Address(CONFIG_MAP, record.namespace, f"{record.name}.app")
        control(draft, state, "kapp's record of it", Tie.FINALIZER)
        # kapp itself deletes its record last.
        draft.need(CONFIG_MAP, state.name, "kapp finds its objects through this", enforced=True)
        draft.tags.append(_changes_tag(record, label.partition("=")[2]))
    add_inventory(draft, inventory)
    answer_for_remote(draft, inventory)


def _package_install(draft: Draft) -> None:
    record = draft.record
    draft.traits.add(Trait.SELF_ORDERING)
    control(draft, Address(_APP, record.namespace, record.name), "its App", Tie.FINALIZER)


def _applied(draft: Draft) -> None:
    """kapp puts its label on templates too, and deletes only an object that its identity annotation names."""
    record = draft.record
    identity = "/".join((record.namespace, *record.type.key, record.name))
    if _LABEL in record.labels and draft.annotations.get(_IDENTITY, "").startswith(f"v1;{identity};"):
        sign(draft, Signature("kapp", f"{_LABEL}={record.labels[_LABEL]}"), copyable=False)


def _change(draft: Draft) -> None:
    """kapp records each deployment in a ConfigMap of its own, which `kapp delete` removes too."""
    if app := draft.record.labels.get(_CHANGE_OF):
        draft.part_of(_changes_tag(draft.record, app), "kapp's record of a change to it", _APP)


def _changes_tag(record: Record, app: str) -> Tag:
    return ("kapp changes", record.cluster, record.namespace, app)


ADAPTERS = (
    Adapter(_app, Types(groups=_APP[:1], kinds=_APP[1:]), body=True),
    Adapter(_package_install, Types(groups=_INSTALL[:1], kinds=_INSTALL[1:])),
    Adapter(_applied, keys=(_IDENTITY,)),
    Adapter(_change, Types(groups=("",), kinds=("ConfigMap",)), keys=(_CHANGE_OF,)),
)
