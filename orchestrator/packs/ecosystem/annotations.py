"""Order that cli-utils (kpt, Config Sync) and kapp read from annotations on any object."""

import re
from collections.abc import Iterable

import yaml

from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.sequences import Sequence, Sequenced, Stage
from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.fields import find
from orchestrator.core.model.links import Tag
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.packs.ecosystem.addresses import Address, declare_need, read_address
from orchestrator.packs.record_draft import Adapter, Draft

_DEPENDS_ON = "config.kubernetes.io/depends-on"
_MUTATION = "config.kubernetes.io/apply-time-mutation"
_GROUP = "kapp.k14s.io/change-group"
_RULE = "kapp.k14s.io/change-rule"
_PLACEHOLDER = re.compile(r"\{(api-group|kind|name|namespace)\}")


class _Rule(Sequence, frozen=True):
    """The objects that have one kapp change rule, and the group that it names."""

    group: tuple[str, ...]
    when: str

    @property
    def tag(self) -> Tag:
        """Offered by each object that has the rule."""
        return (*self.group, self.when)

    def stages(self, graph: Graph) -> Iterable[Stage]:
        reason = f"{_RULE}: delete {self.when} deleting {self.group[-1]}"
        group = [record for record in graph.tagged(self.group) if self.tag not in record.tags]
        stages = [Stage(graph.tagged(self.tag), reason), Stage(group, reason)]
        return stages if self.when == "before" else reversed(stages)


class _Follows(Sequenced, frozen=True):
    """A fact on an object that has a kapp change rule."""

    rule: _Rule

    def sequences(self, graph: Graph, record: Record) -> Iterable[Sequence]:
        return (self.rule,)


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
    """Reads kapp's change groups and delete rules. Like kapp, it does not reverse the rules for applying."""
    for key, value in sorted(draft.annotations.items()):
        if key == _GROUP or key.startswith(f"{_GROUP}."):
            draft.tags.append(_group_tag(draft, value))
        elif key == _RULE or key.startswith(f"{_RULE}."):
            match value.split():
                case ["delete", "before" | "after" as when, "deleting", group]:
                    rule = _Rule(_group_tag(draft, group), when)
                    draft.tags.append(rule.tag)
                    draft.facts.append(_Follows(rule))
                case ["upsert" | "delete", "before" | "after", "upserting" | "deleting", _]:
                    pass
                case _:
                    draft.note(f"annotation {key} is not a kapp change rule, so it was not read")


def _group_tag(draft: Draft, group: str) -> tuple[str, ...]:
    """Returns a change group's tag, which is local to its kapp application. Placeholders are filled from the object."""
    record = draft.record
    values = {
        "api-group": record.type.group,
        "kind": record.type.kind,
        "name": record.name,
        "namespace": record.namespace,
    }
    group = _PLACEHOLDER.sub(lambda match: values[match[1]], group)
    return ("change-group", record.cluster, record.labels.get("kapp.k14s.io/app", ""), group)


ADAPTERS = (
    Adapter(_depends_on, keys=(_DEPENDS_ON,)),
    Adapter(_mutation, keys=(_MUTATION,)),
    Adapter(_kapp, keys=(_GROUP, _RULE)),
)
