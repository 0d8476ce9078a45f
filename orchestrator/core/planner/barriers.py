"""Adds order that no edge states: objects with an operator's finalizer go before the rest of their namespace."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial

from orchestrator.core.graph.finalizer_needs import clears_finalizer, finalizer_reads_config
from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Barrier, Step, Wait
from orchestrator.core.model.records import Trait
from orchestrator.core.model.walk import walk
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.cycles import Order

Node = Id | Barrier
_Place = tuple[str, str]
_KEEP_OPERATORS_RUNNING = frozenset({Trait.WORKLOAD, Trait.CREDENTIALS})


def add_barriers(builder: PlanBuilder, order: Order) -> None:
    """Adds each namespace's barriers. To avoid a cycle, a barrier skips any step that its own members wait for."""
    neighbours: dict[_Place, list[Step]] = defaultdict(list)
    operated: dict[_Place, dict[Id, Step]] = defaultdict(dict)
    for id, step in builder.removing.items():
        record = step.record
        if Trait.OPERATED in record.traits:
            operated[record.cluster, record.namespace][id] = step
            for edge in builder.edges.of(record).dependencies:
                if clears_finalizer(edge):
                    operated[edge.target.cluster, edge.target.namespace][id] = step
        elif record.namespace and not step.cascade:
            neighbours[record.cluster, record.namespace].append(step)

    for place, steps in sorted(neighbours.items()):
        namespace = builder.edges.namespace(steps[0].record)
        emptied = namespace is not None and namespace.id in builder.steps
        # The operator of a built-in type reads no configuration beside it, but may itself run there.
        reads_config = emptied or any(finalizer_reads_config(step.record) for step in operated[place].values())
        waiters = [step for step in steps if reads_config or step.record.traits & _KEEP_OPERATORS_RUNNING]
        add_barrier(
            builder, order, operated[place].values(), waiters, "its operator may need this to clear a finalizer"
        )
        if namespace and emptied and namespace.id not in builder.removing:
            # The Namespace stays, so what workloads write, such as Leases, must be deleted after them.
            workloads = [step for step in steps if Trait.WORKLOAD in step.record.traits]
            rest = [step for step in steps if Trait.WORKLOAD not in step.record.traits]
            add_barrier(builder, order, workloads, rest, "it could create this again")


def _awaited(builder: PlanBuilder, order: Order, node: Node) -> Collection[Node]:
    """Returns what an object or a barrier waits for directly."""
    if isinstance(node, Barrier):
        return [wait.record.id for wait in node.waits]
    step = builder.steps.get(node)
    return [*order[node], *step.barriers] if step and step.barriers else order[node]


def with_barriers(builder: PlanBuilder, order: Order) -> dict[Node, Collection[Node]]:
    """Returns the order, with each barrier as a node of its own."""
    nodes: list[Node] = [*order, *{barrier for step in builder.removing.values() for barrier in step.barriers}]
    return {node: _awaited(builder, order, node) for node in nodes}


def add_barrier(builder: PlanBuilder, order: Order, members: Iterable[Step], waiters: list[Step], reason: str) -> None:
    """Makes the waiters wait for all the members, except the waiters that a member already waits for."""
    barrier = Barrier(tuple(Wait(step.record, reason) for step in members))
    if not (barrier.waits and waiters):
        return
    earlier = set(walk(_awaited(builder, order, barrier), partial(_awaited, builder, order)))
    for step in waiters:
        if step.record.id not in earlier:
            step.barriers += (barrier,)
