"""The relation "stored in": destroying a store destroys the data in it, and destroying that data empties the store.

A link states it. Two cases need none: a claim's data is in its volume, and a server's is in the claims that it made.
"""

from collections.abc import Iterator

from orchestrator.core.graph.cross_namespace import is_beside, reaches_out
from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.model.links import Relation
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import is_built_in
from orchestrator.core.model.walk import walk

CLAIM = ("", "PersistentVolumeClaim")


def volume_of(edges: EdgeCache, record: Record) -> Record | None:
    """Returns the cluster-scoped object that stands for the same data: a claim's volume, or a snapshot's content."""
    return next(iter(edges.graph.tagged(record.stored_in)), None) if record.stored_in else None


def same_data(edges: EdgeCache, record: Record) -> list[Record]:
    """Returns the object, with its volume if it is a claim, or with its claim if it is a volume."""
    if volume := volume_of(edges, record):
        return [record, volume]
    users = (edge.source for edge in edges.of(record).dependents)
    return [record, *(user for user in users if user.stored_in and user.stored_in in record.tags)]


def stores_of(edges: EdgeCache, record: Record) -> Iterator[Edge]:
    """Yields an edge to each object in which the data of `record`, or of its volume, is said to be stored."""
    for each in filter(None, (record, volume_of(edges, record))):
        yield from (edge for edge in edges.of(each).stores if _counts(edges, edge))


def stored_in(edges: EdgeCache, store: Record) -> Iterator[Record]:
    """Yields the objects whose data is in `store`, at any depth."""

    def directly_in(outer: Record) -> Iterator[Record]:
        return (edge.source for edge in edges.of(outer).stored if _counts(edges, edge))

    return (record for record in walk([store], directly_in) if record.id != store.id)


def claims_of(edges: EdgeCache, server: Record) -> list[Record]:
    """Returns the claims in which an operator's resource has its data: its own, and those of its workloads."""
    if is_built_in(server.type):
        return []

    def made_by(owner: Record) -> Iterator[Record]:
        neighbours = edges.of(owner)
        yield from (edge.source for edge in neighbours.parts)
        yield from (edge.target for edge in neighbours.stores if edge.link.relation is Relation.STORED_IN)
        if Trait.WORKLOAD in owner.traits:
            yield from (edge.target for edge in neighbours.dependencies if edge.target.type.key == CLAIM)

    found = walk([server], lambda owner: () if owner.type.key == CLAIM else made_by(owner))
    claims = (record for record in found if record.type.key == CLAIM and Trait.SCRATCH not in record.traits)
    return [claim for claim in claims if is_beside(claim, server)]


def _counts(edges: EdgeCache, edge: Edge) -> bool:
    """Whether to believe an edge. One that rests on a naming convention must join data.

    It can be waived only across namespaces: within one, that would let a flag override a policy.
    """
    if not edge.link.guessed:
        return True
    is_waived = edge.source.id in edges.cross_namespace.waived and reaches_out(edge.source, edge.target)
    return edge.source.is_data and edge.target.is_data and not is_waived
