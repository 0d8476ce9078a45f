"""provider-kubernetes and provider-helm: managed resources whose external resource is in some cluster."""

from msgspec.structs import replace

from orchestrator.core.model.patches import Purpose
from orchestrator.packs.ecosystem import helm
from orchestrator.packs.ecosystem.addresses import addresses_at, declare_need, read_address
from orchestrator.packs.ecosystem.inventories import Inventory, add_inventory
from orchestrator.packs.ecosystem.managed import EXTERNAL_NAME, is_paused, management_policies
from orchestrator.packs.ecosystem.provider_configs import configs_of
from orchestrator.packs.ecosystem.routes import ClusterRoute
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types


def _references(draft: Draft) -> None:
    for key in ("dependsOn", "patchesFrom"):
        for address in addresses_at(draft, f"spec.references[*].{key}", draft.record.type.key):
            declare_need(draft, address, f"named in spec.references[].{key}")


def _object(draft: Draft) -> None:
    where = "spec.forProvider.manifest"
    reference = {key: draft.text(f"{where}.{key}") for key in ("apiVersion", "kind")}
    reference["name"] = draft.text(f"{where}.metadata.name", draft.record.name)
    if address := read_address(draft, reference, where):
        # The manifest does not inherit a namespaced Object's namespace.
        places = draft.places(address.kind, draft.text(f"{where}.metadata.namespace"))
        listed = frozenset(address._replace(namespace=place) for place in places)
        creates = not {"*", "Create"}.isdisjoint(management_policies(draft)) and not is_paused(draft)
        stop = f"delete {draft.record.ref} instead" if creates else ""
        add_inventory(draft, replace(_applied(draft, Inventory, f"is its {where}"), listed=listed, stop=stop))


def _release(draft: Draft) -> None:
    name = draft.annotations.get(EXTERNAL_NAME) or draft.record.name
    namespace = draft.text("spec.forProvider.namespace", draft.record.namespace)
    inventory = _applied(draft, helm.ReleaseInventory, f"is in its Helm release {name}")
    signatures = helm.release_signatures(name, namespace, namespace)
    add_inventory(draft, replace(inventory, signatures=signatures, by_signature=True, distrust=helm.UNLISTED))


def _applied(draft: Draft, kind: type[Inventory], evidence: str) -> Inventory:
    """Returns the resource's inventory. Its Orphan switch also stops the finalizer from deleting those objects."""
    external = draft.record.external
    if external and external.orphan:
        draft.record.detach = replace(external.orphan, purpose=Purpose.DETACH)
    return kind(ClusterRoute(configs=tuple(configs_of(draft))), evidence, prunes=not (external and external.survives))


_OBJECT = Types(groups=("kubernetes.crossplane.io", "kubernetes.m.crossplane.io"), kinds=("Object",))

ADAPTERS = (
    Adapter(_references, _OBJECT, body=True),
    Adapter(_object, _OBJECT, body=True),
    Adapter(_release, Types(groups=("helm.crossplane.io", "helm.m.crossplane.io"), kinds=("Release",)), body=True),
)
