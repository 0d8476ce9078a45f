"""Order that cli-utils (kpt, Config Sync) and kapp read from annotations on any object."""

import yaml

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.fields import find
from orchestrator.core.model.links import Link, Relation, Strength, Tag
from orchestrator.core.model.reasons import Reason
from orchestrator.packs.ecosystem.addresses import Address, declare_need, read_address
from orchestrator.packs.record_draft import Adapter, Draft

_DEPENDS_ON = "config.kubernetes.io/depends-on"
_MUTATION = "config.kubernetes.io/apply-time-mutation"
_GROUP = "kapp.k14s.io/change-group"
_RULE = "kapp.k14s.io/change-rule"


def _depends_on(draft: Draft) -> None:
    for item in filter(None, map(str.strip, draft.annotations.get(_DEPENDS_ON, "").split(","))):
        match item.split("/"):
            case [group, kind, name] if kind and name:
                declare_need(draft, Address((group, kind), "", name), _DEPENDS_ON)
            case [group, "namespaces", namespace, kind, name] if namespace and kind and name:
                declare_need(draft, Address((group, kind), namespace, name), _DEPENDS_ON)
            case _:
                message = f"{_DEPENDS_ON}: {item[:300]!r} is not group/[namespaces/namespace/]Kind/name"
                draft.block(Reason.INVALID_DECLARATION, message, kubectl("edit", draft.record))


def _mutation(draft: Draft) -> None:
    try:
        substitutions = yaml.safe_load(draft.annotations.get(_MUTATION, ""))
    except yaml.YAMLError:
        draft.note(f"annotation {_MUTATION} is not YAML, so it was not read")
        return
    for source in find(substitutions, "[*].sourceRef"):
        if address := read_address(draft, source, f"annotation {_MUTATION}"):
            declare_need(draft, address, _MUTATION)


def _kapp(draft: Draft) -> None:
    """kapp keeps its rules for deleting apart from those for applying, and does not reverse the latter."""
    for key, value in sorted(draft.annotations.items()):
        if key == _GROUP or key.startswith(f"{_GROUP}."):
            draft.tags.append(_group_tag(draft, value))
        elif key == _RULE or key.startswith(f"{_RULE}."):
            match value.split():
                case ["delete", "before" | "after" as when, "deleting", group]:
                    tag, reason = _group_tag(draft, group), f"{_RULE}: {value}"
                    draft.links.append(
                        Link(Relation.NEEDS, tag, reason, reverse=when == "after", strength=Strength.ORDER)
                    )
                case ["upsert" | "delete", "before" | "after", "upserting" | "deleting", _]:
                    pass
                case _:
                    draft.note(f"annotation {key} is not a kapp change rule, so it was not read")


def _group_tag(draft: Draft, group: str) -> Tag:
    """A group reaches no further than its kapp application."""
    return ("change-group", draft.record.cluster, draft.record.labels.get("kapp.k14s.io/app", ""), group)


ADAPTERS = (
    Adapter(_depends_on, keys=(_DEPENDS_ON,)),
    Adapter(_mutation, keys=(_MUTATION,)),
    Adapter(_kapp, keys=(_GROUP, _RULE)),
)
