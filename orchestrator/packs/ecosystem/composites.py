"""Crossplane's claims, the composites behind them, and the resources that those compose."""

from orchestrator.core.model.links import Link, Relation, Strength, Tag, Tie
from orchestrator.core.model.references import GroupKind
from orchestrator.packs.ecosystem.addresses import Address, address_of, addresses_at, control, read_address
from orchestrator.packs.ecosystem.managed import read_common
from orchestrator.packs.erased import erases
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types


def _composite(draft: Draft) -> None:
    _instance(draft)
    # The ownerReferences do the deleting. This list also finds a child that has lost its own, as in a restore.
    for where in ("spec.resourceRefs", "spec.crossplane.resourceRefs"):
        for reference in draft.maps(f"{where}[*]"):
            if reference.get("name") and (child := read_address(draft, reference, where)):
                control(draft, child, f"named in {where}", Tie.NONE)
    if draft.record.namespace:
        return
    itself = address_of(draft.record)
    for claim in addresses_at(draft, "spec.claimRef"):
        draft.part_of(_binds(draft, claim, itself), "named in spec.resourceRef, and names it in spec.claimRef")
    if not draft.maps("spec.claimRef"):
        draft.tags.append(_unbound(draft, itself))


def _claim(draft: Draft) -> None:
    _instance(draft)
    record = draft.record
    for composite in addresses_at(draft, "spec.resourceRef"):
        draft.tags.append(_binds(draft, address_of(record), composite))
        # Crossplane lets a claim's finalizer delete a composite of its own kind that is bound to no claim.
        if record.finalizers and composite.kind[0] == record.type.group:
            draft.links.append(erases(_unbound(draft, composite), "named in spec.resourceRef"))


def _binds(draft: Draft, claim: Address, composite: Address) -> Tag:
    return ("bound", draft.record.cluster, *claim.kind, claim.namespace, claim.name, *composite.kind, composite.name)


def _unbound(draft: Draft, composite: Address) -> Tag:
    return ("unbound", draft.record.cluster, *composite.kind, composite.name)


def _instance(draft: Draft) -> None:
    read_common(draft)
    tag = _defines(draft, draft.record.type.key)
    reason = "deleting its definition deletes every instance"
    draft.links.append(Link(Relation.NEEDS, tag, reason, strength=Strength.VITAL))


def _definition(draft: Draft) -> None:
    for path in ("spec.names.kind", "spec.claimNames.kind"):
        draft.tags += (_defines(draft, (draft.text("spec.group"), kind)) for kind in draft.texts(path))


def _defines(draft: Draft, kind: GroupKind) -> Tag:
    return ("defines", draft.record.cluster, *kind)


_DEFINITION = Types(groups=("apiextensions.crossplane.io",), kinds=("CompositeResourceDefinition",))

ADAPTERS = (
    Adapter(_composite, Types(categories=("composite",)), body=True),
    Adapter(_claim, Types(categories=("claim",)), body=True),
    Adapter(_definition, _DEFINITION, body=True),
)
