"""Crossplane's Usage and ClusterUsage: `by` goes first, then the Usage, and only then will its webhook let `of` go."""

from collections.abc import Iterator

from msgspec import Struct

from orchestrator.core.graph.index import Graph, Inference
from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.links import Link, Relation, Strength, Tag, named, of_type
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import GroupKind
from orchestrator.core.model.selectors import Selector, selector_from_object
from orchestrator.packs.metadata import controller
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types


class End(Struct, frozen=True):
    """One side of a Usage. Until Crossplane has resolved a selector to a name, every match counts."""

    kind: GroupKind
    namespace: str
    name: str
    selector: Selector
    controller: Tag | None = None

    def matches(self, record: Record) -> bool:
        if record.type.key != self.kind or record.namespace not in (self.namespace, ""):
            return False
        if self.name:
            return record.name == self.name
        owner = controller(record)
        return self.selector.matches(record.labels) and self.controller in (None, owner and owner.to)

    def records(self, graph: Graph, cluster: str) -> list[Record]:
        names = [named(cluster, place, self.name) for place in dict.fromkeys((self.namespace, ""))]
        tags = names if self.name else [of_type(cluster, self.kind)]
        return [record for tag in tags for record in graph.tagged(tag) if self.matches(record)]


class Use(Struct, frozen=True):
    """A fact on a Usage: `by` uses `of`."""

    of: End
    by: End | None


class Usages(Inference):
    """A Usage states an edge between two other objects."""

    facts = (Use,)

    def may_join(self, graph: Graph, cluster: str, kind: GroupKind) -> bool:
        return graph.is_offered(("usage", cluster, *kind))

    def edges(self, graph: Graph, record: Record) -> Iterator[Edge]:
        tags = (_tag(record.cluster, record.type.key, name) for name in (record.name, ""))
        for usage in {r.id: r for tag in tags for r in graph.tagged(tag)}.values():
            yield from (e for e in _edges(graph, usage) if record.id in (e.source.id, e.target.id))
        if record.fact(Use):
            yield from (edge for edge in _edges(graph, record) if edge.source.id == record.id)


def _edges(graph: Graph, usage: Record) -> Iterator[Edge]:
    use = usage.fact(Use)
    assert use is not None
    users = use.by.records(graph, usage.cluster) if use.by else []
    for used in use.of.records(graph, usage.cluster):
        yield Edge(usage, used, Link(Relation.NEEDS, "", "named in spec.of"))
        for user in (user for user in users if user.id != used.id):
            # A Usage must not bring an object from another namespace into a scope, so there it only orders.
            strength = Strength.DECLARED if usage.namespace in ("", user.namespace) else Strength.ORDER
            yield Edge(user, used, Link(Relation.NEEDS, "", f"declared by {usage.ref}", strength=strength))
    if use.by and use.by.name:
        # A composed Usage's finalizer waits for `by`, so going first, as a plain part would, is a deadlock.
        yield from (
            Edge(usage, user, Link(Relation.PART_OF, "", "named in spec.by", controlled=True)) for user in users
        )


def _usage(draft: Draft) -> None:
    record = draft.record
    if not (draft.maps("spec.by") or record.terminating):
        message = f"it protects its resource ({draft.text('spec.reason', 'no reason given')})"
        draft.block(Reason.PROTECTED, message, f"if that no longer holds, run {kubectl('delete', record)}")
    of = _end(draft, "spec.of")
    by = _end(draft, "spec.by") if draft.maps("spec.by") else None
    if of:
        draft.facts.append(Use(of, by))
        draft.tags += (_tag(record.cluster, end.kind, end.name) for end in (of, by) if end)
        draft.tags += (("usage", record.cluster, *end.kind) for end in (of, by) if end)
        draft.traits.add(Trait.PIVOTAL)


def _end(draft: Draft, path: str) -> End | None:
    kind = (draft.text(f"{path}.apiVersion").rpartition("/")[0], draft.text(f"{path}.kind"))
    name = draft.text(f"{path}.resourceRef.name")
    selectors = draft.maps(f"{path}.resourceSelector")
    if not (kind[1] and (name or selectors)):
        draft.note(f"{path} does not give a kind and a name or selector, so it was not followed")
        return None
    namespace = draft.text(f"{path}.{'resourceRef' if name else 'resourceSelector'}.namespace", draft.record.namespace)
    if name:
        return End(kind, namespace, name, Selector())
    owner = controller(draft.record) if selectors[0].get("matchControllerRef") else None
    selector = selector_from_object({"matchLabels": selectors[0].get("matchLabels")})
    return End(kind, namespace, "", selector, owner.to if owner else None)


def _tag(cluster: str, kind: GroupKind, name: str) -> Tag:
    return ("usage", cluster, *kind, name)


_GROUPS = ("protection.crossplane.io", "apiextensions.crossplane.io")

ADAPTERS = (Adapter(_usage, Types(groups=_GROUPS, kinds=("Usage", "ClusterUsage")), body=True),)
