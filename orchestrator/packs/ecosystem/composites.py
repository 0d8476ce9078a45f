"""Crossplane's claims, the composites behind them, and the resources that those compose."""

from orchestrator.core.links import Link, Relation, Strength, Tag, Tie
from orchestrator.core.references import GroupKind
from orchestrator.packs.draft import Adapter, Draft
from orchestrator.packs.ecosystem.addresses import control, read_address
from orchestrator.packs.ecosystem.managed import read_common
from orchestrator.packs.tables import Types


def _composite(draft: Draft) -> None:
    _instance(draft)
    # The ownerReferences do the deleting. This list also finds a child that has lost its own, as in a restore.
    for where in ("spec.resourceRefs", "spec.crossplane.resourceRefs"):
        for reference in draft.maps(f"{where}[*]"):
            if reference.get("name") and (child := read_address(draft, reference, where)):
                control(draft, child, f"named in {where}", Tie.NONE)


def _claim(draft: Draft) -> None:
    _instance(draft)
    for reference in draft.maps("spec.resourceRef"):
        if composite := read_address(draft, reference, "spec.resourceRef"):
            control(draft, composite._replace(namespace=""), "named in spec.resourceRef", Tie.FINALIZER)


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
