"""One planning pass's view of the graph: each object's edges, read once and sorted by what they mean."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.graph.cross_namespace import CrossNamespaceReferences, is_beside
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id, Link, Relation, Strength, Tie, in_cluster
from orchestrator.core.model.records import Edge, Record
from orchestrator.core.model.references import CRD, NAMESPACE
from orchestrator.core.model.request import Request
from orchestrator.core.model.walk import walk

# These needs do more than set the order: a kept object keeps their targets.
REAL_NEEDS = frozenset({Strength.USES, Strength.VITAL, Strength.DECLARED})
# The fields of Neighbours that hold an edge of each relation: at its source, and at its target.
_FIELDS: dict[Relation, tuple[tuple[str, ...], tuple[str, ...]]] = {
    Relation.NEEDS: (("dependencies",), ("dependents",)),
    Relation.PART_OF: (("owners",), ("parts",)),
    Relation.STORED_IN: (("stores",), ("stored",)),
    Relation.WRITES: (("secrets",), ("writers",)),
    Relation.RESTORES: ((), ("managers",)),
}
_ENCLOSING_FIELDS = (("dependencies", "stores"), ("dependents", "stored"))
_MADE_FROM_TEMPLATE = Link(Relation.PART_OF, "", "made from its volumeClaimTemplates", controlled=True)


class Neighbours(Struct, gc=False):
    """One object's edges. Most objects have few kinds of edge, so the other kinds share one empty tuple."""

    all: Sequence[Edge] = ()
    unconfirmed: Sequence[Edge] = ()  # one-sided references to parts, from either end: these are in no other field
    dependencies: Sequence[Edge] = ()
    dependents: Sequence[Edge] = ()
    owners: Sequence[Edge] = ()
    parts: Sequence[Edge] = ()
    stores: Sequence[Edge] = ()  # to what its data is stored in
    stored: Sequence[Edge] = ()  # from what has its data stored in it
    managers: Sequence[Edge] = ()
    secrets: Sequence[Edge] = ()
    writers: Sequence[Edge] = ()


class EdgeCache:
    """Valid until the graph next changes. `edges_from` is another view of it, to record edges' lookups apart."""

    def __init__(self, graph: Graph, request: Request, edges_from: Graph | None = None) -> None:
        self.graph = graph
        self._edges_from = edges_from or graph
        self.request = request
        self.cross_namespace = CrossNamespaceReferences(graph, request)
        # Clusters that the plan ignores: they went with their host, or are unreachable and waived.
        self.skipped_clusters = {
            name
            for name, view in graph.clusters.items()
            if graph.has_ended(name) or (name in request.ignore_clusters and view.contact is not Contact.READY)
        }
        self.hosted: dict[Id, list[str]] = {}
        for name in graph.clusters.keys() - self.skipped_clusters:
            if host := graph.host(name):
                self.hosted.setdefault(host.id, []).append(name)
        self._neighbours: dict[Id, Neighbours] = {}
        self._namespaces: dict[tuple[str, str], Record | None] = {}

    def of(self, record: Record) -> Neighbours:
        """Returns the object's edges, grouped by meaning. It reads them from the graph only once."""
        found = self._neighbours.get(record.id)
        if found is None:
            edges = self._edges_from.edges(record)
            if self.request.with_claims:
                edges += _claims_as_parts(edges)
            found = self._neighbours[record.id] = self._sort(record.id, edges)
        return found

    def _sort(self, id: Id, edges: list[Edge]) -> Neighbours:
        """Groups an object's edges by meaning, and drops those that this plan ignores."""
        fields: dict[str, list[Edge]] = defaultdict(list)
        for edge in edges:
            if self.skipped_clusters and not self.skipped_clusters.isdisjoint(
                (edge.source.cluster, edge.target.cluster)
            ):
                continue
            if self.request.tenant and _is_volume_of_claim(edge):
                continue  # Kubernetes erases it, and a tenant's run neither writes to it nor waits for it
            if self.cross_namespace.waived and self.cross_namespace.is_waived(edge):
                continue
            if edge.link.relation is Relation.PART_OF and self.cross_namespace.is_unconfirmed(edge):
                fields["unconfirmed"].append(edge)
                continue
            fields["all"].append(edge)
            for name in _fields_for(id, edge):
                fields[name].append(edge)
        return Neighbours(**fields)

    def namespace(self, record: Record) -> Record | None:
        key = (record.cluster, record.namespace)
        if key not in self._namespaces:
            self._namespaces[key] = self.graph.find(record.cluster, NAMESPACE, "", record.namespace)
        return self._namespaces[key]

    def needers(self, record: Record, inside: Container[Id], confirmed: bool = False) -> Iterator[Edge]:
        """Yields an edge from each object that needs `record`, directly or deeply through objects not `inside`.

        With `confirmed`, no one-sided reference is followed.
        """
        direct = self._dependents(record, confirmed)
        yield from direct
        between = [e for e in direct if e.source.id not in inside and e.link.strength in REAL_NEEDS]
        seen = {(record.id, "")}
        while between:
            last = between.pop()
            # What a namespace grants to an outsider, as a RoleBinding does, serves only that namespace.
            granted = last.link.reverse and self.cross_namespace.is_unconfirmed(last)
            if (visit := (last.source.id, last.target.namespace if granted else "")) in seen:
                continue
            seen.add(visit)
            for edge in self._dependents(last.source, confirmed):
                if granted and not is_beside(edge.source, last.target):
                    continue
                if edge.link.deep and edge.source.id != record.id:
                    reason = f"{edge.link.reason}; {last.source.ref} depends on this"
                    yield Edge(edge.source, record, replace(edge.link, reason=reason, enforced=False))
                if edge.link.strength in REAL_NEEDS and edge.source.id not in inside:
                    between.append(edge)

    def _dependents(self, record: Record, confirmed: bool) -> Sequence[Edge]:
        edges = self.of(record).dependents
        return [edge for edge in edges if not self.cross_namespace.is_unconfirmed(edge)] if confirmed else edges

    def controllers(self, record: Record) -> list[Record]:
        """The chain of controllers above `record`, nearest first."""
        chain: dict[Id, Record] = {}
        while (owner := self.controller(record)) and owner.id not in chain:
            chain[owner.id] = record = owner
        return list(chain.values())

    def controller(self, record: Record) -> Record | None:
        """Returns the controlling owner. If a run has removed the ownerReference, the stamp names the owner."""
        found = None
        for edge in self.of(record).owners:
            if edge.link.controlled and edge.link.tie is not Tie.FINALIZER:
                if edge.link.maker is None:
                    return edge.target
                found = found or edge.target  # its operator made the part, but `controller: true` outranks that
        return found

    def with_owners(self, record: Record) -> Iterator[Record]:
        """Yields `record`, then its owners, their owners, and so on."""
        return walk([record], lambda member: (edge.target for edge in self.of(member).owners))

    def is_container(self, record: Record) -> bool:
        return record.type.key in (NAMESPACE, CRD) or record.id in self.hosted

    def contents(self, record: Record) -> list[Record]:
        """Returns what is in a Namespace or a CRD, or in the clusters that `record` hosts."""
        hosted = (each for name in self.hosted.get(record.id, ()) for each in self.graph.tagged(in_cluster(name)))
        return [*self.graph.contents(record), *hosted]

    def has_unseen_owner(self, record: Record) -> bool:
        """Whether `record` names an owner that may be alive where Unwind cannot look."""
        seen = {(edge.link.word, edge.link.kind) for edge in self.of(record).owners}
        for link in record.links:
            if link.relation is not Relation.PART_OF or link.reverse or (link.word, link.kind) in seen:
                continue
            cluster = record.cluster if isinstance(link.to, str) else link.to[1]
            view = self.graph.clusters.get(cluster)
            if link.word and (view is None or view.contact is not Contact.READY):
                return cluster not in self.skipped_clusters
            if view is not None:
                kinds = [link.kind] if link.kind else [type.key for type in view.catalog.candidates(link.word)]
                if any(view.gap(kind, record.namespace) for kind in kinds):
                    return True
        return False

    def footprint(self) -> tuple[set[Id], set[Id]]:
        """Returns the ids of the objects whose edges were read, and then those plus their neighbours and Namespaces."""
        examined = set(self._neighbours)
        considered = examined | {namespace.id for namespace in self._namespaces.values() if namespace}
        for neighbours in self._neighbours.values():
            for edge in (*neighbours.all, *neighbours.unconfirmed):
                considered.add(edge.source.id)
                considered.add(edge.target.id)
        return examined, considered


def _fields_for(id: Id, edge: Edge) -> tuple[str, ...]:
    """Names the fields of an object's Neighbours in which an edge belongs."""
    link = edge.link
    if edge.source.id == edge.target.id:
        return ("dependencies", "dependents") if link.relation is Relation.NEEDS else ()
    outgoing, incoming = _ENCLOSING_FIELDS if link.encloses else _FIELDS[link.relation]
    return outgoing if edge.source.id == id else incoming


def _claims_as_parts(edges: list[Edge]) -> list[Edge]:
    """Makes each claim a part of the workload that made it, unless it is one already. A run then stamps it as such."""
    parts = {(edge.source.id, edge.target.id) for edge in edges if edge.link.relation is Relation.PART_OF}
    made = {(edge.target.id, edge.source.id): edge for edge in edges if edge.link.templated}
    return [Edge(edge.target, edge.source, _MADE_FROM_TEMPLATE) for pair, edge in made.items() if pair not in parts]


def _is_volume_of_claim(edge: Edge) -> bool:
    return edge.link.relation is Relation.PART_OF and edge.target.stored_in in edge.source.tags
