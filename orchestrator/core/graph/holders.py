"""What must go before a cluster is destroyed, whether by deleting its host or after a drain."""

from collections.abc import Iterable, Iterator

from orchestrator.core.graph.edge_cache import REAL_NEEDS, EdgeCache
from orchestrator.core.model.links import Id, Strength, Tie, in_cluster, of_type
from orchestrator.core.model.records import Record, Trait

NODE = ("", "Node")


def holders_in(edges: EdgeCache, cluster: str) -> list[Record]:
    """Return the objects that hold something outside their cluster, which would outlast it."""
    return [record for record in edges.graph.tagged(in_cluster(cluster)) if _holds_outside(edges, record)]


def still_needed(edges: EdgeCache, cluster: str, going: Iterable[Record]) -> dict[Id, Record]:
    """Maps each object that a drain leaves running to the node or controller that needs it.

    A drain leaves the nodes, the controllers that clean up after `going`, and all that those need or are tied to.
    """
    needs = (edge for record in going for edge in edges.of(record).dependencies if Trait.WORKLOAD in edge.target.traits)
    cleaners = (e.target for e in needs if e.link.settle or (e.link.deep and e.link.strength is Strength.VITAL))
    staying = {record.id: record for record in (*edges.graph.tagged(of_type(cluster, NODE)), *cleaners)}
    for record in (queue := list(staying.values())):
        neighbours = edges.of(record)
        for other in (
            *(edge.target for edge in neighbours.dependencies if edge.link.strength in REAL_NEEDS),
            *(edge.target for edge in neighbours.owners),
            *(edge.source for edge in neighbours.parts if edge.link.controlled or edge.link.tie is Tie.COLLECTOR),
            *edges.graph.containers(record),
            *(edges.graph.tagged(record.stored_in) if record.stored_in else ()),
        ):
            if other.cluster == cluster and other.id not in staying:
                staying[other.id] = staying[record.id]
                queue.append(other)
    return staying


def left_by_drain(edges: EdgeCache, cluster: str) -> Iterator[tuple[Record, str]]:
    """Yield each holder that a drain begun now would leave, and why. Nodes go with their cluster."""
    holders = holders_in(edges, cluster)
    staying = still_needed(edges, cluster, holders)
    for record in holders:
        if (needer := staying.get(record.id)) and record.type.key != NODE:
            role = "a node" if needer.type.key == NODE else "a controller that does the cleaning"
            yield record, f"{needer.ref}, {role}, cannot do without it"


def _holds_outside(edges: EdgeCache, record: Record) -> bool:
    """Whether the object has, or may have, a resource, a clean-up or a vital link outside its cluster."""
    if record.external or Trait.OPAQUE in record.traits:
        return True
    neighbours = edges.of(record)
    # A controller with no finalizer, such as one for DNS records, cleans up only if it sees the object go.
    if any(edge.link.settle for edge in neighbours.dependencies):
        return True
    crossing = (*neighbours.dependencies, *neighbours.dependents, *neighbours.parts)
    return any(e.source.cluster != e.target.cluster and e.link.strength >= Strength.VITAL for e in crossing)
