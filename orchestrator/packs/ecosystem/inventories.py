"""Tracks what a Kustomization, Application, Release or Object has applied, and so would prune or put back.

The applier lists its objects, or they name it in a label or annotation. Either side may be in another cluster.
Anyone can list an object, so it is a part only if it carries that applier's signature.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from orchestrator.core.graph.index import Graph, Inference
from orchestrator.core.graph.pruning import Pruning, Unseen
from orchestrator.core.model.links import Link, Relation, Tag, Tie
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.records import Edge, External, PlainFact, Record, Trait
from orchestrator.core.model.references import GroupKind
from orchestrator.packs.ecosystem.addresses import Address, address_of
from orchestrator.packs.ecosystem.routes import ClusterRoute, destination
from orchestrator.packs.metadata import controller
from orchestrator.packs.record_draft import Draft

_DATA_GROUPS = ("snapshot.storage.k8s.io", "groupsnapshot.storage.k8s.io")
_DATA_KINDS = ("PersistentVolumeClaim", "PersistentVolume", "StatefulSet", "Namespace", "CustomResourceDefinition")


class Signature(PlainFact, frozen=True):
    """A fact: what an applied object says about who applied it."""

    tool: str
    applier: str


class Inventory(Pruning, frozen=True):
    """A fact on an applier: which objects it has applied, and what it does to them."""

    route: ClusterRoute
    evidence: str
    listed: frozenset[Address] = frozenset()
    signatures: tuple[Signature, ...] = ()  # an object that the same tool signed differently has been taken over
    by_signature: bool = False  # a signature is enough, without being listed
    prunes: bool = False
    only: Tag | None = None  # it prunes only the objects that offer this
    proof: Signature | None = None  # names the applier itself; `signatures` may name a release that anyone can claim
    checks: bool = False  # its finalizer is sure to leave a listed object that lacks its signature
    distrust: str = ""  # why its finalizer may delete more than Unwind can tell
    unlisted: bool = False  # it has applied objects, and does not say which
    leaves: tuple[GroupKind, ...] = ()  # types that its finalizer never deletes
    honours: tuple[tuple[str, str], ...] = ()  # the key and value of each keep marker that its finalizer obeys
    stop: str = ""  # how to stop it from putting objects back; empty if it does not
    obsolete: frozenset[Address] = frozenset()  # no longer in its source, so never put back

    def has_signed(self, graph: Graph, applier: Record, member: Record) -> bool:
        """Whether the member carries this applier's signature. Always true for a tool that signs nothing."""
        return not self.signatures or any(each in member.facts for each in self.signatures)

    def is_proven(self, graph: Graph, member: Record) -> bool:
        """Whether the member's signature names the applier itself, and so can be trusted across namespaces."""
        return self.proof in member.facts

    def leaves_namespace(self, record: Record) -> bool:
        places = {address.namespace for address in self.listed if address.kind not in self.leaves}
        return self.prunes and not (self.route.local and places <= {record.namespace})

    def leaves_known_clusters(self, graph: Graph, record: Record) -> bool:
        return self.prunes and self.only is None and destination(graph, record.cluster, self.route) is None

    def overreach(self, graph: Graph, record: Record) -> str:
        cluster = destination(graph, record.cluster, self.route)
        if not self.prunes or self.checks:
            return ""
        # Unwind can stand in for the finalizer only where it sees the objects, or where all are to stay.
        if self.distrust and (self.only or members(graph, record)):
            return self.distrust
        for address in sorted(self.listed):
            found = graph.find(cluster, *address) if cluster and address.kind not in self.leaves else None
            if found and found.id != record.id and not self.has_signed(graph, record, found):
                return f"it lists {found.ref}, which does not carry its mark"
        return ""

    def unseen(self, graph: Graph, record: Record) -> Iterator[Unseen]:
        cluster = destination(graph, record.cluster, self.route) if self.prunes else None
        if cluster is None or not (view := graph.clusters[cluster]).gaps:
            return
        for address in sorted(self.listed):
            kind, namespace, name = address
            at_stake = kind not in self.leaves and _may_be_data(*kind) and graph.find(cluster, *address) is None
            if at_stake and (gap := view.gap(kind, namespace)):
                yield Unseen(gap, "/".join(filter(None, (namespace, kind[1].lower(), name))))
        if self.by_signature and not self.listed:
            for gap in view.gaps:
                kind = gap.type.key if gap.type else (gap.group, "")
                if kind not in self.leaves and _may_be_data(*kind):
                    yield Unseen(gap)


def sign(draft: Draft, signature: Signature, copyable: bool = True) -> None:
    """Records a signature. Controllers copy metadata to their children, so a child must also be listed to count."""
    draft.facts.append(signature)
    if not copyable or (controller(draft.record) is None and draft.record.type.kind != "Endpoints"):
        draft.tags.append(signed_tag(draft.record.cluster, signature))


def signed_tag(cluster: str, signature: Signature) -> Tag:
    return ("signed", cluster, signature.tool, signature.applier)


def add_inventory(draft: Draft, inventory: Inventory) -> None:
    draft.facts.append(inventory)
    draft.tags += map(_lists_tag, sorted(inventory.listed))
    draft.tags += sorted({("lists", *address.kind) for address in inventory.listed})
    if inventory.by_signature:
        draft.tags += (("applies", signature.tool, signature.applier) for signature in inventory.signatures)
    # Its edges start at objects that hold no link to it.
    draft.traits.add(Trait.PIVOTAL)


def answer_for_remote(draft: Draft, inventory: Inventory) -> None:
    """Unwind may not see into the other cluster, so the applier itself needs consent for what may be data there."""
    record = draft.record
    if inventory.route.local or not inventory.prunes:
        return
    pruned = {address.kind for address in inventory.listed}.difference(inventory.leaves)
    kinds = sorted({kind for group, kind in pruned if _may_be_data(group, kind)})
    if kinds or inventory.unlisted:
        orphan = replace(record.detach, purpose=Purpose.ORPHAN) if record.detach else None
        record.external = External(
            "objects in another cluster:", ", ".join(kinds) or "not listed", data=True, orphan=orphan
        )


class Inventories(Inference):
    facts = (Inventory, Signature)

    def may_join(self, graph: Graph, cluster: str, kind: GroupKind) -> bool:
        return graph.is_offered(("lists", *kind))

    def edges(self, graph: Graph, record: Record) -> Iterator[Edge]:
        for applier in appliers(graph, record):
            yield from _edges(graph, applier, record)
        if record.fact(Inventory):
            for member in members(graph, record):
                yield from _edges(graph, record, member)


def appliers(graph: Graph, record: Record) -> list[Record]:
    tags = [_lists_tag(address_of(record)), *(("applies", each.tool, each.applier) for each in _own_signatures(record))]
    found = {applier.id: applier for tag in tags for applier in graph.tagged(tag)}
    return [
        applier
        for applier in found.values()
        if _holds(applier, record) and destination(graph, applier.cluster, _of(applier).route) == record.cluster
    ]


def members(graph: Graph, applier: Record) -> list[Record]:
    inventory = _of(applier)
    cluster = destination(graph, applier.cluster, inventory.route)
    if cluster is None:
        return []
    found = [graph.find(cluster, *address) for address in sorted(inventory.listed)]
    for signature in inventory.signatures if inventory.by_signature else ():
        found += graph.tagged(signed_tag(cluster, signature))
    return list({record.id: record for record in found if record and _holds(applier, record)}.values())


def _holds(applier: Record, record: Record) -> bool:
    ours = _of(applier).signatures
    rivals = (each for each in signatures_on(record) if each not in ours)
    return applier.id != record.id and not any(rival.tool == each.tool for rival in rivals for each in ours)


def _edges(graph: Graph, applier: Record, member: Record) -> Iterator[Edge]:
    inventory = _of(applier)
    address = address_of(member)
    signed = inventory.has_signed(graph, applier, member)
    chosen = signed and (inventory.only is None or inventory.only in member.tags)
    if inventory.prunes and chosen and address.kind not in inventory.leaves:
        # What the tool itself leaves alone is still shown as kept, but calls for no detaching.
        taken = not any(ruling.marked_with in inventory.honours for ruling in member.rulings)
        tie = Tie.FINALIZER if taken else Tie.NONE
        source_confirms = inventory.is_proven(graph, member)
        link = Link(
            Relation.PART_OF, "", inventory.evidence, source_confirms=source_confirms, tie=tie, controlled=taken
        )
        yield Edge(member, applier, link)
    if inventory.stop and (signed or address in inventory.listed) and address not in inventory.obsolete:
        yield Edge(applier, member, Link(Relation.RESTORES, "", inventory.evidence, remedy=inventory.stop))


def _of(applier: Record) -> Inventory:
    inventory = applier.fact(Inventory)
    assert inventory is not None
    return inventory


def signatures_on(record: Record) -> list[Signature]:
    return [fact for fact in record.facts if isinstance(fact, Signature)]


def _own_signatures(record: Record) -> Iterable[Signature]:
    """The signatures that cannot be a controller's copies."""
    return [each for each in signatures_on(record) if signed_tag(record.cluster, each) in record.tags]


def _lists_tag(address: Address) -> Tag:
    return ("lists", *address.kind, address.namespace, address.name)


def _may_be_data(group: str, kind: str) -> bool:
    return kind in _DATA_KINDS or group in _DATA_GROUPS or ("." in group and not group.endswith(".k8s.io"))
