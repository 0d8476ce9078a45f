"""What an object's finalizer may still need, although nobody declared it.

The guard holds such objects and a deferred delete waits for them, so both use this module. The guard only narrows the
answer to what one namespace may hold. So a deferred delete always waits for whatever made the guard deny it.
"""

from orchestrator.core.graph.edge_cache import REAL_NEEDS
from orchestrator.core.model.links import Strength
from orchestrator.core.model.records import Edge, Record, Trait


def finalizer_needs(edge: Edge) -> bool:
    """Whether the operator that clears the source's finalizer may need the target of this dependency."""
    source = edge.source
    target = edge.target
    link = edge.link
    if Trait.OPERATED not in source.traits:
        return False
    # Weak evidence does not count in another namespace, where the operator that it points to may be someone else's.
    near = source.cluster == target.cluster and target.namespace in ("", source.namespace)
    used = link.strength in REAL_NEEDS and finalizer_reads_config(source)
    return link.strength >= Strength.VITAL or (near and (link.deep or used))


def finalizer_reads_config(record: Record) -> bool:
    """Whether its operator may read what it refers to, or look up a Secret beside it by name.

    The operator of a Service or an Ingress does neither.
    """
    return Trait.OPERATED in record.traits and Trait.NATIVE not in record.traits


def clears_finalizer(edge: Edge) -> bool:
    """Whether the target of this dependency is the workload that clears the source's finalizer."""
    link = edge.link
    return link.deep and link.strength in REAL_NEEDS and Trait.WORKLOAD in edge.target.traits
